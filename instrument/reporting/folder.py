"""The files of a result folder."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from instrument.reporting.exports import write_probe_vtu, write_sources_csv
from instrument.reporting.report.page import render_report
from instrument.storage.atomic import atomic_write
from instrument.storage.names import CSV_NAME, PICTURE_NAME, REPORT_NAME, RESULT_NAME, VTU_NAME
from instrument.storage.result_file import write_result
from recon.errors import InputError
from recon.figures.paper import SCREEN_DPI, figure_bytes
from recon.result import Result


def save_result(folder: Path, result: Result) -> None:
    """The result file appears last and all at once, so a folder that has it is complete."""
    if (folder / RESULT_NAME).exists():
        raise InputError(f"{folder}: holds a result already, and results are never overwritten.")
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(1) as beside:  # One core draws while another compresses the data.
        reported = beside.submit(_write_report, folder, result)
        with atomic_write(folder / VTU_NAME) as draft:
            write_probe_vtu(draft, result)
        with atomic_write(folder / CSV_NAME) as draft:
            write_sources_csv(draft, result)
        with atomic_write(folder / RESULT_NAME) as draft:
            write_result(draft, result)
            reported.result()


def _write_report(folder: Path, result: Result) -> None:
    picture = figure_bytes(result.plot(), "png", SCREEN_DPI)
    with atomic_write(folder / PICTURE_NAME) as draft:
        draft.write_bytes(picture)
    report = render_report(result, picture)
    with atomic_write(folder / REPORT_NAME) as draft:
        draft.write_text(report, "utf-8", "replace")
