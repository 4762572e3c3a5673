"""Reconstructs whatever a folder holds."""

from dataclasses import replace
from pathlib import Path

from instrument.analysis.tables import find_fibre_study, options, reconstruct_table
from instrument.results.outcome import Outcome


def reconstruct_stored(
    path: Path,
    method: str | None = None,
    concentration: float | None = None,
    filter_name: str | None = None,
) -> Outcome:
    """A scan file, a scan's folder, or the folder of a NIRFAST study."""
    if study := find_fibre_study(path):
        return reconstruct_table(*study, method, concentration)
    from instrument.pipeline.run import reconstruct_scan

    outcome = reconstruct_scan(path, method, concentration, filter_name)
    asked = options(method, concentration, filter_name)
    return replace(outcome, provenance={**outcome.provenance, **asked})
