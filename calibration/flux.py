"""Camera images to flux on the skin."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from calibration.camera import Camera, LaserLine
from calibration.sensor import Image
from recon.anatomy.body import Anatomy
from recon.anatomy.skin import sample_skin
from recon.arrays import Floats, Integers, tangents, unit
from recon.ct.geometry import Pose
from recon.ct.rays import first_hit
from recon.optics.fresnel import radiance_per_flux
from recon.segmentation.outline import Outline

PATCH_MM = 1.0
FINEST_PIXEL_MM = PATCH_MM / 4  # finer images are binned to about this
LEAST_COSINE = 0.5  # the camera is trusted over a field of 120°
LEAST_FLATNESS = 0.9  # the cosine between a point's normal and those a patch away
CLEARANCE_MM = 0.7  # of a line of sight from anything that could hide part of the patch
LEAST_ENTRY_COSINE = 0.4

_PATCH_STEPS = (np.array(list(np.ndindex(3, 3))) - 1) * PATCH_MM / 3
_CROSS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])


@dataclass(frozen=True, eq=False)
class Sight:
    """The patches that the camera sees well in one view. `pixels` samples each of them.

    `blur` is the radius of each one's circle of confusion, in pixels.
    """

    patch: Integers
    pixels: Floats
    cosine: Floats
    toward_camera: Floats
    blur: Floats


class SkinPatches:
    """Squares of skin, the same for every view, leaving out edges and skin the CT didn't see."""

    def __init__(self, anatomy: Anatomy, outline: Outline) -> None:
        self._anatomy, self._outline = anatomy, outline
        points_mm = sample_skin(anatomy, PATCH_MM)
        normals = anatomy.normals(points_mm)
        offsets_mm = _PATCH_STEPS @ tangents(normals)
        around = anatomy.normals(points_mm[:, None] + 3 * offsets_mm[:, 1::2])
        low_mm, high_mm = outline.seen_z_mm
        sound = (
            (np.einsum("pk,pnk->pn", normals, around).min(axis=1) > LEAST_FLATNESS)
            & (np.abs(points_mm[:, 2] - (low_mm + high_mm) / 2) < (high_mm - low_mm) / 2)
            & (outline.holder.at(points_mm) > PATCH_MM + CLEARANCE_MM)
        )
        self.points_mm, self._normals = points_mm[sound], normals[sound]
        self._samples_mm = self.points_mm[:, None] + offsets_mm[sound]

    def sight(self, camera: Camera, pose: Pose, aperture_mm: float = 0.0) -> Sight:
        """The lens is taken to be focused on the axis."""
        toward = unit(pose.to_body(np.array(camera.position_mm)) - self.points_mm)
        cosine = np.einsum("pk,pk->p", toward, self._normals)
        (patch,) = np.nonzero(cosine > LEAST_COSINE)
        starts_mm = self.points_mm[patch] + 1.2 * CLEARANCE_MM / LEAST_COSINE * toward[patch]
        hidden = np.isfinite(
            first_hit(self._outline.solids, starts_mm, toward[patch], CLEARANCE_MM)
        )
        patch = patch[~hidden]
        pixels = camera.project(pose.to_bench(self._samples_mm[patch]))
        framed = ((pixels >= 0) & (pixels <= np.subtract(camera.shape, 1))).all(axis=(1, 2))
        patch = patch[framed]
        depth_mm = camera.depth_mm(pose.to_bench(self.points_mm[patch]))
        defocus = np.abs(1 / depth_mm - 1 / camera.depth_mm(np.zeros(3)))
        blur = camera.focal_pixels * aperture_mm / 2 * defocus
        return Sight(patch, pixels[framed], cosine[patch], toward[patch], blur)

    def flux(self, radiance: Image, camera: Camera, sight: Sight) -> tuple[Floats, Floats]:
        """nW/mm² and its standard deviation. NaN for a patch that is saturated.

        A disc of radius r adds r²/8 times the Laplacian to a smooth image. That is taken out.
        """

        def mean_at(image: Floats, pixels: Floats) -> Floats:
            places = np.moveaxis(pixels, -1, 0)
            sampled = ndimage.map_coordinates(image, places, order=1, mode="nearest")
            return sampled.mean(axis=-1, dtype=float)

        rim = sight.pixels + _CROSS[:, None, None] * sight.blur[:, None, None]
        mean = 1.5 * mean_at(radiance.values, sight.pixels)
        mean -= 0.5 * mean_at(radiance.values, rim).mean(axis=0)
        side = PATCH_MM / camera.pixel_at_axis_mm
        sharpening = 1 + 0.5 * np.minimum(sight.blur / side, 1)
        variance = mean_at(radiance.variance, sight.pixels) * sharpening**2
        pixels_in_patch = np.sqrt((side**2 + 1.5) * ((side * sight.cosine) ** 2 + 1.5))
        per_flux = radiance_per_flux(sight.cosine, self._anatomy.refractive_index)
        return mean / per_flux, np.sqrt(variance / pixels_in_patch) / per_flux

    def laser_entry(self, laser: LaserLine, pose: Pose) -> tuple[Floats, Floats] | None:
        """The point and the beam's direction. None if it misses, grazes, or meets the holder."""
        direction = np.array(laser.direction) @ pose.rotation
        start_mm = pose.to_body(np.array(laser.point_mm)) - 100 * direction
        (to_skin_mm,) = first_hit(self._anatomy.skin, start_mm, direction)
        (to_holder_mm,) = first_hit(self._outline.holder, start_mm, direction, CLEARANCE_MM)
        if not to_skin_mm < to_holder_mm:
            return None
        entry_mm = start_mm + to_skin_mm * direction
        squarely = -self._anatomy.normals(entry_mm[None])[0] @ direction > LEAST_ENTRY_COSINE
        return (entry_mm, direction) if squarely else None
