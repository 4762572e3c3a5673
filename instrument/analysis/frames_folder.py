"""Makes a scan file of a folder of frames that another instrument took."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from drivers import settings
from instrument.analysis.frame_series import FrameSeries
from instrument.analysis.frames_file import CameraFrames, DetectorFrames, FramesFile
from instrument.bench.model import Bench
from instrument.pipeline.attachments import scan_attachments
from instrument.protocol.files import with_model_found
from instrument.protocol.model import Acquisition, Ct, Fmt, Xlct
from instrument.scanfile.frames import DETECTORS, Detector, Frame, Kind, Reading
from instrument.scanfile.layout import Header, Slots
from instrument.scanfile.writer import write_scan
from recon.errors import InputError, blame
from recon.tomlfile import read_toml, validate

BENCH_NAME = "converted frames"
EMISSION_SLOT, EXCITATION_SLOT = 1, 2


@dataclass(frozen=True)
class _Part:
    detector: Detector
    series: FrameSeries
    readings: Sequence[Reading]


def convert_frames(description: Path, scan: Path) -> None:
    stated = read_toml(description, FramesFile)
    subject = with_model_found(stated.subject, description)
    with blame(description):
        parts = _panel_parts(description.parent, stated)
        if stated.camera:
            parts += _camera_parts(description.parent, stated, stated.camera)
        slots = {
            d: _slots(own) for d in DETECTORS if (own := [p for p in parts if p.detector == d])
        }
        saved = datetime.fromtimestamp(parts[0].series.paths[0].stat().st_mtime)
        header = Header(
            bench=_bench(stated, slots),
            acquisition=_acquisition(stated, parts),
            subject=subject,
            started=(stated.started or saved).astimezone(),
        )
        frames = (
            Frame(part.detector, counts, reading)
            for part in parts
            for counts, reading in zip(part.series, part.readings, strict=True)
        )
        write_scan(scan, header, slots, frames, scan_attachments(header))


def _panel_parts(folder: Path, stated: FramesFile) -> list[_Part]:
    table = stated.panel
    lit = Reading(Kind.PROJECTION, table.exposure_s or 1.0, kv=stated.kv, ma=stated.ma)
    views = FrameSeries(folder, table.files, table)
    parts = [_Part("panel", views, [replace(lit, angle_deg=a) for a in _angles_deg(table, views)])]
    dark, flat = Reading(Kind.DARK, lit.exposure_s), replace(lit, kind=Kind.FLAT)
    for pattern, reading in ((table.darks, dark), (table.flats, flat)):
        if pattern:
            series = FrameSeries(folder, pattern, table)
            parts.append(_Part("panel", series, [reading] * len(series)))
    return parts


def _camera_parts(folder: Path, stated: FramesFile, table: CameraFrames) -> list[_Part]:
    views = FrameSeries(folder, table.files, table)
    if views.peak >= 2**table.bits:
        raise InputError(f"{table.files} reach {views.peak:g} counts, past bits = {table.bits}.")
    if stated.laser:
        lit = Reading(Kind.FLUORESCENCE, 0, laser_mw=stated.laser.power_mw)
    else:
        lit = Reading(Kind.LUMINESCENCE, 0, kv=stated.kv, ma=stated.ma)
    lit = replace(lit, filter_slot=EMISSION_SLOT, em_gain=table.em_gain)
    heights_mm = table.heights_mm * (len(views) if len(table.heights_mm) == 1 else 1)
    _require_each("heights_mm", len(heights_mm), views)
    exposures_s = _exposures_s(views, table.exposure_s, "exposure_s")
    readings = [
        replace(lit, angle_deg=angle, height_mm=height, exposure_s=exposure)
        for angle, height, exposure in zip(
            _angles_deg(table, views), heights_mm, exposures_s, strict=True
        )
    ]
    parts = [_Part("camera", views, readings)]
    if table.darks:
        darks = FrameSeries(folder, table.darks, table)
        dark = Reading(Kind.DARK, max(exposures_s), em_gain=table.em_gain)
        parts.append(_Part("camera", darks, [dark] * len(darks)))
    if table.excitation:
        direct = FrameSeries(folder, table.excitation, table)
        _require_each("excitation", len(direct), views)
        exposures_s = _exposures_s(direct, table.excitation_exposure_s, "excitation_exposure_s")
        readings = [
            replace(each, kind=Kind.EXCITATION, filter_slot=EXCITATION_SLOT, exposure_s=exposure)
            for each, exposure in zip(readings, exposures_s, strict=True)
        ]
        parts.append(_Part("camera", direct, readings))
    return parts


def _angles_deg(table: DetectorFrames, views: FrameSeries) -> list[float]:
    if table.angles_deg is None:
        return [table.start_deg + k * (table.step_deg or 0) for k in range(len(views))]
    _require_each("angles_deg", len(table.angles_deg), views)
    return [table.start_deg + angle for angle in table.angles_deg]


def _exposures_s(series: FrameSeries, stated_s: float | None, key: str) -> list[float]:
    known = [value for saved_s in series.exposures_s if (value := stated_s or saved_s)]
    if len(known) < len(series):
        raise InputError(f"{series.pattern} do not hold their exposure. Give camera.{key}.")
    return known


def _require_each(key: str, count: int, views: FrameSeries) -> None:
    if count != len(views):
        raise InputError(
            f"{key} has {count} entries, but {views.pattern} hold {len(views)} frames."
        )


def _slots(parts: Sequence[_Part]) -> Slots:
    views, *others = (part.series for part in parts)
    for other in others:
        if other.shape != views.shape:
            raise InputError(
                f"{other.pattern} are {other.shape}, but {views.pattern} {views.shape}."
            )
        if shared := set(other.paths) & set(views.paths):
            raise InputError(
                f"{min(shared).name} matches both {views.pattern} and {other.pattern}."
            )
    dtype = np.result_type(*(part.series.dtype for part in parts))
    return Slots(sum(len(part.series) for part in parts), views.shape, dtype.str)


def _bench(stated: FramesFile, slots: dict[Detector, Slots]) -> Bench:
    """The frames' own size stands for the sensor's, so that they count as unbinned."""
    tables: dict[str, Any] = {
        "name": BENCH_NAME,
        "geometry": stated.geometry,
        "xray": {"aluminium_mm": stated.aluminium_mm},
    }
    for detector, room in slots.items():
        rows, columns = room.shape
        pixel_mm = getattr(stated, detector).pixel_mm
        tables[detector] = {"rows": rows, "columns": columns, "pixel_mm": pixel_mm, "bits": 16}
    if camera := stated.camera:
        tables["camera"]["bits"] = camera.bits
        filters = [settings.Filter(name=f"{camera.emission_nm:g}", centre_nm=camera.emission_nm)]
        if laser := stated.laser:
            grey = {
                "centre_nm": laser.wavelength_nm,
                "transmission": camera.excitation_transmission,
            }
            filters.append(settings.Filter(name="excitation", **grey))
            tables |= {"laser": {"wavelength_nm": laser.wavelength_nm}, "shutter": {}}
        tables["wheel"] = {"filters": filters}
    return validate(tables, Bench, "the frames")


def _acquisition(stated: FramesFile, parts: Sequence[_Part]) -> Acquisition:
    angles_deg = [reading.angle_deg for reading in parts[0].readings]
    views = len(angles_deg)
    if np.ptp(angles_deg) == 0:
        raise InputError("a CT needs views from many angles, and the panel's have only one.")
    keys: dict[str, Any] = {"kv": stated.kv, "ma": stated.ma, "panel_binning": 1, "views": views}
    keys["arc_deg"] = min(float(np.ptp(angles_deg)) * views / (views - 1), 360)
    keys["panel_exposure_s"] = parts[0].readings[0].exposure_s
    if stated.camera is None:
        return validate(keys, Ct, "the frames")
    optical = next(part.readings for part in parts if part.detector == "camera")
    keys |= {"optical_views": len(optical), "emission_nm": stated.camera.emission_nm}
    keys |= {"camera_binning": 1, "auto_exposure": False, "em_gain": stated.camera.em_gain}
    keys["exposure_s"] = max(reading.exposure_s for reading in optical)
    if stated.laser is None:
        return validate(keys, Xlct, "the frames")
    keys |= {"laser_mw": stated.laser.power_mw, "heights_mm": sorted(set(stated.camera.heights_mm))}
    return validate(keys, Fmt, "the frames")
