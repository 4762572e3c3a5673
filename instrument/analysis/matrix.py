"""Solves a system matrix that another program built."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from instrument.results.exports import write_csv
from recon.arrays import Floats
from recon.errors import blame
from recon.formats.matrices import read_system
from recon.solvers.registry import solve_matrix

DEFAULT_METHOD = "vb-lsm"
LISTED_UNKNOWNS = 10


@dataclass(frozen=True, eq=False)
class Solution:
    """`residual` is the norm of what the estimate leaves unexplained, over the data's norm.

    `sd` is NaN from a method that has no posterior.
    """

    method: str
    mean: Floats
    sd: Floats
    residual: float

    def save(self, folder: Path) -> None:
        np.savez(folder / "estimate.npz", mean=self.mean, sd=self.sd)
        savemat(folder / "estimate.mat", {"x": self.mean, "sd": self.sd}, oned_as="column")
        sds = [None if math.isnan(sd) else sd for sd in self.sd.tolist()]
        rows = zip(range(1, len(self.mean) + 1), self.mean.tolist(), sds, strict=True)
        write_csv(folder / "estimate.csv", ("column", "mean", "sd"), rows)

    def facts(self, folder: Path) -> dict[str, Any]:
        """A matrix has no geometry, so there are no sources. Columns count from 1."""
        order = np.argsort(-self.mean)[:LISTED_UNKNOWNS]
        return {
            "method": self.method,
            "sources": [],
            "unknowns": len(self.mean),
            "residual": self.residual,
            "largest": {str(k + 1): float(self.mean[k]) for k in order if self.mean[k] > 0},
            "folder": str(folder),
        }


def solve_system(matrix: str, data: str | None = None, method: str | None = None) -> Solution:
    """`matrix` and `data` are each `FILE` or `FILE:VARIABLE`."""
    system, measured = read_system(matrix, data)
    method = method or DEFAULT_METHOD
    with blame(matrix):
        estimate = solve_matrix(system, measured, method)
    residual = np.linalg.norm(measured - system @ estimate.mean) / (np.linalg.norm(measured) or 1)
    sd = np.full_like(estimate.mean, np.nan) if estimate.sd is None else estimate.sd
    return Solution(method, estimate.mean, sd, float(residual))
