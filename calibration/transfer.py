"""The camera's gain, full well and true exposure time, from its photon-transfer curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibration.pixels import find_bad_pixels, middle_of
from calibration.plausibility import require_within
from calibration.sensor import SATURATED_SHARE, SensorResponse
from recon.arrays import Floats, Mask
from recon.errors import InputError

FEWEST_EXPOSURES = 3
MEAN_TOLERANCE, VARIANCE_TOLERANCE = 0.02, 0.05  # of a linear sensor, beyond what chance gives
LINEAR_SHARE = 0.95  # of the full well
TOO_BRIGHT = "Dim the light panel."
UNSTEADY = "Is the light panel steady, and the cabinet dark?"


@dataclass(frozen=True, eq=False)
class FlatPair:
    """Two frames of the light panel, and the mean dark at their gain."""

    frames: NDArray[Any]
    dark: Floats
    exposure_s: float
    em_gain: float

    @cached_property
    def signals(self) -> Floats:
        """Both frames less the dark, in the middle of the sensor."""
        return np.array([middle_of(frame - self.dark) for frame in self.frames])


class _Curve(NamedTuple):
    """Variance against the mean, and the mean against the exposure time, as straight lines."""

    counts_per_electron: float
    floor: float
    counts_per_s: float
    extra_s: float
    misfit: float
    is_straight: bool


def measure_sensor(
    pairs: Sequence[FlatPair], full_scale: int, well_counts: float
) -> tuple[SensorResponse, dict[str, float]]:
    """From pairs at rising exposures, with no EM gain.

    `well_counts` is the data sheet's full well. It stands unless the pairs show one.
    """
    unclipped = [pair for pair in pairs if not _is_clipped(pair, full_scale)]
    if len(unclipped) < FEWEST_EXPOSURES:
        raise InputError(f"fewer than three exposures are unsaturated. {TOO_BRIGHT}")
    lit = _summed(unclipped)
    bad = find_bad_pixels(pairs[0].dark, lit)
    if bad.mean() > 0.05:
        raise InputError("the camera sees too little light. Is the light panel mounted and on?")

    linear = list(unclipped)
    while not (curve := _fit(linear, ~bad)).is_straight:
        linear.pop()
        if len(linear) < FEWEST_EXPOSURES:
            raise InputError(
                "the camera's signal and noise don't grow with the exposure. If its pixels are "
                f"full, dim the light panel. {UNSTEADY}"
            )
    if len(linear) < len(unclipped):
        well_counts = float(np.quantile(unclipped[-1].signals, 0.99))
        lit = _summed(linear)
    flat = lit / np.median(lit[tuple(slice(n * 7 // 16, n * 9 // 16 + 1) for n in lit.shape)])

    electrons = 1 / curve.counts_per_electron
    require_within(electrons, 0.05, 50, "a count comes out as {} electrons", UNSTEADY)
    shutter = "Does its shutter stick?"
    require_within(curve.extra_s, -0.1, 0.1, "the camera exposes {} s too long", shutter)
    corner = float(np.quantile(middle_of(flat), 0.01))
    cover = "Does the light panel fill the camera's field?"
    require_within(corner, 0.4, 1.2, "part of the middle of the flat reads {}", cover)
    residuals = {
        "camera_bad_pixels": float(bad.sum()),
        "camera_read_noise_e": float(np.sqrt(max(curve.floor, 0)) * electrons),
        "camera_transfer_rms": curve.misfit,
    }
    well_e = LINEAR_SHARE * well_counts * electrons
    response = SensorResponse(flat, bad, electrons, linear_well_e=well_e)
    return replace(response, extra_exposure_s=curve.extra_s), residuals


def counts_per_s(pairs: Sequence[FlatPair], response: SensorResponse) -> float:
    """The light panel's brightness with no gain, from the longest pair that is surely linear."""
    pair = pairs[FEWEST_EXPOSURES - 1]
    return _moments(pair, ~response.bad)[0] / (pair.exposure_s + response.extra_exposure_s)


def measure_multiplication(
    pairs: Sequence[FlatPair], response: SensorResponse, plain_counts_per_s: float
) -> tuple[SensorResponse, dict[str, float]]:
    """From pairs at one EM gain, of the same light."""
    curve = _fit(pairs, ~response.bad)
    if not curve.is_straight:
        raise InputError(f"with EM gain, the camera's signal and noise are not linear. {UNSTEADY}")
    gain = curve.counts_per_s / plain_counts_per_s
    em_slope = (gain - 1) / (pairs[0].em_gain - 1)
    advice = "Is the sensor cold, and its gain register sound?"
    require_within(em_slope, 0.3, 3, "the EM gain is {} times its setting", advice)
    noise_squared = curve.counts_per_electron * response.electrons_per_count / gain
    excess_noise = float(np.sqrt(max(1 + (noise_squared - 1) / (1 - 1 / gain), 0)))
    require_within(excess_noise, 1, 2, "the excess noise factor is {}", UNSTEADY)
    found = replace(response, em_slope=em_slope, excess_noise=excess_noise)
    return found, {"camera_em_transfer_rms": curve.misfit}


def _fit(pairs: Sequence[FlatPair], good: Mask) -> _Curve:
    mean, variance = np.array([_moments(pair, good) for pair in pairs]).T
    mean, variance = mean.clip(1e-6), variance.clip(1e-6)
    times_s = np.array([pair.exposure_s for pair in pairs])
    slope, floor = np.polyfit(mean, variance, 1, w=1 / variance)
    rate, start = np.polyfit(times_s, mean, 1, w=1 / mean)
    misses = (slope * mean + floor) / variance - 1
    pixels = middle_of(good).sum()
    is_straight = (
        min(slope, rate) > 0
        and np.abs(misses).max() < VARIANCE_TOLERANCE + 4 * np.sqrt(2 / pixels)
        and np.abs((rate * times_s + start) / mean - 1).max() < MEAN_TOLERANCE
    )
    misfit = float(np.sqrt(np.mean(misses**2)))
    extra_s = float(start / rate) if rate > 0 else 0.0
    return _Curve(float(slope), float(floor), float(rate), extra_s, misfit, bool(is_straight))


def _moments(pair: FlatPair, good: Mask) -> tuple[float, float]:
    """The mean and the variance. The difference of the two frames is free of fixed pattern."""
    first, second = pair.signals[:, middle_of(good)]
    return float((first + second).mean() / 2), float(np.var(first - second) / 2)


def _is_clipped(pair: FlatPair, full_scale: int) -> bool:
    return bool(np.mean(pair.frames >= SATURATED_SHARE * full_scale) >= 0.01)


def _summed(pairs: Sequence[FlatPair]) -> Floats:
    return np.sum(
        [pair.frames.mean(axis=0, dtype=np.float32) - pair.dark for pair in pairs], axis=0
    )
