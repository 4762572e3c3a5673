"""A result in other programs' formats: VTK, CSV, NIfTI, DICOM and MATLAB."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from instrument.storage.result_file import mesh_arrays, source_columns
from recon.arrays import Floats
from recon.errors import InputError
from recon.figures.layers import concentration_unit
from recon.formats.vtk import write_vti
from recon.image import resampled
from recon.result import Result, Source
from recon.volume import Space, Volume, between

SOURCE_COLUMNS = (
    *("source", "x_mm", "y_mm", "z_mm", "x_sd_mm", "y_sd_mm", "z_sd_mm"),
    *("amount", "amount_sd", "amount_unit", "volume_mm3", "shape"),
)
FORMULA_STARTS = ("=", "+", "-", "@")


def viewer_frame(result: Result, space: Space) -> Floats:
    """The 4 x 4 turn from a result's coordinates to the animal's, as a format counts them.

    Where the animal's axes are not known, only a DICOM series' coordinates are turned.
    """
    if result.animal_axes is None:
        return between("LPS", space) if result.space == "LPS" else np.eye(4)
    turn = np.eye(4)
    turn[:3, :3] = result.animal_axes
    return between("LPS", space) @ turn


def probe_image(result: Result) -> Volume:
    """On the CT's own grid, or the labels' where there is no CT."""
    return resampled(result.image, result.ct) if result.ct else result.image


def write_probe_vtu(path: Path, result: Result) -> None:
    from recon.formats.meshio_files import write_mesh

    values = {"concentration": result.concentration, "concentration_sd": result.concentration_sd}
    nodes_mm = result.mesh.nodes_mm @ viewer_frame(result, "LPS")[:3, :3].T
    write_mesh(path, replace(result.mesh, nodes_mm=nodes_mm), values)


def write_probe_image(path: Path, result: Result) -> None:
    unit = concentration_unit(result.amount_unit)
    _write_image(path, probe_image(result), result, "concentration", unit)


def write_ct_image(path: Path, result: Result) -> None:
    _write_image(path, _ct(result), result, "ct_per_mm", "1/mm")


def write_dicom(folder: Path, result: Result, ct_alone: bool = False) -> None:
    """A series in each of the folders ct and probe. Two exports of one result also overlay."""
    from recon.ct.spectrum import hounsfield
    from recon.formats.dicom import writer

    turn, started = viewer_frame(result, "RAS"), result.provenance.get("started")
    content = np.ascontiguousarray((result.ct or result.anatomy.labels).values)
    identity = f"{result.subject} {started} {sha256(content.data).hexdigest()} {turn.tolist()}"
    study = writer.Study(
        identity, result.subject, datetime.fromisoformat(started) if started else None
    )
    if ct_alone or result.ct:
        ct = _ct(result)
        writer.write_ct(folder / "ct", hounsfield(ct.values), turn @ ct.affine, study)
    if not ct_alone:
        probe, amount_unit = probe_image(result), result.amount_unit
        unit = concentration_unit(amount_unit)
        writer.write_probe(folder / "probe", probe.values, turn @ probe.affine, study, unit)


def _ct(result: Result) -> Volume:
    if result.ct is None:
        raise InputError("has no CT, because it was not made from a scan.")
    return result.ct


def _write_image(path: Path, image: Volume, result: Result, name: str, unit: str) -> None:
    from recon.formats.nifti import write_array

    if path.suffix.lower() == ".vti":
        write_vti(path, name, image.values, viewer_frame(result, "LPS") @ image.affine)
    else:
        affine = viewer_frame(result, result.space) @ image.affine
        write_array(path, image.values, affine, unit, result.space)


def write_sources_csv(path: Path, result: Result) -> None:
    rows = (
        [result.subject, *source_row(number, source, result.amount_unit), result.note]
        for number, source in enumerate(result.sources, start=1)
    )
    write_csv(path, ("subject", *SOURCE_COLUMNS, "note"), rows)


def source_row(number: int, source: Source, amount_unit: str) -> list[Any]:
    position = (*source.center_mm, *source.center_sd_mm)
    amount = (source.amount, source.amount_sd, amount_unit)
    return [number, *position, *amount, source.volume_mm3, source.shape]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Excel needs the byte-order mark to read UTF-8, and quotes keep text in one cell."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows([_as_text(cell) for cell in row] for row in rows)


def write_mat(path: Path, result: Result) -> None:
    from scipy.io import savemat

    mesh = mesh_arrays(result)
    mesh["tetrahedra"] += 1  # MATLAB counts from one
    variables = {
        "method": result.method,
        "subject": result.subject,
        "amount_unit": result.amount_unit,
        "sources": source_columns(result.sources),
        "points_mm": result.measurement.points_mm,
        "flux_nw_per_mm2": result.measurement.flux_nw_per_mm2,
        "predicted_flux_nw_per_mm2": result.predicted_flux_nw_per_mm2,
    }
    savemat(path, variables | mesh, oned_as="column", do_compression=True)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS):
        return f"'{cell}"
    return cell
