"""What a tissue does to light and to X-rays."""

from dataclasses import dataclass
from typing import Literal

Band = Literal["excitation", "emission"]


@dataclass(frozen=True)
class Optics:
    mua_per_mm: float
    musp_per_mm: float


@dataclass(frozen=True)
class Tissue:
    """`excitation` is needed for FMT only. Without `xray_mu_per_mm`, the name decides."""

    name: str
    emission: Optics
    excitation: Optics | None = None
    xray_mu_per_mm: float | None = None
