"""The calibrations that came with a scan. Where one is missing, a failed check says so."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from calibration.camera import Camera, LaserLine
from calibration.geometry import Geometry
from calibration.panel import PanelResponse
from calibration.radiometry import Radiometry, nominal_sensitivity
from calibration.records import decode
from calibration.sensor import SensorResponse
from drivers.settings import Filter
from instrument.settings.bench.model import Bench
from instrument.storage.calibration_store import setup_of
from recon.ct.geometry import ConeBeam
from recon.errors import blame
from recon.result import Check

NOMINAL_ELECTRONS_PER_COUNT = 10.0

Values = TypeVar("Values")


@dataclass(frozen=True, eq=False)
class Detectors:
    """The panel's flat was taken unbinned, at `flat_kv` and for `flat_mas`."""

    panel: PanelResponse
    flat_kv: float
    flat_mas: float
    sensor: SensorResponse


class Calibrations:
    """`checks` gains an entry for each calibration that is asked for."""

    def __init__(self, bench: Bench, files: Mapping[str, bytes]) -> None:
        self.bench, self._files = bench, files
        self.checks: dict[str, Check] = {}
        self.residuals: dict[str, dict[str, float]] = {}

    @cached_property
    def detectors(self) -> Detectors | None:
        return self.load("detectors", Detectors, "Vignetting and the camera's gain are not known.")

    @cached_property
    def measured_geometry(self) -> Geometry | None:
        found = self.load("geometry", Geometry, "The bench file's nominal geometry was used.")
        if found and "panel_rms_pixels" not in self.residuals["geometry"]:
            self._fail("geometry", "picked points place the camera, but the cone beam is nominal.")
        return found

    @property
    def geometry(self) -> Geometry:
        return self.measured_geometry or nominal_geometry(self.bench)

    @cached_property
    def sensor(self) -> SensorResponse:
        if self.detectors:
            return self.detectors.sensor
        even = np.ones(self.bench.camera.shape(1), np.float32)
        return SensorResponse(even, even == 0, NOMINAL_ELECTRONS_PER_COUNT)

    @cached_property
    def radiometry(self) -> Radiometry:
        consequence = "Amounts rest on the lens's nominal figures, and may be far out."
        return self.load("radiometry", Radiometry, consequence) or Radiometry({}, {})

    def has_filters(self, bands: Iterable[Filter]) -> bool:
        """Whether they were calibrated as they now are. Release 0.1 kept only their names."""
        known = self.radiometry
        return all(
            band.name in known.sensitivity and known.bands.get(band.name) in (None, band_of(band))
            for band in bands
        )

    def sensitivity(self, band: Filter, wavelength_nm: float) -> float:
        if self.has_filters([band]):
            return self.radiometry.sensitivity[band.name]
        if self.checks["radiometry"].passed:
            self._fail("radiometry", f"it lacks the filter {band.name}, so amounts may be far out.")
        return self.nominal_sensitivity(band, wavelength_nm)

    def nominal_sensitivity(self, band: Filter, wavelength_nm: float) -> float:
        camera, aperture_mm = self.geometry.camera, self.bench.geometry.aperture_mm
        return nominal_sensitivity(camera, aperture_mm, wavelength_nm, band.transmission)

    def leak(self, band: Filter) -> float:
        if band.name not in self.radiometry.leak:
            self._fail("leak", f"none for the filter {band.name}, so no leak was subtracted.")
        return self.radiometry.leak.get(band.name, 0.0)

    def load(self, kind: str, values: type[Values], consequence: str) -> Values | None:
        if kind not in self._files:
            self._fail(kind, f"missing. {consequence}")
            return None
        with blame(f"the {kind} calibration"):
            record = decode(self._files[kind], values)
        if mismatch := record.stamp.mismatch(setup_of(self.bench, kind)):
            self._fail(kind, f"not used: {mismatch}. {consequence}")
            return None
        self.residuals[kind] = record.stamp.residuals
        residuals = "".join(f"; {name} {size:.3g}" for name, size in record.stamp.residuals.items())
        self.checks[kind] = Check(f"Calibration ({kind})", True, record.stamp.date + residuals)
        return record.values

    def _fail(self, kind: str, detail: str) -> None:
        self.checks[kind] = Check(f"Calibration ({kind})", False, detail)


def band_of(band: Filter) -> str:
    return f"{band.centre_nm} nm, {band.width_nm} nm wide, passing {band.transmission}"


def nominal_geometry(bench: Bench) -> Geometry:
    drawn, panel, camera = bench.geometry, bench.panel, bench.camera
    distances_mm = drawn.source_to_axis_mm, drawn.source_to_panel_mm
    lens = drawn.camera_angle_deg, drawn.camera_to_axis_mm, drawn.focal_length_mm
    return Geometry(
        ConeBeam.aligned(*distances_mm, (panel.pixel_mm, panel.pixel_mm), panel.shape(1)),
        Camera.facing_axis(*lens, camera.pixel_mm, camera.shape(1)),
        LaserLine.through_axis(drawn.laser_angle_deg),
        drawn.clockwise,
    )
