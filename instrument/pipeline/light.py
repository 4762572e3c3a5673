"""A scan's optical views, gathered into one measurement on the skin."""

from dataclasses import dataclass

import numpy as np

from calibration.flux import FINEST_PIXEL_MM, SkinPatches
from calibration.sensor import Image
from instrument.pipeline.body import Body
from instrument.pipeline.calibrations import Calibrations
from instrument.pipeline.images import CameraImages
from instrument.protocol.model import Fmt, Optical
from instrument.results.outcome import Check
from instrument.scanfile.frames import Frame, Kind, Reading
from instrument.scanfile.reader import Scan, Stack
from recon.arrays import Floats, Integers
from recon.errors import InputError
from recon.measurement import LaserSpots, Measurement
from recon.segmentation.outline import coarsen
from recon.threads import in_parallel
from recon.xray.excitation import BeamExcitation
from recon.xray.geometry import Pose
from recon.xray.spectrum import Spectrum

NW_PER_MW = 1e6
EXCITATION_VOXEL_MM = 0.5
SAME_POSE = 0.1  # degrees and mm
MOST_LOST_PATCHES = 0.01
NO_DARKS = Check("Camera darks", False, "none, so the sides of each frame stand in for them.")
NO_EXCITATION = Check("Leak", False, "left in where a view has no excitation frame.")


@dataclass(frozen=True, eq=False)
class _View:
    """`lost` counts the patches that were saturated or out of frame."""

    pose: Pose
    patch: Integers
    flux: Floats
    sd: Floats
    toward_camera: Floats
    lost: int
    laser_flux: Floats | None
    laser_entry: tuple[Floats, Floats] | None


def emission_frames(scan: Scan, filter_name: str | None = None) -> Stack:
    """Those through the named filter, or through the one nearest the protocol's wavelength."""
    acquisition, bench = scan.header.acquisition, scan.header.bench
    if not isinstance(acquisition, Optical):
        raise InputError("this is a CT alone, with no optical views. Use lumitomo ct.")
    kind = Kind.FLUORESCENCE if isinstance(acquisition, Fmt) else Kind.LUMINESCENCE
    filters = {
        each.filter_slot: bench.filter_in(each.filter_slot)
        for each in scan.camera.of(kind).readings
    }
    slots = [slot for slot, band in filters.items() if filter_name in (None, band.name)]
    if not slots:
        through = f" through the filter {filter_name}" if filter_name else ""
        raise InputError(f"the scan holds no optical views{through}")
    nearest = min(
        slots, key=lambda slot: abs((filters[slot].centre_nm or 0) - acquisition.emission_nm)
    )
    return scan.camera.of(kind, nearest)


