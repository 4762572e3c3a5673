"""Default optics of a mouse's tissues, from their blood and a power law for their scattering.

The tissues' figures are fitted to the table of NIRFAST's mouse atlas, which follows Alexandrakis,
Rannou and Chatziioannou (Phys. Med. Biol. 50:4225, 2005). That table is of blood about 20%
oxygenated; a breathing animal's absorbs half as much red light.
"""

from typing import NamedTuple

import numpy as np

from recon.anatomy.tissue import Optics, Tissue
from recon.errors import InputError
from recon.segmentation.atlas import TISSUES

OXYGENATION = 0.7

# Molar extinction in 1/cm/M, as compiled by Scott Prahl: nm, with oxygen, without.
_HAEMOGLOBIN = np.array(
    [
        (500, 20933, 20862),
        (540, 53236, 46592),
        (580, 50104, 37020),
        (600, 3200, 14677),
        (620, 942, 6510),
        (640, 442, 4345),
        (660, 320, 3227),
        (680, 278, 2408),
        (700, 290, 1794),
        (720, 348, 1326),
        (760, 586, 1549),
        (800, 816, 762),
    ]
)
_BLOOD_PER_MM = np.log(10) * 150 / 64_500 / 10  # for each 1/cm/M, at 150 g/l


class _Makeup(NamedTuple):
    blood_share: float
    other_mua_per_mm: float
    musp_at_620_nm: float
    scattering_power: float


_MAKEUP = {
    "muscle": _Makeup(0.0301, 0.0010, 0.534, 2.82),
    "bone": _Makeup(0.0211, 0.0003, 2.797, 1.47),
    "heart": _Makeup(0.0215, 0.0010, 1.077, 1.43),
    "lung": _Makeup(0.0644, 0.0017, 2.265, 0.53),
    "liver": _Makeup(0.1289, 0.0014, 0.736, 1.05),
    "stomach": _Makeup(0.0042, 0.0014, 1.549, 0.97),
    "kidney": _Makeup(0.0240, 0.0016, 2.533, 1.51),
}


def default_tissues(emission_nm: float, excitation_nm: float | None = None) -> tuple[Tissue, ...]:
    """In the atlas's order."""
    return tuple(
        Tissue(
            name,
            optics_of(name, emission_nm),
            optics_of(name, excitation_nm) if excitation_nm else None,
        )
        for name in TISSUES
    )


def optics_of(tissue: str, nm: float, oxygenation: float = OXYGENATION) -> Optics:
    known_nm, makeup = _HAEMOGLOBIN[:, 0], _MAKEUP[tissue]
    if not known_nm[0] <= nm <= known_nm[-1]:
        raise InputError(
            f"default optics cover {known_nm[0]} to {known_nm[-1]} nm, not {nm:g} nm. "
            "Give the subject a model."
        )
    extinction = _HAEMOGLOBIN[:, 1:] @ (oxygenation, 1 - oxygenation)
    blood_per_mm = _BLOOD_PER_MM * np.exp(np.interp(nm, known_nm, np.log(extinction)))
    return Optics(
        float(makeup.blood_share * blood_per_mm + makeup.other_mua_per_mm),
        makeup.musp_at_620_nm * (nm / 620) ** -makeup.scattering_power,
    )
