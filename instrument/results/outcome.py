"""A reconstruction with everything that its files and its report show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recon.anatomy.body import Anatomy
from recon.measurement import Measurement
from recon.result import Reconstruction
from recon.volume import Volume

ARBITRARY_UNIT = "a.u."


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True, eq=False)
class Outcome:
    """`provenance` holds what is needed to repeat it, as names and text. `ct` is in 1/mm."""

    reconstruction: Reconstruction
    anatomy: Anatomy
    measurement: Measurement
    ct: Volume | None = None
    checks: tuple[Check, ...] = ()
    subject: str = ""
    note: str = ""
    dose_mgy: float | None = None
    provenance: Mapping[str, str] = field(default_factory=dict)
