"""Two ways to minimise ½‖y - Ax‖² + τ‖x‖₁ over x ≥ 0, and one way to choose τ."""

from collections.abc import Callable

import numpy as np

from recon.arrays import Floats
from recon.solvers.problem import Estimate, Problem, offline

PATH = np.geomspace(0.5, 1e-3, 10)  # τ, as shares of the least that gives x = 0
FISTA_ITERATIONS = 400
IVTCG_ITERATIONS, CG_ITERATIONS = 60, 30
TOLERANCE = 1e-5


def fista(matrix: Floats, data: Floats, tau: float, start: Floats) -> Floats:
    """Beck and Teboulle (SIAM J. Imaging Sci. 2:183, 2009), with gradient restarts."""
    step = 1 / np.linalg.eigvalsh(matrix @ matrix.T)[-1]
    solution, ahead, momentum = start, start, 1.0
    for _ in range(FISTA_ITERATIONS):
        gradient = (matrix @ ahead - data) @ matrix + tau
        previous, solution = solution, np.maximum(ahead - step * gradient, 0)
        if np.linalg.norm(solution - ahead) <= TOLERANCE**2:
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
        step = min(square / max(image @ image, 1e-300), room.min())
        solution = np.maximum(solution + step * direction, 0)
        gradient = gradient + step * (image @ matrix)
        if step == room.min():
            free[room.argmin()], solution[room.argmin()] = False, 0
            direction = -gradient * free
        else:
            direction = (gradient[free] @ gradient[free] / square * direction - gradient) * free
    return solution


def along_path(problem: Problem, minimise: Callable[..., Floats]) -> Estimate:
    """Lower τ until that gains less than a column of pure noise could."""
    solution = np.zeros(problem.matrix.shape[1])
    misfit = problem.data @ problem.data
    for tau in PATH * max((problem.data @ problem.matrix).max(), 0):
        solution = minimise(problem.matrix, problem.data, tau, solution)
        before, misfit = misfit, np.sum((problem.data - problem.matrix @ solution) ** 2)
        if before - misfit <= 2 * np.log(len(solution)) * problem.noise_variance:
            break
    return Estimate(solution)


@offline
def solve_fista(problem: Problem, start: Floats | None) -> Estimate:
    return along_path(problem, fista)


@offline
def solve_ivtcg(problem: Problem, start: Floats | None) -> Estimate:
    return along_path(problem, ivtcg)
