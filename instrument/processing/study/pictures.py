"""An animal's days side by side: registered, in its own axes, and on one colour scale."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import ndimage

from instrument.processing.study.animal import DETECTED, Animal, Sighting
from instrument.processing.study.model import Study
from instrument.processing.study.observations import Observation
from instrument.processing.study.plots import heading, shortened
from recon.arrays import Floats
from recon.figures import paper
from recon.figures.colours import HEAT, MARKER, grey
from recon.figures.layers import ANIMAL_SIDES, PLAIN_SIDES
from recon.figures.look import Scale
from recon.figures.paper import EDGE_IN, GAP_IN, KEY_IN
from recon.projection import ACROSS, PIXEL_MM

MOST_COLUMNS, WIDEST_IN = 6, 1.5
HEADING_IN, CAPTION_IN = 0.3, 0.32
DECADES = 2  # on a linear scale an organ's thin uptake would be lost beside a lesion
FADE, OPACITY, ENLARGEMENT = 0.15, 0.9, 3


def days_figure(study: Study, animal: Animal, observations: Sequence[Observation]) -> Figure:
    """`observations` are the animal's in one series."""
    visits = list(dict.fromkeys(each.visit for each in observations))
    days = [each for each in animal.sightings if each.visit in visits]
    peak = max(view.max() for each in days for view in each.projections.probe)
    unit = "mm² per mm²" if visits[0].unit == "mm²" else f"{visits[0].unit}/mm²"
    high = peak or 1.0
    scale = Scale(f"Probe along the view, {unit}", HEAT, high / 10**DECADES, high, True)
    columns, rows = min(len(days), MOST_COLUMNS), math.ceil(len(days) / MOST_COLUMNS)
    width_in = min((paper.PAGE_WIDTH_IN - EDGE_IN - KEY_IN) / columns - GAP_IN, WIDEST_IN)
    views = days[0].projections.ct
    width_mm = PIXEL_MM * max(len(view) for view in views)
    height_in = width_in * PIXEL_MM * views[0].shape[1] / width_mm
    pitch_in, right_in = (
        CAPTION_IN + 2 * height_in + GAP_IN,
        EDGE_IN + columns * (width_in + GAP_IN),
    )
    figure = paper.new_figure(max(right_in + KEY_IN, 4.8), HEADING_IN + rows * pitch_in + EDGE_IN)
    title = heading(study, visits)
    paper.write(figure, EDGE_IN, HEADING_IN / 2, title, fontsize=9, fontweight="bold")
    for number, day in enumerate(days):
        row, column = divmod(number, MOST_COLUMNS)
        left_in = EDGE_IN + column * (width_in + GAP_IN)
        top_in = HEADING_IN + row * pitch_in + CAPTION_IN
        name, started = shortened(day.visit.time_point, 14), f"{day.visit.started:%Y-%m-%d %H:%M}"
        paper.write(figure, left_in, top_in - 0.21, name, fontweight="bold")
        paper.write(figure, left_in, top_in - 0.08, started, fontsize=6, color="0.35")
        lesions = [each for each in observations if each.visit is day.visit and each.center_mm]
        for right in ACROSS:
            at_in = top_in + right * (height_in + GAP_IN)
            axes = paper.add_axes(figure, left_in, at_in, width_in, height_in)
            _draw(axes, day, right, scale, width_mm)
            _name(axes, animal, lesions, right)
            if not column:
                _sides(axes, animal, right)
    paper.scale_bar(axes)
    if peak:
        key_in = min(2 * height_in + GAP_IN, 2.4)
        paper.colour_bar(
            paper.add_axes(figure, right_in + GAP_IN, HEADING_IN + CAPTION_IN, 0.1, key_in), scale
        )
    return figure


def _draw(axes: Axes, day: Sighting, right: int, scale: Scale, width_mm: float) -> None:
    def enlarged(view: Floats) -> Floats:
        return ndimage.zoom(view.T, ENLARGEMENT, order=2, grid_mode=True, mode="nearest")

    shown = day.projections
    backdrop, shares = grey(enlarged(shown.ct[right])), enlarged(scale.shares(shown.probe[right]))
    picture = scale.painted_over(backdrop, shares, OPACITY * np.clip(shares / FADE, 0, 1))
    left, bottom = shown.low_mm[[right, 2]]
    across, up = PIXEL_MM * np.array(shown.ct[right].shape)
    extent = (left, left + across, bottom, bottom + up)
    axes.imshow(picture, origin="lower", extent=extent, interpolation="none")
    axes.set_xlim(left + (across - width_mm) / 2, left + (across + width_mm) / 2)
    paper.black_panel(axes)


def _name(axes: Axes, animal: Animal, lesions: Sequence[Observation], right: int) -> None:
    """A dashed ring marks the place of a lesion that is not seen."""
    colour, middle_mm = np.divide(MARKER, 255), np.mean(axes.get_xlim())
    style: Any = {"color": colour, "size": paper.TEXT_PT - 0.5, "bbox": paper.PLATE}
    for each in lesions:
        center_mm = np.array(each.center_mm)
        x, y = (center_mm if animal.axes is None else animal.axes @ center_mm)[[right, 2]]
        side, ha = (-1, "right") if x < middle_mm else (1, "left")
        axes.text(x + side * 1.5, y + 2.2, each.region, ha=ha, weight="bold", clip_on=True, **style)
        if each.status != DETECTED:
            ring = 1.6 * np.exp(1j * np.linspace(0, 2 * np.pi, 40))
            axes.plot(
                x + ring.real, y + ring.imag, color=colour, lw=0.6, ls=(0, (2, 2)), scaley=False
            )


def _sides(axes: Axes, animal: Animal, right: int) -> None:
    sides = PLAIN_SIDES if animal.axes is None else ANIMAL_SIDES
    style: Any = {"color": "0.85", "size": paper.TEXT_PT - 1, "transform": axes.transAxes}
    axes.text(0.02, 0.985, sides[right][0], ha="left", va="top", **style)
    axes.text(0.98, 0.985, sides[right][1], ha="right", va="top", **style)
    axes.text(0.5, 0.985, sides[2][1], ha="center", va="top", **style)
