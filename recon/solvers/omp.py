"""Orthogonal matching pursuit, with amounts that can't be negative."""

import numpy as np

from recon.arrays import Floats
from recon.solvers.greedy import fit_columns, pursue
from recon.solvers.problem import Estimate, Problem


def solve(problem: Problem, start: Floats) -> Estimate:
    return Estimate(pursue(problem, _add_best_match))


def _add_best_match(problem: Problem, chosen: list[int]) -> list[int]:
    residual = problem.data - problem.matrix[:, chosen] @ fit_columns(problem, chosen)[chosen]
    return [*chosen, int(np.argmax(residual @ problem.matrix))]
