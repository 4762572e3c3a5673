"""Images for ParaView, through pyvista."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recon.arrays import Floats


def write_vti(path: Path, name: str, values: NDArray[Any], affine_mm: Floats) -> None:
    """VTK's NIfTI reader drops the affine, and its own image format keeps it."""
    import pyvista

    spacing_mm = np.linalg.norm(affine_mm[:3, :3], axis=0)
    image = pyvista.ImageData(dimensions=values.shape, spacing=spacing_mm, origin=affine_mm[:3, 3])
    image.direction_matrix = affine_mm[:3, :3] / spacing_mm
    image.point_data[name] = values.ravel(order="F")
    try:
        with pyvista.VtkErrorCatcher(raise_errors=True, send_to_logging=False):
            image.save(path)
    except RuntimeError as error:  # VTK itself only logs a failure, such as a full disk.
        raise OSError(f"{path}: could not be written: {error}") from error
