"""AmiraMesh files (.am, .grid): label fields and tetrahedral grids."""

import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats
from recon.errors import InputError
from recon.formats.cells import Cells, MeshFile
from recon.formats.guard import MAX_ARRAY_BYTES, MAX_VOXELS, check_limit, reading
from recon.formats.units import MM_PER_UNIT

SUFFIXES = (".am", ".grid", ".amiramesh")
KIND = "an Amira file"
MAX_HEADER_BYTES = 1_000_000
TYPES = {"byte": "u1", "short": "i2", "ushort": "u2", "int": "i4", "float": "f4", "double": "f8"}
_SIZE = re.compile(r"^\s*(?:define\s+|n)([A-Z]\w+)((?:[ \t]+\d+)+)\s*$", re.MULTILINE)
_FIELD = re.compile(
    r"(?P<location>\w+)\s*\{\s*(?P<type>\w+)(?:\[(?P<width>\d+)\])?\s+(?P<name>\w+)\s*\}"
    r"\s*=?\s*@(?P<number>\d+)(?:\((?P<codec>\w+),\s*(?P<packed>\d+)\))?"
)
_SECTION = re.compile(rb"^@(\d+)[ \t]*\r?\n", re.MULTILINE)


@dataclass(frozen=True)
class _Contents:
    """`fields` are named like "Nodes.Coordinates", and have one row for each item."""

    header: str
    sizes: dict[str, tuple[int, ...]]
    fields: dict[str, NDArray[Any]]

    def numbers(self, key: str, count: int) -> Floats | None:
        found = re.search(rf"\b{key}((?:\s+[-+.\deE]+){{{count}}})", self.header)
        return np.array(found[1].split(), dtype=float) if found else None


def holds_lattice(path: Path) -> bool:
    with reading(path, KIND, MAX_ARRAY_BYTES), path.open("rb") as file:
        return "Lattice" in _sizes(_header(file.read(MAX_HEADER_BYTES)))


def read_lattice(path: Path) -> tuple[NDArray[Any], Floats]:
    """The values by x, y and z, and their affine in mm. A label is its material's position."""
    with reading(path, KIND, MAX_ARRAY_BYTES):
        contents = _read(path)
        box = contents.numbers("BoundingBox", 6)
        if "Lattice" not in contents.sizes or box is None:
            raise InputError(f"{path}: holds no uniform lattice with a bounding box.")
        shape = contents.sizes["Lattice"]
        values = contents.fields.get("Lattice.Labels", next(iter(contents.fields.values())))
        # The box joins the centres of the outermost voxels.
        steps = (box[1::2] - box[::2]) / np.maximum(np.array(shape) - 1, 1)
        affine = np.diag([*np.where(steps > 0, steps, steps.max()), 1.0])
        affine[:3, 3] = box[::2]
        if (placement := contents.numbers("TransformationMatrix", 16)) is not None:
            affine = placement.reshape(4, 4).T @ affine
        if unit := re.search(r'Units\s*\{\s*Coordinates\s+"([^"]+)"', contents.header):
            affine[:3] *= MM_PER_UNIT[unit[1].lower()]
        return values.reshape(shape, order="F"), affine


def read_grid(path: Path) -> MeshFile:
    with reading(path, KIND, MAX_ARRAY_BYTES):
        fields = _read(path).fields
        if "Tetrahedra.Nodes" not in fields:
            raise InputError(f"{path}: holds no tetrahedral grid.")
        corners = fields["Tetrahedra.Nodes"] - 1
        materials = (values for name, values in fields.items() if name.endswith(".Materials"))
        regions = next(materials, np.ones(len(corners), int))
        return MeshFile.of(path, fields["Nodes.Coordinates"], [Cells(corners, regions.ravel())])


def _header(data: bytes) -> str:
    section = _SECTION.search(data)
    if section is None or not re.match(rb"#\s*(AmiraMesh|Avizo|HyperMesh)", data):
        raise ValueError("no AmiraMesh header with data after it")
    return data[: section.start()].decode("latin-1")


def _sizes(header: str) -> dict[str, tuple[int, ...]]:
    sizes = {name: tuple(map(int, counts.split())) for name, counts in _SIZE.findall(header)}
    if "Tetrahedra" in sizes:
        sizes["TetrahedronData"] = sizes["Tetrahedra"]
    return sizes


def _read(path: Path) -> _Contents:
    data = path.read_bytes()
    header = _header(data)
    contents = _Contents(header, _sizes(header), {})
    encoding = header.partition("\n")[0].upper()
    declared = {int(field["number"]): field for field in _FIELD.finditer(header)}
    position = len(header)
    while declared and (section := _SECTION.search(data, position)):
        field, position = declared.pop(int(section[1])), section.end()
        if (size := contents.sizes.get(field["location"])) is None:
            continue
        width = int(field["width"] or 1)
        count = math.prod(size) * width
        check_limit(path, count, MAX_VOXELS, "values")
        dtype = np.dtype(("<" if "LITTLE" in encoding else ">") + TYPES[field["type"]])
        if "ASCII" in encoding:
            values = _parse_ascii(data, position, dtype)
        else:
            end = position + int(field["packed"] or count * dtype.itemsize)
            raw = _unpack(data[position:end], field["codec"], count * dtype.itemsize)
            values, position = np.frombuffer(raw, dtype), end
        if len(values) != count or position > len(data):
            raise ValueError(f"{field['name']} has {len(values)} of {count} values")
        native = values.astype(dtype.newbyteorder("="), copy=False)
        contents.fields[f"{field['location']}.{field['name']}"] = native.reshape(-1, width)
    if declared:
        raise ValueError(f"section @{min(declared)} is missing")
    return contents


def _parse_ascii(data: bytes, start: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    text = data[start:].partition(b"@")[0]
    wide = float if dtype.kind == "f" else int
    return np.fromstring(re.sub(rb"#.*", b"", text), wide, sep=" ").astype(dtype)


def _unpack(packed: bytes, codec: str | None, size: int) -> bytes:
    if codec is None:
        return packed
    if codec == "HxZip":
        return zlib.decompressobj().decompress(packed, size)
    if codec != "HxByteRLE":
        raise ValueError(f"unknown compression {codec}")
    # A count with its top bit set heads that many plain bytes; any other repeats the next byte.
    unpacked, at = bytearray(), 0
    while at < len(packed) and len(unpacked) < size:
        plain, count = divmod(packed[at], 128)
        taken = count if plain else 1
        unpacked += packed[at + 1 : at + 1 + taken] * (1 if plain else count)
        at += 1 + taken
    return bytes(unpacked)
