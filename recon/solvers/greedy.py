"""The few columns that best explain the data: where the Bayesian solvers start."""

import numpy as np
from scipy.optimize import nnls

from recon.arrays import Floats
from recon.solvers.problem import Problem

MAX_COLUMNS = 60
MAX_EXCHANGED = 6
NEIGHBOURS = 14  # a node has as many in the lattice
NEIGHBOUR_SHARE = 0.3


def best_columns(problem: Problem) -> Floats:
    """Add a column at a time, exchanging each for a better one, while it pays for itself."""
    chosen: list[int] = []
    best = np.zeros(problem.matrix.shape[1])
    while len(chosen) < min(MAX_COLUMNS, *problem.matrix.shape):
        chosen.append(_best_addition(problem, chosen))
        if len(chosen) <= MAX_EXCHANGED:
            chosen = _exchanged(problem, chosen)
        solution = fit_columns(problem, chosen)
        if problem.penalised_misfit(solution) >= problem.penalised_misfit(best):
            break
        best = solution
    return best


def fit_columns(problem: Problem, chosen: list[int]) -> Floats:
    solution = np.zeros(problem.matrix.shape[1])
    np.add.at(solution, chosen, nnls(problem.matrix[:, chosen], problem.data)[0])
    return solution


def spread(problem: Problem, solution: Floats) -> Floats:
    """Give each column's closest likenesses a share of it, so that the solution can move."""
    magnitudes = np.abs(solution)
    (used,) = np.nonzero(solution)
    for column, likeness in zip(used, problem.matrix[:, used].T @ problem.matrix, strict=True):
        near = np.argsort(-likeness)[: NEIGHBOURS + 1]
        magnitudes[near] = np.maximum(magnitudes[near], NEIGHBOUR_SHARE * abs(solution[column]))
    return magnitudes


def _exchanged(problem: Problem, chosen: list[int]) -> list[int]:
    for _ in range(10):
        before = set(chosen)
        for _ in range(len(chosen)):
            chosen = [*chosen[1:], _best_addition(problem, chosen[1:])]
        if set(chosen) == before:
            break
    return chosen


def _best_addition(problem: Problem, chosen: list[int]) -> int:
    """The column that, with a positive amount, lowers the misfit most once all are refitted."""
    basis, _ = np.linalg.qr(problem.matrix[:, chosen])
    residual = problem.data - basis @ (basis.T @ problem.data)
    novelty = 1 - np.sum((basis.T @ problem.matrix) ** 2, axis=0)
    return int(np.argmax(residual @ problem.matrix / np.sqrt(np.maximum(novelty, 1e-6))))
