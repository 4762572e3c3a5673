"""Meshes a body: a body-centred cubic lattice, trimmed and then warped to the skin."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from recon.anatomy.body import Anatomy
from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Mask
from recon.errors import InputError

INNER_NODES = 5000
POOR_SHAPE = 0.1  # of a regular tetrahedron's volume at the same RMS edge

# Points that fill a tetrahedron evenly, as weights of its corners.
_SAMPLES = np.array(
    sorted({*permutations([0.61, 0.13, 0.13, 0.13]), *permutations([0.42, 0.42, 0.08, 0.08])})
)


def mesh_anatomy(anatomy: Anatomy, nodes: int = INNER_NODES) -> Mesh:
    """A mesh with about `nodes` inside the body. A region is the commonest tissue's label."""
    lattice = _lattice(anatomy, cube_mm=float(np.cbrt(2 * anatomy.volume_mm3 / nodes)))
    mesh = _keep(lattice, anatomy.contains(lattice.nodes_mm[lattice.tetrahedra].mean(axis=1)))
    if not len(mesh.tetrahedra):
        raise InputError("the body is too thin to mesh")
    mesh = _without_wrecks(mesh, anatomy)
    mesh = _eased(mesh, _warped(mesh, anatomy))
    return replace(mesh, regions=tissue_shares(mesh, anatomy).argmax(axis=1) + 1)


def tissue_shares(mesh: Mesh, anatomy: Anatomy) -> Floats:
    """The share of each tissue in each tetrahedron, (tetrahedra, tissues)."""
    labels = anatomy.labels.nearest(_SAMPLES @ mesh.nodes_mm[mesh.tetrahedra])
    kinds = len(anatomy.tissues) + 1
    keys = labels + kinds * np.arange(len(labels))[:, None]
    counts = np.bincount(keys.ravel(), minlength=kinds * len(labels)).reshape(-1, kinds)[:, 1:]
    counts[~counts.any(axis=1), counts.sum(axis=0).argmax()] = 1
    return counts / counts.sum(axis=1, keepdims=True)


def _lattice(anatomy: Anatomy, cube_mm: float) -> Mesh:
    """Four tetrahedra for each face between two cubes: their centres, and an edge of the face."""
    grid = anatomy.labels
    size_mm = grid.voxel_mm * (np.array(grid.values.shape) - 1)
    counts = np.ceil(size_mm / cube_mm).astype(int) + 2
    first_mm = grid.origin_mm + (size_mm - (counts - 1) * cube_mm) / 2
    cubes = np.argwhere(np.ones(counts, bool))
    nodes_mm = first_mm + cube_mm * np.vstack([cubes, cubes + 0.5])

    strides = np.array([counts[1] * counts[2], counts[2], 1])
    corner = np.flatnonzero((cubes < counts - 1).all(axis=1))
    center = corner + len(cubes)
    tetrahedra = []
    for turn in range(3):
        ahead, right, up = np.roll(strides, turn)
        face = ahead + np.array([0, right, right + up, up])
        for start, end in zip(face, np.roll(face, -1), strict=True):
            tetrahedra.append(np.stack([center, center + ahead, corner + start, corner + end], 1))
    stacked = np.vstack(tetrahedra)
    return Mesh(nodes_mm, stacked, np.ones(len(stacked), np.uint8))


def _keep(mesh: Mesh, wanted: Mask) -> Mesh:
    kept = mesh.tetrahedra[wanted]
    used = np.bincount(kept.ravel(), minlength=len(mesh.nodes_mm)) > 0
    return Mesh(mesh.nodes_mm[used], (np.cumsum(used) - 1)[kept], mesh.regions[wanted])


def _without_wrecks(mesh: Mesh, anatomy: Anatomy) -> Mesh:
    """Drop the tetrahedra that lie wholly on the boundary and that the warp would flatten."""
    on_skin = np.flatnonzero(np.isin(mesh.tetrahedra, mesh.boundary).all(axis=1))
    corners_mm = anatomy.onto_skin(mesh.nodes_mm[mesh.tetrahedra[on_skin]])
    loose = np.arange(4 * len(corners_mm)).reshape(-1, 4)
    sound = np.ones(len(mesh.tetrahedra), bool)
    sound[on_skin] = _shapes(Mesh(corners_mm.reshape(-1, 3), loose, loose[:, 0])) >= POOR_SHAPE
    return _keep(mesh, sound)


def _warped(mesh: Mesh, anatomy: Anatomy) -> Floats:
    """Shifts that put the boundary on the skin, with the nodes behind it following."""
    boundary = np.unique(mesh.boundary)
    to_skin_mm = anatomy.onto_skin(mesh.nodes_mm[boundary]) - mesh.nodes_mm[boundary]
    shifts_mm = np.zeros_like(mesh.nodes_mm)
    for _ in range(6):
        shifts_mm = mesh.adjacency @ shifts_mm / mesh.adjacency.sum(axis=1)[:, None]
        shifts_mm[boundary] = to_skin_mm
    return shifts_mm


def _eased(mesh: Mesh, shifts_mm: Floats) -> Mesh:
    """Apply the shifts, taking them back around any tetrahedron until its shape is sound."""
    while True:
        warped = replace(mesh, nodes_mm=mesh.nodes_mm + shifts_mm)
        poor = _shapes(warped) < POOR_SHAPE
        if not poor.any():
            return warped
        shifts_mm[np.unique(mesh.tetrahedra[poor])] *= 0.7


def _shapes(mesh: Mesh) -> Floats:
    """1 for a regular tetrahedron, 0 for a flat one, negative for one that is inside out."""
    corners = mesh.nodes_mm[mesh.tetrahedra]
    spokes = corners - corners.mean(axis=1, keepdims=True)
    mean_square_edge = np.einsum("tcx,tcx->t", spokes, spokes) * 2 / 3
    return 6 * np.sqrt(2) * mesh.volumes_mm3 / np.maximum(mean_square_edge, 1e-12) ** 1.5
