"""COMSOL's text meshes (.mphtxt)."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats
from recon.formats.cells import Cells, MeshFile
from recon.formats.guard import MAX_MESH_BYTES, reading
from recon.formats.text import read_text

# Corners come first at any order. COMSOL numbers a quadrilateral in rows, VTK around its edge.
CORNERS = {
    "tet": [0, 1, 2, 3],
    "pyr": [0, 1, 3, 2, 4],
    "prism": [0, 1, 2, 3, 4, 5],
    "hex": [0, 1, 3, 2, 4, 5, 7, 6],
}
FIRST_VERSION_WITHOUT_PARAMETERS = 4
FIRST_VERSION_COUNTING_FROM_0 = 8
_OBJECT = re.compile(r"\n[ \t]*0 0 1\s+\d+ ([A-Z]\w+)[ \t]*$", re.MULTILINE)
# Version 8 may have a geometric model before its vertices. Only the comments show where it ends.
_GEOMETRY = re.compile(
    r"^(8 +# version\s+[123] +# sdim\s).*?(?=^\d+ +# number of mesh vertices)",
    re.MULTILINE | re.DOTALL,
)


def read_mphtxt(path: Path) -> MeshFile:
    """All the file's mesh objects as one."""
    with reading(path, "a COMSOL mesh", MAX_MESH_BYTES):
        text = read_text(path, MAX_MESH_BYTES)
        preamble, *objects = _OBJECT.split(re.sub(r"#.*", "", _GEOMETRY.sub(r"\1", text)))
        promised = int(preamble.split()[2])
        if len(objects) // 2 < promised:
            raise ValueError(f"it ends within its {promised} objects")
        nodes = np.empty((0, 3))
        blocks: list[Cells] = []
        for kind, body in zip(objects[::2], objects[1::2], strict=True):
            if kind == "Mesh":
                points, cells = _read_object(filter(str.strip, body.split("\n")))
                shift = _region_shift(blocks, cells)
                blocks += [Cells(c.corners + len(nodes), c.regions + shift) for c in cells]
                nodes = np.vstack([nodes, points]) if cells else nodes
        return MeshFile.of(path, nodes, blocks)


def _region_shift(earlier: list[Cells], later: list[Cells]) -> int:
    """Where two objects use the same region numbers, the later one's follow on."""
    taken = {region for block in earlier for region in np.unique(block.regions).tolist()}
    clash = any(np.isin(block.regions, list(taken)).any() for block in later)
    return max(taken) if clash else 0


def _read_object(lines: Iterator[str]) -> tuple[Floats, list[Cells]]:
    version, dimensions = _count(lines), _count(lines)
    if dimensions == 0:
        return np.empty((0, 3)), []
    node_count = _count(lines)
    lowest_index = _count(lines) if version < FIRST_VERSION_COUNTING_FROM_0 else 0
    points = _array(lines, node_count, float)
    blocks = []
    for _ in range(_count(lines)):
        shape = _take(lines, 1)[0].split()[1].rstrip("2")
        _count(lines)  # nodes in each element
        elements = _array(lines, _count(lines), int)
        if version < FIRST_VERSION_WITHOUT_PARAMETERS:
            _count(lines)  # values in each parameter
            _take(lines, _count(lines))
        regions = _array(lines, _count(lines), int).ravel()
        if version < FIRST_VERSION_WITHOUT_PARAMETERS:
            _take(lines, _count(lines))  # the domains on either side of each face
        if shape in CORNERS and len(elements):
            regions = regions if len(regions) else np.ones(len(elements), int)
            blocks.append(Cells(elements[:, CORNERS[shape]] - lowest_index, regions))
    return points, blocks


def _take(lines: Iterator[str], count: int) -> list[str]:
    taken = list(islice(lines, count))
    if len(taken) < count:
        raise ValueError(f"a section has {len(taken)} of its {count} lines")
    return taken


def _count(lines: Iterator[str]) -> int:
    return int(_take(lines, 1)[0])


def _array(lines: Iterator[str], rows: int, dtype: type) -> NDArray[Any]:
    return np.loadtxt(_take(lines, rows), dtype, ndmin=2) if rows else np.empty((0, 0), dtype)
