"""Finds the tetrahedron that holds a point."""

import numba
import numpy as np

from recon.arrays import Floats, Integers
from recon.buckets import Buckets


class Locator:
    def __init__(self, corners_mm: Floats, gradients_per_mm: Floats) -> None:
        low_mm, high_mm = corners_mm.min(axis=1), corners_mm.max(axis=1)
        bucket_mm = np.cbrt(np.ptp(corners_mm, axis=(0, 1)).prod() / len(corners_mm))
        margin_mm = bucket_mm / 4  # so that a point just outside the mesh finds a neighbour
        self._buckets = Buckets(low_mm - margin_mm, high_mm + margin_mm, bucket_mm)
        self._centroids_mm = corners_mm.mean(axis=1, dtype=np.float64)
        self._gradients_per_mm = np.ascontiguousarray(gradients_per_mm, np.float64)

    def locate(self, points_mm: Floats, tolerance: float) -> tuple[Integers, Floats]:
        points_mm = np.ascontiguousarray(points_mm, np.float64)
        lists = self._buckets.of(points_mm), self._buckets.starts, self._buckets.members
        return _search(points_mm, *lists, self._centroids_mm, self._gradients_per_mm, tolerance)


@numba.njit(cache=True, nogil=True)
def _search(
    points: Floats,
    buckets: Integers,
    starts: Integers,
    members: Integers,
    centroids: Floats,
    gradients: Floats,
    tolerance: float,
) -> tuple[Integers, Floats]:
    found = np.full(len(points), -1, np.int64)
    weights = np.zeros((len(points), 4))
    trial = np.empty(4)
    for point in range(len(points)):
        best = -tolerance
        for member in range(starts[buckets[point]], starts[buckets[point] + 1]):
            tetrahedron = members[member]
            least = 1.0
            for corner in range(4):
                trial[corner] = 0.25
                for axis in range(3):
                    offset = points[point, axis] - centroids[tetrahedron, axis]
                    trial[corner] += gradients[tetrahedron, corner, axis] * offset
                least = min(least, trial[corner])
                if least <= best:
                    break
            if least > best:
                best, found[point] = least, tetrahedron
                total = 0.0
                for corner in range(4):
                    total += max(trial[corner], 0.0)
                for corner in range(4):
                    weights[point, corner] = max(trial[corner], 0.0) / total
                if least >= 0:
                    break
    return found, weights
