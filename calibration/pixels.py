"""What both detectors need: binning, and finding the pixels that can't be trusted."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats, Mask

BAD_SIGMAS = 8.0
BAD_GAIN = 0.2  # a pixel this far from its neighbours' response is bad, however even they are


def bin_mean(image: NDArray[Any], factor: int) -> Floats:
    """The mean of each whole block, counted from the first pixel."""
    rows, columns = (count // factor * factor for count in image.shape)
    strips = image[:rows, :columns].reshape(-1, factor, columns).sum(axis=1, dtype=np.float32)
    sums = reduce(np.add, (strips[:, offset::factor] for offset in range(factor)))
    return sums / np.float32(factor**2)


def middle_of(image: NDArray[Any]) -> NDArray[Any]:
    return image[tuple(slice(count // 4, -count // 4) for count in image.shape)]


def robust_sd(values: Floats) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def find_bad_pixels(dark: Floats, lit: Floats) -> Mask:
    """Hot in the mean dark, or out of step with their neighbours in the mean flat less the dark."""
    warmth = dark - _median_around(dark)
    expected = _median_around(lit)
    hot = np.abs(warmth) > BAD_SIGMAS * max(robust_sd(warmth[::3, ::3]), 1.0)
    return hot | (np.abs(lit - expected) >= BAD_GAIN * expected) | (lit <= 0)


def _median_around(image: Floats) -> Floats:
    """The median along rows, then columns, of three: a whole bad row or column leaves no trace."""
    for _ in range(2):
        padded = np.pad(image.T, ((1, 1), (0, 0)), mode="reflect")
        a, b, c = padded[:-2], padded[1:-1], padded[2:]
        image = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return image
