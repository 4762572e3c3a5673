"""The ratio of transport to diffusion: sharp where photons are many, smooth where they are few."""

import numpy as np
from scipy import sparse

from recon.arrays import Floats

PASSES = 12
LIMITS = 0.02, 50.0


def smoothed_ratio(
    transport: Floats, diffusion: Floats, certainty: Floats, neighbours: sparse.csr_array
) -> Floats:
    """At a `certainty` of 1, a value counts as much as the average of its `neighbours`."""
    raw = np.minimum(transport / np.maximum(diffusion, 1e-30), LIMITS[1])
    trust = certainty / (certainty + 1)
    ratio = raw
    for _ in range(PASSES):
        ratio = trust * raw + (1 - trust) * (neighbours @ ratio)
    return np.maximum(ratio, LIMITS[0])


def averaging(weights: sparse.sparray) -> sparse.csr_array:
    """Scale each row to a sum of one."""
    weights = sparse.csr_array(weights)
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(axis=1)) @ weights)
