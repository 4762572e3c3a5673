"""Whether the subject lies as it did, judged from two projections at one angle."""

import numpy as np
from scipy.ndimage import gaussian_filter

from instrument.bench.model import Bench
from instrument.scanfile.frames import Frame
from recon.arrays import Floats

MAX_SHIFT_MM = 0.15
BLUR_MM = 0.5
NOISE_FLOOR = 0.005  # A change in attenuation this small is no evidence, whatever the contrast.


def shift_mm(bench: Bench, dark: Floats, before: Frame, after: Frame) -> float:
    """The change in the picture over its gradient: about how far the subject has moved."""
    geometry = bench.geometry
    binning = bench.panel.columns // dark.shape[1]
    pixel_mm = (
        bench.panel.pixel_mm * binning * geometry.source_to_axis_mm / geometry.source_to_panel_mm
    )
    old, new = (
        np.log(np.maximum(gaussian_filter(frame.counts - dark, BLUR_MM / pixel_mm), 1))
        for frame in (before, after)
    )
    change = float(np.std(new - old))  # A change in the tube's output drops out.
    gradient_per_mm = np.sqrt(np.mean(np.square(np.gradient(old, pixel_mm)).sum(axis=0)))
    return change / gradient_per_mm if change > NOISE_FLOOR else 0.0
