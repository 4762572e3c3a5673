"""Finds the tetrahedron that holds a point, through a grid of buckets."""

import numba
import numpy as np

from recon.arrays import Floats, Integers

BUCKETS_PER_TETRAHEDRON = 1.0


class Locator:
    def __init__(self, corners_mm: Floats, gradients_per_mm: Floats) -> None:
        low_mm, high_mm = corners_mm.min(axis=1), corners_mm.max(axis=1)
        size_mm = high_mm.max(axis=0) - low_mm.min(axis=0)
        self._bucket_mm = np.cbrt(size_mm.prod() / (BUCKETS_PER_TETRAHEDRON * len(corners_mm)))
        margin_mm = self._bucket_mm / 2  # so that points just outside the mesh find a neighbour
        self._origin_mm = low_mm.min(axis=0) - margin_mm
        first, last = self._bucket(low_mm - margin_mm), self._bucket(high_mm + margin_mm)
        self._shape = tuple(last.max(axis=0) + 1)
        self._starts, self._members = _fill_buckets(first, last, self._shape)
        self._centroids_mm = corners_mm.mean(axis=1, dtype=np.float64)
        self._gradients_per_mm = np.ascontiguousarray(gradients_per_mm, np.float64)

    def locate(self, points_mm: Floats, tolerance: float) -> tuple[Integers, Floats]:
        points_mm = np.ascontiguousarray(points_mm, np.float64)
        buckets = np.ravel_multi_index(tuple(self._bucket(points_mm).T), self._shape, mode="clip")
        geometry = self._centroids_mm, self._gradients_per_mm
        return _search(points_mm, buckets, self._starts, self._members, *geometry, tolerance)

    def _bucket(self, points_mm: Floats) -> Integers:
        return ((points_mm - self._origin_mm) / self._bucket_mm).astype(np.int64)


@numba.njit(cache=True, nogil=True)
def _fill_buckets(
    first: Integers, last: Integers, shape: tuple[int, ...]
) -> tuple[Integers, Integers]:
    """List each tetrahedron in every bucket of its box. One pass counts, the next one fills."""
    ends = np.zeros(shape[0] * shape[1] * shape[2] + 1, np.int64)
    members = np.empty(0, np.int32)
    for filling in (False, True):
        for tetrahedron in range(len(first)):
            for i in range(first[tetrahedron, 0], last[tetrahedron, 0] + 1):
                for j in range(first[tetrahedron, 1], last[tetrahedron, 1] + 1):
                    for k in range(first[tetrahedron, 2], last[tetrahedron, 2] + 1):
                        bucket = (i * shape[1] + j) * shape[2] + k
                        ends[bucket] += -1 if filling else 1
                        if filling:
                            members[ends[bucket]] = tetrahedron
        if not filling:
            ends = np.cumsum(ends)
            members = np.empty(ends[-1], np.int32)
    return ends, members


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
