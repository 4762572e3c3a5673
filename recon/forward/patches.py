"""Pools a measurement's rows over small patches of skin.

Light that has diffused carries no finer detail, so pooling loses next to nothing, and it bounds
the cost of everything that follows. Each laser keeps rows of its own; X-ray views are pooled too.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from recon.anatomy.skin import thin
from recon.arrays import Floats, Integers
from recon.forward.smoothing import averaging
from recon.measurement import LaserSpots, Measurement

PATCH_GAP_MM = 1.6
MAX_PATCHES, MAX_ROWS = 700, 1800
DOUBTFUL_SD = 4  # times the median of the patch


@dataclass(frozen=True, eq=False)
class Patches:
    """`pool` takes the measurement's rows to pooled rows, which the other fields describe.

    `point` and `view` are those of each measured row. A detector is a weighting of `points_mm`
    that one or more pooled rows share.
    """

    points_mm: Floats
    point: Integers
    view: Integers
    pooled_row: Integers
    pool: sparse.csr_array
    patch: Integers
    laser: Integers
    detector: Integers
    detectors: sparse.csr_array
    gap_mm: float

    def unpool(self, values: Floats) -> Floats:
        return values[self.pooled_row]

    @cached_property
    def centers_mm(self) -> Floats:
        return (self.detectors @ self.points_mm)[self.detector]

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.pool.indptr)

    @cached_property
    def view_shares(self) -> sparse.csr_array:
        """The share of each view in each pooled row."""
        return self.pool @ one_hot(self.view)

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """Averages each pooled row with those around it under the same laser."""
        tree = KDTree(np.column_stack([self.centers_mm, 1e4 * self.laser]))
        pairs = tree.sparse_distance_matrix(tree, 2 * self.gap_mm, output_type="ndarray")
        weights = np.exp(-0.5 * (pairs["v"] / self.gap_mm) ** 2) * self.sizes[pairs["j"]]
        return averaging(sparse.csr_array((weights, (pairs["i"], pairs["j"]))))


def pool_rows(measurement: Measurement) -> Patches:
    points_mm, point = np.unique(measurement.points_mm, axis=0, return_inverse=True)
    view = np.zeros(len(point), int) if measurement.view is None else measurement.view
    laser = view if isinstance(measurement.excitation, LaserSpots) else np.zeros_like(view)

    gap_mm = PATCH_GAP_MM
    while True:
        seeds = thin(points_mm, gap_mm)
        patch = KDTree(points_mm[seeds]).query(points_mm)[1][point]
        _, first, group = np.unique(
            laser * len(seeds) + patch, return_index=True, return_inverse=True
        )
        if len(seeds) <= MAX_PATCHES and (len(first) <= MAX_ROWS or len(seeds) == 1):
            break
        gap_mm *= 1.15

    members = one_hot(group).T
    if (sd := measurement.sd_nw_per_mm2) is not None:
        typical_sd = ndimage.median(sd, group, np.arange(len(first)))
        members = sparse.csr_array(members * (sd <= DOUBTFUL_SD * typical_sd[group]))
        members.eliminate_zeros()
    pool = averaging(members)

    weights = pool @ one_hot(point)
    fingerprint = np.round(weights @ np.random.default_rng(0).random(len(points_mm)), 12)
    _, distinct, detector = np.unique(fingerprint, return_index=True, return_inverse=True)
    return Patches(
        points_mm,
        point,
        view,
        group,
        pool,
        patch[first],
        laser[first],
        detector,
        weights[distinct],
        gap_mm,
    )


def one_hot(indices: Integers) -> sparse.csr_array:
    """A row for each index, with a one in that column."""
    return sparse.csr_array((np.ones(len(indices)), indices, np.arange(len(indices) + 1)))
