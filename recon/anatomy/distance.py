"""Euclidean distances on a voxel grid, exact out to a short reach and cheap because of it."""

import numpy as np

from recon.arrays import Floats, Mask

REACH_VOXELS = 11  # twice its square still fits a byte


def distance_to(mask: Mask) -> Floats:
    """The distance in voxels to the nearest voxel of the mask, or the reach if that is less."""
    squared = ~mask * np.uint8(REACH_VOXELS**2)
    for axis in range(mask.ndim):
        before = np.moveaxis(squared, axis, 0)
        nearest = before.copy(order="K")
        for shift in range(1, REACH_VOXELS):
            further = before + np.uint8(shift**2)
            np.minimum(nearest[shift:], further[:-shift], out=nearest[shift:])
            np.minimum(nearest[:-shift], further[shift:], out=nearest[:-shift])
        squared = np.moveaxis(nearest, 0, axis)
    return np.sqrt(squared, dtype=np.float32)


def signed_distance(mask: Mask) -> Floats:
    """The distance in voxels to the faces of the mask, negative inside it."""
    return np.where(mask, 0.5 - distance_to(~mask), distance_to(mask) - 0.5)
