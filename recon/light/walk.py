"""The random walk of one photon: the compiled core of the Monte Carlo. Lengths are in voxels."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats, Integers, Vector
from recon.light.phase import TABLE_SIZE

# A cell holds its tissue in the low byte. The high byte is its clearance, or marks the skin.
AT_SKIN = 255
EXIT_FIELDS = 10  # position, direction, normal, weight

ROULETTE_DEPTH = 4.6  # optical depth at which the weight is 1%
ROULETTE_ODDS = 4
MAX_STEPS = 1_000_000
NUDGE = 1e-4

kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


class Tables(NamedTuple):
    """What the walk looks up. Rows of `draws`: cos and sin of deflection and azimuth, free path."""

    cells: Integers
    skin: Floats
    mua: Floats
    mus: Floats
    draws: Floats
    reflectance: Floats
    refractive_index: float


@kernel
def walk_photons(
    tables: Tables,
    starts: Floats,
    directions: Floats,
    first: int,
    seed: int,
    exits: Floats,
    fluence: Floats,
    fluence_per_voxel: float,
) -> None:
    """Fill a row of `exits` for each photon from `first` on. A zero direction means isotropic."""
    for row in range(len(exits)):
        photon = first + row
        start = photon % len(starts)
        state = _mix(np.uint64(seed) * np.uint64(1 << 40) + np.uint64(photon))
        position = (starts[start, 0], starts[start, 1], starts[start, 2])
        direction = (directions[start, 0], directions[start, 1], directions[start, 2])
        if _dot(direction, direction) == 0:
            cosine = 2 * _uniform(state, 0) - 1
            turn = 2 * math.pi * _uniform(state, 32)
            sine = math.sqrt(1 - cosine**2)
            direction = (sine * math.cos(turn), sine * math.sin(turn), cosine)
        _walk(tables, position, direction, state, exits[row], fluence, fluence_per_voxel)


@kernel
def _walk(
    tables: Tables,
    position: Vector,
    direction: Vector,
    state: np.uint64,
    exit_row: Floats,
    fluence: Floats,
    fluence_per_voxel: float,
) -> None:
    cells, skin, draws = tables.cells, tables.skin, tables.draws
    state, bits = _draw(state)
    path = float(draws[_entry(bits, 20), 4])  # in scattering lengths, to the next collision
    depth = 0.0  # the weight is exp(-depth)
    room = 0.0  # how far the photon may go before it must look where it is
    mua = mus = free_path = 0.0
    at_skin = False
    for _ in range(MAX_STEPS):
        state, bits = _draw(state)
        if path * free_path >= room:
            cell = cells[int(position[0] + 0.5), int(position[1] + 0.5), int(position[2] + 0.5)]
            tissue, clearance = cell & 255, cell >> 8
            if tissue == 0:
                return
            mua, mus = tables.mua[tissue], tables.mus[tissue]
            free_path = 1 / mus
            at_skin = clearance == AT_SKIN
            room = _to_face(position, direction) if at_skin or clearance == 0 else float(clearance)
            near_face = at_skin or clearance == 0
        else:
            near_face = False
        collides = path * free_path < room
        step = path * free_path if collides else room

        crosses = False
        if at_skin:
            height = _height(skin, _along(position, direction, step))
            if height > 0:
                below = min(_height(skin, position), 0.0)
                step *= below / (below - height)
                crosses, collides = True, False

        if fluence.size:
            part = step * _uniform(bits, 32)
            x, y, z = _along(position, direction, part)
            scale = fluence_per_voxel
            i, j, k = int((x + 0.5) * scale), int((y + 0.5) * scale), int((z + 0.5) * scale)
            fluence[i, j, k] += step * math.exp(-depth - mua * part)
        position = _along(position, direction, step)
        depth += mua * step
        room = 0.0 if near_face else room - step

        if collides:
            direction = _scatter(direction, draws, bits)
            path = float(draws[_entry(bits, 20), 4])
        else:
            path = max(path - step * mus, 0.0)
        if crosses:
            normal = _normal(skin, position)
            cosine = _dot(direction, normal)
            if cosine > 0:
                if _uniform(bits, 0) >= tables.reflectance[int(cosine * (TABLE_SIZE - 1))]:
                    leaving = _refract(direction, normal, tables.refractive_index)
                    for axis in range(3):
                        exit_row[axis] = position[axis]
                        exit_row[3 + axis] = leaving[axis]
                        exit_row[6 + axis] = normal[axis]
                    exit_row[9] = math.exp(-depth)
                    return
                direction = _along(direction, normal, -2 * cosine)
            position = _along(position, normal, -0.01 - max(_height(skin, position), 0.0))
        if depth > ROULETTE_DEPTH:
            state, bits = _draw(state)
            if _uniform(bits, 0) * ROULETTE_ODDS > 1:
                return
            depth -= math.log(ROULETTE_ODDS)


@kernel
def _scatter(direction: Vector, draws: Floats, bits: np.uint64) -> Vector:
    """Turn about the direction, in the branchless frame of Duff et al. (JCGT 6:1, 2017)."""
    deflection, azimuth = _entry(bits, 0), _entry(bits, 10)
    ahead, aside = draws[deflection, 0], draws[deflection, 1]
    u, v = aside * draws[azimuth, 2], aside * draws[azimuth, 3]
    x, y, z = direction
    sign = math.copysign(1.0, z)
    across = u * x + v * y
    along = ahead - across / (1 + abs(z))
    return u + along * x, v + along * y, ahead * z - sign * across


@kernel
def _refract(direction: Vector, normal: Vector, index: float) -> Vector:
    cosine = _dot(direction, normal)
    cos_outside = math.sqrt(max(1 - index**2 * (1 - cosine**2), 0.0))
    stretched = _along((0.0, 0.0, 0.0), direction, index)
    return _along(stretched, normal, cos_outside - index * cosine)


@kernel
def _to_face(position: Vector, direction: Vector) -> float:
    """The distance to just inside the next voxel."""
    nearest = 2.0
    for axis in range(3):
        offset = position[axis] - int(position[axis] + 0.5)
        ahead = 0.5 - math.copysign(1.0, direction[axis]) * offset
        nearest = min(nearest, ahead / (abs(direction[axis]) + 1e-12))
    return nearest + NUDGE


@kernel
def _height(skin: NDArray[Any], position: Vector) -> float:
    """The height above the skin, interpolated linearly."""
    i, j, k = int(position[0]), int(position[1]), int(position[2])
    u, v, w = position[0] - i, position[1] - j, position[2] - k
    total = 0.0
    for a in range(2):
        for b in range(2):
            column = skin[i + a, j + b, k] * (1 - w) + skin[i + a, j + b, k + 1] * w
            total += (u if a else 1 - u) * (v if b else 1 - v) * column
    return total


@kernel
def _normal(skin: NDArray[Any], position: Vector) -> Vector:
    x, y, z = position
    slope = (
        _height(skin, (x + 0.5, y, z)) - _height(skin, (x - 0.5, y, z)),
        _height(skin, (x, y + 0.5, z)) - _height(skin, (x, y - 0.5, z)),
        _height(skin, (x, y, z + 0.5)) - _height(skin, (x, y, z - 0.5)),
    )
    return _along((0.0, 0.0, 0.0), slope, 1 / math.sqrt(_dot(slope, slope) + 1e-30))


@kernel
def _along(start: Vector, direction: Vector, length: float) -> Vector:
    x, y, z = start
    return x + length * direction[0], y + length * direction[1], z + length * direction[2]


@kernel
def _dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@kernel
def _draw(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """SplitMix64: the next state, and 64 random bits. Each photon has a stream of its own."""
    state += np.uint64(0x9E3779B97F4A7C15)
    return state, _mix(state)


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _entry(bits: np.uint64, shift: int) -> np.uint64:
    return (bits >> np.uint64(shift)) & np.uint64(TABLE_SIZE - 1)


@kernel
def _uniform(bits: np.uint64, shift: int) -> float:
    return float(np.int64((bits >> np.uint64(shift)) & np.uint64(2**32 - 1))) / 2**32
