"""How a mouse lies in a CT: its spine, and which ways its left, its back and its head are."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from recon.arrays import Floats, Mask, unit
from recon.segmentation.outline import Outline, coarsen
from recon.segmentation.sphere import directions
from recon.volume import Volume

LARGEST_LUNGS_MM3 = 1800.0
CHEST_RADIUS_MM = 13.0
MIDLINE_MM = 1.2
VERTEBRA_RADIUS_MM = 2.6
SPINE_STEP_MM = 1.0
LONGEST_SPINE_MM, SHORTEST_SPINE_MM = 45.0, 8.0  # each way from the lungs, and in all
LEAST_TAPER_PER_MM = 0.008
CHEST_Z_MM, TRUNK_Z_MM = np.arange(-10.0, 11.0, 2.0), np.arange(-18.0, 5.0, 2.0)
TRUNK_RADIUS_MM = 14.0


@dataclass(frozen=True, eq=False)
class Posture:
    """The rows of `axes` point to the animal's left, back and head, in the CT's frame.

    The animal's own coordinates run along them from the middle of the lungs.
    """

    axes: Floats
    lungs_mm: Floats
    spine_mm: Floats  # in the CT's frame, toward the head

    def to_animal(self, points_mm: Floats) -> Floats:
        return (points_mm - self.lungs_mm) @ self.axes.T

    def to_ct(self, points_mm: Floats) -> Floats:
        return points_mm @ self.axes + self.lungs_mm

    def spine_at(self, z_mm: Floats) -> Floats:
        """In the animal's coordinates."""
        spine_mm = self.to_animal(self.spine_mm)
        across_mm = (np.interp(z_mm, spine_mm[:, 2], each) for each in spine_mm.T[:2])
        return np.column_stack([*across_mm, z_mm])


def find_posture(outline: Outline, bone: Mask, lung: Mask) -> Posture | str:
    """Or the cause in words, where the CT shows none."""
    grid = outline.ct
    lung_mm = grid.centers_mm(np.argwhere(lung & outline.seen_slices))
    if not len(lung_mm):
        return "the CT shows no lungs"
    if len(lung_mm) * grid.voxel_mm**3 > LARGEST_LUNGS_MM3:
        return "the lungs are too large for a mouse's"
    middle_mm, bone_mm = lung_mm.mean(axis=0), grid.centers_mm(np.argwhere(bone))
    chest_mm = bone_mm[np.linalg.norm(bone_mm - middle_mm, axis=1) < CHEST_RADIUS_MM]
    if len(chest_mm) < 100:
        return "the CT shows no spine"

    density = _blurred(grid, bone)
    left = _mirror_normal(chest_mm, density, lung_mm, _blurred(grid, lung))
    spine_mm = _spine(bone_mm, *_vertebra(chest_mm, density, middle_mm, left))
    if len(spine_mm) * SPINE_STEP_MM < SHORTEST_SPINE_MM:
        return "the CT shows no spine"

    apart_mm = np.linalg.norm(spine_mm - middle_mm, axis=1)
    beside_mm = spine_mm[apart_mm < apart_mm.min() + CHEST_RADIUS_MM]
    posture = Posture(
        _axes(spine_mm[apart_mm.argmin()] - middle_mm, unit(beside_mm[-1] - beside_mm[0])),
        middle_mm,
        spine_mm,
    )
    posture = _along_trunk(outline, posture, CHEST_Z_MM)
    taper = _taper(outline, posture)
    if abs(taper) < LEAST_TAPER_PER_MM:
        return "the body doesn't narrow toward a head, as a mouse's does"
    if taper > 0:
        posture = Posture(np.diag([-1, 1, -1]) @ posture.axes, middle_mm, spine_mm[::-1])
    return _along_trunk(outline, posture, TRUNK_Z_MM)


def sections(outline: Outline, posture: Posture, z_mm: Floats) -> tuple[Floats, Floats]:
    """The trunk's middle, in the animal's coordinates, and its area at each height."""
    step_mm = 0.7
    steps_mm = np.arange(-TRUNK_RADIUS_MM, TRUNK_RADIUS_MM + step_mm, step_mm)
    disc_mm = np.stack(np.meshgrid(steps_mm, steps_mm, [0.0]), axis=-1).reshape(-1, 3)
    disc_mm = disc_mm[np.linalg.norm(disc_mm, axis=1) < TRUNK_RADIUS_MM]
    middles_mm = posture.spine_at(z_mm) - (0, 5, 0)
    for _ in range(3):
        inside = outline.skin.nearest(posture.to_ct(middles_mm[:, None] + disc_mm)) < 0
        middles_mm = middles_mm + inside @ disc_mm / inside.sum(axis=1, keepdims=True).clip(1)
    return middles_mm, inside.sum(axis=1) * step_mm**2


