"""Whether the subject kept still, judged from the CT's own views."""

import numpy as np

from recon.arrays import Floats

HARMONICS = 2  # of the turn: one for a centre off the axis, one more for perspective


class MotionWatch:
    """A still body's shadow moves smoothly with the angle, and comes back to where it began."""

    def __init__(self, pixel_at_axis_mm: Floats) -> None:
        self._pixel_mm = pixel_at_axis_mm
        self._angles_deg: list[float] = []
        self._centers: list[float] = []
        self._profiles: list[Floats] = []

    def add(self, views: Floats, angles_deg: Floats) -> None:
        across = views.sum(axis=1, dtype=np.float64)
        self._centers += list(across @ np.arange(across.shape[1]) / across.sum(axis=1).clip(1e-9))
        self._profiles += list(views.sum(axis=2))
        self._angles_deg += list(angles_deg)

    def movement_mm(self) -> float:
        """The largest shift, sideways or along the axis, that the turn doesn't account for."""
        turn = np.radians(self._angles_deg)[:, None] * np.arange(HARMONICS + 1)
        smooth = np.hstack([np.cos(turn), np.sin(turn)])
        shifts_mm = np.column_stack([self._axial_shifts(), self._centers]) * self._pixel_mm
        left_mm = shifts_mm - smooth @ np.linalg.lstsq(smooth, shifts_mm)[0]
        return float(np.ptp(left_mm, axis=0).max())

    def _axial_shifts(self) -> Floats:
        """In rows. Profiles are summed over bands, so that a millimetre's shift stays linear."""
        band = max(1, min(round(2 / self._pixel_mm[0]), len(self._profiles[0]) // 4))
        sums = np.cumsum(self._profiles, axis=1, dtype=np.float64)
        profiles = sums[:, band:] - sums[:, :-band]
        profiles /= profiles.mean(axis=1, keepdims=True).clip(1e-9)
        mean = profiles.mean(axis=0)
        slope = np.gradient(mean)
        # The floor keeps a body that is the same all along the axis from turning noise into shifts.
        return (profiles - mean) @ slope / (slope @ slope + 1e-4 * self._pixel_mm[0])
