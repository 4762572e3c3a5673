"""A tetrahedral mesh and its geometry."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from recon.arrays import Floats, Integers

if TYPE_CHECKING:
    from recon.anatomy.locator import Locator

# The face opposite each corner of a tetrahedron of positive volume, wound to look outward.
FACES = np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]])


@dataclass(frozen=True, eq=False)
class Mesh:
    """`regions` holds a label for each tetrahedron."""

    nodes_mm: Floats
    tetrahedra: Integers
    regions: Integers

    @cached_property
    def volumes_mm3(self) -> Floats:
        """Signed: negative for a tetrahedron that is inside out."""
        corners = self.nodes_mm[self.tetrahedra]
        first, second, third = np.moveaxis(corners[:, 1:] - corners[:, :1], 1, 0)
        return np.einsum("ij,ij->i", np.cross(first, second), third) / 6

    @cached_property
    def node_volumes_mm3(self) -> Floats:
        shares = np.repeat(self.volumes_mm3 / 4, 4)
        return np.bincount(self.tetrahedra.ravel(), shares, len(self.nodes_mm)).astype(float)

    @cached_property
    def gradients_per_mm(self) -> Floats:
        """The gradient of each corner's linear shape function, (tetrahedra, 4, 3)."""
        inward_mm2 = -area_vectors_mm2(self.nodes_mm[self.tetrahedra[:, FACES]])
        return inward_mm2 / (3 * self.volumes_mm3[:, None, None])

    @cached_property
    def boundary(self) -> Integers:
        """The triangles that only one tetrahedron has, looking outward."""
        faces = self.tetrahedra[:, FACES].reshape(-1, 3)
        keys = np.ravel_multi_index(tuple(np.sort(faces).T), (len(self.nodes_mm),) * 3)
        _, first, count = np.unique(keys, return_index=True, return_counts=True)
        return faces[first[count == 1]]

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """One where two nodes share a tetrahedron, the diagonal included."""
        ones = np.ones(self.tetrahedra.shape)
        incidence = _weighted_rows(self.tetrahedra, ones, len(self.nodes_mm))
        return (incidence.T @ incidence).tocsr().sorted_indices().sign()

    def assemble(self, blocks: Floats) -> sparse.csr_array:
        """Sum a 4 × 4 block for each tetrahedron into a matrix over the nodes."""
        return self._on_edges(np.bincount(self._slots, blocks.ravel()))

    @cached_property
    def _slots(self) -> Integers:
        """Where each entry of each block lies among the stored entries of the matrix."""
        numbered = self._on_edges(np.arange(self.adjacency.nnz))
        rows, columns = np.repeat(self.tetrahedra, 4, axis=1), np.tile(self.tetrahedra, 4)
        return numbered[rows.ravel(), columns.ravel()]

    def _on_edges(self, values: Floats | Integers) -> sparse.csr_array:
        pattern = self.adjacency
        return sparse.csr_array((values, pattern.indices, pattern.indptr), pattern.shape, copy=True)

    def locate(self, points_mm: Floats, tolerance: float = 0.5) -> tuple[Integers, Floats]:
        """Each point's tetrahedron and the weights of its corners; -1 and zeros outside.

        A point counts as inside while it is within `tolerance` of a tetrahedron's height.
        """
        return self._locator.locate(points_mm, tolerance)

    def interpolation(self, points_mm: Floats, tolerance: float = 0.5) -> sparse.csr_array:
        """The matrix that takes values at the nodes to the points. Rows outside are zero."""
        tetrahedron, weights = self.locate(points_mm, tolerance)
        return _weighted_rows(self.tetrahedra[tetrahedron], weights, len(self.nodes_mm))

    def skin_interpolation(self, points_mm: Floats) -> sparse.csr_array:
        """Like `interpolation`, for points that stand for their nearest spot on the boundary."""
        from scipy.spatial import KDTree

        corners = self.nodes_mm[self.boundary]
        _, nearest = KDTree(corners.mean(axis=1)).query(points_mm)
        spokes = corners[nearest] - points_mm[:, None]
        opposite = np.cross(np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1))
        weights = np.einsum("pcx,px->pc", opposite, area_vectors_mm2(corners[nearest])).clip(0)
        weights /= weights.sum(axis=1, keepdims=True)
        return _weighted_rows(self.boundary[nearest], weights, len(self.nodes_mm))

    @cached_property
    def _locator(self) -> "Locator":
        from recon.anatomy.locator import Locator  # numba is slow to import

        return Locator(self.nodes_mm[self.tetrahedra], self.gradients_per_mm)


def area_vectors_mm2(triangles_mm: Floats) -> Floats:
    """Each triangle's normal times its area, from corners shaped (..., 3, 3)."""
    first, second, third = np.moveaxis(triangles_mm, -2, 0)
    return np.cross(second - first, third - first) / 2


def _weighted_rows(nodes: Integers, weights: Floats, node_count: int) -> sparse.csr_array:
    starts = np.arange(0, weights.size + 1, weights.shape[1])
    return sparse.csr_array((weights.ravel(), nodes.ravel(), starts), (len(nodes), node_count))
