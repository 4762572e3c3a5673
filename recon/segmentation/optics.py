"""Default optics of a mouse's tissues.

The figures are those of NIRFAST's mouse atlas, after Alexandrakis, Rannou and Chatziioannou (Phys.
Med. Biol. 50:4225, 2005). Published values differ by a factor of two, so their scale is fitted.
"""

import numpy as np

from recon.anatomy.tissue import Optics, Tissue
from recon.errors import InputError
from recon.segmentation.atlas import TISSUES

_NM = (500, 540, 580, 600, 620, 640, 680, 720, 800)
_MUA_PER_MM = {
    "muscle": (0.337, 0.773, 0.639, 0.200, 0.0871, 0.0576, 0.0321, 0.0189, 0.0135),
    "bone": (0.236, 0.541, 0.447, 0.140, 0.0609, 0.0403, 0.0224, 0.0129, 0.00902),
    "heart": (0.240, 0.556, 0.464, 0.136, 0.0591, 0.0390, 0.0218, 0.0131, 0.00993),
    "lung": (0.721, 1.64, 1.35, 0.448, 0.196, 0.130, 0.0725, 0.0418, 0.0283),
    "liver": (1.44, 3.33, 2.78, 0.816, 0.354, 0.233, 0.130, 0.0756, 0.0550),
    "stomach": (0.0481, 0.112, 0.0944, 0.0261, 0.0114, 0.00755, 0.00439, 0.00342, 0.00339),
    "kidney": (0.269, 0.622, 0.520, 0.152, 0.0662, 0.0437, 0.0245, 0.0150, 0.0116),
}
_MUSP_AT_620_NM_AND_POWER = {
    "muscle": (0.534, 2.82),
    "bone": (2.797, 1.47),
    "heart": (1.077, 1.43),
    "lung": (2.265, 0.53),
    "liver": (0.736, 1.05),
    "stomach": (1.549, 0.97),
    "kidney": (2.533, 1.51),
}


def default_tissues(emission_nm: float, excitation_nm: float | None = None) -> tuple[Tissue, ...]:
    """In the atlas's order."""
    return tuple(
        Tissue(name, _at(name, emission_nm), _at(name, excitation_nm) if excitation_nm else None)
        for name in TISSUES
    )


def _at(tissue: str, nm: float) -> Optics:
    if not _NM[0] <= nm <= _NM[-1]:
        raise InputError(
            f"default optics cover {_NM[0]} to {_NM[-1]} nm, not {nm:g} nm. Use a model file."
        )
    musp, power = _MUSP_AT_620_NM_AND_POWER[tissue]
    mua = np.exp(np.interp(nm, _NM, np.log(_MUA_PER_MM[tissue])))
    return Optics(float(mua), musp * (nm / 620) ** -power)
