"""Sources read straight off a solver's nodes."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Integers

NODE_THRESHOLD = 0.2  # of the highest concentration
CLUSTER_THRESHOLD = 0.15  # of the largest cluster's amount


def clusters(mesh: Mesh, amounts: Floats) -> list[Integers]:
    """The groups of touching nodes that stand out, the largest amount first."""
    concentration = amounts / mesh.node_volumes_mm3
    (bright,) = np.nonzero(concentration > max(NODE_THRESHOLD * concentration.max(), 0))
    if not len(bright):
        return []
    _, group = connected_components(mesh.adjacency[bright][:, bright], directed=False)
    totals = np.bincount(group, amounts[bright])
    strong = [
        index for index in np.argsort(-totals) if totals[index] >= CLUSTER_THRESHOLD * totals.max()
    ]
    return [bright[group == index] for index in strong]


def centroid_mm(mesh: Mesh, amounts: Floats, nodes: Integers) -> Floats:
    return np.average(mesh.nodes_mm[nodes], axis=0, weights=amounts[nodes])
