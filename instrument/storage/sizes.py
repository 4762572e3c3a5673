"""How much disk a scan takes beyond its frames. Tests hold these to what is really written."""

import math

from instrument.settings.bench.model import Bench
from instrument.settings.protocol.model import Ct
from instrument.storage.calibration_store import newest

VALUE_BYTES = 4
LARGEST_CT = 256
PIXELS_PER_VOXEL = 1.6
PACKED_SHARE = 0.73  # of a CT alone, which is compressed
REPORT_BYTES = 2_500_000  # with the mesh and the exports


def ct_size(columns: int) -> int:
    """The voxels along each side of the CT in a result that has sources."""
    return min(round(columns / PIXELS_PER_VOXEL), LARGEST_CT)


def calibration_bytes(bench: Bench) -> int:
    """Each scan gets a copy of the panel's dark and flat and the camera's flat, all unbinned."""
    if not (bench.detectors_emulated or newest(bench, "detectors")):
        return 0
    return VALUE_BYTES * (2 * math.prod(bench.panel.shape(1)) + math.prod(bench.camera.shape(1)))


def result_bytes(bench: Bench, acquisition: Ct) -> int:
    _, columns = bench.panel.shape(acquisition.panel_binning)
    if not acquisition.uses_camera:
        return round(PACKED_SHARE * VALUE_BYTES * min(columns, LARGEST_CT) ** 3)
    return VALUE_BYTES * ct_size(columns) ** 3 + REPORT_BYTES
