"""What a volume holds: labels, or grey levels such as a CT's or a probe's."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from instrument.reporting.facts import Facts
from recon.arrays import Floats
from recon.errors import InputError
from recon.formats.labels import NIFTI_SUFFIXES, count_labels, read_voxels, why_not_labels


def inspect_volume(path: Path) -> Facts:
    values, affine = read_voxels(path)
    cause, unit = why_not_labels(values), ""
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        from recon.formats.nifti import unit_of

        unit = unit_of(path)
    if not (cause or unit):
        return labels(values, affine)
    if values.ndim < 3 or not values.size or values.dtype.kind not in "iuf":
        raise InputError(f"{path}: is no volume of labels or grey levels: {cause}.")
    return _grey(values, affine, unit)


def inspect_dicom(path: Path) -> Facts:
    """Lengths are in DICOM's own axes. Where a folder has one volume, its facts come first."""
    from recon.formats.dicom.series import find_series, volumes_among

    found = find_series(path)
    listed = [
        {
            "number": each.number,
            "modality": each.modality,
            "description": each.description,
            "subject": each.subject,
            "slices": len(each.slices),
        }
        for each in found
    ]
    volumes = volumes_among(found)
    if len(volumes) > 1:
        return {"kind": "dicom", "series": listed}
    return _grey(*volumes[0].read(), volumes[0].slices[0].unit) | {"space": "LPS", "series": listed}


def labels(values: NDArray[Any], affine: Floats | None) -> Facts:
    counts = {str(label): count for label, count in count_labels(values).items()}
    return {"kind": "labels", "shape": list(values.shape), "counts": counts} | _grid(affine)


def _grey(values: NDArray[Any], affine: Floats | None, unit: str) -> Facts:
    """Values that are not finite are counted, and left out of the rest."""
    finite = np.isfinite(values)
    facts: Facts = {"kind": "volume", "shape": list(values.shape), "unit": unit} | _grid(affine)
    if not finite.all():
        facts["not_finite"] = int(values.size - np.count_nonzero(finite))
    if not finite.any():
        return facts
    known = values if finite.all() else values[finite]
    facts |= {"min": known.min().item(), "max": known.max().item()}
    facts["sum"] = float(known.sum(dtype=np.float64))
    if affine is not None:
        peak = np.unravel_index(np.argmax(values == facts["max"]), values.shape)[:3]
        facts["peak_mm"] = (affine[:3] @ np.append(peak, 1)).tolist()
    return facts


def _grid(affine: Floats | None) -> Facts:
    """The rows of `directions` are the ways in which the three indices run."""
    if affine is None:
        return {}
    voxel_mm = np.linalg.norm(affine[:3, :3], axis=0)
    return {
        "voxel_mm": voxel_mm.tolist(),
        "first_voxel_mm": affine[:3, 3].tolist(),
        "directions": ((affine[:3, :3] / voxel_mm.clip(1e-30)).T.round(6) + 0.0).tolist(),
    }
