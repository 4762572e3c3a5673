"""AOVB-NGIG: online variational Bayes with a normal, generalised inverse Gaussian prior."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import kve

from recon.arrays import Floats
from recon.solvers.greedy import spread
from recon.solvers.problem import Batch, Estimate, Problem, Sketch, gaussian_posterior

# The paper gives no values. These are nearly free of scale for unit columns and unit data.
NU, DELTA, LAMBDA = 0.0, 1e-4, 1.0
LEARNING_RATE, EPSILON = 1.5, 1e-6
STEPS_PER_BATCH = 2
SETTLING_STEPS = 60
EM_STEPS = 5
DEAD = 1e-5  # of the largest θ


def expected_precision(second_moments: Floats) -> Floats:
    """E[1/θ] under GIG(ν - 1/2, √(δ² + E[x²]), λ): eqs. 10 and 18."""
    width = np.sqrt(DELTA**2 + second_moments)
    return LAMBDA / width * kve(NU - 1.5, LAMBDA * width) / kve(NU - 0.5, LAMBDA * width)


class Track(NamedTuple):
    """The variational track: prior variances, and Adagrad's sums of squared gradients."""

    theta: Floats
    squares: Floats


def variational_step(matrix: Floats, data: Floats, noise_variance: float, track: Track) -> Track:
    """Eqs. 11, 12 and 18, then an Adagrad step (eqs. 15, 16) in log θ, which keeps θ positive."""
    mean, variances = gaussian_posterior(matrix, data, track.theta, noise_variance)
    precision = expected_precision(np.maximum(mean, 0) ** 2 + variances)
    gradient = (1 - 1 / (precision * track.theta)) / 2
    squares = track.squares + gradient**2
    step = LEARNING_RATE * gradient / np.sqrt(squares + EPSILON)
    return Track(track.theta * np.exp(-step), squares)


def em_step(matrix: Floats, data: Floats, noise_variance: float, mode: Floats) -> Floats:
    """The EM track, toward the posterior's mode: eqs. 13 and 14."""
    theta = 1 / expected_precision(np.maximum(mode, 0) ** 2)
    return gaussian_posterior(matrix, data, theta, noise_variance)[0]


class OnlineNgig:
    """Takes views batch by batch. Its memory does not grow, and it has an estimate after each."""

    def __init__(self, start: Floats | None = None) -> None:
        self._sketch = Sketch()
        self._start = start
        self._theta: Floats | None = None

    def absorb(self, batch: Batch) -> None:
        self._sketch.absorb(batch)
        if self._start is not None:
            return
        problem = self._sketch.problem()
        flat = np.full(len(problem.units), 1 / len(problem.units))
        # A column that earlier views had no use for must be able to come back.
        theta = flat if self._theta is None else np.maximum(self._theta, 0.01 * flat)
        track = Track(theta, np.zeros_like(theta))
        for _ in range(STEPS_PER_BATCH):
            track = variational_step(problem.matrix, problem.data, problem.noise_variance, track)
        self._theta = track.theta

    def estimate(self) -> Estimate:
        """The EM track's mode, with the variational track's standard deviations."""
        problem = self._sketch.problem()
        theta = self._settled(problem)
        mode, variances = np.zeros_like(theta), np.zeros_like(theta)
        alive = theta > 0
        system = problem.matrix[:, alive], problem.data
        noise_variance = problem.noise_variance
        mode[alive], variances[alive] = gaussian_posterior(*system, theta[alive], noise_variance)
        for _ in range(EM_STEPS):
            mode[alive] = em_step(*system, noise_variance, mode[alive])
        return problem.in_units(Estimate(mode, np.sqrt(variances)))

    def _settled(self, problem: Problem) -> Floats:
        """Carry the variational track on, without the columns that die."""
        if self._start is not None:
            theta = spread(problem, self._start / problem.units) ** 2
        else:
            assert self._theta is not None
            theta = self._theta.copy()
        squares = np.zeros_like(theta)
        for _ in range(SETTLING_STEPS):
            alive = theta > DEAD * theta.max()
            theta[~alive] = 0
            track = Track(theta[alive], squares[alive])
            matrix = problem.matrix[:, alive]
            track = variational_step(matrix, problem.data, problem.noise_variance, track)
            theta[alive], squares[alive] = track
        return theta


def solve(batches: Iterable[Batch], start: Floats | None) -> Estimate:
    online = OnlineNgig(start)
    for batch in batches:
        online.absorb(batch)
    return online.estimate()
