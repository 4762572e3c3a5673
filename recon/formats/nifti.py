"""NIfTI volumes, through nibabel."""

import gzip
import math
import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats
from recon.arrays import unit as unit_vectors
from recon.formats.guard import MAX_ARRAY_BYTES, MAX_VOXELS, check_limit, reading
from recon.formats.units import MM_PER_UNIT
from recon.volume import Space, Volume, between

MOST_DEFLATION = 1032  # the best that gzip can do
UNIT_PREFIX = "lumitomo, in "


def read_nifti(path: Path) -> tuple[NDArray[Any], Floats]:
    """The values and their affine in mm. A file that names no unit is taken to be in mm."""
    with reading(path, "a NIfTI volume", MAX_ARRAY_BYTES):
        image: Any = nibabel.load(path, mmap=False)
        count = math.prod(image.shape)
        check_limit(path, count, MAX_VOXELS, "voxels")
        size = count * image.get_data_dtype().itemsize
        check_limit(path, size, MAX_ARRAY_BYTES, "bytes")
        if size > path.stat().st_size * (MOST_DEFLATION if path.suffix.lower() == ".gz" else 1):
            raise ValueError(f"it is too small for its {count:,} voxels")
        affine = image.affine.copy()
        if not (image.header["sform_code"] or image.header["qform_code"]):
            # The standard's first method. nibabel would mirror and centre it, as Analyze did.
            affine = np.diag([*image.header["pixdim"][1:4].tolist(), 1.0])
        affine[:3] *= MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)
        values = np.asanyarray(image.dataobj)
        has_one_frame = count == math.prod(values.shape[:3])
        return (values.reshape(values.shape[:3]) if has_one_frame else values), affine


def unit_of(path: Path) -> str:
    """That of the values, in a file that we wrote. NIfTI has no field for it."""
    with reading(path, "a NIfTI volume", MAX_ARRAY_BYTES):
        image: Any = nibabel.load(path)
        description: str = image.header["descrip"].item().decode(errors="replace")
    return description.partition(UNIT_PREFIX)[2]


def write_nifti(path: Path, volume: Volume, unit: str = "") -> None:
    write_array(path, volume.values, volume.affine, unit)


def write_array(
    path: Path, values: NDArray[Any], affine_mm: Floats, unit: str = "", space: Space = "RAS"
) -> None:
    """An affine in LPS is kept as the sform. The qform, which ITK's viewers then take, is RAS."""
    image = nibabel.Nifti1Image(values, affine_mm, dtype=values.dtype)
    image.header.set_xyzt_units("mm")
    image.set_sform(affine_mm, code="scanner" if space == "RAS" else "aligned")
    axes = unit_vectors(affine_mm[:3, :3].T)
    is_square = np.allclose(axes @ axes.T, np.eye(3), atol=1e-4)  # a qform can hold no shear
    image.set_qform(between(space, "RAS") @ affine_mm, code="scanner" if is_square else "unknown")
    image.header["descrip"] = (UNIT_PREFIX + unit).encode() if unit else b""
    if path.suffix.lower() != ".gz":
        nibabel.save(image, path)
        return
    with gzip.GzipFile(path, "wb", compresslevel=1) as file:
        # Seeking only runs packs a CT as well as gzip's own search does, in half the time.
        file.compress = zlib.compressobj(wbits=-zlib.MAX_WBITS, strategy=zlib.Z_RLE)
        image.to_stream(file)
