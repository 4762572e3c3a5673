"""Writes a mesh with values at its nodes for ParaView. meshio takes 0.2 s just to import."""

import zlib
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats

VTK_TETRA = 10
TYPE_NAMES = {"<f8": "Float64", "<i4": "Int32", "|u1": "UInt8"}


def write_vtu(path: Path, mesh: Mesh, node_values: Mapping[str, Floats]) -> None:
    count = len(mesh.tetrahedra)
    point_data = "".join(_array(name, values, "<f8") for name, values in node_values.items())
    path.write_text(
        f"""<?xml version="1.0"?>
<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian"
         compressor="vtkZLibDataCompressor">
<UnstructuredGrid><Piece NumberOfPoints="{len(mesh.nodes_mm)}" NumberOfCells="{count}">
<Points>{_array("nodes_mm", mesh.nodes_mm, "<f8")}</Points>
<Cells>
{_array("connectivity", mesh.tetrahedra.ravel(), "<i4")}
{_array("offsets", 4 * np.arange(1, count + 1), "<i4")}
{_array("types", np.full(count, VTK_TETRA), "|u1")}
</Cells>
<PointData>{point_data}</PointData>
<CellData>{_array("region", mesh.regions, "<i4")}</CellData>
</Piece></UnstructuredGrid>
</VTKFile>
""",
        encoding="ascii",
    )


def _array(name: str, values: NDArray[Any], dtype: str) -> str:
    """One compressed block, after a header of the block count and three sizes."""
    raw = values.astype(dtype).tobytes()
    packed = zlib.compress(raw, level=1)
    header = np.array([1, len(raw), len(raw), len(packed)], "<u4").tobytes()
    components = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
    return (
        f'<DataArray type="{TYPE_NAMES[dtype]}" Name="{name}"{components} format="binary">'
        f"{(b64encode(header) + b64encode(packed)).decode()}</DataArray>"
    )
