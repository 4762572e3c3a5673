"""From an anatomy and the light on its skin to the sources inside."""

import math

import numpy as np
from threadpoolctl import threadpool_limits

from recon.anatomy.body import Anatomy
from recon.arrays import Floats
from recon.errors import InputError
from recon.forward.light_model import MeshedBody
from recon.forward.model import ForwardModel
from recon.forward.patches import pool_rows
from recon.measurement import LaserSpots, Measurement
from recon.result import Reconstruction
from recon.solvers.problem import Batch, Estimate, Solver
from recon.solvers.registry import solver_named
from recon.sources import findings
from recon.sources.clusters import centroid_mm, clusters
from recon.sources.fit import Fit
from recon.sources.observation import observe
from recon.sources.search import Search
from recon.sources.uptake import Ball
from recon.validate import check_measurement

MAX_GUESSES = 3


def reconstruct(
    anatomy: Anatomy,
    measurement: Measurement,
    method: str | None = None,
    concentration: float | None = None,
    normalise: bool | None = None,
) -> Reconstruction:
    """Find the sources. A known `concentration`, in amount per mm³, gives their volumes.

    The solver proposes sources; a search corrects their number, place and form; and the solver
    then maps the corrected data. `normalise` forces or forbids dividing by the laser's flux.
    """
    fluorescent = isinstance(measurement.excitation, LaserSpots)
    method = method or ("aovb-ngig" if fluorescent else "vb-lsm")
    solver = solver_named(method)
    if concentration is not None and not (math.isfinite(concentration) and concentration > 0):
        raise InputError(f"the concentration must be above zero, not {concentration}")
    check_measurement(anatomy, measurement)

    # The matrices are small: threads would cost more than they gain, and reorder the sums.
    with threadpool_limits(1, user_api="blas"):
        body = MeshedBody(anatomy)
        forward = ForwardModel(body, measurement, pool_rows(measurement), body.as_given)
        observation = observe(forward, normalise)
        guesses = _guesses(forward, solver, observation.values)
        fit = Search(forward, observation).run(guesses)
        amounts, amounts_sd, glow = _node_amounts(fit, solver)

    observation = fit.objective.predictor.observation
    per_amount = observation.amount_per_value / body.mesh.node_volumes_mm3
    return Reconstruction(
        method,
        findings.sources(fit, concentration),
        "mm²" if fluorescent else "nW",
        body.mesh,
        amounts * per_amount,
        amounts_sd * per_amount,
        forward.patches.unpool(fit.predicted * observation.flux_per_value),
        glow * observation.amount_per_value / anatomy.volume_mm3,
        findings.attenuation_scale(fit),
        float(fit.model_error),
        tuple(findings.doubts(fit)),
    )


def solve_on_nodes(
    forward: ForwardModel, solver: Solver, data: Floats, sd: Floats, start: Floats | None = None
) -> Estimate:
    """Hand the solver the diffusion matrix, a laser's rows at a time, weighted by `sd`."""
    weights = (sd.min() / sd).astype(np.float32)
    batches = (
        Batch(forward.columns(slice(None), rows) * weights[rows, None], (data * weights)[rows])
        for rows in forward.batches()
    )
    return solver(batches, start)


def _guesses(forward: ForwardModel, solver: Solver, data: Floats) -> list[tuple[Floats, float]]:
    brightness = np.abs(forward.patches.neighbours @ data)
    amounts = solve_on_nodes(forward, solver, data, np.sqrt(brightness + 0.01)).mean
    found = [
        (centroid_mm(forward.mesh, amounts, nodes), float(amounts[nodes].sum()))
        for nodes in clusters(forward.mesh, amounts)
    ]
    skin = forward.body.anatomy.skin
    return [guess for guess in found if skin.at(guess[0][None]) < -0.1][:MAX_GUESSES]


def _node_amounts(fit: Fit, solver: Solver) -> tuple[Floats, Floats, float]:
    """Mean and deviation at each node, and the glow's amount.

    A sparse solver would break an extended uptake into dots, so it maps only the compact ones.
    """
    forward, explanation = fit.objective.predictor.forward, fit.explanation
    compact, mean, variance = np.zeros((3, len(forward.mesh.nodes_mm)))
    covariance, glow = fit.covariance, 0.0
    for part, first in zip(explanation.parts, explanation.offsets, strict=True):
        if part.uptake.is_glow:
            glow = part.amount
            continue
        loads = part.amount * part.uptake.loads(forward.body)
        own = slice(first, first + loads.shape[1])
        variance += np.einsum("ni,ij,nj->n", loads, covariance[own, own], loads)
        (compact if isinstance(part.uptake, Ball) else mean)[:] += loads[:, 0]
    if compact.any():
        data = forward.diffuse(compact[:, None])[:, 0] + fit.objective.data - fit.predicted
        sd = np.sqrt(fit.objective.noise.row_variance)
        estimate = solve_on_nodes(forward, solver, data, sd, compact)
        mean += estimate.mean.clip(0)
        variance += 0 if estimate.sd is None else estimate.sd**2
    return mean, np.sqrt(variance), glow
