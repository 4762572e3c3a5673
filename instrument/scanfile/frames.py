"""A frame, and the values read back from the bench when it was taken."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from drivers.shots import Counts

Detector = Literal["panel", "camera"]
DETECTORS: tuple[Detector, ...] = ("panel", "camera")


class Kind(IntEnum):
    """The first four are NXtomo's image keys.

    Test frames set the exposure, and are not stored. A repeat is a projection that was taken again
    to see whether the subject has moved, and is no part of the CT.
    """

    PROJECTION = 0
    FLAT = 1
    DARK = 2
    INVALID = 3
    LUMINESCENCE = 4
    EXCITATION = 5
    FLUORESCENCE = 6
    TEST = 7
    REPEAT = 8


@dataclass(frozen=True)
class Reading:
    """`time_s` is Unix time. A source that is off reads zero. `filter_slot` 0 means no wheel."""

    kind: Kind
    exposure_s: float
    angle_deg: float = 0.0
    height_mm: float = 0.0
    kv: float = 0.0
    ma: float = 0.0
    laser_mw: float = 0.0
    filter_slot: int = 0
    em_gain: float = 1.0
    temperature_c: float = 0.0
    time_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Frame:
    """`counts` has its first row at the top."""

    detector: Detector
    counts: Counts
    reading: Reading
