"""Meshes in the formats that meshio knows: Gmsh, VTK, Abaqus, Medit, Nastran and others."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import meshio
import numpy as np

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Integers
from recon.errors import InputError
from recon.formats import gmsh
from recon.formats.cells import Cells, MeshFile
from recon.formats.guard import MAX_MESH_BYTES, EndingFile, reading

SURFACE_SUFFIXES = (".stl", ".obj", ".off", ".ply", ".wkt", ".svg")
CORNER_COUNTS = {"tetra": 4, "pyramid": 5, "wedge": 6, "hexahedron": 8}
REGION_DATA = re.compile(r"region|label|material|physical|:ref|mat_id|cell_tags|geometrical", re.I)
# The formats that keep regions, with meshio's names for each and for its array of them.
WRITERS = {
    ".vtu": ("vtu", ["region"]),
    ".vtk": ("vtk", ["region"]),
    ".msh": ("gmsh22", ["gmsh:physical", "gmsh:geometrical"]),
    ".mesh": ("medit", ["medit:ref"]),
}


def is_known(path: Path) -> bool:
    return path.name.lower().endswith(tuple(meshio.extension_to_filetypes))


def read_with_meshio(path: Path) -> MeshFile:
    if path.suffix.lower() in SURFACE_SUFFIXES:
        raise InputError(f"{path}: is a surface, and holds no solid elements.")
    with reading(path, "a mesh", MAX_MESH_BYTES):
        faults = gmsh.check(path.read_bytes()) if path.suffix.lower() == ".msh" else []
        mesh = _read_quietly(path)
        solid = [k for k, block in enumerate(mesh.cells) if block.dim == 3 and len(block)]
        groups = {
            name: members
            for name, members in mesh.cell_sets.items()
            if not name.startswith("gmsh:") and any(np.size(members[k]) for k in solid)
        }
        regions, overlaps = _regions_from_groups(mesh, solid, groups)
        regions = _regions_from_data(mesh, solid, bool(groups)) or regions
        blocks = [Cells(_corners(path, mesh.cells[k]), regions[k]) for k in solid]
        return MeshFile.of(path, mesh.points, blocks, overlaps or faults)


def write_mesh(path: Path, mesh: Mesh, node_values: Mapping[str, Floats] | None = None) -> None:
    """3D Slicer takes a .vtu for LPS. A text field could say otherwise, but meshio fails on one."""
    file_format, names = WRITERS[path.suffix.lower()]
    regions = {name: [mesh.regions.astype(np.int32)] for name in names}
    cells = [("tetra", mesh.tetrahedra.astype(np.int32))]
    meshio.Mesh(mesh.nodes_mm, cells, dict(node_values or {}), regions).write(path, file_format)


def _read_quietly(path: Path) -> meshio.Mesh:
    """meshio prints each format that it tried, and exits the process when none fits."""
    chatter = io.StringIO()
    try:
        with redirect_stdout(chatter), redirect_stderr(chatter):
            return _read_to_the_end(path)
    except SystemExit:
        raise ValueError(chatter.getvalue()) from None


def _read_to_the_end(path: Path) -> meshio.Mesh:
    """Some of meshio's readers never give up on a file that is cut short."""
    with io.BufferedReader(EndingFile(path)) as file:
        match path.suffix.lower():
            case ".msh" if file.peek().lstrip().startswith(b"("):
                return meshio.read(file, "ansys")
            case ".msh":
                return meshio.read(path, "gmsh")
            case ".mdpa":
                return meshio.read(file, "mdpa")
            case ".dat" | ".tec":
                return meshio.read(io.TextIOWrapper(file, "latin-1"), "tecplot")
            case ".node" | ".ele":
                while not file.readline().partition(b"#")[0].strip():
                    pass
    return meshio.read(path)


def _corners(path: Path, block: meshio.CellBlock) -> Integers:
    shape = block.type.rstrip("0123456789")
    if shape not in CORNER_COUNTS:
        raise InputError(f"{path}: has {block.type} cells, which cannot be split into tetrahedra.")
    return block.data[:, : CORNER_COUNTS[shape]]


def _regions_from_data(
    mesh: meshio.Mesh, solid: list[int], has_groups: bool
) -> list[Integers] | None:
    """The first array with a region's kind of name that labels the solid cells at all.

    Where all are zero and no group says more, the only region is 0.
    """
    names = sorted(filter(REGION_DATA.search, mesh.cell_data), key=lambda n: "geometrical" in n)
    telling = [name for name in names if any(np.any(mesh.cell_data[name][k]) for k in solid)]
    chosen = telling or ([] if has_groups else names)
    return [np.ravel(values) for values in mesh.cell_data[chosen[0]]] if chosen else None


def _regions_from_groups(
    mesh: meshio.Mesh, solid: list[int], groups: dict[str, list[Integers]]
) -> tuple[list[Integers], list[str]]:
    """Number the named groups from 1, in the file's order, and tell of any that overlap."""
    regions = [np.full(len(block), 0 if groups else 1) for block in mesh.cells]
    names, overlaps = list(groups), []
    for number, name in enumerate(names, start=1):
        for k in solid:
            members = np.asarray(groups[name][k], dtype=int)
            if earlier := regions[k][members].max(initial=0):
                overlaps.append(
                    f"ambiguous elements, in two physical groups: {names[earlier - 1]} and {name}"
                )
            regions[k][members] = number
    return [*regions], list(dict.fromkeys(overlaps))
