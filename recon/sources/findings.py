"""Reads the sources, their error bars and any doubts out of a fit."""

import numpy as np

from recon.arrays import Floats, as_vector
from recon.result import Source
from recon.sources.blobs import Ball, Blob, Ellipsoid
from recon.sources.fit import Fit
from recon.sources.moves import MAX_PARTS
from recon.sources.noise import MODEL_ERRORS
from recon.sources.regions import Region
from recon.sources.uptake import Uptake

RESOLVED_VOLUME = 0.3  # the greatest relative deviation at which a volume is reported
# A model error that shows on the skin hides more, which mimics a move or another amount.
EVIDENT_ERROR, WIDEST, AMOUNT_PER_ERROR = 0.04, 1.8, 3.0
LOG_RADIUS_DOUBT = 0.2
LASER_MESH_SD_MM = 0.025
ORGAN_CENTER_SD_MM = 0.5  # an organ's centre is only as good as its labels
POOR_MISFIT = 0.1
POOR_UNEXPLAINED = 0.5
ODD_ATTENUATION = 1.5
ELONGATED = 2.0


def sources(fit: Fit, concentration: float | None) -> tuple[Source, ...]:
    observation, explanation, covariance = fit.observation, fit.explanation, _covariance(fit)
    found = []
    for part, first in zip(explanation.parts, explanation.offsets, strict=True):
        uptake = part.uptake
        if uptake.is_glow:
            continue
        own = slice(first + 1, first + 1 + len(uptake.parameters))
        center_sd_mm, volume_mm3 = _center_sd_and_volume(uptake, covariance[own, own])
        amount = part.amount * observation.amount_per_value
        found.append(
            Source(
                as_vector(uptake.cloud_mm(observation.forward.body).mean(axis=0)),
                as_vector(center_sd_mm),
                amount,
                amount * float(np.sqrt(covariance[first, first])),
                amount / concentration if concentration else volume_mm3,
                _shape(uptake),
            )
        )
    return tuple(sorted(found, key=lambda source: -source.amount))


def _shape(uptake: Uptake) -> str:
    is_large_ball = isinstance(uptake, Ball) and not uptake.is_compact
    return Ellipsoid.name if is_large_ball else uptake.name


def _covariance(fit: Fit) -> Floats:
    """The fit's covariance, widened for the model's error and for what the mesh does to it.

    A laser's fall across a ball shows its size, but is rough on the mesh. Without one, what the
    fit seems to know of the size is largely the mesh's doing, and all that follows from it too.
    """
    explanation, evident_error = fit.explanation, max(fit.level.model_error - MODEL_ERRORS[0], 0)
    widening = np.interp(evident_error, [0, EVIDENT_ERROR], [fit.objective.belief.widening, WIDEST])
    covariance = fit.covariance * widening**2
    by_laser = fit.observation.forward.laser is not None
    for part, first in zip(explanation.parts, explanation.offsets, strict=True):
        covariance[first, first] += (AMOUNT_PER_ERROR * min(evident_error, EVIDENT_ERROR)) ** 2
        if by_laser and isinstance(part.uptake, Blob):
            center = np.arange(first + 1, first + 4)
            covariance[center, center] += LASER_MESH_SD_MM**2
        elif isinstance(part.uptake, Ball):
            radius = first + len(part.uptake.parameters)
            with_radius = fit.covariance[radius] / fit.covariance[radius, radius]
            covariance += LOG_RADIUS_DOUBT**2 * np.outer(with_radius, with_radius)
    return covariance


def _center_sd_and_volume(uptake: Uptake, covariance: Floats) -> tuple[Floats, float | None]:
    if isinstance(uptake, Region):
        return np.full(3, ORGAN_CENTER_SD_MM), float(uptake.volume_mm3)
    # The logarithm of the volume is the trace of the logarithm of the stretch.
    slope = np.array([3.0] if isinstance(uptake, Ball) else [1.0, 0, 0, 1, 0, 1])
    resolved = slope @ covariance[3:, 3:] @ slope < RESOLVED_VOLUME**2
    return np.sqrt(covariance.diagonal()[:3]), uptake.volume_mm3 if resolved else None


def attenuation_scale(fit: Fit) -> float:
    """The factor on the effective attenuation, averaged over the body."""
    body = fit.observation.forward.body
    log_factors = body.shares @ body.adjustments.log_factors(fit.explanation.adjustment).mean(
        axis=1
    )
    return float(np.exp(np.average(log_factors, weights=body.mesh.volumes_mm3)))


def misfit(fit: Fit) -> float:
    """The share of the flux that is missed in a pattern: noise does not repeat next door."""
    neighbours = fit.observation.forward.patches.neighbours
    weights = 1 / np.sqrt(np.abs(neighbours @ fit.objective.data) + 0.01)
    residual, data = weights * (fit.objective.data - fit.predicted), weights * fit.objective.data
    own = neighbours.diagonal()
    products = residual * (neighbours @ residual - own * residual) / np.maximum(1 - own, 1e-9)
    beyond_chance = max(products.sum() - 3 * np.sqrt(2 * products @ products), 0)
    return max(float(np.sqrt(beyond_chance / (data @ data + 1e-30))), fit.level.model_error)


def _is_elongated(uptake: Uptake) -> bool:
    if not isinstance(uptake, Ellipsoid):
        return False
    _, middle_mm, longest_mm = np.linalg.eigvalsh(uptake.stretch_mm)
    return bool(longest_mm > ELONGATED * middle_mm)


def doubts(fit: Fit) -> list[str]:
    found = []
    residual, data = fit.objective.data - fit.predicted, fit.objective.data
    unexplained = np.linalg.norm(residual) / (np.linalg.norm(data) + 1e-30)
    if misfit(fit) > POOR_MISFIT:
        found.append(
            f"The fit is poor: it misses {misfit(fit):.0%} of the flux, beyond the noise. "
            "Check the model, its optics, and the coordinates of the flux."
        )
    elif unexplained > POOR_UNEXPLAINED:
        found.append(f"The data are noisy: the fit leaves {unexplained:.0%} of them unexplained.")
    if len(fit.explanation.parts) >= MAX_PARTS:
        found.append(f"The search ends at {MAX_PARTS} sources. There may be more.")
    if any(_is_elongated(part.uptake) for part in fit.explanation.parts):
        found.append("An extended source is long and thin. It may be two that the data can't part.")
    scale = attenuation_scale(fit)
    if not 1 / ODD_ATTENUATION < scale < ODD_ATTENUATION:
        found.append(f"The tissue attenuates {scale:.2g} times as much as its optics say.")
    return found
