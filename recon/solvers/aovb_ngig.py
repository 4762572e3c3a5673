"""AOVB-NGIG: online variational Bayes with a normal, generalised inverse Gaussian prior."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import kve

from recon.arrays import Floats, Integers
from recon.solvers.greedy import best_columns, spread
from recon.solvers.problem import Batch, Estimate, Problem, gaussian_posterior
from recon.solvers.sketch import Sketch

# The paper gives no values. This ν lies midway between the Jeffreys and the Laplace prior.
NU, DELTA = 0.5, 1e-4
LEARNING_RATE, EPSILON = 1.5, 1e-6
STEPS_PER_BATCH, SETTLING_STEPS, EM_STEPS = 10, 30, 5
DEAD = 1e-5  # of the largest θ


class Model(NamedTuple):
    """The live columns, the data, the noise's γ² and the prior's λ."""

    matrix: Floats
    data: Floats
    noise_variance: float
    rate: float

    @classmethod
    def of(cls, problem: Problem, alive: Integers) -> Self:
        rate = problem.threshold / problem.noise_variance
        return cls(problem.matrix[:, alive], problem.data, problem.noise_variance, rate)

    def posterior(self, theta: Floats) -> tuple[Floats, Floats]:
        """K and the diagonal of C: eqs. 11 and 12."""
        return gaussian_posterior(self.matrix, self.data, theta, self.noise_variance)

    def expected_precision(self, second_moments: Floats) -> Floats:
        """E[1/θ] under GIG(ν - 1/2, √(δ² + E[x²]), λ): eqs. 10 and 18."""
        width = np.sqrt(DELTA**2 + second_moments)
        scaled = self.rate * width
        return self.rate / width * kve(NU - 1.5, scaled) / kve(NU - 0.5, scaled)


def variational_track(model: Model, theta: Floats, steps: int) -> Floats:
    """Adagrad (eqs. 15 and 16) in log θ, which keeps θ positive, toward eq. 18's fixed point."""
    squares = np.zeros_like(theta)
    for _ in range(steps):
        mean, variances = model.posterior(theta)
        precision = model.expected_precision(np.maximum(mean, 0) ** 2 + variances)
        gradient = (1 - 1 / (precision * theta)) / 2
        squares += gradient**2
        theta = theta * np.exp(-LEARNING_RATE * gradient / np.sqrt(squares + EPSILON))
    return theta


def em_track(model: Model, mode: Floats, steps: int) -> Floats:
    """Toward the posterior's mode: eqs. 13 and 14."""
    for _ in range(steps):
        mode, _ = model.posterior(1 / model.expected_precision(np.maximum(mode, 0) ** 2))
    return mode


class OnlineNgig:
    """Takes views batch by batch. Its memory does not grow, and it has an estimate after each."""

    def __init__(self, start: Floats | None = None) -> None:
        self._sketch = Sketch()
        self._start = start
        self._prior_sd: Floats = np.zeros(1)  # √θ, in the units of the original matrix

    def absorb(self, batch: Batch) -> None:
        self._sketch.absorb(batch)
        problem = self._sketch.problem()
        start = best_columns(problem) if self._start is None else self._start / problem.units
        self._problem = problem = problem.judged_by(start)
        # Columns that earlier views had no use for must be able to come in.
        theta = np.maximum(self._prior_sd / problem.units, spread(problem, start)) ** 2
        alive = np.flatnonzero(theta)
        theta[alive] = variational_track(Model.of(problem, alive), theta[alive], STEPS_PER_BATCH)
        self._prior_sd = np.sqrt(theta * (theta > DEAD * theta.max())) * problem.units

    def estimate(self) -> Estimate:
        """The EM track's mode, with the variational track's standard deviations."""
        problem, alive = self._problem, np.flatnonzero(self._prior_sd)
        model, theta = Model.of(problem, alive), (self._prior_sd / problem.units)[alive] ** 2
        mean, variances = model.posterior(variational_track(model, theta, SETTLING_STEPS))
        mode, sd = np.zeros((2, len(problem.units)))
        mode[alive], sd[alive] = em_track(model, mean, EM_STEPS), np.sqrt(variances)
        return problem.in_units(Estimate(problem.unshrunk(mode), sd))


def solve(batches: Iterable[Batch], start: Floats | None) -> Estimate:
    online = OnlineNgig(start)
    for batch in batches:
        online.absorb(batch)
    return online.estimate()
