"""From the cells of a mesh file to a sound mesh of tetrahedra."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from recon.arrays import Floats, Integers, Mask
from recon.errors import InputError
from recon.formats.guard import MAX_TETRAHEDRA, check_limit
from recon.threads import spans

# The faces of a pyramid, a wedge and a hexahedron, by their number of corners, in VTK's order.
FACES = {
    5: ((0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)),
    6: ((0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)),
    8: ((0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)),
}
FLAT_VOLUME_PER_EDGE_CUBED = 1e-12
NAMED_ELEMENTS = 5
TETRAHEDRA_PER_SPAN = 20_000


class Cells(NamedTuple):
    """Solid cells of one shape: their corners, counted from 0, and their regions."""

    corners: Integers
    regions: Integers


@dataclass(frozen=True, eq=False)
class MeshFile:
    """A file's solid cells as tetrahedra, in its own units. `faults` bar it from use as a model."""

    nodes: Floats
    tetrahedra: Integers
    regions: Integers
    volumes: Floats
    notes: tuple[str, ...]
    faults: tuple[str, ...]

    @classmethod
    def of(
        cls, path: Path, nodes: Floats, blocks: Sequence[Cells], faults: Sequence[str] = ()
    ) -> Self:
        nodes = np.asarray(nodes, dtype=np.float64)
        _check(path, nodes, blocks)
        tetrahedra, cell = _tetrahedra_of(blocks)
        check_limit(path, len(tetrahedra), MAX_TETRAHEDRA, "tetrahedra")
        regions = np.concatenate([block.regions for block in blocks]).astype(np.int64)[cell]

        volumes, flat = _measure(nodes, tetrahedra)
        inverted = volumes < 0
        tetrahedra[inverted] = tetrahedra[inverted][:, [0, 1, 3, 2]]
        repeated, disputed = _repeats(tetrahedra, regions)

        notes, faults = [], list(faults)
        if split := sum(len(block.corners) for block in blocks if block.corners.shape[1] > 4):
            notes.append(f"{split} hexahedra, wedges or pyramids were split into tetrahedra")
        elif inverted.any():
            notes.append(f"{inverted.sum()} inverted tetrahedra were turned")
        if flat.any():
            faults.append(f"flat elements, with no volume: {_name(cell[flat])}")
        if disputed.any():
            faults.append(
                "ambiguous elements, each in two physical groups or regions: "
                + _name(cell[disputed])
            )
        elif repeated.any():
            notes.append(f"{repeated.sum()} tetrahedra that were listed twice count once")
        keep = ~repeated
        return cls(
            nodes, tetrahedra[keep], regions[keep], np.abs(volumes[keep]), (*notes,), (*faults,)
        )


def _check(path: Path, nodes: Floats, blocks: Sequence[Cells]) -> None:
    if not blocks or nodes.shape[1] != 3:
        raise InputError(f"{path}: holds no solid elements. A surface or a 2-D mesh is not enough.")
    if not (finite := np.isfinite(nodes).all(axis=1)).all():
        raise InputError(
            f"{path}: node {np.argmin(finite) + 1} has a coordinate that is not finite."
        )
    for corners, regions in blocks:
        if corners.min() < 0 or corners.max() >= len(nodes):
            raise InputError(f"{path}: an element names a node that is not among its {len(nodes)}.")
        if len(regions) != len(corners):
            raise InputError(f"{path}: has {len(regions)} regions for {len(corners)} elements.")


def _tetrahedra_of(blocks: Sequence[Cells]) -> tuple[Integers, Integers]:
    """All the tetrahedra, and the number of the solid cell that each came from."""
    tetrahedra, cells, first = [], [], 0
    for corners, _ in blocks:
        pieces, owner = _split(corners.astype(np.int64))
        tetrahedra.append(pieces)
        cells.append(first + owner)
        first += len(corners)
    return np.concatenate(tetrahedra), np.concatenate(cells)


def _split(corners: Integers) -> tuple[Integers, Integers]:
    """Join each cell's lowest-numbered corner to the faces that don't touch it.

    Every quadrilateral is thus cut from its own lowest corner, so neighbours agree on the cut.
    """
    if corners.shape[1] == 4:
        return corners, np.arange(len(corners))
    apex = corners.min(axis=1, keepdims=True)
    pieces, owners = [], []
    for face in FACES[corners.shape[1]]:
        owner = np.flatnonzero((corners[:, face] != apex).all(axis=1))
        ring = corners[owner][:, face]
        turned = (ring.argmin(axis=1, keepdims=True) + np.arange(len(face))) % len(face)
        ring = np.take_along_axis(ring, turned, axis=1)
        for k in range(1, len(face) - 1):
            pieces.append(np.hstack([apex[owner], ring[:, [0, k, k + 1]]]))
            owners.append(owner)
    return np.concatenate(pieces), np.concatenate(owners)


def _measure(nodes: Floats, tetrahedra: Integers) -> tuple[Floats, Mask]:
    """Each one's signed volume, and whether it is flat. Taken in spans, they stay in the cache."""
    volumes, sizes = np.empty((2, len(tetrahedra)))
    for span in spans(len(tetrahedra), TETRAHEDRA_PER_SPAN):
        edges = nodes[tetrahedra[span, 1:]] - nodes[tetrahedra[span, :1]]
        volumes[span] = np.einsum("ij,ij->i", np.cross(edges[:, 0], edges[:, 1]), edges[:, 2]) / 6
        sizes[span] = np.abs(edges).max(axis=(1, 2))
    return volumes, np.abs(volumes) <= FLAT_VOLUME_PER_EDGE_CUBED * sizes**3


def _repeats(tetrahedra: Integers, regions: Integers) -> tuple[Mask, Mask]:
    """Which tetrahedra came earlier already, and which of those in another region."""
    corners = np.sort(tetrahedra, axis=1)
    order = np.lexsort(corners.T)
    again = (corners[order[1:]] == corners[order[:-1]]).all(axis=1)
    repeated, disputed = np.zeros((2, len(tetrahedra)), bool)
    repeated[order[1:]] = again
    disputed[order[1:]] = again & (np.diff(regions[order]) != 0)
    return repeated, disputed


def _name(cells: Integers) -> str:
    numbers = np.unique(cells) + 1
    more = f" and {len(numbers) - NAMED_ELEMENTS} more" if len(numbers) > NAMED_ELEMENTS else ""
    return f"{', '.join(map(str, numbers[:NAMED_ELEMENTS]))}{more} (solid elements count from 1)"
