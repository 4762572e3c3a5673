"""What shines inside the body: spheres of probe, and the tissue's own faint glow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from instrument.twin.skin_light import Seen, SkinLight
from recon.anatomy.body import Anatomy
from recon.arrays import Floats, Vector, unit
from recon.light.transport import Medium, trace

PROBE_STARTS, PROBE_PHOTONS = 500, 700_000
GLOW_STARTS, GLOW_PHOTONS = 50_000, 400_000
GLOW_SHARE = 1 / 2000  # of a probe's concentration
GLOW_VOXEL_MM = 2.0


@dataclass(frozen=True)
class Sphere:
    center_mm: Vector
    radius_mm: float

    @property
    def volume_mm3(self) -> float:
        return 4 / 3 * np.pi * self.radius_mm**3


class Emitter:
    """Photons are traced once. Each view weighs them by the excitation where they began.

    Starts within one cell share their excitation. `volume_mm3` is that of as much pure probe.
    """

    def __init__(
        self,
        medium: Medium,
        starts_mm: Floats,
        volume_mm3: float,
        photons: int,
        light: SkinLight,
        cell_mm: float,
        seed: int,
    ) -> None:
        self._exits = trace(medium, starts_mm, photons, seed)
        self._volume_mm3, self._light = volume_mm3, light
        cells = np.floor(starts_mm / cell_mm) @ (1.0, 1e4, 1e8)
        _, self._cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        self._cells_mm = np.column_stack([np.bincount(self._cell, x) / counts for x in starts_mm.T])

    def apparent_flux(self, nw_per_mm3: Callable[[Floats], Floats], seen: Seen) -> Floats:
        """`nw_per_mm3` gives what pure probe would send out at each point."""
        power_nw = self._volume_mm3 * nw_per_mm3(self._cells_mm)[self._cell]
        return self._light.apparent_flux(self._exits, power_nw, seen)


def probe(medium: Medium, sphere: Sphere, rng: np.random.Generator) -> Emitter:
    half = unit(rng.normal(size=(PROBE_STARTS // 2, 3))) * np.cbrt(
        rng.random((PROBE_STARTS // 2, 1))
    )
    starts_mm = sphere.center_mm + sphere.radius_mm * np.vstack([half, -half])
    depth_mm = -medium.anatomy.skin.at(np.array([sphere.center_mm]))[0]
    light = SkinLight(medium.anatomy, float(np.clip(depth_mm / 6, 0.5, 1.0)))
    return Emitter(medium, starts_mm, sphere.volume_mm3, PROBE_PHOTONS, light, 0.2, _seed(rng))


def glow(medium: Medium, cell_mm: float, rng: np.random.Generator) -> Emitter:
    anatomy = medium.anatomy
    starts_mm, light = _evenly_inside(anatomy, rng), SkinLight(anatomy, GLOW_VOXEL_MM)
    volume_mm3 = GLOW_SHARE * anatomy.volume_mm3
    return Emitter(medium, starts_mm, volume_mm3, GLOW_PHOTONS, light, cell_mm, _seed(rng))


def _evenly_inside(anatomy: Anatomy, rng: np.random.Generator) -> Floats:
    """One point in each cell of a lattice, so that chance leaves no clumps to pass for sources."""
    skin, cell_mm = anatomy.skin, np.cbrt(anatomy.volume_mm3 / GLOW_STARTS)
    counts = (np.multiply(skin.values.shape, skin.voxel_mm) / cell_mm).astype(int)
    cells = np.indices(counts).reshape(3, -1).T
    points_mm = skin.origin_mm + cell_mm * (cells + rng.random(cells.shape))
    return points_mm[anatomy.contains(points_mm)]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**24))
