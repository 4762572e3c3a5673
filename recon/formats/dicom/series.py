"""A DICOM series as one volume, with its slices in the order of their positions."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.pixels import iter_pixels

from recon.arrays import Floats, unit
from recon.errors import InputError
from recon.formats.dicom.slices import Slice, dicom_files, opened, slices_of
from recon.formats.guard import MAX_VOXELS, check_limit

OUT_OF_STEP = 0.1  # of the spacing. Positions are written with few decimals
SAME_DIRECTION = 1e-3


@dataclass(frozen=True, eq=False)
class Series:
    slices: list[Slice]

    @property
    def number(self) -> int | None:
        number = self.slices[0].header.get("SeriesNumber")
        return None if number in (None, "") else int(number)

    @property
    def modality(self) -> str:
        return str(self.slices[0].header.get("Modality", ""))

    @property
    def description(self) -> str:
        return str(self.slices[0].header.get("SeriesDescription", ""))

    @property
    def subject(self) -> str:
        return str(self.slices[0].header.get("PatientID", ""))

    def __str__(self) -> str:
        return f"{self.number} ({self.modality} {self.description!r}, {len(self.slices)} slices)"

    def read(self) -> tuple[NDArray[np.float32], Floats]:
        """Rescaled values by column, row and slice, and their affine in LPS.

        A tilted gantry makes the affine sheared.
        """
        slices, affine = _stacked(self.slices)
        first = slices[0]
        shape = len(slices), first.header.Rows, first.header.Columns
        check_limit(first.path.parent, int(np.prod(shape)), MAX_VOXELS, "voxels")
        values = np.empty(shape, np.float32)
        by_file: dict[Path, dict[int, int]] = defaultdict(dict)
        for index, each in enumerate(slices):
            by_file[each.path][each.frame] = index
        for path, places in by_file.items():
            with opened(path) as dataset:
                frames = sorted(places)
                for frame, pixels in zip(frames, iter_pixels(dataset, indices=frames), strict=True):
                    each = slices[places[frame]]
                    values[places[frame]] = pixels * each.slope + each.intercept
        return values.T, affine


def find_series(path: Path) -> list[Series]:
    """In a folder or a file. A second copy of an image counts once."""
    found: dict[Any, dict[Any, Slice]] = defaultdict(dict)
    for file in dicom_files(path):
        for each in slices_of(file):
            image = each.header.get("SOPInstanceUID", file), *each.corner_mm, each.frame
            found[each.header.get("SeriesInstanceUID")].setdefault(image, each)
    if not found:
        raise InputError(f"{path}: holds no DICOM slices that give their position and orientation.")
    return sorted(
        (Series([*each.values()]) for each in found.values()), key=lambda s: s.number or 0
    )


def volumes_among(found: list[Series]) -> list[Series]:
    """Single slices count only where there is nothing else."""
    return [each for each in found if len(each.slices) > 1] or found


def choose_ct(path: Path, found: list[Series], number: int | None = None) -> Series:
    """The series of that number. Without one, the only volume, or else the only CT volume."""
    volumes = volumes_among(found)
    chosen = [each for each in volumes if each.modality == "CT"] or volumes
    if number is not None:
        chosen = [each for each in found if each.number == number]
    if len(chosen) != 1:
        raise InputError(
            f"{path}: holds the series {', '.join(map(str, found))}. Give a folder with only "
            "one, or take one out with `lumitomo convert FOLDER ct.nii.gz --series NUMBER`."
        )
    return chosen[0]


def _stacked(slices: list[Slice]) -> tuple[list[Slice], Floats]:
    first = slices[0]
    pixel_mm = np.linalg.norm(first.steps_mm, axis=1).min()
    if not np.linalg.norm(np.cross(*first.steps_mm)) > 0:
        raise InputError(f"{first.path}: its pixels have no size.")
    for each in slices:
        same_size = all(each.header[key] == first.header[key] for key in ("Rows", "Columns"))
        if not (
            same_size and np.allclose(each.steps_mm, first.steps_mm, 0, SAME_DIRECTION * pixel_mm)
        ):
            raise InputError(
                f"{each.path}: differs from {first.path.name} in size, spacing or orientation."
            )
    normal = unit(np.cross(*first.steps_mm))
    slices = sorted(slices, key=lambda each: each.corner_mm @ normal)
    corners_mm = np.array([each.corner_mm for each in slices])
    step_mm = normal * (first.thickness_mm or pixel_mm)
    if len(slices) > 1:
        step_mm = (corners_mm[-1] - corners_mm[0]) / (len(slices) - 1)
        _require_even(slices, corners_mm, step_mm, normal)
    affine = np.eye(4)
    affine[:3] = np.column_stack([*first.steps_mm, step_mm, corners_mm[0]])
    return slices, affine


def _require_even(slices: list[Slice], corners_mm: Floats, step_mm: Floats, normal: Floats) -> None:
    def pair(index: Any) -> str:
        before, after = slices[index : index + 2]
        names = [
            f"{each.path.name} (at {each.corner_mm @ normal:g} mm)" for each in (before, after)
        ]
        return f"{before.path.parent}: {' and '.join(names)}"

    gaps_mm = np.diff(corners_mm @ normal)
    usual_mm = np.quantile(gaps_mm, 0.5, method="lower")
    if gaps_mm.min() <= OUT_OF_STEP * gaps_mm.mean():
        raise InputError(
            f"{pair(gaps_mm.argmin())} lie in one place. The series holds several volumes."
        )
    if gaps_mm.max() > 1.5 * usual_mm:
        raise InputError(
            f"{pair(gaps_mm.argmax())} lie {gaps_mm.max():g} mm apart, and other slices "
            f"{usual_mm:g} mm. A slice is missing between them, or the spacing changes."
        )
    even_mm = corners_mm[0] + np.arange(len(slices))[:, None] * step_mm
    if np.linalg.norm(corners_mm - even_mm, axis=1).max() > OUT_OF_STEP * np.linalg.norm(step_mm):
        worst = np.linalg.norm(np.diff(corners_mm, axis=0) - step_mm, axis=1).argmax()
        raise InputError(f"{pair(worst)} are out of step: the slices are not evenly spaced.")
