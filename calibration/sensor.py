"""The camera's sensor: its gain from a photon-transfer curve, and counts to photoelectrons."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from calibration.pixels import bin_mean, find_bad_pixels
from recon.arrays import Floats, Mask
from recon.errors import InputError

SATURATED_SHARE = 0.98
HIT_SIGMAS = 4.0
HIT_CONTRAST = 0.1  # of the neighbours' level, so that a bright, smooth peak is no hit


@dataclass(frozen=True, eq=False)
class SensorResponse:
    """`flat` is 1 in the middle, and holds the lens's vignetting. The maps are unbinned.

    An EM setting g multiplies by 1 + `em_slope` (g - 1). `excess_noise` is the factor on the
    standard deviation of shot noise that a high gain tends to.
    """

    flat: Floats
    bad: Mask
    electrons_per_count: float
    em_slope: float = 1.0
    excess_noise: float = 2**0.5

    def multiplication(self, em_gain: float) -> float:
        return 1 + self.em_slope * (em_gain - 1)

    def noise_factor_squared(self, em_gain: float) -> float:
        return 1 + (self.excess_noise**2 - 1) * (1 - 1 / self.multiplication(em_gain))


@dataclass(frozen=True, eq=False)
class FlatPair:
    """Two frames of the light panel, and the mean dark at their gain."""

    frames: NDArray[Any]
    dark: Floats
    exposure_s: float
    em_gain: float

    def mean_and_variance(self, good: Mask) -> tuple[float, float]:
        """In the middle of the sensor. The difference of the two is free of fixed pattern."""
        middle = tuple(slice(count // 4, -count // 4) for count in good.shape)
        first, second = ((frame - self.dark)[middle][good[middle]] for frame in self.frames)
        return float((first + second).mean() / 2), float(np.var(first - second) / 2)


def measure_sensor(
    pairs: Sequence[FlatPair], full_scale: int
) -> tuple[SensorResponse, dict[str, float]]:
    """From pairs at several exposures without EM gain and, on an EMCCD, several at one gain."""
    pairs = [pair for pair in pairs if np.mean(pair.frames >= SATURATED_SHARE * full_scale) < 0.01]
    plain = [pair for pair in pairs if pair.em_gain == 1]
    if len(plain) < 3:
        raise InputError("fewer than three exposures of the light panel are unsaturated. Dim it.")
    lit = np.sum([pair.frames.mean(axis=0, dtype=np.float32) - pair.dark for pair in plain], axis=0)
    bad = find_bad_pixels(plain[0].dark, lit)
    if bad.mean() > 0.05:
        raise InputError("the camera sees too little light. Is the light panel mounted and on?")
    flat = lit / np.median(lit[tuple(slice(n * 7 // 16, n * 9 // 16 + 1) for n in lit.shape)])

    counts_per_electron, floor, rate, miss = _transfer_curve(plain, ~bad)
    residuals = {
        "camera_bad_pixels": float(bad.sum()),
        "camera_read_noise_e": float(np.sqrt(max(floor, 0)) / counts_per_electron),
        "camera_transfer_rms": miss,
    }
    em_slope, excess_noise = 1.0, 2**0.5
    if len(multiplied := [pair for pair in pairs if pair.em_gain > 1]) >= 2:
        slope, _, em_rate, residuals["camera_em_transfer_rms"] = _transfer_curve(multiplied, ~bad)
        gain = em_rate / rate
        em_slope = (gain - 1) / (multiplied[0].em_gain - 1)
        excess_noise = float(np.sqrt(1 + (slope / counts_per_electron / gain - 1) / (1 - 1 / gain)))
    return SensorResponse(flat, bad, 1 / counts_per_electron, em_slope, excess_noise), residuals


def _transfer_curve(pairs: Sequence[FlatPair], good: Mask) -> tuple[float, float, float, float]:
    """The slope and intercept of variance against mean, the counts a second, and the RMS misfit."""
    mean, variance = np.array([pair.mean_and_variance(good) for pair in pairs]).T
    slope, floor = np.polyfit(mean, variance, 1, w=1 / variance)
    rate = np.polyfit([pair.exposure_s for pair in pairs], mean, 1)[0]
    miss = np.sqrt(np.mean(((slope * mean + floor) / variance - 1) ** 2))
    return float(slope), float(floor), float(rate), float(miss)


@dataclass(frozen=True, eq=False)
class Dark:
    """The mean of the darks at one gain, and the variance of one frame less that mean."""

    mean: Floats
    variance: float

    @classmethod
    def of(cls, frames: NDArray[Any]) -> "Dark":
        sample = frames[:, ::4, ::4].astype(np.float32)
        spread = sample.var(axis=0, ddof=1).mean() if len(frames) > 1 else sample.var()
        return cls(frames.mean(axis=0, dtype=np.float32), float(spread) * (1 + 1 / len(frames)))

    @classmethod
    def from_border(cls, frame: NDArray[Any]) -> "Dark":
        """For frames that came without darks: the sides of the image lie beside the subject."""
        border = frame[:, [0, 1, -2, -1]].astype(np.float32)
        return cls(np.asarray(np.median(border)), float(np.var(np.diff(border, axis=0))) / 2)


@dataclass(frozen=True, eq=False)
class Image:
    """Values and their variance. Both are NaN where the sensor saturated."""

    values: Floats
    variance: Floats

    def scaled(self, factor: float | Floats) -> "Image":
        return Image(self.values * factor, self.variance * factor**2)

    def less(self, other: "Image") -> "Image":
        return Image(self.values - other.values, self.variance + other.variance)

    def binned(self, factor: int) -> "Image":
        return Image(bin_mean(self.values, factor), bin_mean(self.variance, factor) / factor**2)


class SensorCorrection:
    """Turns frames at one binning into photoelectrons a second for each unbinned pixel."""

    def __init__(self, response: SensorResponse, binning: int, full_scale: int) -> None:
        self._response, self._saturated = response, SATURATED_SHARE * full_scale
        self._bad = bin_mean(response.bad, binning) > 0
        self._evening = 1 / (bin_mean(response.flat, binning).clip(0.01) * np.float32(binning**2))

    def rate(self, counts: NDArray[Any], dark: Dark, exposure_s: float, em_gain: float) -> Image:
        response = self._response
        electrons_per_count = response.electrons_per_count / response.multiplication(em_gain)
        shot = response.noise_factor_squared(em_gain) / electrons_per_count
        signal = np.subtract(counts, dark.mean, dtype=np.float32)
        mended, replaced = _mend(signal, self._bad, shot, dark.variance)
        mended[(counts >= self._saturated) & ~replaced] = np.nan
        image = Image(mended, shot * np.maximum(mended, 0) + dark.variance)
        return image.scaled(self._evening * (electrons_per_count / exposure_s))


@njit(cache=True, nogil=True, fastmath=True)
def _mend(signal: Floats, bad: Mask, shot: float, floor: float) -> tuple[Floats, Mask]:
    """Replace bad pixels, and X-ray hits: those far above all their neighbours but one."""
    mended, replaced = signal.copy(), bad.copy()
    rows, columns = signal.shape
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            highest = second = -1e30
            total = 0.0
            for r in range(row - 1, row + 2):
                for c in range(column - 1, column + 2):
                    if r != row or c != column:
                        second = max(second, min(highest, signal[r, c]))
                        highest = max(highest, signal[r, c])
                        total += signal[r, c]
            level = max(second, 0.0)
            allowed = HIT_SIGMAS * np.sqrt(shot * level + floor) + HIT_CONTRAST * level
            if bad[row, column] or signal[row, column] > second + allowed:
                mended[row, column] = (total - highest + second) / 8
                replaced[row, column] = True
    return mended, replaced
