"""The whitened problem y = Σ x a(h) + e: the solver gives the amounts x, and the hyperparameters h
of the basis functions move to raise the bound on the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from recon.arrays import Floats, Mask
from recon.inverse.basis import BasisFunction, Dictionary, penalty
from recon.priors import Priors
from recon.solvers.problem import Problem, Solver

MOST_STEPS, LEAST_GAIN = 12, 0.05
LARGEST_STEP = 0.4  # for an amount's logarithm or a shape; a centre may go five times that in mm


@dataclass(frozen=True, eq=False)
class WhiteProblem:
    """The rows have independent errors of unit variance."""

    dictionary: Dictionary
    data: Floats
    priors: Priors
    solver: Solver

    def fit(self, functions: Sequence[BasisFunction], to_beat: float = np.inf) -> "Fit":
        """Move the hyperparameters, and then let the solver say which functions survive."""
        fit = self._climb(Fit(self, functions), to_beat)
        if not fit.amounts.any():
            return Fit(self, ())
        problem = Problem.of_white(fit.matrix, self.data)
        mean, sd = problem.in_units(self.solver(problem, fit.amounts / problem.units))
        (alive,) = np.nonzero(mean > 0)
        assert sd is not None
        return Fit(self, [fit.functions[k] for k in alive], mean[alive], sd[alive])

    def _climb(self, fit: "Fit", to_beat: float) -> "Fit":
        """Levenberg-Marquardt. It gives up once the free energy `to_beat` is out of reach."""
        damping = 0.0
        for number in range(MOST_STEPS if fit.functions else 0):
            step = fit.step(damping)
            hopeless = number > 2 and fit.free_energy - 3 * fit.attainable_gain > to_beat
            if hopeless or step @ fit.ascent < LEAST_GAIN:
                break
            moves = zip(fit.functions, fit.places, strict=True)
            trial = Fit(self, [function.moved(step[place][1:]) for function, place in moves])
            if (
                trial.amounts.all() and trial.free_energy < fit.free_energy
            ) or trial.cost + 10 < fit.cost:
                fit, damping = trial, damping / 5
            else:
                damping = max(5 * damping, 1.0)
        return fit


class Fit:
    """Basis functions with their amounts, which are by least squares until the solver gives them.

    Its parameters are, for each function, the logarithm of the amount and then the function's own.
    Costs and free energies are -2 log probability.
    """

    def __init__(
        self,
        problem: WhiteProblem,
        functions: Sequence[BasisFunction],
        amounts: Floats | None = None,
        amounts_sd: Floats | None = None,
        residual: Floats | None = None,
    ) -> None:
        self.problem, self.functions, self.amounts_sd = problem, tuple(functions), amounts_sd
        self._columns = [function.columns(problem.dictionary) for function in functions]
        self.matrix = np.reshape([each[:, 0] for each in self._columns], (-1, len(problem.data))).T
        if amounts is None:
            norms = np.linalg.norm(self.matrix, axis=0) + 1e-300
            amounts = nnls(self.matrix / norms, problem.data)[0] / norms if functions else norms
        self.amounts = amounts
        self.residual = problem.data - self.matrix @ amounts if residual is None else residual
        strains = [function.strain() for function in functions]
        self._strain = np.concatenate([[], *(strain for strain, _ in strains)])
        self._strain_slopes = [np.pad(slopes, ((0, 0), (1, 0))) for _, slopes in strains]
        self.cost = float(self.residual @ self.residual + self._strain @ self._strain)

    def __str__(self) -> str:
        parts = (
            f"{getattr(each, 'tissue', each.parameters.round(2))} × {amount:.3g}"
            for each, amount in zip(self.functions, self.amounts, strict=True)
        )
        return f"{self.free_energy:.1f} ({'; '.join(parts)})"

    @cached_property
    def places(self) -> list[slice]:
        ends = np.cumsum([0, *(each.shape[1] for each in self._columns)])
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def jacobian(self) -> Floats:
        scaled = (amount * each for amount, each in zip(self.amounts, self._columns, strict=True))
        return np.hstack([np.zeros((len(self.residual), 0)), *scaled])

    @cached_property
    def prior_precision(self) -> Floats:
        slopes = block_diag(np.zeros((0, 0)), *self._strain_slopes)
        unstrained = self.is_amount_or_center / self._prior_sd**2
        return slopes.T @ slopes + np.diag(unstrained)

    @cached_property
    def precision(self) -> Floats:
        return self.jacobian.T @ self.jacobian + self.prior_precision

    @cached_property
    def covariance(self) -> Floats:
        return np.linalg.inv(self.precision)

    @cached_property
    def prior_pull(self) -> Floats:
        return -self._strain @ block_diag(np.zeros((0, 0)), *self._strain_slopes)

    @cached_property
    def gradient(self) -> Floats:
        """Half the cost's downward slope."""
        return self.residual @ self.jacobian + self.prior_pull

    @cached_property
    def ascent(self) -> Floats:
        """Half the free energy's downward slope.

        A lesion's form shows on the skin as the square of its size, so a larger one has more of
        its shape to be paid for. By the cost alone, lesions would swell to fit the noise.
        """
        ascent, variances = self.gradient.copy(), self.covariance.diagonal()
        determined = 1 - variances * self.prior_precision.diagonal()
        for place in self.places:
            ascent[place][4:5] -= 2 * determined[place][4:].clip(0).sum()
        return ascent

    @property
    def attainable_gain(self) -> float:
        return float(self.gradient @ self.covariance @ self.gradient)

    @cached_property
    def free_energy(self) -> float:
        """The bound for a Gaussian posterior over all the parameters, and the functions' odds."""
        occam = np.linalg.slogdet(self.precision)[1] + 2 * np.log(self._prior_sd).sum()
        return float(self.cost + occam + penalty(self.functions, self.amounts, self.problem.priors))

    def step(self, damping: float) -> Floats:
        """The Gauss-Newton step, damped further until no parameter leaps."""
        is_center = np.concatenate(
            [np.isin(range(each.shape[1]), (1, 2, 3)) for each in self._columns]
        )
        scales = LARGEST_STEP * np.where(self.is_amount_or_center, np.where(is_center, 5, 10), 1)
        strengths, directions = np.linalg.eigh(self.precision * np.outer(scales, scales))
        pull = (self.ascent * scales) @ directions
        while np.abs(step := directions @ (pull / (strengths + damping))).max() > 1:
            damping = 2 * damping + 1
        return step * scales

    def novelty(self, columns: Floats) -> tuple[Floats, Floats]:
        """For columns (any, rows): their pull on the residual, and the precision that each one's
        amount would have, once the present functions have adjusted to it."""
        shared = columns @ np.column_stack([self.residual, self.jacobian]).astype(columns.dtype)
        pull, along = shared[:, 0], shared[:, 1:]
        adjusted, squares = along @ self.covariance, np.einsum("ij,ij->i", columns, columns)
        precision = np.maximum(squares - np.sum(adjusted * along, axis=1), 1e-5 * squares + 1e-300)
        return pull - adjusted @ self.gradient, precision

    @cached_property
    def _prior_sd(self) -> Floats:
        of_amount = self.problem.priors.amount
        return np.concatenate([[], *([of_amount, *each.prior_sd] for each in self.functions)])

    @cached_property
    def is_amount_or_center(self) -> Mask:
        return np.concatenate([[], *(np.arange(each.shape[1]) for each in self._columns)]) < 4
