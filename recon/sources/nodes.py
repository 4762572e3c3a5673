"""The solvers' view of the sources: an amount at each node of the mesh."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Integers
from recon.forward.model import ALL, ForwardModel
from recon.solvers.problem import Batch, Estimate, Solver
from recon.sources.blobs import Ball
from recon.sources.fit import Fit

NODE_THRESHOLD = 0.2  # of the highest concentration
CLUSTER_THRESHOLD = 0.15  # of the largest cluster's amount
MAX_GUESSES = 3
MAP_REACH_MM = 1.5


def solve_on_nodes(
    forward: ForwardModel,
    solver: Solver,
    data: Floats,
    sd: Floats,
    start: Floats | None = None,
    nodes: Integers | slice = ALL,
) -> Estimate:
    """Hand the solver the diffusion matrix, a laser's rows at a time, weighted by `sd`."""
    weights = (sd.min() / sd).astype(np.float32)
    batches = (
        Batch(forward.columns(nodes, rows) * weights[rows, None], (data * weights)[rows])
        for rows in forward.batches()
    )
    return solver(batches, start)


def solver_guesses(
    forward: ForwardModel, solver: Solver, data: Floats
) -> list[tuple[Floats, float]]:
    """Centres and amounts to start from. With no fit yet, the noise just grows with the light."""
    brightness = np.abs(forward.patches.neighbours @ data)
    amounts = solve_on_nodes(forward, solver, data, (brightness + 0.01) ** 0.75).mean
    found = clusters(forward.mesh, amounts)
    skin = forward.body.anatomy.skin
    return [guess for guess in found if skin.at(guess[0][None]) < -0.1][:MAX_GUESSES]


def clusters(mesh: Mesh, amounts: Floats) -> list[tuple[Floats, float]]:
    """The centre and the amount of each group of touching nodes that stands out, largest first."""
    concentration = amounts / mesh.node_volumes_mm3
    (bright,) = np.nonzero(concentration > max(NODE_THRESHOLD * concentration.max(), 0))
    if not len(bright):
        return []
    _, group = connected_components(mesh.adjacency[bright][:, bright], directed=False)
    totals = np.bincount(group, amounts[bright])
    return [
        (_centroid_mm(mesh, amounts, bright[group == index]), float(totals[index]))
        for index in np.argsort(-totals)
        if totals[index] >= CLUSTER_THRESHOLD * totals.max()
    ]


def node_amounts(fit: Fit, solver: Solver) -> tuple[Floats, Floats]:
    """The mean and the deviation at each node, from the corrected data and without the glow.

    A sparse solver would break an extended uptake into dots, so it maps only the compact ones.
    It is kept near them, or what the model misses would make peaks where there is no source.
    """
    forward, explanation = fit.observation.forward, fit.explanation
    compact, mean, variance = np.zeros((3, len(forward.mesh.nodes_mm)))
    for part, first in zip(explanation.parts, explanation.offsets, strict=True):
        if not part.uptake.is_glow:
            loads = part.amount * part.uptake.loads(forward.body)
            own = slice(first, first + loads.shape[1])
            variance += np.einsum("ni,ij,nj->n", loads, fit.covariance[own, own], loads)
            is_compact = isinstance(part.uptake, Ball) and part.uptake.is_compact
            (compact if is_compact else mean)[:] += loads[:, 0]
    if compact.any():
        data = forward.diffuse(compact[:, None])[:, 0] + fit.objective.data - fit.predicted
        sd = np.sqrt(fit.objective.noise.row_variance)
        nodes_mm = forward.mesh.nodes_mm
        (near,) = np.nonzero(KDTree(nodes_mm[compact > 0]).query(nodes_mm)[0] < MAP_REACH_MM)
        estimate = solve_on_nodes(forward, solver, data, sd, compact[near], near)
        mean[near] += estimate.mean.clip(0)
        variance[near] += 0 if estimate.sd is None else estimate.sd**2
    return mean, np.sqrt(variance)


def _centroid_mm(mesh: Mesh, amounts: Floats, nodes: Integers) -> Floats:
    return np.average(mesh.nodes_mm[nodes], axis=0, weights=amounts[nodes])
