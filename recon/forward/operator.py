"""The forward operator and its Jacobian, for every mode and any number of bands.

A row's flux is Σ G(n) E(n) x(n) over the nodes: G is its detector's field, E its excitation and x
the amount. The modes differ only in E. Rows at a laser's wavelength see that laser's own light.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numba
import numpy as np

from recon.arrays import Floats, Integers
from recon.forward.body import Departure
from recon.forward.experiment import Experiment
from recon.forward.rows import Band
from recon.optics.diffusion import Diffusion
from recon.threads import in_parallel

ROWS_PER_TASK = 160
FAINTEST = 1e-15  # keeps products of fields clear of denormal numbers, which are slow


Solvers = dict[Band, Diffusion]


class Detectors(NamedTuple):
    """Rows, or sums of them: `fields` is (nodes, detectors), `view_shares` (detectors, views)."""

    fields: Floats
    view_shares: Floats
    band: Integers
    laser: Integers


class Operator:
    """Under one departure from the model. `laser_flux` is what the rows hold with no probe."""

    def __init__(
        self,
        experiment: Experiment,
        departure: Departure,
        traced: bool = True,
        solvers: Solvers | None = None,
    ) -> None:
        """Unless `traced`, the lasers' light too is by diffusion alone. `solvers` keeps each band's
        factorisation for other operators of the same departure."""
        body, rows, known = experiment.body, experiment.rows, {} if solvers is None else solvers
        self._experiment, self.optics = experiment, experiment.optics(departure)

        def factorised(band: int) -> Diffusion:
            if rows.bands[band] not in known:
                optics = self.optics.at_nodes(band)
                known[rows.bands[band]] = Diffusion(
                    body.mesh, optics, body.anatomy.refractive_index
                )
            return known[rows.bands[band]]

        self._diffusions = diffusions = in_parallel(factorised, range(len(rows.bands)))
        self.excitation, self.laser_flux = experiment.excitation, np.zeros(len(rows))
        if beams := experiment.beams:
            self._load_slopes = cache(lambda b: beams.load_slopes(diffusions[b].optics))
            self._fluence = fluence = np.zeros(beams.near.shape, np.float32)
            for band in np.unique(rows.laser_band):
                spots, own = rows.laser_band == band, rows.of_band(band)
                loads = beams.loads(self._diffusions[band].optics)
                self._fluence[:, spots] = self._diffusions[band].fluence(loads[:, spots])
                self.laser_flux[own] = self._seen(band, self._fluence[..., None])[:, 0]
            np.maximum(self._fluence, FAINTEST, out=self._fluence)
            self._ratio = experiment.laser_transport.at_nodes if traced else np.ones_like(fluence)
            self.excitation = (self._fluence * self._ratio)[:, : rows.view_shares.shape[1]]

    def flux(self, emissions: Sequence[Floats]) -> Floats:
        """The rows for each (nodes, views) of emitted light. For a few, it beats `matrix`."""
        rows, emitted = self._experiment.rows, np.stack(emissions, axis=-1, dtype=np.float32)

        def seen(band: int) -> Floats:
            fluence = self._diffusions[band].fluence(emitted.reshape(len(emitted), -1))
            return self._seen(band, fluence.reshape(emitted.shape))

        flux = np.zeros((len(emissions), len(rows)))
        flux[:, rows.is_emission] = np.vstack(in_parallel(seen, rows.emission_bands)).T
        return flux.clip(0)

    @cached_property
    def detectors(self) -> Detectors:
        rows, weights = self._experiment.rows, self._experiment.transport.detectors
        fields = np.empty((weights.shape[1], len(rows)), np.float32)

        def solve(own: slice) -> None:
            diffusion = self._diffusions[rows.band[own.start]]
            np.maximum(diffusion.detector_fields(weights[own]), FAINTEST, out=fields[:, own])

        in_parallel(solve, _tasks(rows.band))
        return Detectors(fields, rows.view_shares, rows.band, rows.laser)

    @cached_property
    def matrix(self) -> Floats:
        """The flux in each row for a unit amount at each node, (nodes, rows)."""
        rows = self._experiment.rows
        return self.detectors.fields * (self.excitation @ (rows.view_shares.T * rows.is_emission))

    def _seen(self, band: int, fluence: Floats) -> Floats:
        """From fluences, (nodes, views, any), to the band's rows, (rows, any)."""
        rows, own = self._experiment.rows, self._experiment.rows.of_band(band)
        shares = rows.view_shares[own]
        at_skin = self._experiment.transport.detectors[own] @ fluence.reshape(len(fluence), -1)
        at_skin = at_skin.reshape(len(shares), *fluence.shape[1:])[:, : shares.shape[1]]
        return self._diffusions[band].flux_per_fluence * np.einsum("rva,rv->ra", at_skin, shares)

    def summed(self, weights: Floats) -> Detectors:
        """One detector for each channel of emitted light: the weighted sum of its rows."""
        rows = self._experiment.rows
        channels, first = np.unique(rows.channel[rows.is_emission], return_index=True)
        mixing = ((rows.channel[:, None] == channels) * weights[:, None]).astype(np.float32)
        view_shares = mixing.T @ rows.view_shares / (mixing.sum(axis=0)[:, None] + 1e-30)
        fields = self.detectors.fields @ mixing
        return Detectors(fields, view_shares, rows.band[first], rows.laser[first])

    def jacobian(
        self, names: Sequence[str], detectors: Detectors, amounts: Floats
    ) -> dict[str, Floats]:
        """The derivative of the flux by the named parts of a departure, (its entries, detectors).

        `amounts` is the probe and the background at each node in each band of emitted light.
        """
        experiment, rows = self._experiment, self._experiment.rows
        jacobian = {
            name: np.zeros((len(experiment.as_modelled[name]), len(detectors.band)), np.float32)
            for name in names
        }

        def add(band: int, own: slice, sensitivity: Floats) -> None:
            by_mua, by_musp = sensitivity
            for name in names:
                mua, musp = self.optics.derivatives(name, band)
                if name == "optics":
                    jacobian[name][:, own] += mua.T @ by_mua + musp.T @ by_musp
                else:
                    _add_chained(jacobian[name], own.start, mua, musp, by_mua, by_musp)

        def of_rows(own: slice) -> None:
            band, fields = detectors.band[own.start], detectors.fields[:, own].copy()
            if band in rows.emission_bands:
                fluences = emitted[band] @ detectors.view_shares[own].T
                add(band, own, self._diffusions[band].sensitivity(fields, fluences))
            if experiment.beams:
                spots = detectors.laser[own]
                emitters = amounts[:, [band]] if band in rows.emission_bands else None
                add(rows.laser_band[spots[0]], own, self._by_laser_optics(fields, spots, emitters))

        amounts = amounts.astype(np.float32)
        emitted = in_parallel(
            lambda band: self._diffusions[band].fluence(self.excitation * amounts[:, [band]]),
            rows.emission_bands,
        )
        laser_bands = rows.laser_band[detectors.laser] if experiment.beams else 0
        in_parallel(of_rows, _tasks(detectors.band * len(rows.bands) + laser_bands))
        return jacobian

    def _by_laser_optics(self, fields: Floats, spots: Integers, emitters: Floats | None) -> Floats:
        """The sensitivity at the laser's wavelength, of detectors that see the light of `emitters`
        under these spots, or else the spots' own light."""
        beams, laser_band = self._experiment.beams, self._experiment.rows.laser_band
        assert beams
        band = laser_band[spots[0]]
        to_rows = (np.arange(len(laser_band))[:, None] == spots).astype(np.float32)
        if emitters is not None:  # the adjoint is then itself a field of laser light
            fields = self._diffusions[band].fluence(fields * (self._ratio * emitters @ to_rows))
        sensitivity = self._diffusions[band].sensitivity(fields, self._fluence @ to_rows)
        near = beams.near[:, spots].tocoo()
        for by_optics, slopes in zip(sensitivity, self._load_slopes(band), strict=True):
            of_entry = (slopes.T @ fields)[spots[near.col], near.col]
            by_optics[near.row, near.col] += near.data * of_entry
        return sensitivity


def _tasks(kinds: Integers) -> list[slice]:
    """Runs of rows of one kind, cut evenly to share among the cores."""
    runs = np.split(np.arange(len(kinds)), np.flatnonzero(np.diff(kinds)) + 1)
    parts = (part for run in runs for part in np.array_split(run, -(-len(run) // ROWS_PER_TASK)))
    return [slice(part[0], part[-1] + 1) for part in parts]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _add_chained(
    total: Floats, first: int, mua: Floats, musp: Floats, by_mua: Floats, by_musp: Floats
) -> None:
    for node in range(len(total)):
        row = total[node, first:]
        for k in range(by_mua.shape[1]):
            row[k] += mua[node] * by_mua[node, k] + musp[node] * by_musp[node, k]
