"""Uptakes that are free to move and grow: balls and ellipsoids, as clouds of equal points."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np

from recon.anatomy.body import Anatomy
from recon.arrays import Floats
from recon.forward.meshed_body import MeshedBody

POINTS_PER_NODE, LEAST_POINTS = 8, 64
TRANSPORT_POINTS = 8000
DIFFERENCE_STEP = 0.02
SOFT_SKIN_MM = 0.5
CENTER_SD_MM = 8.0
USUAL_RADIUS_MM, COMPACT_RADIUS_MM = 1.2, 3.0
LOW_DISCREPANCY_ROOT = 1.2207440846  # of x⁴ = x + 1: its powers step evenly through a cube
LARGEST_SHARE = 0.2  # of the body


@dataclass(frozen=True, eq=False)
class Blob(ABC):
    """The image of the unit ball. Its parameters begin with its centre in mm."""

    parameters: Floats

    is_glow: ClassVar[bool] = False
    name: ClassVar[str]
    size_prior_mean: ClassVar[Floats]
    size_prior_sd: ClassVar[Floats]

    @staticmethod
    @abstractmethod
    def stretch_of(size: Floats) -> Floats: ...

    @property
    def center_mm(self) -> Floats:
        return self.parameters[:3]

    @property
    def stretch_mm(self) -> Floats:
        return self.stretch_of(self.parameters[3:])

    @property
    def volume_mm3(self) -> float:
        return 4 / 3 * np.pi * float(np.linalg.det(self.stretch_mm))

    def fits_in(self, anatomy: Anatomy) -> bool:
        """Anything larger could only mimic the glow."""
        small = self.volume_mm3 < LARGEST_SHARE * anatomy.volume_mm3
        return small and bool(anatomy.contains(self.center_mm[None]))

    def prior(self) -> tuple[Floats, Floats]:
        """Means and standard deviations. The centre's is only a price, and does not pull."""
        mean = np.append(self.center_mm, self.size_prior_mean)
        return mean, np.append([CENTER_SD_MM] * 3, self.size_prior_sd)

    def moved(self, step: Floats) -> Self:
        return replace(self, parameters=self.parameters + step)

    def cloud_mm(self, body: MeshedBody) -> Floats:
        """The points that lie inside the body."""
        points_mm = self._points_mm(self.parameters, TRANSPORT_POINTS)
        inside = body.anatomy.contains(points_mm)
        return points_mm[inside] if inside.any() else self.center_mm[None]

    def loads(self, body: MeshedBody) -> Floats:
        """A column for a unit amount, then one for its derivative by each parameter."""
        mesh, count = body.mesh, self._fit_points(body)
        steps = DIFFERENCE_STEP * np.eye(len(self.parameters) + 1)[:, 1:]
        points_mm = np.array([self._points_mm(self.parameters + step, count) for step in steps])
        tetrahedra, weights = mesh.locate(points_mm[0], tolerance=2)
        moves_mm = (points_mm - points_mm[0]).transpose(1, 2, 0)
        inside = np.clip(0.5 - body.anatomy.skin.at(points_mm).T / SOFT_SKIN_MM, 1e-6, 1)
        moved_weights = weights[:, :, None] + mesh.gradients_per_mm[tetrahedra] @ moves_mm
        shares = moved_weights * inside[:, None] * (tetrahedra >= 0)[:, None, None]
        shares = shares.reshape(4 * count, -1)
        shares /= shares.sum(axis=0) + 1e-30
        shares[:, 1:] = (shares[:, 1:] - shares[:, :1]) / DIFFERENCE_STEP
        corners = mesh.tetrahedra[tetrahedra].ravel()
        return np.column_stack([np.bincount(corners, row, len(mesh.nodes_mm)) for row in shares.T])

    def _fit_points(self, body: MeshedBody) -> int:
        """More points for a blob that covers more nodes, or its derivatives would be rough."""
        nodes = self.volume_mm3 / body.mesh.node_volumes_mm3.mean()
        return int(2 ** np.clip(np.round(np.log2(POINTS_PER_NODE * nodes + LEAST_POINTS)), 0, 11))

    def _points_mm(self, parameters: Floats, count: int) -> Floats:
        return parameters[:3] + unit_ball(count) @ self.stretch_of(parameters[3:])


class Ball(Blob):
    """Its size is the logarithm of its radius: between 0.4 and 4 mm, at two deviations."""

    name = "compact"
    size_prior_mean, size_prior_sd = np.log([USUAL_RADIUS_MM]), np.array([0.6])

    @property
    def is_compact(self) -> bool:
        return bool(np.exp(self.parameters[3]) < COMPACT_RADIUS_MM)

    @classmethod
    def at(cls, center_mm: Floats, radius_mm: float = USUAL_RADIUS_MM) -> Self:
        return cls(np.append(center_mm, np.log(radius_mm)))

    def relaxed(self, body: MeshedBody) -> Self:
        """Halfway back to the usual size, about the centre of the part that is in the body.

        A size is barely in the data, and a mesh makes it seem better known than it is. Pulled
        back before each correction, only a size that the data ask for again and again stays.
        """
        size = (self.size_prior_mean + self.parameters[3]) / 2
        return replace(self, parameters=np.append(self.cloud_mm(body).mean(axis=0), size))

    @staticmethod
    def stretch_of(size: Floats) -> Floats:
        return np.exp(size[0]) * np.eye(3)


class Ellipsoid(Blob):
    """Its size is the upper triangle of the logarithm of its stretch."""

    name = "extended"
    size_prior_mean = np.log(2.5) * np.eye(3)[np.triu_indices(3)]
    size_prior_sd = np.full(6, 0.7)

    @classmethod
    def like(cls, center_mm: Floats, covariance_mm2: Floats) -> Self:
        variances_mm2, axes = np.linalg.eigh(covariance_mm2)
        logarithm = axes * np.log(5 * np.maximum(variances_mm2, 0.05)) / 2 @ axes.T
        return cls(np.append(center_mm, logarithm[np.triu_indices(3)]))

    @staticmethod
    def stretch_of(size: Floats) -> Floats:
        logarithms, axes = np.linalg.eigh(size[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]])
        return axes * np.exp(logarithms) @ axes.T


@cache
def unit_ball(count: int) -> Floats:
    """Points that fill the unit ball evenly, with its exact mean and covariance."""
    strides = LOW_DISCREPANCY_ROOT ** -np.arange(1.0, 4)
    height, turn, volume = (0.5 + np.outer(strides, range(count // 2))) % 1
    across, angle = np.sqrt(1 - height**2), 2 * np.pi * turn
    half = np.cbrt(volume) * [across * np.cos(angle), across * np.sin(angle), height]
    points = np.hstack([half, -half]).T
    return points @ np.linalg.inv(np.linalg.cholesky(5 * points.T @ points / count)).T
