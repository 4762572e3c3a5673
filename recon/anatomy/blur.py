"""Soft organs whose borders are blurred, for an anatomy that has them only roughly."""

from dataclasses import replace

import numpy as np

from recon.anatomy.body import Anatomy

BODY_WALL_MM = 1.0  # of muscle, under the skin
SEEN_BY_CT = "bone", "lung"
BORDER_SD_MM = 1.2


def blur_organs(anatomy: Anatomy) -> Anatomy:
    """Each soft voxel takes the label of one nearby, at random, so that light meets a mixture.

    A sharp border in the wrong place misleads a fit more than a vague one does.
    """
    grid = anatomy.labels
    soft = np.array([False, *(tissue.name not in SEEN_BY_CT for tissue in anatomy.tissues)])
    free = soft[grid.values] & (anatomy.skin.values < -BODY_WALL_MM)
    here = np.argwhere(free)
    steps = np.random.default_rng(0).normal(0, BORDER_SD_MM / grid.voxel_mm, here.shape)
    nearby = np.ravel_multi_index(tuple(np.rint(here + steps).astype(int).T), free.shape, "clip")
    labels = grid.values.copy()
    labels[free] = np.where(free.flat[nearby], grid.values.flat[nearby], labels[free])
    return replace(anatomy, labels=replace(grid, values=labels))
