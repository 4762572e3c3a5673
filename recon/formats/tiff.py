"""TIFF stacks, through tifffile."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from recon.arrays import Floats
from recon.errors import InputError
from recon.formats.guard import MAX_ARRAY_BYTES, check_limit, reading
from recon.formats.units import MM_PER_UNIT


def read_stack(path: Path) -> tuple[NDArray[Any], Floats | None]:
    """The pages, by page, row and column; and a voxel's x, y and z in mm if the file gives them."""
    with (
        reading(path, "a TIFF stack", MAX_ARRAY_BYTES),
        _strictly(),
        tifffile.TiffFile(path) as tiff,
    ):
        return _pages(path, tiff), _imagej_voxel_mm(tiff) if tiff.is_imagej else _ome_voxel_mm(tiff)


def _pages(path: Path, tiff: Any) -> NDArray[Any]:
    """Thumbnails are left out."""
    whole = [series for series in tiff.series if not series.keyframe.is_reduced]
    check_limit(path, sum(series.nbytes for series in whole), MAX_ARRAY_BYTES, "bytes")
    if any(series.axes.endswith("YXS") for series in whole):
        raise InputError(f"{path}: is a colour picture. Save it with one channel.")
    if len(sizes := {series.shape[-2:] for series in whole}) > 1:
        raise InputError(f"{path}: its pages differ in size: {sorted(sizes)}.")
    stacks = [series.asarray().reshape(-1, *series.shape[-2:]) for series in whole]
    return np.concatenate(stacks) if len(stacks) > 1 else stacks[0]  # a copy doubles the memory


@contextmanager
def _strictly() -> Iterator[None]:
    """When pages are missing, tifffile only logs it and returns the rest."""

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR or "failed to" in record.getMessage():
            raise ValueError(re.sub(r"<.*?> ", "", record.getMessage()))
        return False

    tifffile.logger().addFilter(refuse)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(refuse)


def _imagej_voxel_mm(tiff: Any) -> Floats | None:
    scale = MM_PER_UNIT.get(str(tiff.imagej_metadata.get("unit")).lower())
    if scale is None:
        return None
    per_x, per_y = tiff.pages.first.resolution
    return scale * np.array([1 / per_x, 1 / per_y, tiff.imagej_metadata.get("spacing", 1.0)])


def _ome_voxel_mm(tiff: Any) -> Floats | None:
    sizes = dict(re.findall(r'PhysicalSize(\w+)="([^"]+)"', tiff.ome_metadata or ""))
    if not all(axis in sizes for axis in "XYZ"):
        return None
    return np.array([float(sizes[a]) * MM_PER_UNIT[sizes.get(f"{a}Unit", "um")] for a in "XYZ"])
