"""What stays fixed while a measurement is reconstructed: body, rows, bands and excitation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from recon.arrays import Floats
from recon.forward.body import FIELDS, Body, Departure, NodeOptics
from recon.forward.lasers import Beams, LaserTransport
from recon.forward.rows import pool_rows
from recon.forward.spectral import SpectralOptics
from recon.forward.transport import Ratio, Transport
from recon.measurement import LaserSpots, Measurement
from recon.optics.transport import trace
from recon.threads import in_parallel

# Diffusion errs most within a transport length or so of the source, so the optics there count most.
NEAR_MM, NEAR_POINTS = 1.5, 50


class Experiment:
    """`excitation` is (nodes, views), for X-rays and for a probe that shines by itself."""

    def __init__(self, body: Body, measurement: Measurement, most_rows: int | None = None) -> None:
        self.body, self.rows = body, pool_rows(measurement, most_rows)
        self.measurement = measurement
        self.spectral = SpectralOptics(body.tissues, self.rows.bands, measurement.spectrum)
        self.lacks_spectrum = len(self.rows.emission_bands) > 1 and not measurement.spectrum
        self.transport = Transport(body, self.rows, measurement.toward_camera)
        nodes_mm, views = body.mesh.nodes_mm, self.rows.view_shares.shape[1]
        self.as_modelled = {name: np.zeros(len(nodes_mm)) for name in FIELDS}
        self.as_modelled["optics"] = np.zeros(2 + 2 * len(body.tissues) + len(self.rows.bands))
        self.beams: Beams | None = None
        self.excitation = np.ones((len(nodes_mm), views), np.float32)
        if isinstance(measurement.excitation, LaserSpots):
            self.beams = Beams(body, measurement.excitation)
        elif measurement.excitation:
            self.excitation[:] = measurement.excitation.at(nodes_mm)[:, :views]

    def optics(self, departure: Departure) -> NodeOptics:
        return NodeOptics(self.body, self.spectral, departure)

    @cached_property
    def laser_transport(self) -> LaserTransport:
        assert self.beams
        optics = self.optics(self.as_modelled)
        return LaserTransport(self.body, self.rows, self.beams, self.transport, optics)

    def transport_ratios(
        self, optics: NodeOptics, sources: Sequence[tuple[Floats, Floats]], photons: int, seed: int
    ) -> list[Ratio]:
        """Each source is given as points, and as its load on the nodes with that load's derivatives
        by its place, (nodes, 4)."""
        rows, transport, shares = self.rows, self.transport, self.spectral.probe_shares
        nodes_mm = self.body.mesh.nodes_mm
        ratios = [Ratio.of_one(len(rows)) for _ in sources]
        nearness = [
            np.exp(-cdist(nodes_mm, cloud_mm[:NEAR_POINTS]).min(axis=1) / NEAR_MM)
            for cloud_mm, _ in sources
        ]
        lit = np.flatnonzero(shares > 0.01 * shares.max()).tolist()

        def correct(band: int) -> None:
            own = rows.of_band(band)
            for (cloud_mm, loads), near, ratio in zip(sources, nearness, ratios, strict=True):
                values, covariance, tilt = ratio
                diffusion = transport.diffusion(optics.of_tissues(band, where=near))
                at_skin = (transport.detectors[own] @ diffusion.fluence(loads)).T
                diffuse, seen = (
                    diffusion.flux_per_fluence * at_skin,
                    np.zeros((5, len(values[own]))),
                )
                for part, (nm, share) in enumerate(zip(*self.spectral.slices(band), strict=True)):
                    if count := round(share * photons / len(lit)):
                        medium = self.body.medium.with_optics(optics.of_tissues(band, nm, near))
                        exits = trace(medium, cloud_mm, count, 1024 * seed + 8 * band + part)
                        own_part = transport.seen(
                            exits, own, cloud_mm, loads[:, 0] @ self.excitation
                        )
                        seen += own_part * share ** np.array([[2], [1], [1], [1], [1]])
                values[own], covariance[own, own], tilt[:, own] = transport.ratio(
                    seen, diffuse, own, transport.tilt_noise(cloud_mm)
                )

        in_parallel(correct, lit)
        if self.beams:
            for ratio, (cloud_mm, loads) in zip(ratios, sources, strict=True):
                gains, variances = self.laser_transport.local_gains(cloud_mm, loads[:, 0])
                ratio.values[:] *= gains[rows.laser]
                ratio.tilt_per_mm[:] += self.laser_transport.tilts(cloud_mm, loads)[:, rows.laser]
                ratio.covariance[:] += variances[rows.laser] * (rows.laser[:, None] == rows.laser)
        return ratios
