"""Phase functions, as tables of equally likely cosines of the scattering angle."""

import numpy as np

from recon.arrays import Floats

TABLE_SIZE = 1024


def tabulate(quantile: Floats) -> Floats:
    """Average a finely sampled quantile function into the table, which keeps its mean."""
    return quantile.reshape(TABLE_SIZE, -1).mean(axis=1)


def fine_probabilities() -> Floats:
    return (np.arange(16 * TABLE_SIZE) + 0.5) / (16 * TABLE_SIZE)


def henyey_greenstein(anisotropy: float) -> Floats:
    g, even = anisotropy, 2 * fine_probabilities() - 1
    if g < 1e-3:
        return tabulate(even)
    return tabulate((1 + g**2 - ((1 - g**2) / (1 + g * even)) ** 2) / (2 * g))


def two_angles(anisotropy: float) -> Floats:
    """Two angles that spread light as Henyey-Greenstein does, in far fewer collisions.

    At equal musp, transport depends on a phase function p through the moments of (1 - cos) p.
    Gauss quadrature of that weight keeps the first four.
    """
    cosines = henyey_greenstein(anisotropy)
    moments = np.array([np.mean((1 - cosines) * cosines**power) for power in range(4)])
    constant, linear = np.linalg.solve([moments[:2], moments[1:3]], -moments[2:])
    nodes = np.sort(np.roots([1, linear, constant]))
    rates = np.linalg.solve([[1, 1], nodes], moments[:2]) / (1 - nodes)
    return np.where(np.arange(TABLE_SIZE) < TABLE_SIZE * rates[0] / rates.sum(), *nodes)
