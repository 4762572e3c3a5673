"""Laser light in the body: where each beam turns diffuse, and its transport correction."""

import numpy as np
from scipy import sparse

from recon.anatomy.body import Anatomy
from recon.arrays import Floats, unit
from recon.forward.body import Body, NodeOptics
from recon.forward.rows import Rows, one_hot
from recon.forward.transport import Ratio, Transport
from recon.measurement import LaserSpots
from recon.optics.transport import shine
from recon.threads import in_parallel
from recon.volume import Volume

PHOTONS, LEAST_PHOTONS_PER_SPOT = 480_000, 4_000
TALLY_VOXEL_MM = 0.6
TRUSTED_TRACK_MM = 100  # of photons' paths: at this a node's ratio counts as much as those around
UNTRACED_SD = 0.15  # of a ratio where no photons came
SMOOTHING_PASSES = 12
BEAM_DEPTHS_MM = np.append(0, np.geomspace(0.1, 15, 32))


class Beams:
    """A beam turns into diffuse light at an exponential depth, of one transport length.

    That length is by the optics under its entry, which `near` gathers from the nodes.
    """

    def __init__(self, body: Body, spots: LaserSpots) -> None:
        anatomy, mesh = body.anatomy, body.mesh
        self.entries_mm = anatomy.onto_skin(spots.entry_mm)
        self.directions = _directions_inside(anatomy, self.entries_mm, spots.directions)
        middles_mm = (BEAM_DEPTHS_MM[1:] + BEAM_DEPTHS_MM[:-1]) / 2
        points_mm = self.entries_mm + middles_mm[:, None, None] * self.directions
        self._to_points = mesh.interpolation(points_mm.reshape(-1, 3), tolerance=2)
        under = mesh.interpolation(self.entries_mm + self.directions / 2, tolerance=2)
        near = under + mesh.skin_interpolation(self.entries_mm)
        self.near = sparse.csc_array(near.T / near.sum(axis=1), dtype=np.float32)

    def loads(self, optics: Floats) -> Floats:
        """The diffuse power at each node from each spot, for rows of mua and musp at the nodes."""
        return self._loads(self.near.T @ optics)

    def load_slopes(self, optics: Floats) -> list[Floats]:
        """The derivatives of the loads by the mua and the musp under each spot."""
        local = self.near.T @ optics.astype(float)
        steps = 0.01 * np.eye(2)[:, None] * local.sum(axis=1, keepdims=True)
        return [
            (self._loads(local + s) - self._loads(local - s)) / np.float32(2 * s.sum(axis=1))
            for s in steps
        ]

    def _loads(self, local: Floats) -> Floats:
        total = local.sum(axis=1)
        shares = -np.diff(np.exp(-np.outer(BEAM_DEPTHS_MM, total)), axis=0) * local[:, 1] / total
        by_spot = one_hot(np.tile(np.arange(len(local)), len(shares))) * shares.reshape(-1, 1)
        return (self._to_points.T @ by_spot).toarray().astype(np.float32)


