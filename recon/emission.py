"""The spectrum of a probe's light."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np

from recon.arrays import Floats
from recon.errors import InputError

# Gaussian peaks: the centre and the full width in nm, and the share of the power. The manual's
# page on probes gives the source of each main peak. Widths and shares are round figures.
PROBES = {
    "Gd2O2S:Eu": ((595, 6, 0.12), (616, 5, 0.2), (625, 5, 0.45), (705, 6, 0.23)),
    "Y2O3:Eu": ((593, 12, 0.13), (611, 4, 0.62), (630, 6, 0.11), (709, 8, 0.14)),
    "firefly": ((560, 55, 0.16), (610, 62, 0.58), (650, 90, 0.26)),
    "AkaLuc": ((645, 70, 0.6), (695, 100, 0.4)),
    "Cy5.5": ((694, 34, 0.68), (742, 64, 0.32)),
}
LUCIFERASES = ("firefly", "AkaLuc")


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A probe's emission spectrum.

    `power` is a spectral density in any unit. Each sample holds half way to its neighbours.
    """

    wavelength_nm: Floats
    power: Floats

    def __post_init__(self) -> None:
        if len(self.wavelength_nm) < 2 or np.any(np.diff(self.wavelength_nm) <= 0):
            raise InputError("a spectrum needs two or more wavelengths, each given once")
        if self.power.sum() <= 0:
            raise InputError("the spectrum holds no power")

    @classmethod
    def of_peaks(cls, *peaks: tuple[float, float, float]) -> Self:
        """Gaussian peaks, each given by its centre and full width in nm and its share."""
        nm = np.arange(400.0, 1000.0)
        power = sum(
            share / width * np.exp(-4 * np.log(2) * ((nm - centre) / width) ** 2)
            for centre, width, share in peaks
        )
        return cls(nm, np.asarray(power))

    def shares(self, edges_nm: Floats) -> Floats:
        """The share of all the power that lies between each edge and the next."""
        nm = self.wavelength_nm
        middles = (nm[1:] + nm[:-1]) / 2
        borders = np.concatenate([[2 * nm[0] - middles[0]], middles, [2 * nm[-1] - middles[-1]]])
        below = np.append(0, np.cumsum(self.power * np.diff(borders)))
        return np.diff(np.interp(edges_nm, borders, below / below[-1])).clip(0)

    def share(self, centre_nm: float, width_nm: float) -> float:
        """The share of all the power that lies in one band."""
        return float(self.shares(np.array([centre_nm - width_nm / 2, centre_nm + width_nm / 2]))[0])


def built_in_spectrum(name: str) -> Spectrum | None:
    """Letter case, subscripts and punctuation don't matter."""
    peaks = {_letters(each): peaks for each, peaks in PROBES.items()}.get(_letters(name))
    return Spectrum.of_peaks(*peaks) if peaks else None


def is_luciferase(name: str) -> bool:
    return _letters(name) in map(_letters, LUCIFERASES)


def _letters(name: str) -> str:
    return re.sub(r"[ :._-]", "", unicodedata.normalize("NFKC", name).casefold())
