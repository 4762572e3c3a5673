"""Label volumes and meshes, brought onto the grid of cubic voxels that an anatomy uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats
from recon.errors import InputError
from recon.volume import Volume

VOXEL_MM = 0.25
MAX_VOXELS = 6_000_000
SMALLEST_BODY_MM, LARGEST_BODY_MM = 2.0, 500.0


def empty_grid(low_mm: Floats, high_mm: Floats, voxel_mm: float = VOXEL_MM) -> Volume:
    """Air over the box, in larger voxels if there would be too many."""
    size_mm = high_mm - low_mm
    if not SMALLEST_BODY_MM <= size_mm.max() <= LARGEST_BODY_MM:
        name, unit = ("metres", "m") if size_mm.max() < SMALLEST_BODY_MM else ("micrometres", "um")
        raise InputError(
            f"the body is {size_mm.max():.4g} mm long, and must be {SMALLEST_BODY_MM:g} to "
            f"{LARGEST_BODY_MM:g} mm. If a mesh or labels file is in {name}, "
            f'add `unit = "{unit}"` to the model file.'
        )
    voxel_mm = max(voxel_mm, float(np.cbrt(size_mm.prod() / MAX_VOXELS)))
    if size_mm.min() < 2 * voxel_mm:
        raise InputError(f"the body is too thin: {size_mm.min():.4g} mm")
    counts = np.ceil(size_mm / voxel_mm - 1e-3).astype(int)
    origin_mm = (low_mm + high_mm - (counts - 1) * voxel_mm) / 2
    return Volume(np.zeros(counts, np.uint8), origin_mm, voxel_mm)


def resample(labels: NDArray[Any], affine: Floats) -> Volume:
    """Labels placed by any affine. Fine cubic voxels that lie along the axes stay as they are."""
    corners = np.array(list(np.ndindex(2, 2, 2))) * labels.shape - 0.5
    corners_mm = corners @ affine[:3, :3].T + affine[:3, 3]
    finest_mm = np.linalg.norm(affine[:3, :3], axis=0).min()
    voxel_mm = finest_mm / np.ceil(finest_mm / VOXEL_MM - 1e-3)
    grid = empty_grid(corners_mm.min(axis=0), corners_mm.max(axis=0), voxel_mm)
    to_index = np.linalg.solve(affine, grid.affine)
    values = ndimage.affine_transform(
        labels, to_index, output_shape=grid.values.shape, order=0, mode="grid-constant"
    )
    return Volume(values, grid.origin_mm, grid.voxel_mm)


def voxelize(mesh: Mesh) -> Volume:
    """The mesh's region at the centre of each voxel."""
    grid = empty_grid(mesh.nodes_mm.min(axis=0), mesh.nodes_mm.max(axis=0))
    centers_mm = np.stack(np.broadcast_arrays(*grid.axes_mm), axis=-1).reshape(-1, 3)
    tetrahedron, _ = mesh.locate(centers_mm, tolerance=1e-6)
    grid.values.flat[:] = np.where(tetrahedron >= 0, mesh.regions[tetrahedron], 0)
    return grid