class LaserTransport:
    """The ratio of Monte Carlo to diffusion: `at_nodes` for the fluence, and `at_rows`."""

    def __init__(
        self, body: Body, rows: Rows, beams: Beams, transport: Transport, optics: NodeOptics
    ) -> None:
        self._body = body
        self._photons = max(PHOTONS // len(rows.laser_band), LEAST_PHOTONS_PER_SPOT)
        self.at_rows = Ratio.of_one(len(rows))
        self._diffuse = np.zeros(beams.near.shape, np.float32)
        media, flux_per_fluence = {}, 1.0
        for band in np.unique(rows.laser_band):
            diffusion, spots = transport.diffusion(optics.of_tissues(band)), rows.laser_band == band
            loads = beams.loads(diffusion.optics)
            self._diffuse[:, spots] = diffusion.fluence(loads[:, spots]).clip(1e-20)
            media[band] = body.medium.with_optics(optics.of_tissues(band))
            flux_per_fluence = diffusion.flux_per_fluence

        def trace(spot: int) -> Volume:
            beam = beams.entries_mm[spot], beams.directions[spot]
            medium = media[rows.laser_band[spot]]
            exits, fluence = shine(medium, *beam, self._photons, spot, TALLY_VOXEL_MM)
            (own,) = np.nonzero(~rows.is_emission & (rows.laser == spot))
            if len(own):
                diffuse = flux_per_fluence * transport.detectors[own] @ self._diffuse[:, spot]
                seen = transport.seen(exits, own, beams.entries_mm[[spot]])
                values, covariance, _ = transport.ratio(seen, np.outer([1, 0, 0, 0], diffuse), own)
                self.at_rows.values[own], self.at_rows.covariance[np.ix_(own, own)] = (
                    values,
                    covariance,
                )
            return fluence

        fluences = in_parallel(trace, range(len(rows.laser_band)))
        self._grid = fluences[0]
        self._tallies = np.column_stack([each.values.ravel() for each in fluences])
        self.at_nodes = self._node_ratios().astype(np.float32)

    def local_gains(self, cloud_mm: Floats, load: Floats) -> tuple[Floats, Floats]:
        """For each spot, the photons' fluence in a source over the mesh's, which misses detail.

        A spot that sent few photons there takes the gain that the spots have in common. With the
        gains come their variances.
        """
        grid = self._grid
        depths_mm = -self._body.anatomy.skin.at(cloud_mm)  # a voxel on the skin is partly air
        cloud_mm = cloud_mm[depths_mm >= min(TALLY_VOXEL_MM / 2, depths_mm.max())]
        indices = np.rint((cloud_mm - grid.origin_mm) / grid.voxel_mm).astype(int)
        voxels = np.ravel_multi_index(tuple(indices.T), grid.values.shape)
        meshed = load @ (self._diffuse * self.at_nodes)
        track_mm = self._photons * meshed * len(np.unique(voxels)) * TALLY_VOXEL_MM**3
        trust = track_mm / (track_mm + TRUSTED_TRACK_MM)
        gains = self._tallies[voxels].mean(axis=0) / meshed
        common = (1 + trust @ gains) / (1 + trust.sum())
        return trust * gains + (1 - trust) * common, (1 - trust) * UNTRACED_SD**2

    def tilts(self, cloud_mm: Floats, loads: Floats) -> Floats:
        """How fast each gain's logarithm changes as the source moves, (3, spots). It is steep in a
        beam that has not yet spread. `loads` has the load's derivatives by place after it."""

        def log_gains(step_mm: Floats) -> Floats:
            load = loads[:, 0] * np.exp(loads[:, 1:] @ step_mm / (loads[:, 0] + 1e-12))
            return np.log(self.local_gains(cloud_mm + step_mm, load / load.sum())[0])

        steps_mm = TALLY_VOXEL_MM / 2 * np.eye(3)
        return np.array([log_gains(each) - log_gains(-each) for each in steps_mm]) / TALLY_VOXEL_MM

    def _node_ratios(self) -> Floats:
        mesh, grid = self._body.mesh, self._grid
        centers_mm = grid.centers_mm(np.argwhere(np.ones(grid.values.shape, bool)))
        whole = self._body.anatomy.skin.at(centers_mm) < -TALLY_VOXEL_MM / 2
        to_voxels = mesh.interpolation(centers_mm[whole])
        diffuse = to_voxels.T @ to_voxels @ self._diffuse
        traced, diffuse = to_voxels.T @ self._tallies[whole], diffuse + 1e-30
        trend = _trend(traced, diffuse, self._diffuse, self._photons)
        raw = np.minimum(traced / (trend * diffuse), 50)
        track_mm = self._photons * diffuse * TALLY_VOXEL_MM**3
        trust, ratio = track_mm / (track_mm + TRUSTED_TRACK_MM), np.ones_like(raw)
        around = sparse.diags_array(1 / mesh.adjacency.sum(axis=1)) @ mesh.adjacency
        for _ in range(SMOOTHING_PASSES):
            ratio = around @ (trust * raw + (1 - trust) * ratio)
        return trend * np.maximum(trust * raw + (1 - trust) * ratio, 0.02)


def _trend(traced: Floats, diffuse: Floats, fluence: Floats, photons: int) -> Floats:
    """The ratio as all spots show it at each brightness. It carries on where photons are few."""
    level = np.log(fluence.max() / fluence)
    totals, expected = (
        np.bincount(level.astype(int).ravel(), each.ravel()) for each in (traced, diffuse)
    )
    (known,) = np.nonzero(photons * expected * TALLY_VOXEL_MM**3 > 10 * TRUSTED_TRACK_MM)
    return np.interp(level, known + 0.5, totals[known] / expected[known])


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
