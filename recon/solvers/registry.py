"""The solvers by name."""

import numpy as np

from recon.arrays import Floats
from recon.errors import InputError
from recon.solvers import aovb_ngig, fast_laplace, lasso, omp, tikhonov, vb_lsm
from recon.solvers.offline import offline
from recon.solvers.problem import Batch, Estimate, Solver
from recon.threads import spans

METHODS: dict[str, Solver] = {
    "vb-lsm": offline(vb_lsm.solve),
    "aovb-ngig": aovb_ngig.solve,
    "fista": offline(lasso.solve_fista),
    "ivtcg": offline(lasso.solve_ivtcg),
    "omp": offline(omp.solve),
    "tikhonov": offline(tikhonov.solve),
    "fast-laplace": offline(fast_laplace.solve),
}
ROWS_PER_BATCH = 512


def solver_named(method: str) -> Solver:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}. Choose from: {', '.join(METHODS)}")
    return METHODS[method]


def solve_matrix(matrix: Floats, data: Floats, method: str = "vb-lsm") -> Estimate:
    """Solve `matrix @ x = data` for a system matrix from elsewhere. Rows have equal noise."""
    solver = solver_named(method)
    if matrix.ndim != 2 or data.shape != matrix.shape[:1]:
        raise InputError(f"a matrix of shape {matrix.shape} does not fit data of {data.shape}")
    if not (np.isfinite(matrix).all() and np.isfinite(data).all() and matrix.any()):
        raise InputError("the matrix and the data must be finite, and the matrix not all zero")
    batches = (
        Batch(np.asarray(matrix[span], float), np.asarray(data[span], float))
        for span in spans(len(data), ROWS_PER_BATCH)
    )
    return solver(batches, None)
