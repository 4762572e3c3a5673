"""Solves a system matrix that another program built."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat

from instrument.reporting.exports import write_csv
from instrument.reporting.facts import Facts
from recon.anatomy.mesh import Mesh
from recon.arrays import Floats
from recon.errors import InputError, blame
from recon.formats.matrices import read_system
from recon.formats.meshes import read_mesh
from recon.formats.meshio_files import write_mesh
from recon.inverse.node_images import clusters
from recon.solvers.registry import solve_matrix

DEFAULT_METHOD = "vb-lsm"
LISTED_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class Solution:
    """`sd` is NaN from a method that has no posterior. `mesh` has a node for each column.

    `residual` is the norm of what the estimate leaves unexplained, over the norm of the data.
    """

    method: str
    mean: Floats
    sd: Floats
    residual: float
    mesh: Mesh | None

    def save(self, folder: Path) -> None:
        estimate: dict[str, Any] = {"x": self.mean, "sd": self.sd}
        np.savez(folder / "estimate.npz", **estimate)
        savemat(folder / "estimate.mat", estimate, oned_as="column")
        rows = (
            (column, mean, None if math.isnan(sd) else sd)
            for column, (mean, sd) in enumerate(np.c_[self.mean, self.sd].tolist(), start=1)
        )
        write_csv(folder / "estimate.csv", ("column", "x", "sd"), rows)
        if self.mesh:
            write_mesh(folder / "estimate.vtu", self.mesh, estimate)

    def facts(self, folder: Path) -> Facts:
        """Columns count from 1."""
        order = np.argsort(-self.mean)[:LISTED_COLUMNS]
        return {
            "method": self.method,
            "sources": self._sources(self.mesh) if self.mesh else [],
            "columns": len(self.mean),
            "residual": self.residual,
            "largest": {str(k + 1): float(self.mean[k]) for k in order if self.mean[k] > 0},
            "folder": str(folder),
        }

    def _sources(self, mesh: Mesh) -> list[Facts]:
        """Clusters of nodes. A bare matrix says nothing of its own error, so there are no bars."""
        return [
            {
                "center_mm": center_mm.tolist(),
                "center_sd_mm": None,
                "amount": amount,
                "volume_mm3": None,
            }
            for center_mm, amount in clusters(mesh, self.mean * mesh.node_volumes_mm3)
        ]


def solve_system(
    matrix: str, data: str | None = None, method: str | None = None, mesh: Path | None = None
) -> Solution:
    """`matrix` and `data` are each `FILE` or `FILE:VARIABLE`."""
    system, measured = read_system(matrix, data)
    body = read_mesh(mesh) if mesh else None
    if body and len(body.nodes_mm) != system.shape[1]:
        raise InputError(
            f"{mesh}: its tetrahedra use {len(body.nodes_mm)} nodes, "
            f"but the matrix has {system.shape[1]} columns."
        )
    method = method or DEFAULT_METHOD
    with blame(matrix):
        mean, sd = solve_matrix(system, measured, method)
    residual = np.linalg.norm(measured - system @ mean) / (np.linalg.norm(measured) or 1)
    sd = np.full_like(mean, np.nan) if sd is None else sd
    return Solution(method, mean, sd, float(residual), body)
