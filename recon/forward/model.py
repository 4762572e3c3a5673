"""The pooled rows that a probe would give, by diffusion."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from recon.arrays import Floats, Integers
from recon.forward.laser import LaserLight
from recon.forward.meshed_body import BandDiffusion, MeshedBody
from recon.forward.patches import Patches
from recon.measurement import LaserSpots, Measurement
from recon.threads import spans

ROWS_PER_BATCH = 256
ALL = slice(None)


class ForwardModel:
    """A load is an amount of probe at each node.

    The kinds of imaging differ only in `excitation`, the weight of each node in each view.
    `fields` is the flux at each detector for unit power at each node. With `transport` off, the
    laser light too is by diffusion alone.
    """

    def __init__(
        self,
        body: MeshedBody,
        measurement: Measurement,
        patches: Patches,
        transport: bool = True,
    ) -> None:
        self.mesh, self.patches, self.measurement = body.mesh, patches, measurement
        self.points_mm = body.anatomy.onto_skin(patches.points_mm)
        self._detectors = patches.detectors @ self.mesh.skin_interpolation(self.points_mm)
        self.laser: LaserLight | None = None
        self.excitation: Floats = np.ones((len(self.mesh.nodes_mm), 1), np.float32)
        if not isinstance(measurement.excitation, LaserSpots | None):
            self.excitation = measurement.excitation.at(self.mesh.nodes_mm).astype(np.float32)
        self._take_optics(body, transport)

    def readjusted(self, adjustment: Floats) -> "ForwardModel":
        model = copy(self)
        model._take_optics(MeshedBody(self.mesh, self.body.adjustments, adjustment), transport=True)
        return model

    def _take_optics(self, body: MeshedBody, transport: bool) -> None:
        self.body, self.adjustment = body, body.adjustment
        self._diffusion = BandDiffusion(body, "emission")
        self.fields = np.maximum(self._diffusion.detector_fields(self._detectors), 1e-30)
        if isinstance(self.measurement.excitation, LaserSpots):
            self.laser = LaserLight(body, self.measurement.excitation, transport)
            self.excitation = self.laser.fluence.astype(np.float32)

    def diffuse(self, loads: Floats) -> Floats:
        """The rows for each column of loads, (rows, columns)."""
        (nodes,) = np.nonzero(np.abs(loads) @ np.ones(loads.shape[1]))
        return self._rows(self.excitation[nodes, :, None] * loads[nodes, None, :], nodes)

    def columns(self, nodes: Integers | slice = ALL, rows: slice = ALL) -> Floats:
        """Part of the system matrix, (rows, nodes)."""
        shares = self.patches.view_shares[rows].astype(np.float32)
        excitation = shares @ self.excitation[nodes, : shares.shape[1]].T
        return self.fields[nodes].T[self.patches.detector[rows]] * excitation

    def batches(self) -> Iterator[slice]:
        """The rows in the order of their lasers, one laser at most to a batch."""
        _, firsts, counts = np.unique(self.patches.laser, return_index=True, return_counts=True)
        for first, count in zip(firsts, counts, strict=True):
            for span in spans(count, ROWS_PER_BATCH):
                yield slice(first + span.start, first + span.stop)

    def slopes(self, load: Floats) -> tuple[Floats, Floats]:
        """The derivative of each row's logarithm by each adjustment of the optics.

        The first part is due to the emitted light, the second to the laser's.
        """
        emitted = self.excitation * load[:, None]
        rows = np.maximum(self.diffuse(load[:, None]), 1e-30)
        of_emission = self._rows(
            self._diffusion.load_changes(self._diffusion.fluence(emitted)), ALL
        )
        if self.laser is None:
            return of_emission / rows, np.zeros_like(of_emission)
        (nodes,) = np.nonzero(load)
        of_laser = self._rows(emitted[nodes, :, None] * self.laser.slopes[nodes], nodes)
        return of_emission / rows, of_laser / rows

    def worth(self, load: Floats) -> Floats:
        """How to share photons among the nodes, for the least relative noise in the rows."""
        (nodes,) = np.nonzero(load)
        rows = self.diffuse(load[:, None])[:, 0]
        weights = self._selection.T @ (rows.min() / rows) ** 2
        seen = self.fields[nodes] @ weights.reshape(self.fields.shape[1], -1).astype(np.float32)
        worth = np.zeros_like(load)
        worth[nodes] = np.sqrt(np.sum(seen * self.excitation[nodes].astype(float) ** 2, axis=1))
        return worth

    def laser_rows(self, laser: LaserLight) -> tuple[Floats, Floats]:
        """The rows at the laser's own wavelength, and their slopes."""
        at_rows = self.patches.detector, self.patches.laser
        fluence = (self._detectors @ laser.diffuse_fluence)[at_rows]
        changes = laser.diffuse_fluence[:, :, None] * laser.slopes
        at_detectors = self._detectors @ changes.reshape(len(changes), -1)
        slopes = at_detectors.reshape(-1, *changes.shape[1:])[at_rows] / fluence[:, None]
        return laser.diffusion.flux_per_fluence * fluence, slopes

    def _rows(self, loads: Floats, nodes: Integers | slice) -> Floats:
        """From loads of light, (nodes, views, columns), to (rows, columns)."""
        count, views, columns = loads.shape
        at_detectors = self.fields[nodes].T @ loads.reshape(count, views * columns).astype("f4")
        return self._selection @ at_detectors.reshape(-1, columns)

    @cached_property
    def _selection(self) -> sparse.csr_array:
        """Takes a value for each detector and view to the rows."""
        shares, views = self.patches.view_shares.tocoo(), self.excitation.shape[1]
        places = shares.row, self.patches.detector[shares.row] * views + shares.col
        shape = shares.shape[0], self.fields.shape[1] * views
        return sparse.csr_array((shares.data, places), shape)
