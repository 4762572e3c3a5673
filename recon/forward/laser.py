"""Laser light in the body: diffusion, corrected by Monte Carlo."""

import numpy as np
from scipy import sparse

from recon.anatomy.body import Anatomy
from recon.arrays import Floats, unit
from recon.forward.meshed_body import BandDiffusion, MeshedBody
from recon.forward.smoothing import averaging, smoothed_ratio
from recon.light.transport import shine
from recon.measurement import LaserSpots

PHOTONS, MURKY_PER_MM = 800_000, 0.5
LEAST_PHOTONS_PER_SPOT = 5_000
TALLY_VOXEL_MM = 0.6
TRUSTED_TRACK_MM = 100


class LaserLight:
    """`fluence` is (nodes, spots), and `slopes` its logarithm's derivative by each adjustment."""

    def __init__(self, body: MeshedBody, spots: LaserSpots, transport: bool) -> None:
        self._body = body
        self._entries_mm = body.anatomy.onto_skin(spots.entry_mm)
        self._directions = _directions_inside(body.anatomy, self._entries_mm, spots.directions)
        self.diffusion = BandDiffusion(body, "excitation")
        self.diffuse_fluence = np.maximum(self.diffusion.fluence(self._beam_loads()), 1e-30)

        changes = self.diffusion.load_changes(self.diffuse_fluence)
        changes = self.diffusion.fluence(changes.reshape(len(changes), -1)).reshape(changes.shape)
        self.slopes = changes / self.diffuse_fluence[:, :, None]

        # In clear tissue each photon goes further, so it costs more and fewer are needed.
        mua, musp = body.shares.mean(axis=0) @ body.optics("excitation", body.adjustment)
        need = np.clip(np.sqrt(3 * mua * (mua + musp)) / MURKY_PER_MM, 0.25, 1)
        self.photons = max(int(need * PHOTONS / len(self._entries_mm)), LEAST_PHOTONS_PER_SPOT)
        medium = body.medium("excitation", body.adjustment)
        beams = zip(self._entries_mm, self._directions, strict=True) if transport else ()
        runs = [
            shine(medium, *beam, self.photons, seed, TALLY_VOXEL_MM)
            for seed, beam in enumerate(beams)
        ]
        self.exits = [exits for exits, _ in runs]
        self._tallies = [fluence for _, fluence in runs]
        self.fluence = self.diffuse_fluence * (self._transport_ratio() if transport else 1)

    def local_gains(self, cloud_mm: Floats, to_cloud: sparse.csr_array) -> Floats:
        """For each spot, the photons' mean fluence over a source's points, over the mesh's.

        The mesh misses detail near organs. A spot that sent few photons there takes the gain that
        the spots have in common.
        """
        (deep,) = np.nonzero(self._body.anatomy.skin.at(cloud_mm) < -TALLY_VOXEL_MM)
        if not len(deep):
            return np.ones(len(self._entries_mm))
        meshed = to_cloud[deep].mean(axis=0) @ self.fluence + 1e-30
        grid = self._tallies[0]
        voxels = np.rint((cloud_mm[deep] - grid.origin_mm) / grid.voxel_mm).astype(int)
        voxels = np.ravel_multi_index(tuple(voxels.T), grid.values.shape)
        tallied = np.array([tally.values.flat[voxels].mean() for tally in self._tallies])
        track_mm = self.photons * meshed * len(np.unique(voxels)) * TALLY_VOXEL_MM**3
        trust = track_mm / (track_mm + TRUSTED_TRACK_MM)
        common = (1 + trust @ (tallied / meshed)) / (1 + trust.sum())
        return trust * tallied / meshed + (1 - trust) * common

    def _beam_loads(self) -> Floats:
        """The beam turns into diffuse light at an exponential depth, one transport length."""
        body = self._body
        optics = np.vstack([[0.0, 1.0], body.optics("excitation", body.adjustment)])
        quantiles = -np.log((np.arange(32) + 0.5) / 32)
        loads = []
        for entry_mm, direction in zip(self._entries_mm, self._directions, strict=True):
            mua, musp = optics[body.anatomy.labels.nearest(entry_mm[None] + direction / 2)[0]]
            points_mm = entry_mm + np.outer(quantiles / (mua + musp), direction)
            load = body.mesh.interpolation(points_mm).mean(axis=0) * musp / (mua + musp)
            loads.append(load if load.any() else body.mesh.skin_interpolation(points_mm).mean(0))
        return np.column_stack(loads)

    def _transport_ratio(self) -> Floats:
        body, mesh = self._body, self._body.mesh
        grid = self._tallies[0]
        tallies = [tally.values.ravel() for tally in self._tallies]
        centers_mm = grid.centers_mm(np.argwhere(np.ones(grid.values.shape, bool)))
        whole = body.anatomy.skin.at(centers_mm) < -TALLY_VOXEL_MM / 2
        to_voxels: sparse.csr_array = mesh.interpolation(centers_mm[whole])
        transport = to_voxels.T @ np.column_stack([tally[whole] for tally in tallies])
        diffusion = to_voxels.T @ (to_voxels @ self.diffuse_fluence)
        unseen = diffusion == 0
        certainty = self.photons * diffusion * TALLY_VOXEL_MM**3 / TRUSTED_TRACK_MM
        return smoothed_ratio(
            transport + unseen, diffusion + unseen, certainty, averaging(mesh.adjacency)
        )


def _directions_inside(anatomy: Anatomy, entries_mm: Floats, aims: Floats | None) -> Floats:
    """Each beam's direction once the skin has refracted it."""
    normals = anatomy.normals(entries_mm)
    if aims is None:
        return -normals
    aims = unit(aims)
    along_skin = aims - np.sum(aims * normals, axis=1, keepdims=True) * normals
    along_skin /= anatomy.refractive_index
    inward = np.sqrt(np.maximum(1 - np.sum(along_skin**2, axis=1, keepdims=True), 0))
    return along_skin - inward * normals
