"""The pooled data that the fit works on, with the models that predict them."""

from functools import lru_cache, partial

import numpy as np

from recon.arrays import Floats, Mask
from recon.forward.adjustment import ROUGH_ANATOMY
from recon.forward.model import ForwardModel
from recon.forward.photons import PhotonModel
from recon.sources.uptake import Uptake

UNKNOWN_COUPLING = 0.25
LEAST_ROWS_FOR_ANATOMY = 100
KEPT_RESPONSES = 64


class Observation:
    """`values` times `flux_per_value` are pooled flux. They peak at one, so units can't matter.

    To normalise is to divide by the laser's measured flux over its modelled flux. That cancels
    unknown coupling but brings in the noise of both, so by default it is done only where the two
    disagree by more than a rough anatomy explains. `slopes` is then how the adjustments move the
    logarithm of the divisor.
    """

    def __init__(self, forward: ForwardModel, normalise: bool | None) -> None:
        self.forward, self.photons = forward, PhotonModel(forward)
        measurement, pool = forward.measurement, forward.patches.pool
        flux = pool @ measurement.flux_nw_per_mm2
        self.slopes: Floats = np.zeros((len(flux), len(forward.adjustment)))
        coupling, self.normalised = np.ones_like(flux), False
        if forward.laser and measurement.laser_flux_nw_per_mm2 is not None:
            modelled, laser_slopes = self.photons.laser_rows(forward.laser)
            found = _without_gaps(pool @ measurement.laser_flux_nw_per_mm2 / modelled)
            unexplained = _beyond_anatomy(
                forward, found, laser_slopes, modelled >= np.median(modelled)
            )
            self.normalised = unexplained > UNKNOWN_COUPLING if normalise is None else normalise
            if self.normalised:
                coupling, self.slopes = found, -laser_slopes

        self.amount_per_value = float(np.abs(flux / coupling).max()) or 1.0
        self.flux_per_value = coupling * self.amount_per_value
        self.even_flux = 1 / coupling
        sd = measurement.sd_nw_per_mm2
        variance = 0 * flux if sd is None else pool**2 @ sd**2 / self.flux_per_value**2
        # Rounding drops the last bits, in which the same data in another unit would differ.
        self.values = (flux / self.flux_per_value).astype(np.float32).astype(float)
        self.variance = variance.astype(np.float32).astype(float)

        self.response = lru_cache(KEPT_RESPONSES)(partial(_response, forward))
        lasers = forward.excitation.shape[1] if forward.laser else 0
        self.under_laser = forward.patches.laser[:, None] == np.arange(lasers)

    @property
    def sees_anatomy(self) -> bool:
        """A few rows, as from a ring of fibres, can't check the optics or fill out an organ."""
        return len(self.values) >= LEAST_ROWS_FOR_ANATOMY


def _response(forward: ForwardModel, uptake: Uptake) -> Floats:
    """By diffusion: the rows for a unit amount, then their derivative by each parameter."""
    return forward.diffuse(uptake.loads(forward.body))


def _beyond_anatomy(forward: ForwardModel, coupling: Floats, slopes: Floats, bright: Mask) -> float:
    """The RMS logarithm of the coupling that is neither noise nor a plausible adjustment."""
    smooth = np.log(forward.patches.neighbours @ (forward.patches.neighbours @ coupling))[bright]
    effects = slopes[bright] * forward.body.adjustments.deviations(*ROUGH_ANATOMY)
    stiffness = len(smooth) * UNKNOWN_COUPLING**2 / effects.shape[1] * np.eye(effects.shape[1])
    adjustment = np.linalg.solve(effects.T @ effects + stiffness, smooth @ effects)
    return float(np.sqrt(np.mean((smooth - effects @ adjustment) ** 2)))


def _without_gaps(coupling: Floats) -> Floats:
    """Where noise has left no laser light to divide by, the typical coupling stands in."""
    lit = coupling > 0
    return np.where(lit, coupling, np.median(coupling[lit]) if lit.any() else 1.0)
