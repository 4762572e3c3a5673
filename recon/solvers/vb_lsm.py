"""VB-LSM: variational Bayes with a Laplace scale mixture prior. Equations are the paper's."""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from recon.arrays import Floats
from recon.solvers.greedy import best_columns, spread
from recon.solvers.problem import NOISE_FLOOR, Estimate, Problem, gaussian_posterior, offline

A = B = C = D = 1e-4  # the vague hyperpriors of the noise precision and of the scales
MAX_ITERATIONS = 1000
TOLERANCE = 1e-4
DEAD = 1e-3  # of the largest magnitude


class Posterior(NamedTuple):
    mean: Floats
    variances: Floats
    magnitudes: Floats
    noise_variance: float


def update(
    problem: Problem, matrix: Floats, magnitudes: Floats, noise_variance: float
) -> Posterior:
    """One iteration over some of the problem's columns, from the expectations of |x| and 1/β."""
    inverse_scales = (C + 1) / (D + magnitudes)  # eq. 36
    prior_variances = magnitudes / inverse_scales
    mean, variances = gaussian_posterior(matrix, problem.data, prior_variances, noise_variance)

    signal = np.abs(mean) / np.sqrt(2 * variances)
    magnitudes = np.sqrt(2 * variances / np.pi) * np.exp(-(signal**2)) + np.abs(mean) * erf(signal)

    residual = problem.data - matrix @ mean
    trace = noise_variance * np.sum(1 - variances / prior_variances)
    misfit = residual @ residual + problem.leftover + trace  # eq. 39
    return Posterior(mean, variances, magnitudes, (misfit + 2 * B) / (problem.row_count + 2 * A))


@offline
def solve(problem: Problem, start: Floats | None) -> Estimate:
    magnitudes = spread(problem, best_columns(problem) if start is None else start)
    mean, variances = np.zeros_like(magnitudes), np.zeros_like(magnitudes)
    noise_variance = problem.noise_variance
    for _ in range(MAX_ITERATIONS if magnitudes.any() else 0):
        alive = magnitudes > DEAD * magnitudes.max()
        posterior = update(problem, problem.matrix[:, alive], magnitudes[alive], noise_variance)
        change = np.linalg.norm(posterior.mean - mean[alive])
        for kept, new in zip((mean, variances, magnitudes), posterior, strict=False):
            kept[~alive], kept[alive] = 0, new
        noise_variance = max(posterior.noise_variance, NOISE_FLOOR**2)
        if change <= TOLERANCE * np.linalg.norm(mean):
            break
    return Estimate(mean, np.sqrt(variances))
