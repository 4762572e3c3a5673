"""A solver alone on the diffusion matrix, as in the papers: what the corrections are set beside."""

import numpy as np

from recon.anatomy.body import Anatomy
from recon.anatomy.mesh import Mesh
from recon.arrays import Floats
from recon.forward.meshed_body import MeshedBody
from recon.forward.model import ForwardModel
from recon.forward.patches import pool_rows
from recon.measurement import Measurement
from recon.solvers.registry import solver_named
from recon.sources.nodes import clusters, solve_on_nodes
from recon.validate import check_measurement

DARK_FLUX = 0.01  # of the peak. Darker rows are weighted no further up
ERROR_POWER = 0.75  # photon noise grows as the flux to the power ½, the model's error to 1


class Uncorrected:
    """No transport correction, no fit of the noise or the optics, and no centres off the mesh."""

    def __init__(self, anatomy: Anatomy, measurement: Measurement) -> None:
        check_measurement(anatomy, measurement)
        body, patches = MeshedBody.as_given(anatomy), pool_rows(measurement)
        self.forward = ForwardModel(body, measurement, patches, transport=False)
        self.flux = patches.pool @ measurement.flux_nw_per_mm2
        brightness = np.abs(patches.neighbours @ self.flux)
        self.sd = (brightness / (brightness.max() or 1) + DARK_FLUX) ** ERROR_POWER

    @property
    def mesh(self) -> Mesh:
        return self.forward.mesh

    def amounts(self, method: str) -> Floats:
        """The amount at each node."""
        return solve_on_nodes(self.forward, solver_named(method), self.flux, self.sd).mean

    def sources(self, amounts: Floats) -> list[tuple[Floats, float]]:
        """The centre and the amount of each cluster of nodes, largest first."""
        return clusters(self.mesh, amounts)
