"""Geometry from a scan of the bead card, or the camera's place from picked points."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import Field

from calibration.camera import FEWEST_POINTS, fit_camera
from calibration.geometry import View, require_camera_fit
from calibration.panel import PanelCorrection
from drivers.shots import Exposure
from instrument.acquisition.calibrating.handedness import fit_geometry
from instrument.acquisition.calibrating.session import (
    CAMERA_BINNING,
    SPOT_MW,
    Session,
    Taken,
    Target,
)
from instrument.scanfile.frames import Kind
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.steps import Shot, Step
from instrument.storage.calibration_store import stored
from instrument.storage.calibrations import Calibrations
from recon.arrays import Floats, Vector
from recon.errors import blame
from recon.formats.tomlfile import StrictModel, read_toml

PANEL_BINNING = 2
PANEL_STEP_DEG, CAMERA_STEP_DEG = 15, 30


class PickedPoint(StrictModel):
    """A mark in the CT, and its (row, column) in an unbinned camera frame."""

    ct_mm: Vector
    angle_deg: float
    pixel: tuple[float, float]


class PickedPoints(StrictModel):
    point: list[PickedPoint] = Field(min_length=FEWEST_POINTS)


def calibrate_geometry(session: Session) -> Taken:
    bench, beam = session.bench, session.beam
    detectors = session.so_far("detectors").detectors
    assert detectors
    correction = PanelCorrection(detectors.panel.binned(PANEL_BINNING))
    shot = Shot("panel", Kind.PROJECTION, Exposure(bench.panel.frame_s, PANEL_BINNING))
    steps = [Step((shot,), angle, beam=beam) for angle in session.angles_deg(PANEL_STEP_DEG)]
    shadows = [
        View(frame.reading.angle_deg, -correction.transmission(frame.counts), PANEL_BINNING)
        for frame in session.take(Target.BEAD_CARD, steps)
    ]
    lit, spots = _camera_views(session, Step((), beam=beam, filter_slot=session.light_slot)), []
    if session.laser_slot:
        spots = _camera_views(session, Step((), laser_mw=SPOT_MW, filter_slot=session.laser_slot))
    return Taken("geometry", *fit_geometry(bench, shadows, lit, spots))


def place_camera(bench: Bench, points_file: Path) -> Taken:
    """The cone beam and the laser stay as they were: calibrated, or nominal."""
    picked, known = read_toml(points_file, PickedPoints).point, Calibrations(bench, stored(bench))
    geometry = known.geometry
    points_mm = [geometry.pose(each.angle_deg).to_bench(np.array(each.ct_mm)) for each in picked]
    pixels = np.array([each.pixel for each in picked])
    camera, miss_mm = fit_camera(geometry.camera, np.array(points_mm), pixels)
    with blame(points_file):
        require_camera_fit(geometry.camera, camera, miss_mm)
    residuals = known.residuals.get("geometry", {}) | {"camera_rms_mm": miss_mm}
    return Taken("geometry", replace(geometry, camera=camera), residuals)


def _camera_views(session: Session, lit: Step) -> list[View]:
    steps = [replace(lit, angle_deg=angle) for angle in session.angles_deg(CAMERA_STEP_DEG)]
    return [
        View(frame.reading.angle_deg, _clipped(image.values), CAMERA_BINNING)
        for frame, image in session.look(Target.BEAD_CARD, steps)
    ]


def _clipped(values: Floats) -> Floats:
    """A saturated spot still has a centre."""
    return np.nan_to_num(values, nan=float(np.nanmax(values)))
