"""One optical view, from its frames to flux on the skin."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from calibration.flux import FINEST_PIXEL_MM, Sight, SkinPatches
from calibration.radiometry import NW_PER_MW
from calibration.sensor import Image, without_tracks
from instrument.processing.body import Body
from instrument.scanfile.frames import Frame, Kind, Reading
from instrument.scanfile.images import CameraImages
from instrument.scanfile.reader import Scan
from instrument.settings.protocol.model import Optical
from instrument.storage.calibrations import Calibrations
from recon.arrays import Floats, Integers
from recon.ct.geometry import Pose


@dataclass(frozen=True, eq=False)
class View:
    """`saturated` counts the patches that were dropped for that.

    `place` is the stage's angle and height, and `band_nm` the filter's middle and width.
    `time_s` is the middle of the exposure.
    """

    pose: Pose
    place: tuple[float, float]
    band_nm: tuple[float, float]
    time_s: float
    patch: Integers
    flux: Floats
    sd: Floats
    toward_camera: Floats
    saturated: int
    laser_flux: Floats | None
    laser_entry: tuple[Floats, Floats] | None


class ViewMapper:
    def __init__(self, scan: Scan, calibrations: Calibrations, body: Body) -> None:
        acquisition, self._bench = scan.header.acquisition, scan.header.bench
        assert isinstance(acquisition, Optical)
        self._acquisition, self._calibrations = acquisition, calibrations
        self._geometry = calibrations.geometry
        self._ct_height_mm = float(np.median(scan.panel.of(Kind.PROJECTION).values("height_mm")))
        binning, full_scale = acquisition.camera_binning, self._bench.camera.full_scale
        darks = scan.camera.of(Kind.DARK)
        self.images = CameraImages(calibrations.sensor, darks, binning, full_scale)
        camera = self._geometry.camera.binned(binning)
        self._further = max(int(FINEST_PIXEL_MM / camera.pixel_at_axis_mm), 1)
        self._camera = camera.binned(self._further)
        self._pixel_mm = camera.pixel_at_axis_mm
        self.patches = SkinPatches(body.anatomy, body.outline)
        aperture_mm = self._bench.geometry.aperture_mm
        self._sight = cache(lambda pose: self.patches.sight(self._camera, pose, aperture_mm))

    def map(self, frame: Frame, laser_frame: Frame | None) -> View | None:
        """None for an FMT view whose laser has no sound entry."""
        reading, entry, laser_flux = frame.reading, None, None
        pose = self._geometry.pose(reading.angle_deg, reading.height_mm - self._ct_height_mm)
        if self._acquisition.excitation == "laser":
            entry = self.patches.laser_entry(self._geometry.laser, pose)
            if entry is None:
                return None
        band = self._bench.filter_in(reading.filter_slot)
        rate, sight = self._rate(frame), self._sight(pose)
        if laser_frame:
            direct = self._rate(laser_frame)
            rate = rate.less(direct.scaled(self._calibrations.leak(band)))
            laser_flux = self._laser_flux(direct, laser_frame.reading, sight)
        sensitivity = self._calibrations.sensitivity(band, self._acquisition.emission_nm)
        flux, sd = self.patches.flux(rate.scaled(1 / sensitivity), self._camera, sight)
        kept = np.isfinite(flux)
        rows = sight.patch[kept], flux[kept], sd[kept], sight.toward_camera[kept]
        laser_flux = None if laser_flux is None else laser_flux[kept]
        place = round(reading.angle_deg, 1), round(reading.height_mm, 1)
        band_nm = (
            (band.centre_nm, band.width_nm)
            if band.centre_nm
            else (self._acquisition.emission_nm, 0)
        )
        time_s = reading.time_s + reading.exposure_s / 2
        return View(pose, place, band_nm, time_s, *rows, int(np.sum(~kept)), laser_flux, entry)

    def _rate(self, frame: Frame) -> Image:
        """For FMT, for each nW of laser light."""
        per_electron = 1 / (frame.reading.exposure_s * self._acquisition.camera_binning**2)
        rate = without_tracks(self.images.rate(frame), per_electron, self._pixel_mm)
        rate = rate.binned(self._further)
        if laser_mw := frame.reading.laser_mw or self._acquisition.planned_laser_mw:
            return rate.scaled(1 / (laser_mw * NW_PER_MW))
        return rate

    def _laser_flux(self, rate: Image, reading: Reading, sight: Sight) -> Floats:
        """No reference is bright enough for the neutral-density filter: its data sheet serves."""
        band = self._bench.filter_in(reading.filter_slot)
        wavelength_nm = band.centre_nm or self._acquisition.emission_nm
        sensitivity = self._calibrations.nominal_sensitivity(band, wavelength_nm)
        return self.patches.flux(rate.scaled(1 / sensitivity), self._camera, sight)[0]
