"""Reconstructs flux that was measured elsewhere: a flux table, or NIRFAST's fibre data."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from instrument.processing.body import atlas_check
from instrument.processing.options import Options
from recon.anatomy.body import Anatomy, anatomy_from_mesh
from recon.errors import InputError, blame
from recon.formats import nirfast
from recon.formats.flux_table import read_flux_table
from recon.formats.meshes import read_mesh
from recon.formats.model_file import Model, read_model_whole
from recon.measurement import LaserSpots, Measurement
from recon.reconstruct import reconstruct
from recon.result import ARBITRARY_UNIT, Check, Result
from recon.volume import Volume

FIBRE_DATA_SUFFIX = ".paa"
BED_CLEARANCE_MM = 1.0


def reconstruct_table(model: Path, flux: Path, options: Options) -> Result:
    """A model file with a flux table, or a file of a NIRFAST mesh with its .paa data."""
    has_fibres = flux.suffix.lower() == FIBRE_DATA_SUFFIX
    if has_fibres and not nirfast.is_mesh(model):
        raise InputError(
            f"{flux}: fibre data need their NIRFAST mesh as the model: its .node file."
        )
    measurement = _read_fibres(model, flux) if has_fibres else read_flux_table(flux)
    anatomy, segmentation, space = (
        Model(_read_nirfast_body(model)) if nirfast.is_mesh(model) else read_model_whole(model)
    )
    checks: tuple[Check, ...] = ()
    if segmentation:
        measurement, bed = _clear_of_bed(measurement, segmentation.holder)
        checks = atlas_check(segmentation.failure), bed
    measurement = replace(measurement, spectrum=options.probe_spectrum())
    with blame(f"{flux} on {model}"):
        result = reconstruct(anatomy, measurement, options.method, options.concentration)
    if has_fibres:  # the two channels' gains are unknown
        result = replace(result, amount_unit=ARBITRARY_UNIT)
    provenance = {"model": _identify(model), "flux": _identify(flux)}
    return replace(result, checks=checks, provenance=provenance | options.provenance, space=space)


def find_fibre_study(folder: Path) -> tuple[Path, Path] | None:
    """The mesh and the data, if the folder holds a NIRFAST study."""
    meshes, data = (
        [each for each in folder.glob("*") if each.suffix.lower() == suffix]
        for suffix in (".node", FIBRE_DATA_SUFFIX)
    )
    if len(meshes) == len(data) == 1:
        return meshes[0], data[0]
    if meshes or data:
        raise InputError(
            f"{folder}: holds {len(meshes)} NIRFAST meshes and {len(data)} data files. "
            "Name one of each with --model MESH.node --flux DATA.paa."
        )
    return None


def _clear_of_bed(measurement: Measurement, holder: Volume) -> tuple[Measurement, Check]:
    """Skin that lies on the bed can't be seen, or not as if it faced air."""
    clear = holder.at(measurement.points_mm) > BED_CLEARANCE_MM
    columns = vars(measurement).items()
    kept: dict[str, Any] = {
        name: each[clear] for name, each in columns if isinstance(each, np.ndarray)
    }
    detail = f"{np.sum(~clear):,} of {len(clear):,} rows lie on the bed, and are not used"
    return replace(measurement, **kept), Check("Bed", bool(clear.mean() > 0.5), detail)


def _read_nirfast_body(path: Path) -> Anatomy:
    mesh = read_mesh(path)
    by_region, refractive_index = nirfast.read_tissues(path)
    tissues = list(dict.fromkeys(by_region.values()))
    numbers = np.array([tissues.index(by_region[region]) + 1 for region in mesh.regions.tolist()])
    with blame(path):
        return anatomy_from_mesh(replace(mesh, regions=numbers), tissues, refractive_index)


def _read_fibres(mesh: Path, data: Path) -> Measurement:
    optodes = nirfast.read_optodes(mesh, data)
    return Measurement(
        optodes.detectors_mm,
        optodes.fluorescence,
        excitation=LaserSpots(optodes.sources_mm),
        view=optodes.source,
        laser_flux_nw_per_mm2=optodes.excitation,
        normalise=True,  # each fibre's coupling is unknown
    )


def _identify(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.resolve()} (SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}…)"
