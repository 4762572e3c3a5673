"""VB-LSM: variational Bayes with a Laplace scale mixture prior. Equations are the paper's."""

from typing import NamedTuple

import numpy as np
from scipy.special import erf

from recon.arrays import Floats
from recon.solvers.greedy import spread
from recon.solvers.problem import Estimate, Problem, gaussian_posterior

A = B = C = D = 1e-4  # the vague hyperpriors of the noise precision and of the scales
MAX_ITERATIONS = 1000
TOLERANCE = 1e-3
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
    prior_variances = magnitudes / inverse_scales  # eq. 35
    mean, variances = gaussian_posterior(matrix, problem.data, prior_variances, noise_variance)

    signal = np.abs(mean) / np.sqrt(2 * variances)  # eq. 38
    magnitudes = np.sqrt(2 * variances / np.pi) * np.exp(-(signal**2)) + np.abs(mean) * erf(signal)

    residual = problem.data - matrix @ mean
    trace = noise_variance * np.sum(1 - variances / prior_variances)
    misfit = float(residual @ residual + problem.leftover + trace)  # eq. 39
    return Posterior(mean, variances, magnitudes, (misfit + 2 * B) / (problem.row_count + 2 * A))


def solve(problem: Problem, start: Floats) -> Estimate:
    magnitudes = spread(problem, start)
    mean, variances = np.zeros((2, len(start)))
    alive, noise_variance = np.flatnonzero(magnitudes), problem.noise_variance
    for _ in range(MAX_ITERATIONS if len(alive) else 0):
        posterior = update(problem, problem.matrix[:, alive], magnitudes[alive], noise_variance)
        change = np.linalg.norm(posterior.mean - mean[alive])
        lives = posterior.magnitudes > DEAD * posterior.magnitudes.max()
        mean[alive], variances[alive] = posterior.mean * lives, posterior.variances * lives
        magnitudes[alive], alive = posterior.magnitudes, alive[lives]
        noise_variance = max(posterior.noise_variance, problem.noise_variance)
        if change <= TOLERANCE * np.linalg.norm(posterior.mean):
            break
    return Estimate(mean, np.sqrt(variances))
