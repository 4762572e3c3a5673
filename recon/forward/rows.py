"""Pools a measurement over patches of skin: small where the light is bright, large where it is dim.

Light that has diffused carries little fine detail, so pooling loses next to nothing, and it bounds
the cost of all that follows. Each band and each laser keeps its own rows; X-ray views are pooled.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist

from recon.arrays import Floats, Integers, Mask
from recon.measurement import LaserSpots, Measurement

ROWS, ROWS_WITH_LASERS, LEAST_PATCHES = 480, 840, 50
EXCITATION_SHARE = 0.3  # of the rows, for the light at the laser's wavelength
SMALLEST_PATCH_MM = 0.7  # as the RMS distance of its points from its middle
DIM = 0.03  # the weight of a dark point, where the brightest has 1
DOUBTFUL_SD = 4  # times the median of the patch


class Band(NamedTuple):
    """`nm` is None where the measurement does not state it."""

    nm: float | None
    width_nm: float = 0.0
    is_laser: bool = False


@dataclass(frozen=True, eq=False)
class Rows:
    """The pooled rows, by band and then by laser. The bands of the lasers' own light come last.

    `pool` takes the measured flux, followed by any flux at the laser's wavelength, to `values`.
    `point`, `view` and `pooled_row` are for each of those measured values.
    """

    bands: tuple[Band, ...]
    laser_band: Integers
    points_mm: Floats
    point: Integers
    view: Integers
    pooled_row: Integers
    pool: sparse.csr_array
    band: Integers
    laser: Integers
    view_shares: Floats
    values: Floats
    variance: Floats

    def __len__(self) -> int:
        return len(self.values)

    def of_band(self, band: int) -> slice:
        return slice(*np.searchsorted(self.band, [band, band + 1]))

    @cached_property
    def emission_bands(self) -> range:
        return range(sum(not band.is_laser for band in self.bands))

    @cached_property
    def is_emission(self) -> Mask:
        return self.band < len(self.emission_bands)

    @cached_property
    def channel(self) -> Integers:
        """Rows of one channel share their band and their laser, and so their exposure."""
        return np.unique(self.band * (self.laser.max() + 1) + self.laser, return_inverse=True)[1]

    @cached_property
    def detectors(self) -> sparse.csr_array:
        """Each row as a weighting of `points_mm`."""
        return self.pool @ one_hot(self.point)

    @cached_property
    def overlap(self) -> Floats:
        """The covariance that unit noise at each point, alike in all channels, gives the rows."""
        return (self.detectors @ self.detectors.T).toarray()

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.pool.indptr)

    def correlation(self, length_mm: float) -> Floats:
        """That of an error that varies smoothly over the skin."""
        return np.exp(-0.5 * np.minimum(self._square_distances_mm2 / length_mm**2, 50))

    @cached_property
    def _square_distances_mm2(self) -> Floats:
        centers_mm = self.detectors @ self.points_mm
        return cdist(centers_mm, centers_mm, "sqeuclidean")


def pool_rows(measurement: Measurement, most_rows: int | None = None) -> Rows:
    points_mm, point = np.unique(measurement.points_mm, axis=0, return_inverse=True)
    view = np.zeros(len(point), int) if measurement.view is None else measurement.view
    laser = view if isinstance(measurement.excitation, LaserSpots) else np.zeros_like(view)
    bands, band, laser_band = _bands(measurement)
    most_rows = most_rows or (ROWS_WITH_LASERS if len(laser_band) else ROWS)
    values, sd = measurement.flux_nw_per_mm2, measurement.sd_nw_per_mm2
    sd = np.zeros_like(values) if sd is None else sd

    # A site is a point under one laser. All bands share their patches, so errors cancel in ratios.
    _, first, site = np.unique(laser * len(points_mm) + point, True, True)
    sites = points_mm[point[first]], laser[first]
    excitation = measurement.laser_flux_nw_per_mm2
    for_excitation = 0 if excitation is None else int(EXCITATION_SHARE * most_rows)
    count = max((most_rows - for_excitation) // (band.max() + 1), LEAST_PATCHES)
    brightness = (np.bincount(site, values) / np.bincount(site)).clip(0)
    patch = _patches(*sites, np.sqrt(brightness / (brightness.max() or 1)) + DIM, count)[site]
    if excitation is not None:
        coarse = _patches(*sites, np.ones(len(first)), for_excitation)[site]
        patch, band = np.append(patch, coarse), np.append(band, laser_band[laser])
        values, sd = np.append(values, excitation), np.append(sd, 0 * sd)
        point, view, laser = np.tile([point, view, laser], 2)

    _, first, row = np.unique((band * (laser.max() + 1) + laser) * len(site) + patch, True, True)
    trusted = sd <= DOUBTFUL_SD * ndimage.median(sd, row, np.arange(len(first)))[row]
    pool = sparse.csr_array(one_hot(row).T * (trusted / np.bincount(row, trusted)[row]))
    pool.eliminate_zeros()
    view_shares = (pool @ one_hot(view)).toarray().astype(np.float32)
    pooled = band[first], laser[first], view_shares, pool @ values, pool**2 @ sd**2
    return Rows(bands, laser_band, points_mm, point, view, row, pool, *pooled)


def one_hot(indices: Integers) -> sparse.csr_array:
    """A row for each index, with a one in that column."""
    return sparse.csr_array((np.ones(len(indices)), indices, np.arange(len(indices) + 1)))


def _bands(measurement: Measurement) -> tuple[tuple[Band, ...], Integers, Integers]:
    """The bands, and which of them each row and each laser is in."""
    unknown = np.zeros(len(measurement.points_mm))
    columns = measurement.wavelength_nm, measurement.bandwidth_nm
    stated = np.column_stack([unknown if each is None else each for each in columns])
    distinct, band = np.unique(stated @ [1, 1j], return_inverse=True)
    bands = [Band(each.real or None, each.imag) for each in distinct.tolist()]
    if not isinstance(spots := measurement.excitation, LaserSpots):
        return tuple(bands), band, np.zeros(0, int)
    laser_nm = 0 * spots.entry_mm[:, 0] if spots.wavelength_nm is None else spots.wavelength_nm
    distinct, laser_band = np.unique(laser_nm, return_inverse=True)
    lasers = [Band(nm or None, is_laser=True) for nm in distinct.tolist()]
    return (*bands, *lasers), band, laser_band + len(bands)


def _patches(points_mm: Floats, group: Integers, weights: Floats, count: int) -> Integers:
    """Halve the patch with the greatest weighted spread, again and again. Groups stay apart."""

    def entry(members: Integers) -> tuple[float, int, Integers, Floats]:
        offsets_mm = points_mm[members] - points_mm[members].mean(axis=0)
        spread_mm2 = np.mean(offsets_mm**2) * 3
        worth = weights[members].sum() * spread_mm2 * (spread_mm2 > SMALLEST_PATCH_MM**2)
        return -worth, int(members[0]), members, offsets_mm

    heap = sorted(entry(np.flatnonzero(group == each)) for each in np.unique(group))
    while len(heap) < count and heap[0][0] < 0:
        _, _, members, offsets_mm = heapq.heappop(heap)
        beyond = offsets_mm @ np.linalg.eigh(offsets_mm.T @ offsets_mm)[1][:, -1] > 0
        heapq.heappush(heap, entry(members[beyond]))
        heapq.heappush(heap, entry(members[~beyond]))
    patch = np.zeros(len(points_mm), int)
    for number, (_, _, members, _) in enumerate(heap):
        patch[members] = number
    return patch
