"""The pooled data that the fit works on."""

from dataclasses import dataclass

import numpy as np

from recon.arrays import Floats
from recon.forward.model import ForwardModel

UNKNOWN_COUPLING = 0.3  # RMS logarithm of the laser's measured flux over its modelled flux


@dataclass(frozen=True, eq=False)
class Observation:
    """Values times `flux_per_value` are pooled flux. They peak near one, so units can't matter.

    `slopes` is the derivative of the logarithm of `flux_per_value` by the optics' adjustment.
    """

    values: Floats
    variance: Floats
    flux_per_value: Floats
    amount_per_value: float
    slopes: Floats
    normalised: bool


def observe(forward: ForwardModel, normalise: bool | None) -> Observation:
    """With `normalise`, divide by the laser's measured flux over its modelled flux.

    That cancels unknown coupling, but brings in the noise of both. So by default it is done only
    where the two disagree.
    """
    measurement, pool = forward.measurement, forward.patches.pool
    coupling, slopes = np.ones(pool.shape[0]), np.zeros((pool.shape[0], len(forward.adjustment)))
    laser_flux = measurement.laser_flux_nw_per_mm2
    if laser_flux is None or normalise is False:
        normalise = False
    else:
        modelled, laser_slopes = forward.laser_flux()
        found = _coupling(pool @ laser_flux / modelled)
        normalise = normalise or bool(np.sqrt(np.mean(np.log(found) ** 2)) > UNKNOWN_COUPLING)
        if normalise:
            coupling, slopes = found, -laser_slopes

    flux = pool @ measurement.flux_nw_per_mm2
    peak = float(np.abs(flux / coupling).max())
    sd = measurement.sd_nw_per_mm2
    variance = np.zeros_like(flux) if sd is None else pool**2 @ (sd / peak) ** 2 / coupling**2
    # Rounding drops the last bits, in which the same data in another unit would differ.
    values, variance = np.float32([flux / coupling / peak, variance]).astype(float)
    return Observation(values, variance, coupling * peak, peak, slopes, normalise)


def _coupling(ratio: Floats) -> Floats:
    """Where noise has left no laser light to divide by, the typical ratio stands in."""
    lit = ratio > 0
    return np.where(lit, ratio, np.median(ratio[lit]) if lit.any() else 1.0)
