"""Two ways to minimise ½‖y - Ax‖² + τ‖x‖₁ over x ≥ 0."""

from collections.abc import Callable

import numpy as np

from recon.arrays import Floats
from recon.solvers.problem import Estimate, Problem

MAX_WORKING_SETS, NEWCOMERS = 8, 100
FISTA_ITERATIONS = 1000
IVTCG_ITERATIONS, CG_ITERATIONS = 60, 30
TOLERANCE = 1e-5


def fista(matrix: Floats, data: Floats, tau: float, start: Floats) -> Floats:
    """Beck and Teboulle (SIAM J. Imaging Sci. 2:183, 2009), with gradient restarts."""
    step = 1 / np.linalg.norm(matrix, 2) ** 2
    solution, ahead, momentum = start, start, 1.0
    for _ in range(FISTA_ITERATIONS):
        gradient = (matrix @ ahead - data) @ matrix + tau
        previous, solution = solution, np.maximum(ahead - step * gradient, 0)
        if np.linalg.norm(solution - ahead) <= step * TOLERANCE:
            break
        if (ahead - solution) @ (solution - previous) > 0:
            momentum = 1.0
        earlier, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = solution + (earlier - 1) / momentum * (solution - previous)
    return solution


def ivtcg(matrix: Floats, data: Floats, tau: float, start: Floats) -> Floats:
    """Incomplete variables, truncated conjugate gradients, after He et al. (Opt. Express 18:24825).

    Each iteration moves only the positive variables and the few that most want to be positive.
    """
    solution = start.copy()
    for _ in range(IVTCG_ITERATIONS):
        gradient = (matrix @ solution - data) @ matrix + tau
        if np.linalg.norm(np.minimum(solution, gradient)) <= TOLERANCE:
            break
        entering = np.argsort(np.where(solution > 0, np.inf, gradient))[: max(len(data) // 32, 1)]
        working = np.union1d(np.flatnonzero(solution), entering[gradient[entering] < 0])
        solution[working] = _truncated_cg(matrix[:, working], gradient[working], solution[working])
    return solution


def _truncated_cg(matrix: Floats, gradient: Floats, solution: Floats) -> Floats:
    """Conjugate gradients that stop at a bound, and go on without the variable that met it."""
    free = np.ones(len(solution), bool)
    direction = -gradient
    for _ in range(CG_ITERATIONS):
        image, square = matrix @ direction, gradient[free] @ gradient[free]
        if square <= TOLERANCE**4:
            break
        room = np.where(direction < 0, solution / np.maximum(-direction, 1e-300), np.inf)
        step = min(square / max(float(image @ image), 1e-300), room.min())
        solution = np.maximum(solution + step * direction, 0)
        gradient = gradient + step * (image @ matrix)
        if step == room.min():
            free[room.argmin()], solution[room.argmin()] = False, 0
            direction = -gradient * free
        else:
            direction = (gradient[free] @ gradient[free] / square * direction - gradient) * free
    return solution


def _solve(problem: Problem, start: Floats, minimise: Callable[..., Floats]) -> Estimate:
    if not start.any():  # no column stands out of the noise
        return Estimate(start)
    solution = on_working_sets(minimise, problem.matrix, problem.data, problem.threshold)
    return Estimate(problem.unshrunk(solution))


def on_working_sets(
    minimise: Callable[..., Floats], matrix: Floats, data: Floats, tau: float
) -> Floats:
    """Minimise over the columns in use and those that most want to be, until no other does."""
    solution = np.zeros(matrix.shape[1])
    for _ in range(MAX_WORKING_SETS):
        wish = np.where(solution > 0, np.inf, (data - matrix @ solution) @ matrix - tau)
        if not np.any(wish[solution == 0] > TOLERANCE):
            break
        working = np.argsort(-wish)[: np.count_nonzero(solution) + NEWCOMERS]
        solution[working] = minimise(matrix[:, working], data, tau, solution[working])
    return solution


def solve_fista(problem: Problem, start: Floats) -> Estimate:
    return _solve(problem, start, fista)


def solve_ivtcg(problem: Problem, start: Floats) -> Estimate:
    return _solve(problem, start, ivtcg)
