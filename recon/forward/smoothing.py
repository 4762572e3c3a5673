"""Smoothing of Monte Carlo results: sharp where photons are many, broad where they are few."""

import numpy as np
from scipy import sparse

from recon.arrays import Floats

PASSES = 12
LEAST_RATIO, GREATEST_RATIO = 0.02, 50.0


def smoothed(raw: Floats, certainty: Floats, neighbours: sparse.csr_array) -> Floats:
    """At a `certainty` of 1, a value counts as much as the average of its `neighbours`.

    A value that has none, such as a lone fibre's, has all the others instead.
    """
    alone = (neighbours.diagonal() == 1).reshape(-1, *[1] * (raw.ndim - 1))
    trust = certainty / (certainty + 1)
    values = raw
    for _ in range(PASSES):
        values = trust * raw + (1 - trust) * np.where(
            alone, values.mean(axis=0), neighbours @ values
        )
    return values


def smoothed_ratio(
    transport: Floats, diffusion: Floats, certainty: Floats, neighbours: sparse.csr_array
) -> Floats:
    raw = np.minimum(transport / np.maximum(diffusion, 1e-30), GREATEST_RATIO)
    return np.maximum(smoothed(raw, certainty, neighbours), LEAST_RATIO)


def averaging(weights: sparse.sparray) -> sparse.csr_array:
    """Scale each row to a sum of one."""
    weights = sparse.csr_array(weights)
    return sparse.csr_array(sparse.diags_array(1 / weights.sum(axis=1)) @ weights)
