"""The camera's sensitivity from the light panel, the laser's leak, and the yield of a probe."""

import math
from collections.abc import Mapping

from calibration.plausibility import require_within
from calibration.radiometry import (
    NW_PER_MW,
    ProbeYield,
    Radiometry,
    leak_ratio,
    panel_sensitivity,
    point_power_nw,
)
from instrument.acquisition.calibrating.session import (
    CAMERA_BINNING,
    SPOT_MW,
    Session,
    Taken,
    Target,
)
from instrument.settings.protocol.model import Optical, Xlct
from instrument.settings.protocol.plan import emission_slots
from instrument.settings.protocol.steps import Step
from instrument.storage.calibration_store import probe_kind
from instrument.storage.calibrations import band_of
from recon.errors import blame


def calibrate_radiometry(session: Session, radiances: Mapping[str, float]) -> Taken:
    """`radiances` is the light panel's, in nW/mm²/sr, within the band of each named filter."""
    bench = session.bench
    known = session.so_far("detectors")
    slots = emission_slots(bench, Xlct(filters=tuple(radiances) if bench.wheel else ()))
    images = session.look(Target.LIGHT_PANEL, [Step((), filter_slot=slot) for slot in slots])
    sensitivity, residuals = {}, {}
    for slot, radiance, (_, image) in zip(slots, radiances.values(), images, strict=False):
        band = bench.filter_in(slot)
        nominal = known.nominal_sensitivity(band, band.centre_nm or Xlct().emission_nm)
        with blame(f"the filter {band.name}"):
            found = panel_sensitivity(image.values, radiance, nominal)
        sensitivity[band.name], residuals[f"evenness_rms_{band.name}"] = found

    leak = {}
    if session.laser_slot:
        lit, facing_deg = [session.laser_slot, *slots], _card_facing_deg(session)
        steps = [Step((), facing_deg, laser_mw=SPOT_MW, filter_slot=slot) for slot in lit]
        direct, *leaked = (image.values for _, image in session.look(Target.BEAD_CARD, steps))
        leak = {
            name: leak_ratio(each, direct) for name, each in zip(sensitivity, leaked, strict=True)
        }
    bands = {band.name: band_of(band) for band in map(bench.filter_in, slots)}
    return Taken("radiometry", Radiometry(sensitivity, leak, bands), residuals)


def calibrate_probe(session: Session, probe: str, mode: Optical, quantity: float) -> Taken:
    """`quantity` is the sample's µg for XLCT, and its µg/mm² along the laser's path for FMT."""
    known = session.so_far("detectors", "geometry", "radiometry")
    (slot,) = emission_slots(session.bench, mode)
    if mode.excitation == "laser":
        step = Step((), laser_mw=SPOT_MW, filter_slot=slot)
    else:
        step = Step((), beam=session.beam, filter_slot=slot)
    band = session.bench.filter_in(slot)
    sensitivity = known.sensitivity(band, mode.emission_nm)
    camera, yields = known.geometry.camera.binned(CAMERA_BINNING), []
    for frame, image in session.look(Target.SAMPLE, [step] * 2):
        radiance, reading = image.scaled(1 / sensitivity), frame.reading
        power_nw = point_power_nw(radiance.values, radiance.variance, camera)
        yields.append(power_nw / (reading.laser_mw * NW_PER_MW or 1) / quantity)
    found = ProbeYield(
        sum(yields) / 2, reading.kv, reading.ma, band.centre_nm or 0.0, band.width_nm
    )
    residuals = {"repeatability": abs(yields[0] / yields[1] - 1)}
    steady = "Is the sample bleaching, or too faint?"
    require_within(residuals["repeatability"], 0, 0.2, "two frames of it differ by {}", steady)
    return Taken(probe_kind(probe, mode.mode), found, residuals)


def _card_facing_deg(session: Session) -> float:
    """The stage's angle at which neither the laser nor the camera meets the card edge on."""
    drawn = session.bench.geometry

    def least_cosine(stage_deg: float) -> float:
        face_deg = stage_deg if drawn.clockwise else -stage_deg
        bearings_deg = drawn.laser_angle_deg, drawn.camera_angle_deg
        return min(abs(math.cos(math.radians(face_deg - each))) for each in bearings_deg)

    return max(session.angles_deg(15), key=least_cosine)
