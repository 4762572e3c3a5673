"""From an anatomy and the light on its skin to the sources inside."""

import math

from threadpoolctl import threadpool_limits

from recon.anatomy.body import Anatomy
from recon.errors import InputError
from recon.forward.meshed_body import MeshedBody
from recon.forward.model import ForwardModel
from recon.forward.patches import pool_rows
from recon.measurement import LaserSpots, Measurement
from recon.result import Reconstruction
from recon.solvers.registry import solver_named
from recon.sources import findings
from recon.sources.nodes import node_amounts
from recon.sources.observation import Observation
from recon.sources.regions import GLOW
from recon.sources.search import Search
from recon.validate import check_measurement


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
        body = MeshedBody.as_given(anatomy)
        forward = ForwardModel(body, measurement, pool_rows(measurement))
        fit = Search(Observation(forward, normalise)).run(solver)
        amounts, amounts_sd = node_amounts(fit, solver)

    observation = fit.observation
    glow = sum(part.amount for part in fit.explanation.parts if part.uptake.name == GLOW)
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
        findings.misfit(fit),
        tuple(findings.doubts(fit)),
    )
