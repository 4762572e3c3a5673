"""Orthogonal matching pursuit, with amounts that can't be negative."""

import numpy as np

from recon.arrays import Floats
from recon.solvers.greedy import fit_columns
from recon.solvers.problem import Estimate, Problem, offline


@offline
def solve(problem: Problem, start: Floats | None) -> Estimate:
    """Of the solutions along the pursuit, return the one with the least penalised misfit."""
    chosen: list[int] = []
    solutions = [np.zeros(problem.matrix.shape[1])]
    for _ in range(max(min(problem.matrix.shape) // 2, 1)):
        residual = problem.data - problem.matrix @ solutions[-1]
        chosen.append(int(np.argmax(residual @ problem.matrix)))
        solutions.append(fit_columns(problem, chosen))
    return Estimate(min(solutions, key=problem.penalised_misfit))
