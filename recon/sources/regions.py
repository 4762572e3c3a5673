"""Uptakes that are fixed by the anatomy: organs, the tissue's glow, and stray light."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from recon.arrays import Floats, Mask
from recon.forward.meshed_body import MeshedBody

GLOW, STRAY_LIGHT = "glow", "stray light"
BODY_POINTS = 60_000
LEAST_ORGAN_MM3 = 20.0
LEAST_LOBE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Region:
    """A fixed part of the body, evenly filled: an organ, or all of it for the tissue's glow."""

    name: str
    points_mm: Floats
    volume_mm3: float
    load: Floats
    is_glow: bool = False
    parameters: Floats = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def center_mm(self) -> Floats:
        return self.points_mm.mean(axis=0)

    def prior(self) -> tuple[Floats, Floats]:
        return self.parameters, self.parameters

    def moved(self, step: Floats) -> Self:
        return self

    def cloud_mm(self, body: MeshedBody) -> Floats:
        return self.points_mm

    def loads(self, body: MeshedBody) -> Floats:
        return self.load[:, None]


class StrayLight(Region):
    """An even level of flux that no uptake gives off: a leak, or an offset of the camera."""


def regions(body: MeshedBody) -> list[Region]:
    """The glow, stray light, each organ, and each lobe of an organ that comes in several."""
    anatomy, grid = body.anatomy, body.anatomy.labels
    stride = max(round(np.cbrt(anatomy.volume_mm3 / BODY_POINTS) / grid.voxel_mm), 1)
    labels = grid.values[::stride, ::stride, ::stride]
    cell_mm = stride * grid.voxel_mm
    jitter = np.random.default_rng(0)

    def cloud_mm(mask: Mask) -> Floats:
        points_mm = grid.centers_mm(stride * np.argwhere(mask))
        points_mm += jitter.uniform(-cell_mm / 2, cell_mm / 2, points_mm.shape)
        return points_mm[anatomy.contains(points_mm)]

    def region(name: str, mask: Mask) -> Region:
        points_mm = cloud_mm(mask)
        load = body.mesh.interpolation(points_mm, tolerance=2).sum(axis=0)
        return Region(name, points_mm, mask.sum() * cell_mm**3, load / load.sum())

    # A load from points would be mottled, and the fit would bend the optics to blur it.
    even = body.mesh.node_volumes_mm3 / body.mesh.node_volumes_mm3.sum()
    glow = Region(GLOW, cloud_mm(labels > 0), anatomy.volume_mm3, even, is_glow=True)
    found = [glow, StrayLight(STRAY_LIGHT, glow.points_mm, 0.0, glow.load, is_glow=True)]
    counts = np.bincount(labels.ravel(), minlength=len(anatomy.tissues) + 1)[1:]
    for label, (tissue, count) in enumerate(zip(anatomy.tissues, counts, strict=True), start=1):
        if count == counts.max() or count * cell_mm**3 < LEAST_ORGAN_MM3:
            continue
        found.append(region(tissue.name, labels == label))
        lobes, _ = ndimage.label(labels == label)
        large = 1 + np.flatnonzero(np.bincount(lobes.ravel())[1:] > LEAST_LOBE_SHARE * count)
        if len(large) > 1:
            found += [region(tissue.name, lobes == lobe) for lobe in large]
    return found
