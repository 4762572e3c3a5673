"""A grey-level volume, such as another scanner's CT, from NIfTI or DICOM."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats
from recon.errors import InputError
from recon.formats.labels import NIFTI_SUFFIXES
from recon.volume import Space, between


class GreyImage(NamedTuple):
    """`affine` takes the index (i, j, k, 1) to mm in the file's own coordinates, named by `space`.

    It may be oblique or sheared. `unit` is "HU" where the file says so, and may be empty.
    """

    values: NDArray[Any]
    affine: Floats
    space: Space
    unit: str

    @property
    def affine_ras(self) -> Floats:
        return between(self.space, "RAS") @ self.affine


def read_ct(path: Path, series: int | None = None) -> GreyImage:
    """A NIfTI file, a folder of DICOM slices or a multi-frame file. `series` is a number."""
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        from recon.formats.nifti import read_nifti, unit_of

        image = GreyImage(*read_nifti(path), "RAS", unit_of(path))
    else:
        from recon.formats.dicom.series import choose_ct, find_series

        chosen = choose_ct(path, find_series(path), series)
        image = GreyImage(*chosen.read(), "LPS", chosen.slices[0].unit)
    if (
        image.values.ndim != 3
        or min(image.values.shape) < 2
        or image.values.dtype.kind not in "iuf"
    ):
        raise InputError(
            f"{path}: is not one volume of grey levels. "
            f"It has the shape {image.values.shape}, and values of type {image.values.dtype}."
        )
    if not np.isfinite(image.affine).all() or np.linalg.det(image.affine) == 0:
        raise InputError(f"{path}: its voxels have no size.")
    return image
