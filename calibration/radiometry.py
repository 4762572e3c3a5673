"""Photoelectrons to radiance, the laser's leak through the filters, and light to mass of probe."""

from dataclasses import dataclass, field

import numpy as np

from calibration.camera import Camera
from calibration.pixels import bin_mean, middle_of
from calibration.plausibility import require_within
from recon.arrays import Floats
from recon.errors import InputError

NW_PER_MW = 1e6
PHOTONS_PER_NJ_NM = 5.034e6  # 1 / (h c)
NOMINAL_EFFICIENCY = 0.75  # of a coated lens and a back-illuminated sensor together
CLEAR_SIGNAL_SIGMAS = 10.0
PLAUSIBLE_THROUGHPUT = (0.125, 2.0)  # of the nominal


@dataclass(frozen=True)
class Radiometry:
    """All by the filter's name.

    `sensitivity` is photoelectrons a second in an unbinned pixel, for 1 nW/mm²/sr. `leak` is the
    laser's signal through a filter, over its signal through the excitation filter. `bands` says
    what each filter was at the time.
    """

    sensitivity: dict[str, float]
    leak: dict[str, float]
    bands: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ProbeYield:
    """What a µg of probe amounts to: nW under the unattenuated beam (XLCT), or mm² (FMT).

    That is the part of its light that lies in the band of `centre_nm` and `width_nm`.
    """

    amount_per_ug: float
    kv: float = 0.0
    ma: float = 0.0
    centre_nm: float = 0.0
    width_nm: float = 0.0


def nominal_sensitivity(
    camera: Camera, aperture_mm: float, wavelength_nm: float, transmission: float
) -> float:
    """From the lens's drawing alone: it may be out by a factor of two."""
    etendue_mm2_sr = np.pi * aperture_mm**2 / 4 / camera.focal_pixels**2
    return etendue_mm2_sr * PHOTONS_PER_NJ_NM * wavelength_nm * NOMINAL_EFFICIENCY * transmission


def panel_sensitivity(
    rate: Floats, radiance_nw_per_mm2_sr: float, nominal: float
) -> tuple[float, float]:
    """From a corrected image of the light panel: the sensitivity, and how uneven the image is."""
    middle = middle_of(rate)
    if np.isnan(middle).mean() > 0.01:
        raise InputError("the light panel saturates the camera. Dim it.")
    mean, spread = float(np.nanmean(middle)), float(np.nanstd(middle))
    if not mean > spread:
        raise InputError("the camera sees too little light. Is the light panel mounted and on?")
    blocks = bin_mean(np.nan_to_num(middle, nan=mean), max(min(middle.shape) // 8, 1)) / mean
    fills = "Does it fill the field, and is the lens as it was for `calibrate detectors`?"
    require_within(float(np.ptp(blocks)), 0, 0.25, "the light panel is uneven by {}", fills)
    sensitivity = mean / radiance_nw_per_mm2_sr
    require_within(
        sensitivity / nominal,
        *PLAUSIBLE_THROUGHPUT,
        "the camera gets {} times the light that its lens and filter should pass",
        "Is --radiance in nW/mm²/sr within the band? Check f_number and the filter's transmission.",
    )
    return sensitivity, spread / mean


def leak_ratio(leaked: Floats, direct: Floats) -> float:
    """From two images of the laser's spot on something that doesn't fluoresce."""
    if np.isnan(direct).any() or np.isnan(leaked).any():
        raise InputError("the laser's spot saturates the camera. Check the filters' order.")
    spot = direct > 0.1 * direct.max()
    if not 0 < spot.mean() < 0.05:
        raise InputError("the camera sees no spot of the laser. Is the bead card mounted?")
    return max(float(leaked[spot].sum() / direct[spot].sum()), 0.0)


def point_power_nw(radiance: Floats, variance: Floats, camera: Camera) -> float:
    """All that a small, clear sample on the axis sends out, from one image of it."""
    if np.isnan(radiance).any():
        raise InputError("the sample saturates the camera. Use less of the probe.")
    sample = radiance > np.maximum(0.02 * radiance.max(), 4 * np.sqrt(variance))
    if not radiance[sample].sum() > CLEAR_SIGNAL_SIGMAS * np.sqrt(variance[sample].sum()):
        raise InputError("the camera sees no light from the sample. Is it on the axis?")
    return float(4 * np.pi * radiance[sample].sum() * camera.pixel_at_axis_mm**2)
