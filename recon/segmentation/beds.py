"""Beds, tubes and nose cones, told from the animal by their shape. Plastic is as grey as flesh.

Each is a wall between two faces that are straight in one direction, as no skin is. Its thickness
is measured where air lies on both sides, and carried along the free face to where the animal lies.
"""

import numpy as np

from recon.anatomy.distance import distance_to
from recon.arrays import Floats, Integers, Mask, tangents
from recon.segmentation.faces import Quadric, Surface, monomials
from recon.volume import Volume

THICKEST_WALL = 0.6  # of the thickest solid, which is the body
LEAST_FREE_AREA_MM2 = 80.0
OPPOSITE_COSINE = -0.8
AIR_LEVEL = 0.25  # lungs are denser
MOST_BENDING = 0.06  # the deviation of the normals along a face's straight direction
THICKNESS_TOLERANCES_MM = (0.8, 0.5, 0.3, 0.2, 0.2)
EVEN_WALL_MM = 0.6
BONE_CONTRAST, BONY_SHARE = 1.5, 0.01
BLURRED_EDGE_MM = 0.4


def find_beds(level: Volume) -> Mask:
    """`level` is the attenuation over water's."""
    surface = Surface(level)
    thickness_mm, far_normals = _thickness_mm(surface)
    untried, bed = np.isfinite(thickness_mm), np.zeros(level.values.shape, bool)
    fewest = LEAST_FREE_AREA_MM2 / surface.spacing_mm**2
    for seed in _flattest_first(surface, untried):
        if not untried[seed]:
            continue
        members, quadric = surface.face_around(seed)
        untried[members] = False
        measured_mm = thickness_mm[members]
        if np.isfinite(measured_mm).sum() < fewest or _bends(surface.normals[members]):
            continue
        wall_mm, free = _smoothed(surface.points_mm[members] - quadric.center_mm, measured_mm)
        if free.sum() < fewest:
            continue
        tapers = np.ptp(wall_mm[free]) > EVEN_WALL_MM
        far_bends = _bends(far_normals[members[free]])
        if tapers and (far_bends or _holds_bone(level, surface, members, wall_mm)):
            continue
        depth_mm = wall_mm + BLURRED_EDGE_MM * free
        _paint(bed, level, surface.points_mm[members], quadric, depth_mm, surface.spacing_mm)
    return bed


def _thickness_mm(surface: Surface) -> tuple[Floats, Floats]:
    """From each point straight through to the air, with the normal there. NaN off a wall."""
    level = surface.level
    radius_mm = 4 * level.voxel_mm * distance_to(level.values[::4, ::4, ::4] < AIR_LEVEL).max()
    step_mm = level.voxel_mm
    depths_mm = np.arange(step_mm / 2, THICKEST_WALL * 2 * radius_mm + 4 * step_mm, step_mm)
    along = level.at(surface.points_mm[:, None] - depths_mm[:, None] * surface.normals[:, None])
    rays, out = np.arange(len(along)), np.argmax(along[:, :-3] < 0.5, axis=1)
    before, after = along[rays, out - 1], along[rays, out]
    thickness_mm = depths_mm[out] - step_mm * (0.5 - after) / (before - after).clip(1e-6)
    in_air = along[rays[:, None], out[:, None] + np.arange(4)].min(axis=1) < AIR_LEVEL
    far_normals = surface.normals_at(surface.points_mm - thickness_mm[:, None] * surface.normals)
    opposite = np.sum(far_normals * surface.normals, axis=1) < OPPOSITE_COSINE
    return np.where((out > 0) & in_air & opposite, thickness_mm, np.nan), far_normals


def _flattest_first(surface: Surface, wanted: Mask) -> Integers:
    """The wanted points around which the surface curves less than a nose cone does."""
    (seeds,) = np.nonzero(wanted)
    normals = surface.normals[seeds]
    steps_mm = 1.5 * tangents(normals)
    around_mm = surface.points_mm[seeds, None] + np.hstack([steps_mm, -steps_mm])
    around = surface.normals_at(around_mm.reshape(-1, 3)).reshape(around_mm.shape)
    flatness = np.einsum("pk,pnk->pn", normals, around).min(axis=1)
    return seeds[np.argsort(-flatness)[: np.count_nonzero(flatness > 0.93)]]


def _bends(normals: Floats) -> bool:
    """The normals of a plane, of any cylinder and of a cone keep one angle to some axis."""
    return bool(np.linalg.eigvalsh(np.cov(normals.T))[0] > MOST_BENDING**2)


def _holds_bone(level: Volume, surface: Surface, members: Integers, wall_mm: Floats) -> bool:
    """A haunch that is pressed flat can have the shape of a milled bed, but not its evenness."""
    depths_mm = wall_mm[:, None, None] * np.linspace(0.15, 0.85, 8)[:, None]
    inside_mm = surface.points_mm[members, None] - depths_mm * surface.normals[members, None]
    densest = level.at(inside_mm).max(axis=1)
    return bool(np.mean(densest > BONE_CONTRAST * np.median(densest)) > BONY_SHARE)


def _smoothed(offsets_mm: Floats, measured_mm: Floats) -> tuple[Floats, Mask]:
    """The wall's thickness all over a face, and the points at which it was measured so."""
    terms = monomials(offsets_mm / 10)
    usual_mm = np.nanquantile(measured_mm, 0.5, method="nearest")
    wall_mm = np.full(len(terms), usual_mm)
    for tolerance_mm in THICKNESS_TOLERANCES_MM:
        free = np.abs(measured_mm - wall_mm) < tolerance_mm
        normal_matrix = terms[free].T @ terms[free] + np.eye(10)
        excess_mm = measured_mm[free] - usual_mm
        wall_mm = usual_mm + terms @ np.linalg.solve(normal_matrix, terms[free].T @ excess_mm)
    return wall_mm.clip(0, measured_mm[free].max(initial=0)), free


def _paint(
    bed: Mask, grid: Volume, points_mm: Floats, face: Quadric, depth_mm: Floats, spacing_mm: float
) -> None:
    """Mark the voxels behind each point's piece of the face."""
    normals = face.normals(points_mm)
    points_mm = points_mm - face.distance_mm(points_mm)[:, None] * normals
    steps_mm = (np.array(list(np.ndindex(7, 7))) / 3 - 1) * 0.8 * spacing_mm
    corners = ((points_mm[:, None] + steps_mm @ tangents(normals)) - grid.origin_mm) / grid.voxel_mm
    corners, inward = corners.astype(np.float32), -normals[:, None].astype(np.float32)
    deepest = depth_mm / grid.voxel_mm - 0.4  # a voxel is marked by any sample within it
    for share in np.linspace(0, 1, int(1.3 * (deepest.max() + 2)) + 2):
        depth = (share * (deepest + 1) - 1).astype(np.float32)
        indices = np.rint(corners + depth[:, None, None] * inward).astype(np.intp).reshape(-1, 3)
        bed.flat[np.ravel_multi_index(tuple(indices.T), bed.shape, "clip")] = True
