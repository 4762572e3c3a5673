"""Diffusion and transport for one band of light, with the optics open to adjustment."""

from functools import cached_property

import numpy as np
from scipy import sparse

from recon.anatomy.body import Anatomy
from recon.anatomy.lattice import mesh_anatomy, tissue_shares
from recon.anatomy.tissue import Band
from recon.arrays import Floats
from recon.light.diffusion import Diffusion
from recon.light.transport import Medium

MAX_ADJUSTED_TISSUES = 12


class MeshedBody:
    """An anatomy with its mesh, and the ways in which its optics may be adjusted.

    An adjustment is a vector of logarithms: of a factor on every mua and musp, which is the factor
    on the effective attenuation; of a factor that raises mua and lowers musp; and of a factor on
    each tissue alone.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy = anatomy
        self.mesh = mesh_anatomy(anatomy)
        self.shares = tissue_shares(self.mesh, anatomy)
        count = len(anatomy.tissues)
        each = np.eye(count)[:MAX_ADJUSTED_TISSUES, :, None].repeat(2, axis=2)
        self.adjustments = np.array([np.ones((count, 2)), np.tile([1, -1], (count, 1)), *each])
        self.as_given = np.zeros(len(self.adjustments))
        self._medium = Medium.of(anatomy, "emission", fast=True)

    def log_factors(self, adjustment: Floats) -> Floats:
        return np.tensordot(adjustment, self.adjustments, 1)

    def optics(self, band: Band, adjustment: Floats) -> Floats:
        return self.anatomy.optics(band) * np.exp(self.log_factors(adjustment))

    def medium(self, band: Band, adjustment: Floats) -> Medium:
        return self._medium.with_optics(self.optics(band, adjustment))


class BandDiffusion(Diffusion):
    def __init__(self, body: MeshedBody, band: Band, adjustment: Floats) -> None:
        self._body, self._optics = body, body.optics(band, adjustment)
        super().__init__(body.mesh, body.shares @ self._optics, body.anatomy.refractive_index)

    def load_changes(self, fluence: Floats) -> Floats:
        """Loads that change the fluence as each adjustment does, (nodes, views, adjustments)."""
        return -np.stack([change @ fluence for change in self._matrix_changes], axis=-1)

    @cached_property
    def _matrix_changes(self) -> list[sparse.csr_array]:
        changes = self._body.adjustments * self._optics
        return [self.matrix_change(self._body.shares @ change) for change in changes]
