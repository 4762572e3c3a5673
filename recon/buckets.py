"""A grid of buckets that lists, for any point, the few boxes that may hold it."""

import numba
import numpy as np

from recon.arrays import Floats, Integers


class Buckets:
    """The boxes of bucket b are `members[starts[b]:starts[b + 1]]`."""

    def __init__(self, low_mm: Floats, high_mm: Floats, bucket_mm: float) -> None:
        self._origin_mm, self._bucket_mm = low_mm.min(axis=0), bucket_mm
        first, last = self._cells(low_mm), self._cells(high_mm)
        self._shape = tuple(last.max(axis=0) + 1)
        self.starts, self.members = _fill(first, last, self._shape)

    def of(self, points_mm: Floats) -> Integers:
        """Each point's bucket; beyond the grid, the nearest one."""
        return np.ravel_multi_index(tuple(self._cells(points_mm).T), self._shape, mode="clip")

    def _cells(self, points_mm: Floats) -> Integers:
        return ((points_mm - self._origin_mm) / self._bucket_mm).astype(np.int64, order="C")


@numba.njit(cache=True, nogil=True)
def _fill(first: Integers, last: Integers, shape: tuple[int, ...]) -> tuple[Integers, Integers]:
    """One pass counts each bucket's boxes, and the next fills it from its end."""
    ends = np.zeros(shape[0] * shape[1] * shape[2] + 1, np.int64)
    members = np.empty(0, np.int32)
    for filling in (False, True):
        for box in range(len(first)):
            for i in range(first[box, 0], last[box, 0] + 1):
                for j in range(first[box, 1], last[box, 1] + 1):
                    for k in range(first[box, 2], last[box, 2] + 1):
                        bucket = (i * shape[1] + j) * shape[2] + k
                        ends[bucket] += -1 if filling else 1
                        if filling:
                            members[ends[bucket]] = box
        if not filling:
            ends = np.cumsum(ends)
            members = np.empty(ends[-1], np.int32)
    return ends, members
