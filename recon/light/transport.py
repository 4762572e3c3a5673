"""Monte Carlo photon transport through an anatomy. A seed gives one result on any machine."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from recon.anatomy.body import Anatomy
from recon.anatomy.distance import distance_to
from recon.anatomy.tissue import Band
from recon.arrays import Floats, Integers, unit
from recon.light import fresnel, phase
from recon.light.walk import AT_SKIN, EXIT_FIELDS, Tables, walk_photons
from recon.threads import in_parallel, spans
from recon.volume import Volume

PHOTONS_PER_TASK = 10_000
_NO_FLUENCE = np.zeros((0, 0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Exits:
    """The photons that left. Weights are shares of the launched power; `start` is the origin."""

    position_mm: Floats
    direction: Floats
    normal: Floats
    weight: Floats
    start: Integers


@dataclass(frozen=True, eq=False)
class Medium:
    """An anatomy made ready for photons. `optics` has a row of mua and musp for each tissue."""

    anatomy: Anatomy
    optics: Floats
    deflection_cosines: Floats
    cells: Integers

    @classmethod
    def of(cls, anatomy: Anatomy, band: Band, fast: bool = False) -> "Medium":
        """Scatter by Henyey-Greenstein or, when `fast`, by its stand-in of two angles."""
        scattering = phase.two_angles if fast else phase.henyey_greenstein
        return cls(anatomy, anatomy.optics(band), scattering(anatomy.anisotropy), _cells(anatomy))

    def with_optics(self, optics: Floats) -> "Medium":
        return replace(self, optics=optics)

    def tables(self) -> Tables:
        anatomy, cosines = self.anatomy, self.deflection_cosines
        mua, musp = np.vstack([[0.0, 0.0], self.optics]).T * anatomy.skin.voxel_mm
        azimuths = 2 * np.pi * np.arange(phase.TABLE_SIZE) / phase.TABLE_SIZE
        paths = phase.tabulate(-np.log(phase.fine_probabilities()))
        draws = [cosines, np.sqrt(1 - cosines**2), np.cos(azimuths), np.sin(azimuths), paths]
        incidence = np.minimum((np.arange(phase.TABLE_SIZE) + 0.5) / (phase.TABLE_SIZE - 1), 1)
        return Tables(
            self.cells,
            np.ascontiguousarray(anatomy.skin.values, np.float32),
            mua.copy(),
            musp / (1 - cosines.mean()),
            np.column_stack(draws),
            fresnel.reflectance(incidence, anatomy.refractive_index),
            float(anatomy.refractive_index),
        )


def trace(
    medium: Medium, starts_mm: Floats, photons: int, seed: int, directions: Floats | None = None
) -> Exits:
    """Photon i begins at `starts_mm[i % len(starts_mm)]`, isotropically unless given directions."""
    launch = _Launch(medium, starts_mm, directions, photons, seed)
    in_parallel(launch.run, spans(photons, PHOTONS_PER_TASK))
    return launch.exits()


def shine(
    medium: Medium, entry_mm: Floats, direction: Floats, photons: int, seed: int, voxel_mm: float
) -> tuple[Exits, Volume]:
    """The exits and the fluence in 1/mm² for unit power that has entered the skin.

    `direction` is the beam's inside the body. Several rows of `entry_mm` make a wider beam.
    """
    anatomy, grid = medium.anatomy, medium.anatomy.skin
    entry_mm = anatomy.onto_skin(np.atleast_2d(entry_mm))
    starts_mm = entry_mm - 0.02 * grid.voxel_mm * anatomy.normals(entry_mm)
    launch = _Launch(medium, starts_mm, direction, photons, seed)
    coarsening = grid.voxel_mm / voxel_mm
    shape = tuple(int(count * coarsening) + 1 for count in grid.values.shape)

    def tally(span: slice) -> Floats:
        track_lengths = np.zeros(shape, np.float32)
        launch.run(span, track_lengths, coarsening)
        return track_lengths

    tasks = spans(photons, max(PHOTONS_PER_TASK, -(-photons // 16)))
    fluence = np.sum(in_parallel(tally, tasks), axis=0) * (grid.voxel_mm / photons / voxel_mm**3)
    origin_mm = grid.origin_mm + (voxel_mm - grid.voxel_mm) / 2
    return launch.exits(), Volume(fluence, origin_mm, voxel_mm)


class _Launch:
    """One run of the walk, in the voxel units that it works in."""

    def __init__(
        self, medium: Medium, starts_mm: Floats, directions: Floats | None, photons: int, seed: int
    ) -> None:
        self._grid = medium.anatomy.skin
        self._tables = medium.tables()
        self._seed = int(seed) % 2**24
        starts = (np.atleast_2d(starts_mm) - self._grid.origin_mm) / self._grid.voxel_mm
        self._starts = np.clip(starts, 0, np.subtract(medium.cells.shape, 1), order="C")
        self._directions = np.zeros_like(self._starts)
        if directions is not None:
            self._directions[:] = unit(np.asarray(directions, np.float64))
        self._rows = np.zeros((photons, EXIT_FIELDS), np.float32)

    def run(self, span: slice, fluence: Floats = _NO_FLUENCE, coarsening: float = 1.0) -> None:
        launch = self._starts, self._directions, span.start, self._seed
        walk_photons(self._tables, *launch, self._rows[span], fluence, coarsening)

    def exits(self) -> Exits:
        (left,) = np.nonzero(self._rows[:, -1])
        rows = self._rows[left]
        weight = rows[:, -1].astype(np.float64) / len(self._rows)
        position_mm = self._grid.centers_mm(rows[:, :3])
        return Exits(position_mm, rows[:, 3:6], rows[:, 6:9], weight, left % len(self._starts))


def _cells(anatomy: Anatomy) -> Integers:
    """Each voxel's tissue, and how far a photon in it can go before anything changes."""
    labels, skin = anatomy.labels.values, anatomy.skin
    at_skin = skin.values > -0.9 * skin.voxel_mm
    changes = at_skin.copy()
    for axis in range(3):
        along, marks = np.moveaxis(labels, axis, 0), np.moveaxis(changes, axis, 0)
        differs = along[1:] != along[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    clearance = np.maximum(distance_to(changes) - 0.7, 0).astype(np.uint16)
    clearance[at_skin] = AT_SKIN
    # The smooth skin passes through voxels whose centres are in air.
    tissue = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 3))
    return np.ascontiguousarray(clearance << 8 | tissue)
