"""Fills the report's template. Jinja escapes every value, so users' text stays text."""

import base64
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import jinja2
import numpy as np

from instrument.reporting.report.agreement import agreement_plot
from instrument.reporting.report.scene import scene
from instrument.reporting.report.tables import optics_rows, organ_rows
from instrument.reporting.summary import (
    amount_with_error,
    describe_limits,
    headline,
)
from recon.figures.layers import concentration_unit
from recon.figures.paper import SCREEN_DPI, figure_bytes
from recon.measurement import LaserSpots
from recon.result import ARBITRARY_UNIT, Check, Result

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(result: Result, slices_png: bytes) -> str:
    checks = [Check("Reconstruction", False, warning) for warning in result.warnings]
    checks = checks or [Check("Reconstruction", True, "The fit raised no warning.")]
    return TEMPLATES.get_template("report.html").render(
        result=result,
        limits=describe_limits(result),
        amount_with_error=amount_with_error,
        headline=headline(result),
        sources=zip(result.sources, _tissues_at_sources(result), strict=True),
        checks=sorted([*checks, *result.checks], key=lambda check: check.passed),
        slices=base64.b64encode(slices_png).decode(),
        limit_slices=_limit_slices(result),
        organs=organ_rows(result),
        optics_rows=optics_rows(result),
        scene=scene(result),
        plot=agreement_plot(result.measurement.flux_nw_per_mm2, result.predicted_flux_nw_per_mm2),
        flux_unit=_flux_unit(result),
        concentration_unit=concentration_unit(result.amount_unit),
        **imprint(),
    )


def imprint() -> dict[str, str]:
    written = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}"
    return {"written": written, "version": version("lumitomo")}


def _limit_slices(result: Result) -> str:
    if result.detection_limit is None:
        return ""
    figure = result.plot([result.layers.first_place_mm], layer="limit")
    return base64.b64encode(figure_bytes(figure, "png", SCREEN_DPI)).decode()


def _flux_unit(result: Result) -> str:
    if result.amount_unit == ARBITRARY_UNIT:
        return ARBITRARY_UNIT
    by_laser = isinstance(result.measurement.excitation, LaserSpots)
    return "nW/mm² for 1 nW of laser light" if by_laser else "nW/mm²"


def _tissues_at_sources(result: Result) -> list[str]:
    names = ["at the skin", *(tissue.name for tissue in result.anatomy.tissues)]
    centers_mm = np.reshape([source.center_mm for source in result.sources], (-1, 3))
    return [names[label] for label in result.anatomy.labels.nearest(centers_mm)]
