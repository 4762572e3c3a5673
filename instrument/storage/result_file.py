"""The result file: HDF5 with a format version. docs/reference/result-file.md lists its contents."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import ndimage

from recon.anatomy.body import Anatomy, anatomy_from_labels
from recon.anatomy.mesh import Mesh
from recon.anatomy.tissue import Optics, Tissue
from recon.emission import Spectrum
from recon.errors import InputError
from recon.formats.guard import MAX_ARRAY_BYTES, reading
from recon.image import Posterior, Uptake, image_of_nodes
from recon.measurement import LaserSpots, Measurement, SampledExcitation
from recon.priors import Priors
from recon.regions import organ_amounts
from recon.result import Amount, Check, Result, Source
from recon.volume import Volume

FORMAT = "lumitomo result"
FORMAT_VERSION = 2
_SCALARS = ("method", "amount_unit", "background_concentration", "attenuation_scale", "misfit")
_ROWS = (
    *("points_mm", "flux_nw_per_mm2", "sd_nw_per_mm2", "view", "laser_flux_nw_per_mm2"),
    *("toward_camera", "wavelength_nm", "bandwidth_nm"),
)
_LASER = ("laser_entry_mm", "laser_directions", "laser_wavelength_nm")
_STUDY = ("group", "time_point", "weight_g", "injected_ug")
_PACKED = {"compression": "gzip", "compression_opts": 1, "shuffle": True}


def write_result(path: Path, result: Result) -> None:
    with h5py.File(path, "w") as file:
        file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION)
        file.attrs.update({name: getattr(result, name) for name in _SCALARS})
        if result.animal_axes is not None:
            file.attrs["animal_axes"] = result.animal_axes
        file["about"] = json.dumps(_about(result))
        _put(file, "sources", source_columns(result.sources))
        _put(file, "mesh", mesh_arrays(result))
        _put(file, "measurement", _measurement_arrays(result))
        if result.posterior:
            _put(file, "posterior", {"covariance": result.posterior.covariance})
        volumes = {"labels": result.anatomy.labels, "skin_distance_mm": result.anatomy.skin}
        volumes |= {"image": result.image, "image_sd": result.image_sd}
        for name, volume in (volumes | {"detection_limit": result.detection_limit}).items():
            if volume:
                _put_volume(file, name, volume, **_PACKED)
        if result.ct:
            _put_volume(file, "ct_per_mm", result.ct)  # noise does not compress


def read_result(path: Path) -> Result:
    """Read a `result.h5` of any format version."""
    with reading(path, "a result file", MAX_ARRAY_BYTES), h5py.File(path) as file:
        if file.attrs.get("format") != FORMAT:
            raise InputError(f"{path}: is not a lumitomo result file.")
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{path}: has format version {version}. Update lumitomo to read it.")
        about, nodes = json.loads(file["about"][()]), _get(file, "mesh")
        anatomy = _read_anatomy(file, about)
        mesh = Mesh(nodes["nodes_mm"], nodes["tetrahedra"], nodes["regions"])
        # Version 1 has the probe at the mesh's nodes alone.
        image, image_sd = (
            _get_volume(file, name) or image_of_nodes(mesh, nodes[at_nodes], anatomy.labels)
            for name, at_nodes in (("image", "concentration"), ("image_sd", "concentration_sd"))
        )
        result = Result(
            sources=_read_sources(_get(file, "sources"), about["source_shapes"]),
            organs={name: Amount(**each) for name, each in about.get("organs", {}).items()},
            anatomy=anatomy,
            measurement=_read_measurement(_get(file, "measurement"), mesh, about.get("normalise")),
            image=image,
            image_sd=image_sd,
            mesh=mesh,
            concentration=nodes["concentration"],
            concentration_sd=nodes["concentration_sd"],
            predicted_flux_nw_per_mm2=file["measurement/predicted_flux_nw_per_mm2"][()],
            warnings=tuple(about["warnings"]),
            detection_limit=_get_volume(file, "detection_limit"),
            posterior=_read_posterior(file, about),
            priors=_read_priors(about.get("priors")),
            prior_scales=about.get("prior_scales", {}),
            ct=_get_volume(file, "ct_per_mm"),
            checks=tuple(Check(**check) for check in about["checks"]),
            animal_axes=file.attrs.get("animal_axes"),
            space=about.get("space", "RAS"),
            **{name: about[name] for name in ("subject", "note", "dose_mgy", "provenance")},
            **{name: about[name] for name in _STUDY if name in about},
            injected_at=(moment := about.get("injected_at")) and datetime.fromisoformat(moment),
            **{name: np.asarray(file.attrs[name]).item() for name in _SCALARS},
        )
        return result if "organs" in about else replace(result, organs=organ_amounts(result))


def source_columns(sources: tuple[Source, ...]) -> dict[str, Any]:
    """One row for each source. An unknown volume is NaN."""
    return {
        "center_mm": np.reshape([source.center_mm for source in sources], (-1, 3)),
        "center_sd_mm": np.reshape([source.center_sd_mm for source in sources], (-1, 3)),
        "amount": np.array([source.amount for source in sources], float),
        "amount_sd": np.array([source.amount_sd for source in sources], float),
        "volume_mm3": np.array([source.volume_mm3 for source in sources], float),
    }


def mesh_arrays(result: Result) -> dict[str, Any]:
    return {
        "nodes_mm": result.mesh.nodes_mm,
        "tetrahedra": result.mesh.tetrahedra.astype(np.int32),
        "regions": result.mesh.regions.astype(np.int32),
        "concentration": result.concentration,
        "concentration_sd": result.concentration_sd,
    }


def _about(result: Result) -> dict[str, Any]:
    uptakes = result.posterior.uptakes if result.posterior else ()
    return {
        "subject": result.subject,
        "note": result.note,
        **{name: getattr(result, name) for name in _STUDY},
        "injected_at": result.injected_at and result.injected_at.isoformat(),
        "dose_mgy": result.dose_mgy,
        "space": result.space,
        "provenance": dict(result.provenance),
        "checks": [asdict(check) | {"passed": bool(check.passed)} for check in result.checks],
        "warnings": result.warnings,
        "source_shapes": [source.shape for source in result.sources],
        "organs": {name: asdict(each) for name, each in result.organs.items()},
        "uptakes": [each._asdict() | {"parameters": each.parameters.tolist()} for each in uptakes],
        "priors": result.priors and asdict(result.priors),
        "prior_scales": dict(result.prior_scales),
        "normalise": result.measurement.normalise,
        "tissues": [asdict(tissue) for tissue in result.anatomy.tissues],
        "refractive_index": result.anatomy.refractive_index,
        "anisotropy": result.anatomy.anisotropy,
        "is_rough": result.anatomy.is_rough,
    }


def _measurement_arrays(result: Result) -> dict[str, Any]:
    measurement, excitation = result.measurement, result.measurement.excitation
    arrays = {name: getattr(measurement, name) for name in _ROWS}
    arrays["predicted_flux_nw_per_mm2"] = result.predicted_flux_nw_per_mm2
    if spectrum := measurement.spectrum:
        arrays["spectrum"] = np.array([spectrum.wavelength_nm, spectrum.power])
    if isinstance(excitation, LaserSpots):
        arrays.update(zip(_LASER, vars(excitation).values(), strict=True))
    elif excitation:
        arrays["xray_beams"] = excitation.at(result.mesh.nodes_mm).astype(np.float32)
    return arrays


def _read_measurement(arrays: dict[str, Any], mesh: Mesh, normalise: bool | None) -> Measurement:
    rows = {name: arrays[name] for name in _ROWS if name in arrays}
    if "spectrum" in arrays:
        rows["spectrum"] = Spectrum(*arrays["spectrum"])
    if "laser_entry_mm" in arrays:
        rows["excitation"] = LaserSpots(arrays["laser_entry_mm"], *map(arrays.get, _LASER[1:]))
    if "xray_beams" in arrays:
        rows["excitation"] = SampledExcitation(mesh.nodes_mm, arrays["xray_beams"])
    return Measurement(**rows, normalise=normalise)


def _read_sources(arrays: dict[str, Any], shapes: list[str]) -> tuple[Source, ...]:
    columns = {name: values.tolist() for name, values in arrays.items()}
    return tuple(
        Source(
            tuple(columns["center_mm"][k]),
            tuple(columns["center_sd_mm"][k]),
            columns["amount"][k],
            columns["amount_sd"][k],
            None if np.isnan(columns["volume_mm3"][k]) else columns["volume_mm3"][k],
            shape,
        )
        for k, shape in enumerate(shapes)
    )


def _read_posterior(file: h5py.File, about: dict[str, Any]) -> Posterior | None:
    if "posterior" not in file:
        return None
    uptakes = (
        Uptake(**each | {"parameters": np.array(each["parameters"])}) for each in about["uptakes"]
    )
    return Posterior(tuple(uptakes), file["posterior/covariance"][()])


def _read_priors(values: dict[str, Any] | None) -> Priors | None:
    if not values:
        return None
    values["field_lengths_mm"] = tuple(values["field_lengths_mm"])
    return Priors(**values)


def _read_anatomy(file: h5py.File, about: dict[str, Any]) -> Anatomy:
    tissues = tuple(
        Tissue(
            **each
            | {band: each[band] and Optics(**each[band]) for band in ("emission", "excitation")}
        )
        for each in about["tissues"]
    )
    labels, skin = _get_volume(file, "labels"), _get_volume(file, "skin_distance_mm")
    assert labels
    material = tissues, about["refractive_index"], about["anisotropy"]
    if skin is None:  # version 1
        return anatomy_from_labels(labels, *material)
    return Anatomy(labels, skin, *material, about["is_rough"])


def _put(file: h5py.File, group: str, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        if values is not None:
            file.create_dataset(f"{group}/{name}", data=values, **(_PACKED if len(values) else {}))


def _get(file: h5py.File, group: str) -> dict[str, Any]:
    return {name: dataset[()] for name, dataset in file[group].items()}


def _put_volume(file: h5py.File, name: str, volume: Volume, **storage: Any) -> None:
    """Only the box that is not zero is written. The rest reads as zero."""
    values = volume.values
    dataset = file.create_dataset(name, values.shape, values.dtype, **storage)
    dataset.attrs.update(origin_mm=volume.origin_mm, voxel_mm=volume.voxel_mm)
    for box in ndimage.find_objects((values != 0).view(np.uint8)):
        dataset[box] = values[box]


def _get_volume(file: h5py.File, name: str) -> Volume | None:
    if name not in file:
        return None
    dataset = file[name]
    return Volume(dataset[()], dataset.attrs["origin_mm"], float(dataset.attrs["voxel_mm"]))