def _blurred(grid: Volume, mask: Mask) -> Volume:
    coarse = coarsen(replace(grid, values=mask), 0.6)
    return replace(coarse, values=ndimage.gaussian_filter(coarse.values, 1.0 / coarse.voxel_mm))


def _mirror_normal(bone_mm: Floats, bone: Volume, lung_mm: Floats, lung: Volume) -> Floats:
    """Of the plane that mirrors the ribs and the lungs, and holds the spine and the sternum."""
    middle_mm = lung_mm.mean(axis=0)
    normals = directions(1200)[:600]
    score = np.mean(np.abs((bone_mm - middle_mm) @ normals.T) < 1.5 * MIDLINE_MM, axis=0)
    for points_mm, density in (bone_mm, bone), (lung_mm, lung):
        some_mm = points_mm[:: len(points_mm) // 400 + 1, None]
        heights_mm = ((some_mm[:, 0] - middle_mm) @ normals.T)[..., None]
        score *= density.at(some_mm - 2 * heights_mm * normals).mean(axis=0)
    return normals[score.argmax()]


def _vertebra(
    bone_mm: Floats, density: Volume, middle_mm: Floats, left: Floats
) -> tuple[Floats, Floats]:
    """The thickest bone in the midline near the lungs, and the direction in which it runs."""
    offsets_mm = bone_mm - middle_mm
    nearness = -((offsets_mm @ left / (2 * MIDLINE_MM)) ** 2) - np.sum(offsets_mm**2, axis=1) / 100
    start_mm = bone_mm[np.argmax(density.at(bone_mm) * np.exp(nearness))]
    offsets_mm = bone_mm - start_mm
    near = (np.linalg.norm(offsets_mm, axis=1) < 6) & (np.abs(offsets_mm @ left) < MIDLINE_MM)
    return start_mm, _main_axis(bone_mm[near])


def _main_axis(points_mm: Floats) -> Floats:
    return np.linalg.svd(points_mm - points_mm.mean(axis=0), full_matrices=False)[2][0]


def _spine(bone_mm: Floats, start_mm: Floats, direction: Floats) -> Floats:
    """Followed both ways, by steps that are each drawn to the middle of the bone around them."""
    tree, halves = KDTree(bone_mm), []
    for heading in (-direction, direction):
        path_mm, point_mm = [], start_mm
        for _ in range(round(LONGEST_SPINE_MM / SPINE_STEP_MM)):
            around_mm = bone_mm[tree.query_ball_point(point_mm, VERTEBRA_RADIUS_MM)] - point_mm
            if not np.any(around_mm @ heading > 0):
                break
            pull_mm = around_mm.mean(axis=0)
            pull_mm -= (pull_mm @ heading) * heading
            path_mm.append(point_mm + pull_mm)
            if len(path_mm) > 1:
                heading = unit(heading + 0.3 * pull_mm / SPINE_STEP_MM)
            point_mm = path_mm[-1] + SPINE_STEP_MM * heading
        halves.append(np.reshape(path_mm, (-1, 3)))
    return np.vstack([halves[0][:0:-1], halves[1]])


def _axes(back: Floats, head: Floats) -> Floats:
    left = unit(np.cross(back, head))
    return np.array([left, np.cross(head, left), head])


def _taper(outline: Outline, posture: Posture) -> float:
    """Toward the head the body narrows, and the spine sinks from the back to the neck's middle."""
    middles_mm, area_mm2 = sections(outline, posture, CHEST_Z_MM)
    whole = area_mm2 > area_mm2.max() / 2
    off_middle_mm = np.linalg.norm(posture.spine_at(CHEST_Z_MM) - middles_mm, axis=1)
    measures = np.log(area_mm2.clip(1)) + off_middle_mm / np.sqrt(area_mm2.max() / np.pi)
    return float(np.polyfit(CHEST_Z_MM[whole], measures[whole], 1)[0])


def _along_trunk(outline: Outline, posture: Posture, z_mm: Floats) -> Posture:
    """The spine arches, so the long axis is better taken from the middles of the sections."""
    for _ in range(3):
        middles_mm, area_mm2 = sections(outline, posture, z_mm)
        whole = area_mm2 >= 0.6 * np.median(area_mm2)
        head = _main_axis(middles_mm[whole])
        back = np.mean((posture.spine_at(z_mm) - middles_mm)[whole], axis=0)
        posture = replace(posture, axes=_axes(back, head * np.sign(head[2])) @ posture.axes)
    return posture
