"""Bone and lung from the CT, and the soft organs from the atlas, fitted to them and to the skin."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from recon.anatomy.blur import BODY_WALL_MM
from recon.arrays import Floats, Mask, unit
from recon.segmentation import atlas
from recon.segmentation.outline import Outline
from recon.volume import Volume

BONE_LEVEL, LUNG_LEVEL = 1.6, 0.72  # of soft tissue's attenuation
UNDER_SKIN_MM = 0.7  # nearer the skin, blur looks like lung
SMALLEST_LUNGS_MM3 = 60.0
LEAST_TAPER_PER_MM = 0.004  # of the section's area, from the belly to the neck
SECTION_SMOOTHING_MM = 2.0
BELLY_Z_MM = -10.0


def label_organs(outline: Outline) -> tuple[Volume, str | None]:
    """Labels in the atlas's numbering, and why the soft organs are left as muscle, if they are."""
    level = ndimage.uniform_filter(outline.ct.values, 3, mode="nearest") / outline.soft_mu_per_mm
    body = outline.skin.values < 0
    bone = body & (level > BONE_LEVEL)
    lung = (outline.skin.values < -UNDER_SKIN_MM) & (level < LUNG_LEVEL)

    frame = _atlas_coordinates(outline, body, bone, lung)
    if isinstance(frame, str):
        labels, failure = atlas.draw([], outline.ct.axes_mm), frame
    else:
        soft = [organ for organ in atlas.ORGANS if organ.tissue != "lung"]
        labels, failure = atlas.draw(soft, frame), None
        labels[outline.skin.values > -BODY_WALL_MM] = atlas.label_of("muscle")
    labels[bone], labels[lung] = atlas.label_of("bone"), atlas.label_of("lung")
    return replace(outline.ct, values=labels * body), failure


def _atlas_coordinates(outline: Outline, body: Mask, bone: Mask, lung: Mask) -> list[Floats] | str:
    """Each voxel's place in the atlas: the lungs give the height, and the spine the back."""
    ct = outline.ct
    axes_mm: list[Floats] = [axis.astype(np.float32) for axis in ct.axes_mm]
    x_mm, y_mm, z_mm = axes_mm
    lung_in_slice = _largest_pieces(lung).sum(axis=(0, 1))
    if lung_in_slice.sum() * ct.voxel_mm**3 < SMALLEST_LUNGS_MM3:
        return "the CT shows no lungs"
    if not bone.any():
        return "the CT shows no spine"
    from_lungs_mm = z_mm.ravel() - np.average(z_mm.ravel(), weights=lung_in_slice)

    area_mm2 = body.sum(axis=(0, 1)) * ct.voxel_mm**2
    trunk = area_mm2 > area_mm2.max() / 4
    chest = trunk & outline.seen_slices & (np.abs(from_lungs_mm) < 15)
    taper = np.polyfit(from_lungs_mm[chest], np.log(area_mm2[chest]), 1)[0]
    if abs(taper) < LEAST_TAPER_PER_MM:
        return "the body doesn't narrow toward a head, as a mouse's does"
    head = -np.sign(taper)

    def in_slices(values: Floats) -> Floats:
        """The mean over each slice of the body, smoothed along it."""
        sums = [(body * each).sum(axis=(0, 1)) * trunk for each in (values, np.float32(1))]
        total, count = ndimage.gaussian_filter1d(sums, SECTION_SMOOTHING_MM / ct.voxel_mm)
        return (total / np.maximum(count, 1e-9)).astype(np.float32)

    x_mm, y_mm = x_mm - in_slices(x_mm), y_mm - in_slices(y_mm)
    back = unit(np.array([(bone * x_mm).sum(), (bone * y_mm).sum()])).tolist()
    left_mm, back_mm = head * (back[1] * x_mm - back[0] * y_mm), back[0] * x_mm + back[1] * y_mm

    belly = np.abs(head * from_lungs_mm - BELLY_Z_MM)[chest].argmin()
    atlas_area_mm2 = np.pi * np.prod(atlas.section_mm(head * from_lungs_mm[chest][belly]))
    size = np.clip(np.sqrt(area_mm2[chest][belly] / atlas_area_mm2), 0.8, 1.25)
    along_mm = (head * from_lungs_mm / size).astype(np.float32)
    # An ellipse's semi-axis is twice its RMS extent.
    across_mm = (
        offset_mm * (half_mm / (2 * np.sqrt(in_slices(offset_mm**2)) + 1e-6)).astype(np.float32)
        for offset_mm, half_mm in zip((left_mm, back_mm), atlas.section_mm(along_mm), strict=True)
    )
    return [*across_mm, along_mm]


def _largest_pieces(lung: Mask) -> Mask:
    """Without small pockets of gas in the gut."""
    pieces, _ = ndimage.label(lung)
    sizes = np.bincount(pieces[lung], minlength=1)
    return lung & (sizes > sizes.max() / 4)[pieces]
