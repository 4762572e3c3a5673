"""Names for the arrays that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Vector = tuple[float, float, float]


def unit(vectors: Floats) -> Floats:
    """Scale to length one along the last axis. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def tangents(normals: Floats) -> Floats:
    """Two unit vectors across each, (normals, 2, 3)."""
    across = unit(np.cross(normals, (0.01, 0.02, 1.0)))
    return np.stack([across, np.cross(normals, across)], axis=1)


def as_vector(values: Floats) -> Vector:
    x, y, z = values.tolist()
    return x, y, z
