"""Writers of other programs' formats, from their descriptions, to test our readers with."""

import struct
import zlib
from itertools import groupby

import numpy as np
from hypothesis import HealthCheck, settings

quick = settings(
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def rows_of(values):
    return "".join(" ".join(map(repr, np.ravel(row).tolist())) + "\n" for row in values)


def mphtxt(nodes, cells, regions, shape="tet", version=4, lowest=0):
    old = "4 # number of parameter values per element\n0 # number of parameters\n" * (version < 4)
    size = f"{len(nodes)} # number of mesh vertices\n{lowest}\n"
    if version == 8:
        model = "1\n4 # Number of geometric entities per dimension\n0\n0\n1\n2\n0 # Voids\n1\n0 1\n"
        size, lowest = f"\n{model}# Mesh data\n\n{len(nodes)} # number of mesh vertices\n", 0
    return (
        "# Major & minor version\n0 1\n1 # number of tags\n5 mesh1\n1 # number of types\n3 obj\n\n"
        f"0 0 1\n4 Mesh # class\n{version} # version\n3 # sdim\n{size}"
        f"{rows_of(nodes)}\n1 # number of element types\n{len(shape)} {shape} # type name\n"
        f"{len(cells[0])}\n{len(cells)}\n{rows_of(np.add(cells, lowest))}{old}"
        f"{len(regions)}\n{rows_of(regions)}" + "0 # number of up/down pairs\n" * (version < 4)
    )


def amira_lattice(values, encoding="BINARY-LITTLE-ENDIAN", codec=None, parameters=""):
    """Voxels of 0.5 x 1 x 2, the first centred on (1, 2, 3)."""
    flat = values.ravel(order="F")
    data = _amira_data(flat, encoding)
    if codec:
        data = zlib.compress(data) if codec == "HxZip" else _run_lengths(data)
    high = np.array([1, 2, 3]) + (np.array(values.shape) - 1) * [0.5, 1, 2]
    header = (
        f"# AmiraMesh {encoding} 2.1\ndefine Lattice {' '.join(map(str, values.shape))}\n"
        f"Parameters {{\n{parameters}\nBoundingBox 1 {high[0]} 2 {high[1]} 3 {high[2]},\n}}\n"
        f"Lattice {{ {'byte' if values.dtype == np.uint8 else 'ushort'} Labels }} @1"
        + (f"({codec},{len(data)})" if codec else "")
    )
    return f"{header}\n\n# Data section follows\n@1\n".encode() + data + b"\n"


def amira_grid(mesh, encoding):
    header = (
        f"# AmiraMesh {encoding} 2.0\nnNodes {len(mesh.nodes_mm)}\n"
        f"nTetrahedra {len(mesh.tetrahedra)}\nNodes {{ float[3] Coordinates }} = @1\n"
        "Tetrahedra { int[4] Nodes } = @2\nTetrahedronData { byte Materials } = @3\n"
    )
    fields = (
        mesh.nodes_mm.astype("f4"),
        (mesh.tetrahedra + 1).astype("i4"),
        mesh.regions.astype("u1"),
    )
    sections = (b"\n@%d\n%s" % (k, _amira_data(f, encoding)) for k, f in enumerate(fields, 1))
    return header.encode() + b"".join(sections) + b"\n"


def _amira_data(values, encoding):
    if encoding == "ASCII":
        return rows_of(values).encode()
    return values.astype(values.dtype.newbyteorder("<" if "LITTLE" in encoding else ">")).tobytes()


def _run_lengths(data):
    packed = bytearray()
    for value, run in groupby(data):
        count = len(list(run))
        packed += bytes([127, value]) * (count // 127)
        if rest := count % 127:
            packed += bytes([128 + rest] + [value] * rest if rest < 3 else [rest, value])
    return bytes(packed)


def write_nirfast(stem, mesh, node_regions=None):
    stem.with_suffix(".node").write_text(rows_of(np.pad(mesh.nodes_mm, ((0, 0), (1, 0)))))
    stem.with_suffix(".elem").write_text(rows_of(mesh.tetrahedra + 1))
    if node_regions is not None:
        stem.with_suffix(".region").write_text(rows_of(node_regions))
    return stem.with_suffix(".node")


def spe2(frames, exposure_s=0.0):
    header = bytearray(4100)
    struct.pack_into("<f", header, 10, exposure_s)
    struct.pack_into("<H", header, 42, frames.shape[2])
    struct.pack_into("<h", header, 108, ["f4", "i4", "i2", "u2"].index(frames.dtype.str[1:]))
    struct.pack_into("<H", header, 656, frames.shape[1])
    struct.pack_into("<i", header, 1446, len(frames))
    struct.pack_into("<f", header, 1992, 2.5)
    return bytes(header) + frames.tobytes()


def spe3(regions, stamp_bytes):
    """Each frame is its regions in turn, and then its time stamps."""
    frames = [
        b"".join(map(bytes, frame)) + b"\xff" * stamp_bytes for frame in zip(*regions, strict=True)
    ]
    blocks = "".join(
        f'<DataBlock width="{r.shape[2]}" height="{r.shape[1]}" stride="{r[0].nbytes}"/>'
        for r in regions
    )
    footer = (
        '<SpeFormat xmlns="http://www.princetoninstruments.com/spe/2009"><DataFormat>'
        f'<DataBlock type="Frame" count="{len(frames)}" pixelFormat="MonochromeUnsigned16" '
        f'stride="{len(frames[0])}">{blocks}</DataBlock></DataFormat></SpeFormat>'
    )
    header = bytearray(4100)
    struct.pack_into("<Q", header, 678, 4100 + sum(map(len, frames)))
    struct.pack_into("<f", header, 1992, 3.0)
    return bytes(header) + b"".join(frames) + footer.encode()
