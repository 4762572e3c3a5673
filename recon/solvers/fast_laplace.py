"""Fast Laplace, after Babacan, Molina and Katsaggelos (IEEE Trans. Image Process. 19:53, 2010)."""

import numpy as np

from recon.arrays import Floats
from recon.solvers.problem import Estimate, Problem, gaussian_posterior

LEAST_STEPS, STEPS_PER_COLUMN = 40, 6  # of the start. Later steps only shuffle like columns
LEAST_GAIN = 1e-2  # in the logarithm of the evidence


def solve(problem: Problem, start: Floats) -> Estimate:
    """Add, resize or delete the one prior variance γ that raises the evidence most."""
    gamma = np.zeros(problem.matrix.shape[1])
    for _ in range(LEAST_STEPS + STEPS_PER_COLUMN * np.count_nonzero(start)):
        count = np.count_nonzero(gamma)
        rate = 2 * (count - 1) / gamma.sum() if count > 1 else 0.0
        sparsity, quality = _factors(problem, gamma)
        best = _best_variances(sparsity, quality, rate)
        gains = _evidence(best, sparsity, quality, rate) - _evidence(gamma, sparsity, quality, rate)
        column = gains.argmax()
        if gains[column] < LEAST_GAIN:
            break
        gamma[column] = best[column]

    mean, variances, used = np.zeros_like(gamma), np.zeros_like(gamma), gamma > 0
    mean[used], variances[used] = gaussian_posterior(
        problem.matrix[:, used], problem.data, gamma[used], problem.noise_variance
    )
    return Estimate(mean, np.sqrt(variances))


def _factors(problem: Problem, gamma: Floats) -> tuple[Floats, Floats]:
    """Each column's s and q, with its own variance left out of the data's covariance."""
    used = gamma > 0
    directions, strengths, _ = np.linalg.svd(
        problem.matrix[:, used] * np.sqrt(gamma[used]), full_matrices=False
    )
    shrinking = strengths**2 / (strengths**2 + problem.noise_variance)
    along = directions.T @ problem.matrix
    sparsity = np.einsum("ij,ij->j", problem.matrix, problem.matrix) - shrinking @ along**2
    quality = problem.data @ problem.matrix - (shrinking * (problem.data @ directions)) @ along
    divisor = problem.noise_variance - gamma * sparsity
    return np.maximum(sparsity / divisor, 1e-12), quality / divisor


def _best_variances(sparsity: Floats, quality: Floats, rate: float) -> Floats:
    """The root of the evidence's derivative; zero for a column that would come out negative."""
    growth = 2 * quality**2 / (sparsity + np.sqrt(sparsity**2 + 4 * rate * quality**2))
    return np.maximum(growth - 1, 0) / sparsity * (quality > 0)


def _evidence(gamma: Floats, sparsity: Floats, quality: Floats, rate: float) -> Floats:
    growth = 1 + gamma * sparsity
    return (quality**2 * gamma / growth - np.log(growth) - rate * gamma) / 2
