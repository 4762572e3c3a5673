"""The pooled rows that a probe would give, by diffusion and by transport."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from recon.arrays import Floats, Integers
from recon.forward.laser import LaserLight
from recon.forward.light_model import BandDiffusion, MeshedBody
from recon.forward.patches import Patches
from recon.forward.ratio import smoothed_ratio
from recon.light.tally import SkinTally
from recon.light.transport import Exits, trace
from recon.measurement import LaserSpots, Measurement
from recon.threads import spans

ROWS_PER_BATCH = 256
STARTS = 20_000
TRUSTED_PHOTONS = 20_000


class ForwardModel:
    """Built for one adjustment of the optics. A load is an amount of probe at each node."""

    def __init__(
        self,
        body: MeshedBody,
        measurement: Measurement,
        patches: Patches,
        adjustment: Floats,
        transport: bool = True,
    ) -> None:
        self.body, self.mesh, self.patches = body, body.mesh, patches
        self.measurement, self.adjustment = measurement, adjustment
        self._points_mm = body.anatomy.onto_skin(patches.points_mm)
        self._detectors = patches.detectors @ self.mesh.skin_interpolation(self._points_mm)
        self._diffusion = BandDiffusion(body, "emission", adjustment)
        self._fields = np.maximum(self._diffusion.detector_fields(self._detectors), 1e-30)

        self.laser: LaserLight | None = None
        excitation = np.ones((len(self.mesh.nodes_mm), 1))
        if isinstance(measurement.excitation, LaserSpots):
            self.laser = LaserLight(body, measurement.excitation, adjustment, transport)
            excitation = self.laser.fluence
        elif measurement.excitation is not None:
            excitation = measurement.excitation.at(self.mesh.nodes_mm)
        self._excitation = excitation[:, : patches.view.max() + 1].astype(np.float32)

    def readjusted(self, adjustment: Floats) -> "ForwardModel":
        return ForwardModel(self.body, self.measurement, self.patches, adjustment)

    def diffuse(self, loads: Floats) -> Floats:
        """The rows for each column of loads, (rows, columns)."""
        (nodes,) = np.nonzero(loads.any(axis=1))
        return self._rows(self._excitation[nodes, :, None] * loads[nodes, None, :], nodes)

    def columns(self, nodes: Integers | slice, rows: Integers | slice = slice(None)) -> Floats:
        """Part of the system matrix, (rows, nodes)."""
        shares = self.patches.view_shares[rows].astype(np.float32)
        return self._fields[nodes].T[self.patches.detector[rows]] * (
            shares @ self._excitation[nodes].T
        )

    def batches(self) -> Iterator[slice]:
        """The rows in the order of their lasers, one laser at most to a batch."""
        _, firsts, counts = np.unique(self.patches.laser, return_index=True, return_counts=True)
        for first, count in zip(firsts, counts, strict=True):
            for span in spans(count, ROWS_PER_BATCH):
                yield slice(first + span.start, first + span.stop)

    def slopes(self, load: Floats) -> Floats:
        """The derivative of each row's logarithm by each adjustment of the optics."""
        emitted = self._excitation * load[:, None]
        changes = self._diffusion.load_changes(self._diffusion.fluence(emitted))
        if self.laser:
            changes += emitted[:, :, None] * self.laser.slopes[:, : emitted.shape[1]]
        return self._rows(changes, slice(None)) / np.maximum(self.diffuse(load[:, None]), 1e-30)

    def transport(self, cloud_mm: Floats, adjustment: Floats, photons: int, seed: int) -> Floats:
        """The rows for a unit amount spread evenly over the points, by Monte Carlo.

        The emitted light sees the adjusted optics; the excitation stays as it was built.
        """
        if self.laser:
            excitation = self.laser.at(cloud_mm)
        else:
            excitation = self.mesh.interpolation(cloud_mm, tolerance=2) @ self._excitation
        brightness = excitation.mean(axis=1) + 1e-30
        evenly = (np.arange(min(photons, STARTS)) + 0.5) / min(photons, STARTS)
        chosen = np.searchsorted(np.cumsum(brightness) / brightness.sum(), evenly)
        strengths = excitation[chosen] * (brightness.mean() / brightness[chosen, None])
        medium = self.body.medium("emission", adjustment)
        exits = trace(medium, cloud_mm[chosen], photons - photons % len(chosen), seed)
        return self.patches.pool @ self._seen(exits, strengths, self.patches.view)

    def excitation_slopes(self, load: Floats) -> Floats:
        """The part of `slopes` that is due to the laser light."""
        if self.laser is None:
            return np.zeros((len(self.patches.patch), len(self.adjustment)))
        (nodes,) = np.nonzero(load)
        emitted = self._excitation[nodes] * load[nodes, None]
        changes = emitted[:, :, None] * self.laser.slopes[nodes, : emitted.shape[1]]
        return self._rows(changes, nodes) / np.maximum(self.diffuse(load[:, None]), 1e-30)

    def ratio(self, transport: Floats, diffuse: Floats, photons: int) -> Floats:
        """Transport over diffusion in each row, as sharp as this many photons allow."""
        laser = self.patches.laser
        shares = diffuse / np.bincount(laser, diffuse)[laser]
        seen = np.bincount(self.patches.patch).mean() / (laser.max() + 1)
        certainty = photons * seen * shares / TRUSTED_PHOTONS
        return smoothed_ratio(transport, diffuse, certainty, self.patches.neighbours)

    def laser_flux(self) -> tuple[Floats, Floats]:
        """The rows at the laser's own wavelength, and their slopes."""
        laser, patches = self.laser, self.patches
        assert laser is not None
        at_rows = patches.detector, patches.laser
        fluence = (self._detectors @ laser.diffuse_fluence)[at_rows]
        changes = (laser.diffuse_fluence[:, :, None] * laser.slopes).reshape(len(laser.slopes), -1)
        changes = (self._detectors @ changes).reshape(-1, *laser.slopes.shape[1:])[at_rows]
        flux = laser.diffusion.flux_per_fluence * fluence
        if laser.exits:
            tallies = [self._tally.flux(exits, np.ones((1, 1)))[:, 0] for exits in laser.exits]
            transport = patches.pool @ np.array(tallies)[patches.view, patches.point]
            flux *= self.ratio(transport, flux, photons=0)
        return flux, changes / fluence[:, None]

    def _rows(self, loads: Floats, nodes: Integers | slice) -> Floats:
        """From loads of light, (nodes, views, columns), to (rows, columns)."""
        flat = loads.reshape(len(loads), loads.shape[1] * loads.shape[2]).astype(np.float32)
        return self._selection @ (self._fields[nodes].T @ flat).reshape(-1, loads.shape[2])

    @cached_property
    def _selection(self) -> sparse.csr_array:
        """Takes a value for each detector and view to the rows."""
        shares, views = self.patches.view_shares.tocoo(), self._excitation.shape[1]
        places = shares.row, self.patches.detector[shares.row] * views + shares.col
        return sparse.csr_array(
            (shares.data, places), (shares.shape[0], self._fields.shape[1] * views)
        )

    def _seen(self, exits: Exits, strengths: Floats, view: Integers) -> Floats:
        """The value of each measured row."""
        point = self.patches.point
        values = self._tally.flux(exits, strengths)[point, view]
        if self.measurement.toward_camera is not None:
            lean = self._tally.lean(exits, strengths)[point, :, view]
            values += np.sum(lean * self._lean_factors, axis=1)
        return values

    @cached_property
    def _tally(self) -> SkinTally:
        return SkinTally(self._points_mm, self.body.anatomy.refractive_index)

    @cached_property
    def _lean_factors(self) -> Floats:
        assert self.measurement.toward_camera is not None
        normals = self.body.anatomy.normals(self._points_mm)[self.patches.point]
        return self._tally.lean_factors(normals, self.measurement.toward_camera)