class OpticalViews:
    """Each view is mapped once, so that a running scan can be followed."""

    def __init__(self, scan: Scan, calibrations: Calibrations, body: Body) -> None:
        acquisition, self._bench = scan.header.acquisition, scan.header.bench
        assert isinstance(acquisition, Optical)
        self._acquisition, self._calibrations, self._body = acquisition, calibrations, body
        self._geometry = calibrations.geometry
        self._ct_height_mm = float(np.median(scan.panel.of(Kind.PROJECTION).values("height_mm")))
        binning, darks = acquisition.camera_binning, scan.camera.of(Kind.DARK)
        self._images = CameraImages(
            calibrations.sensor, darks, binning, self._bench.camera.full_scale
        )
        camera = self._geometry.camera.binned(binning)
        self._further = max(int(FINEST_PIXEL_MM / camera.pixel_at_axis_mm), 1)
        self._camera = camera.binned(self._further)
        self._patches = SkinPatches(body.anatomy, body.outline)
        self._views: dict[int, _View | None] = {}

    def measurement(self, scan: Scan, frames: Stack) -> tuple[Measurement, list[Check]]:
        lasers = scan.camera.of(Kind.EXCITATION)
        new = [index for index, slot in enumerate(frames.slots) if slot not in self._views]
        mapped = in_parallel(lambda index: self._view(frames[index], lasers), new)
        self._views |= {frames.slots[index]: view for index, view in zip(new, mapped, strict=True)}
        views = [view for slot in frames.slots if (view := self._views[slot]) and len(view.patch)]
        if not views:
            raise InputError("no optical view shows the skin, unsaturated and lit")
        checks = _checks(views, len(frames))
        if not all(map(self._images.has_dark_for, frames.readings)):
            checks.append(NO_DARKS)
        if isinstance(self._acquisition, Fmt) and any(view.laser_flux is None for view in views):
            checks.append(NO_EXCITATION)
        return self._joined(views), checks

    def _view(self, frame: Frame, lasers: Stack) -> _View | None:
        reading, patches = frame.reading, self._patches
        pose = self._geometry.pose(reading.angle_deg, reading.height_mm - self._ct_height_mm)
        band = self._bench.filter_in(reading.filter_slot)
        rate, sight = self._rate(frame), patches.sight(self._camera, pose)
        entry = laser_flux = None
        if isinstance(self._acquisition, Fmt):
            if (entry := patches.laser_entry(self._geometry.laser, pose)) is None:
                return None
            if laser := _taken_with(reading, lasers):
                direct = self._rate(laser)
                rate = rate.less(direct.scaled(self._calibrations.leak(band)))
                radiance = direct.scaled(1 / self._laser_sensitivity(laser.reading))
                laser_flux, _ = patches.flux(radiance, self._camera, sight)
        sensitivity = self._calibrations.sensitivity(band, self._acquisition.emission_nm)
        flux, sd = patches.flux(rate.scaled(1 / sensitivity), self._camera, sight)
        kept = np.isfinite(flux)
        rows = sight.patch[kept], flux[kept], sd[kept], sight.toward_camera[kept]
        laser_flux = None if laser_flux is None else laser_flux[kept]
        return _View(pose, *rows, int(np.sum(~kept)), laser_flux, entry)

    def _rate(self, frame: Frame) -> Image:
        """For FMT, for each nW of laser light."""
        rate = self._images.rate(frame).binned(self._further)
        if isinstance(self._acquisition, Fmt):
            laser_mw = frame.reading.laser_mw or self._acquisition.laser_mw
            return rate.scaled(1 / (laser_mw * NW_PER_MW))
        return rate

    def _laser_sensitivity(self, reading: Reading) -> float:
        """No reference is bright enough for the grey filter, so its data sheet has to serve."""
        band = self._bench.filter_in(reading.filter_slot)
        return self._calibrations.nominal_sensitivity(
            band, band.centre_nm or self._acquisition.emission_nm
        )

    def _joined(self, views: list[_View]) -> Measurement:
        excitation: LaserSpots | BeamExcitation
        if isinstance(self._acquisition, Fmt):
            excitation = LaserSpots(
                *np.stack([view.laser_entry for view in views if view.laser_entry], 1)
            )
        else:
            ct = coarsen(self._body.outline.ct, EXCITATION_VOXEL_MM)
            tube = Spectrum.of_tube(self._acquisition.kv, self._bench.xray.aluminium_mm)
            excitation = BeamExcitation(
                ct, self._geometry.beam, tube, [view.pose for view in views]
            )
        laser_fluxes = [view.laser_flux for view in views if view.laser_flux is not None]
        return Measurement(
            self._patches.points_mm[np.concatenate([view.patch for view in views])],
            np.concatenate([view.flux for view in views]),
            np.concatenate([view.sd for view in views]),
            excitation,
            np.repeat(np.arange(len(views)), [len(view.patch) for view in views]),
            np.concatenate(laser_fluxes) if len(laser_fluxes) == len(views) else None,
            np.concatenate([view.toward_camera for view in views]),
        )


def _taken_with(reading: Reading, lasers: Stack) -> Frame | None:
    for index, other in enumerate(lasers.readings):
        apart = abs(other.angle_deg - reading.angle_deg), abs(other.height_mm - reading.height_mm)
        if max(apart) < SAME_POSE:
            return lasers[index]
    return None


def _checks(views: list[_View], taken: int) -> list[Check]:
    lost, kept = sum(view.lost for view in views), sum(len(view.patch) for view in views)
    used = f"{len(views)} of {taken} are used"
    if len(views) < taken:
        used += "; in the others the laser grazes the skin or meets the holder, or nothing is seen"
    share = lost / (lost + kept)
    return [
        Check("Optical views", len(views) >= taken / 2, used),
        Check(
            "Saturation",
            share <= MOST_LOST_PATCHES,
            f"{share:.1%} of the skin is saturated or out of frame",
        ),
    ]
