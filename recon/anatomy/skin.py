"""Points spread evenly over the skin."""

import numpy as np
from scipy.spatial import KDTree

from recon.anatomy.body import Anatomy
from recon.arrays import Floats, Integers


def sample_skin(anatomy: Anatomy, spacing_mm: float) -> Floats:
    """Points on the skin, about one to each square of that side."""
    skin = anatomy.skin
    near_mm = skin.centers_mm(np.argwhere(np.abs(skin.values) <= 0.501 * skin.voxel_mm))
    return anatomy.onto_skin(near_mm[thin(near_mm, 0.9 * spacing_mm)])


def thin(points_mm: Floats, gap_mm: float) -> Integers:
    """Indices of points that are at least `gap_mm` apart, and within it of all the others."""
    tree = KDTree(points_mm)
    covered = np.zeros(len(points_mm), bool)
    kept = []
    for index in range(len(points_mm)):
        if not covered[index]:
            kept.append(index)
            covered[tree.query_ball_point(points_mm[index], gap_mm)] = True
    return np.array(kept)
