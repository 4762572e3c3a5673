"""What the procedures share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from calibration.sensor import Image
from drivers.settings import Filter
from drivers.shots import Exposure
from instrument.scanfile.frames import Frame, Kind
from instrument.scanfile.images import CameraImages
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.model import Beam, Ct, Xlct
from instrument.settings.protocol.plan import slot_passing
from instrument.settings.protocol.steps import Shot, Step
from instrument.storage import calibration_store as store
from instrument.storage.calibrations import Calibrations
from recon.errors import InputError

CAMERA_BINNING = 2
LONGEST_EXPOSURE_S = 1.0
DARKS = 4
SPOT_MW = 1.0


class Target(Enum):
    """The value is what the operator is asked to do."""

    NOTHING = "Take everything off the stage."
    LIGHT_PANEL = "Stand the light panel on the axis, lit and facing the camera."
    BEAD_CARD = "Mount the bead card, with its middle level with the beam."
    SAMPLE = "Mount the sample of probe on the axis, level with the beam."


@dataclass(frozen=True)
class Taken:
    kind: str
    values: Any
    residuals: dict[str, float]


@dataclass(frozen=True)
class Session:
    """`take` has a target mounted, and then carries out the steps."""

    bench: Bench
    take: Callable[[Target, Sequence[Step]], list[Frame]]

    @property
    def beam(self) -> Beam:
        """That of the standard scan, as far as the tube allows."""
        tube = self.bench.xray
        kv = min(max(Ct().kv, tube.min_kv), tube.max_kv)
        return Beam(kv=kv, ma=min(Ct().ma, tube.max_ma, tube.max_w / kv))

    @property
    def laser_slot(self) -> int | None:
        return _laser_slot(self.bench)

    @property
    def light_slot(self) -> int:
        """The emission filter nearest the phosphor's light. 0 on a bench without a wheel."""
        wanted_nm = Xlct().emission_nm
        band = min(emission_bands(self.bench), key=lambda b: abs((b.centre_nm or 0) - wanted_nm))
        filters = self.bench.wheel.filters if self.bench.wheel else ()
        return filters.index(band) + 1 if band in filters else 0

    def angles_deg(self, step_deg: int) -> list[float]:
        """All the way round, as far as the stage travels."""
        return sorted(set(map(self.bench.rotation.reachable_deg, range(0, 360, step_deg))))

    def so_far(self, *needed: str) -> Calibrations:
        """The bench's calibrations, of which the named ones must be there."""
        known = Calibrations(self.bench, store.stored(self.bench))
        for kind in needed:
            if fault := store.fault(self.bench, kind):
                raise InputError(f"the {kind} calibration {fault}. Run lumitomo calibrate {kind}.")
        return known

    def look(self, target: Target, steps: Sequence[Step]) -> list[tuple[Frame, Image]]:
        """Each step gains a camera frame, exposed to suit, which comes back corrected."""
        exposure = Exposure(LONGEST_EXPOSURE_S, CAMERA_BINNING)
        shot = Shot("camera", Kind.LUMINESCENCE, exposure, auto=True)
        darks = [Step((Shot("camera", Kind.DARK, replace(exposure, shutter_open=False)),))] * DARKS
        frames = self.take(target, darks + [replace(step, shots=(shot,)) for step in steps])
        sensor, full_scale = self.so_far().sensor, self.bench.camera.full_scale
        images = CameraImages(sensor, frames[:DARKS], CAMERA_BINNING, full_scale)
        return [(frame, images.rate(frame)) for frame in frames[DARKS:]]


def emission_bands(bench: Bench) -> list[Filter]:
    """The band-pass filters but the laser's. Failing those, the first slot, or no wheel at all."""
    slots = enumerate(bench.wheel.filters if bench.wheel else (), 1)
    bands = [band for slot, band in slots if band.centre_nm and slot != _laser_slot(bench)]
    return bands or [bench.filter_in(1)]


def _laser_slot(bench: Bench) -> int | None:
    return (bench.laser and slot_passing(bench, bench.laser.wavelength_nm)) or None
