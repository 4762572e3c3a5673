"""Commands that reconstruct stored data."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from drivers.errors import DeviceError
from instrument.cli.common import (
    JsonFlag,
    OutOption,
    new_folder,
    positive,
    show,
    tell,
    without_collecting,
)
from instrument.reporting.facts import as_text
from instrument.storage.folders import numbered_folder
from recon.errors import InputError

commands = typer.Typer()

# What each form of `recon` needs, and what else it takes.
RECON_FORMS = {
    ("DIR",): ("--concentration", "--spectrum", "--filter", "--calibration", "--model"),
    ("--model", "--flux"): ("--concentration", "--spectrum"),
    ("--matrix",): ("--data", "--mesh"),
}


def _known_method(name: str | None) -> str | None:
    if name is None:
        return None
    from recon.solvers.registry import solver_named

    solver_named(name.lower())
    return name.lower()


MethodOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_known_method,
        help="The solver. Without it, vb-lsm for emitted light and aovb-ngig for FMT.",
    ),
]
ScanFolders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="Folders, searched at every depth for scans.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers see the folders."),
]
ConcentrationOption = Annotated[
    float | None,
    typer.Option(
        metavar="C",
        callback=positive,
        help="The probe's known amount per mm³, which gives each source a volume.",
    ),
]


@commands.command()
@without_collecting()
def recon(
    stored: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A scan's folder, or a NIRFAST study's.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A model file, or a NIRFAST mesh's .node. With DIR, the scan's anatomy.",
        ),
    ] = None,
    flux: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A flux table, or NIRFAST's .paa data.")
    ] = None,
    matrix: Annotated[
        str | None,
        typer.Option(metavar="FILE[:NAME]", help="A system matrix in a .mat, .npy or .npz file."),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE[:NAME]", help="Its measurements, if not beside the matrix."),
    ] = None,
    mesh: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The mesh whose nodes are its columns.")
    ] = None,
    method: MethodOption = None,
    concentration: ConcentrationOption = None,
    spectrum: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="The probe's emission spectrum, or unknown for none."
        ),
    ] = None,
    filters: Annotated[
        list[str] | None,
        typer.Option(
            "--filter",
            metavar="NAME",
            help="Use only this filter's views. Repeat it for more.",
        ),
    ] = None,
    calibrations: Annotated[
        list[str] | None,
        typer.Option(
            "--calibration",
            metavar="FILE|current",
            help="Use this calibration, or the bench's current ones, in place of the scan's own.",
        ),
    ] = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the sources in a scan, a flux table or a matrix."""
    sources = {"DIR": stored, "--model": model, "--flux": flux, "--matrix": matrix}
    extras = {
        "--data": data,
        "--mesh": mesh,
        "--concentration": concentration,
        "--spectrum": spectrum,
        "--filter": filters or None,
        "--calibration": calibrations or None,
    }
    _check_form({name for name, value in (sources | extras).items() if value is not None})
    if out:
        new_folder(out, "recon")  # refuse a used folder now, not after the work
    if matrix:
        _solve_matrix(matrix, data, mesh, method, out, as_json)
        return

    from instrument.processing.options import Options
    from instrument.processing.stored import reconstruct_stored
    from instrument.processing.tables import reconstruct_table
    from instrument.reporting.folder import save_result
    from instrument.reporting.summary import describe, facts

    options = Options(
        method, concentration, spectrum, tuple(filters or ()), tuple(calibrations or ())
    )
    if stored:
        result = reconstruct_stored(stored, replace(options, model=model))
        folder = out or numbered_folder(stored if stored.is_dir() else stored.parent, "recon")
    else:
        assert model and flux
        result = reconstruct_table(model, flux, options)
        folder = new_folder(out, "recon")
    save_result(folder, result)
    show(as_json, facts(result, folder), describe(result, folder))


def _check_form(given: set[str]) -> None:
    for needed, allowed in RECON_FORMS.items():
        if given.issuperset(needed):
            if stray := given.difference(needed, allowed):
                raise InputError(f"recon with {' and '.join(needed)} takes no {min(stray)}.")
            return
    raise InputError("recon takes one of: DIR; --model with --flux; --matrix.")


def _solve_matrix(
    matrix: str,
    data: str | None,
    mesh: Path | None,
    method: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    from instrument.processing.matrix import solve_system

    solution = solve_system(matrix, data, method, mesh)
    folder = new_folder(out, "matrix")
    solution.save(folder)
    facts = solution.facts(folder)
    show(as_json, facts, as_text(facts))


@commands.command()
def batch(
    folders: ScanFolders,
    method: MethodOption = None,
    concentration: ConcentrationOption = None,
    scheduler: SchedulerOption = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Reconstruct many scans into one table and a time-course plot. Finished ones are skipped."""
    from instrument.processing import batch, batch_summary

    scans = batch.find_scans(folders)
    folder = new_folder(out, "batch")
    entries: list[batch.Entry] = []
    for entry in batch.run_batch(scans, method, concentration, scheduler):
        entries.append(entry)
        tell(f"[{len(entries)}/{len(scans)}] {entry.describe()}")
    entries.sort(key=lambda entry: entry.scan)
    batch_summary.save_summary(folder, entries)
    show(as_json, batch_summary.facts(entries, folder), batch_summary.describe(entries, folder))
    if failed := sum(entry.status == "failed" for entry in entries):
        raise DeviceError(f"{failed} of {len(scans)} scans failed. The summary gives each cause.")
