"""What a command prints about a reconstruction, for a program and for a person."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from instrument.storage.names import REPORT_NAME
from recon.result import Amount, Result, Source

PLAIN_EXPONENTS = range(-2, 4)


def facts(result: Result, folder: Path) -> dict[str, Any]:
    return {
        "method": result.method,
        "sources": [asdict(source) for source in result.sources],
        "organs": {name: asdict(each) for name, each in result.organs.items()},
        "detection_limit": detection_limits(result),
        "amount_unit": result.amount_unit,
        "misfit": result.misfit,
        "attenuation_scale": result.attenuation_scale,
        "background_concentration": result.background_concentration,
        "warnings": result.problems,
        "dose_mgy": result.dose_mgy,
        "folder": str(folder),
        "report": str(folder / REPORT_NAME),
    }


def describe(result: Result, folder: Path) -> str:
    warnings = [f"Warning: {problem}" for problem in result.problems]
    return "\n".join(
        [
            describe_sources(result),
            *warnings,
            *describe_limits(result),
            f"Report: {folder / REPORT_NAME}",
        ]
    )


def describe_sources(result: Result) -> str:
    lines = [
        f"  {number}. {describe_source(source, result.amount_unit)}"
        for number, source in enumerate(result.sources, start=1)
    ]
    return "\n".join([f"{headline(result)} ({result.method}).", *lines])


def detection_limits(result: Result) -> dict[str, Any] | None:
    """Over the body: the median, and the worst with its place."""
    if result.detection_limit is None:
        return None
    nodes_mm = result.mesh.nodes_mm
    limits = result.detection_limit.at(nodes_mm)
    worst = {
        "worst": float(limits.max()),
        "worst_at_mm": nodes_mm[limits.argmax()].round(1).tolist(),
    }
    return {"median": float(np.median(limits)), **worst}


def describe_limits(result: Result) -> list[str]:
    if not (limits := detection_limits(result)):
        return []
    place, unit = ", ".join(map(str, limits["worst_at_mm"])), result.amount_unit
    median, worst = (figures(limits[key], 2) for key in ("median", "worst"))
    return [
        f"A small source could be hidden below {median} {unit} in half of the body, "
        f"and below {worst} {unit} at worst, at ({place}) mm."
    ]


def figures(value: float, count: int) -> str:
    """So many significant ones, with 100 written as 100."""
    return f"{float(f'{value:.{count}g}'):g}"


def headline(result: Result) -> str:
    count = len(result.sources)
    return {0: "No source found", 1: "One source found"}.get(count, f"{count} sources found")


def describe_source(source: Source, amount_unit: str) -> str:
    center = ", ".join(f"{value:.2f}" for value in source.center_mm)
    spread = ", ".join(f"{value:.2f}" for value in source.center_sd_mm)
    parts = [
        f"at ({center}) ± ({spread}) mm",
        f"{' ± '.join(amount_with_error(source))} {amount_unit}",
    ]
    if source.volume_mm3 is not None:
        parts.append(f"{source.volume_mm3:.3g} mm³")
    if source.shape != "compact":
        parts.append(source.shape)
    return ", ".join(parts)


def amount_with_error(source: Source | Amount) -> tuple[str, str]:
    """Three figures of the amount, or two of a larger deviation, and both to the same place."""
    decimals = 2 if abs(source.amount) >= source.amount_sd else 1
    exponent = int(f"{max(abs(source.amount), source.amount_sd):e}".partition("e")[2])

    def written(value: float) -> str:
        if exponent in PLAIN_EXPONENTS:
            return f"{value:.{max(decimals - exponent, 0)}f}"
        return f"{value / 10.0**exponent:.{decimals}f}e{exponent}"

    return written(source.amount), written(source.amount_sd)
