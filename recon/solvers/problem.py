"""The linear problem as the solvers see it: few rows, unit columns, data of unit norm."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import NamedTuple

import numpy as np
from scipy import linalg

from recon.arrays import Floats

RANK = 128
NOISE_FLOOR = 0.01  # of the data's norm. Below it, solvers take the model's error for signal
SAMPLED_COLUMNS = 2000


class Batch(NamedTuple):
    """Some rows of the system matrix and their data, weighted to equal noise."""

    rows: Floats
    data: Floats


class Estimate(NamedTuple):
    """The amount in each column. `sd` is None from a method that has no posterior."""

    mean: Floats
    sd: Floats | None = None


Solver = Callable[[Iterable[Batch], Floats | None], Estimate]
"""Takes the batches, and a guess to start from if there is one."""


@dataclass(frozen=True, eq=False)
class Problem:
    """`leftover` is the data's squared norm outside these rows, and `row_count` the rows before
    compression. A solution times `units` is in the units of the original matrix."""

    matrix: Floats
    data: Floats
    leftover: float
    row_count: int
    units: Floats

    @property
    def noise_variance(self) -> float:
        """What no column can explain is noise."""
        dropped = self.row_count - len(self.data)
        return max(NOISE_FLOOR**2, self.leftover / dropped if dropped else 0)

    def penalised_misfit(self, solution: Floats) -> float:
        """The risk inflation criterion, by which the sparse methods pick their regularisation."""
        residual = self.data - self.matrix @ solution
        price = 2 * np.log(len(solution)) * np.count_nonzero(solution)
        return float(residual @ residual / self.noise_variance + price)

    def in_units(self, estimate: Estimate) -> Estimate:
        sd = None if estimate.sd is None else estimate.sd * self.units
        return Estimate(estimate.mean * self.units, sd)


class Sketch:
    """Any number of rows in bounded memory: only their leading combinations are kept."""

    def __init__(self) -> None:
        self._kept: Batch | None = None
        self._column_squares: Floats = np.zeros(1)
        self._data_square = 0.0
        self._row_count = 0

    def absorb(self, batch: Batch) -> None:
        rows, data = batch
        self._column_squares = self._column_squares + np.einsum("ij,ij->j", rows, rows, dtype=float)
        self._data_square += float(data @ data)
        self._row_count += len(data)
        if self._kept is not None:
            rows, data = np.vstack([self._kept.rows, rows]), np.append(self._kept.data, data)
        if len(data) > RANK:
            stride = max(1, rows.shape[1] // SAMPLED_COLUMNS)
            sample = rows[:, ::stride] / self._column_norms[::stride].astype(rows.dtype)
            strengths, mixtures = np.linalg.eigh(sample @ sample.T)
            # Rows far from dependent, as no diffusion matrix has, are worth more room.
            strong = np.count_nonzero(strengths > 0.01 * strengths[-1])
            leading = mixtures[:, -max(RANK, min(strong, 8 * RANK)) :].T
            rows, data = leading @ rows, leading @ data
        self._kept = Batch(rows, data)

    def problem(self) -> Problem:
        assert self._kept is not None
        data_norm = np.sqrt(self._data_square) or 1.0
        data = self._kept.data / data_norm
        leftover = max(self._data_square / data_norm**2 - data @ data, 0.0)
        norms = self._column_norms
        return Problem(self._kept.rows / norms, data, leftover, self._row_count, data_norm / norms)

    @property
    def _column_norms(self) -> Floats:
        return np.where(self._column_squares > 0, np.sqrt(self._column_squares), 1.0)


def offline(solve: Callable[[Problem, Floats | None], Estimate]) -> Solver:
    """Make a solver of a method that wants all the data at once."""

    @wraps(solve)
    def solver(batches: Iterable[Batch], start: Floats | None) -> Estimate:
        sketch = Sketch()
        for batch in batches:
            sketch.absorb(batch)
        problem = sketch.problem()
        return problem.in_units(solve(problem, None if start is None else start / problem.units))

    return solver


def gaussian_posterior(
    matrix: Floats, data: Floats, prior_variances: Floats, noise_variance: float
) -> tuple[Floats, Floats]:
    """The mean and the variances under independent Gaussian priors, by Woodbury's identity."""
    scaled = matrix * np.sqrt(prior_variances)
    covariance = scaled @ scaled.T + noise_variance * np.eye(len(data))
    whitening = linalg.lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
    white = whitening @ scaled
    explained = np.einsum("ij,ij->j", white, white)
    mean = np.sqrt(prior_variances) * (whitening @ data @ white)
    return mean, prior_variances * np.maximum(1 - explained, 1e-12)
