"""Flux on the skin as a table, one row for each point and laser spot."""

from pathlib import Path

import numpy as np

from recon.errors import InputError
from recon.formats.table import read_table
from recon.measurement import LaserSpots, Measurement

POINT = ("x_mm", "y_mm", "z_mm")
LASER = ("laser_x_mm", "laser_y_mm", "laser_z_mm")


def read_flux_table(path: Path) -> Measurement:
    table = read_table(path, (*POINT, "flux"), (*LASER, "excitation", "sd"))
    columns = table.columns
    if "sd" in columns:
        table.require("sd", columns["sd"] > 0, "above zero")
    points, flux, sd = table.stack(POINT), columns["flux"], columns.get("sd")
    if not any(name in columns for name in (*LASER, "excitation")):
        return Measurement(points, flux, sd)
    if missing := [name for name in LASER if name not in columns]:
        raise InputError(f"{path}: is an FMT table, but its header lacks {', '.join(missing)}.")
    spots, view = np.unique(table.stack(LASER), axis=0, return_inverse=True)
    return Measurement(points, flux, sd, LaserSpots(spots), view, columns.get("excitation"))
