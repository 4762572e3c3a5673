"""Every camera view of a scan, or the picture of a Living Image folder, as radiance."""

from dataclasses import replace
from pathlib import Path

from calibration.radiometry import PHOTONS_PER_NJ_NM
from instrument.processing.light import NO_DARKS, emission_frames
from instrument.scanfile.frames import Kind
from instrument.scanfile.images import CameraImages
from instrument.scanfile.reader import Scan
from instrument.settings.protocol.model import Fmt, Optical
from instrument.storage.calibrations import Calibrations
from recon.errors import blame
from recon.formats.living_image import is_living_image, read_living_image
from recon.radiance import RadianceImage
from recon.result import failures

MM2_PER_CM2 = 100


def read_views(path: Path) -> list[RadianceImage]:
    """Of a scan file or its folder, in the order of taking. A pixel's size is that on the axis."""
    if path.is_dir() and is_living_image(path):
        return [read_living_image(path)]
    with Scan(path) as scan, blame(scan.path):
        frames, header = emission_frames(scan), scan.header
        acquisition, bench = header.acquisition, header.bench
        assert isinstance(acquisition, Optical)
        calibrations, binning = Calibrations(bench, scan.attachments), acquisition.camera_binning
        darks = scan.camera.of(Kind.DARK)
        images = CameraImages(calibrations.sensor, darks, binning, bench.camera.full_scale)
        pixel_mm = calibrations.geometry.camera.binned(binning).pixel_at_axis_mm
        views, is_fmt = [], isinstance(acquisition, Fmt)
        for frame in frames:
            reading = frame.reading
            band = bench.filter_in(reading.filter_slot)
            photons_per_nj = PHOTONS_PER_NJ_NM * (band.centre_nm or acquisition.emission_nm)
            sensitivity = calibrations.sensitivity(band, acquisition.emission_nm)
            factor = MM2_PER_CM2 * photons_per_nj / sensitivity
            if isinstance(acquisition, Fmt):
                factor /= reading.laser_mw or acquisition.laser_mw
            pose = f"{round(reading.angle_deg, 1) + 0:g}°"
            height = f"height {round(reading.height_mm, 1) + 0:g} mm"
            about = header.subject.id, f"{header.started:%Y-%m-%d %H:%M}", pose, height
            title = " · ".join(filter(None, (*about, f"filter {band.name}")))
            radiance = images.rate(frame).values * float(factor)
            views.append(RadianceImage(radiance, pixel_mm, title=title, per_laser_mw=is_fmt))
        checks = list(calibrations.checks.values())
        checks += [] if all(map(images.has_dark_for, frames.readings)) else [NO_DARKS]
    return [replace(view, warnings=tuple(failures(checks))) for view in views]
