"""Values on a grid of cubic voxels."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from recon.arrays import Floats

Space = Literal["RAS", "LPS"]  # the coordinates of NIfTI, and those of DICOM


def between(given: Space, wanted: Space) -> Floats:
    """The 4 x 4 turn from one's coordinates to the other's."""
    return np.eye(4) if given == wanted else np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Volume:
    """Cubic voxels. `values[i, j, k]` is centred on `origin_mm + voxel_mm * (i, j, k)`."""

    values: NDArray[Any]
    origin_mm: Floats
    voxel_mm: float

    @property
    def affine(self) -> Floats:
        """The matrix that maps the index (i, j, k, 1) to a voxel's centre in mm."""
        affine = np.diag([self.voxel_mm] * 3 + [1.0])
        affine[:3, 3] = self.origin_mm
        return affine

    @property
    def axes_mm(self) -> tuple[Floats, ...]:
        """The x, y and z of the voxel centres, shaped to broadcast against `values`."""
        steps = (np.arange(count) * self.voxel_mm for count in self.values.shape)
        return np.ix_(*(start + step for start, step in zip(self.origin_mm, steps, strict=True)))

    def centers_mm(self, indices: NDArray[Any]) -> Floats:
        return self.origin_mm + self.voxel_mm * indices

    def holds(self, point_mm: Floats) -> bool:
        index = np.rint((point_mm - self.origin_mm) / self.voxel_mm)
        return bool(((index >= 0) & (index < self.values.shape)).all())

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        corner = np.array([span.start or 0 for span in box])
        return Volume(self.values[box], self.centers_mm(corner), self.voxel_mm)

    def at(self, points_mm: Floats) -> Floats:
        """Interpolate linearly. Beyond the grid, the value at its edge is used."""
        return self._sample(points_mm, order=1, dtype=np.float64)

    def nearest(self, points_mm: Floats) -> NDArray[Any]:
        return self._sample(points_mm, order=0, dtype=self.values.dtype)

    def _sample(self, points_mm: Floats, order: int, dtype: Any) -> NDArray[Any]:
        indices = np.moveaxis((points_mm - self.origin_mm) / self.voxel_mm, -1, 0)
        return ndimage.map_coordinates(self.values, indices, dtype, order=order, mode="nearest")
