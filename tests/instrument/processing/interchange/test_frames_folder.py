import numpy as np
import pytest
import tifffile
from command_line import lumitomo
from foreign_files import spe2

from instrument.scanfile.frames import Kind
from instrument.scanfile.reader import Scan
from instrument.storage.calibrations import Calibrations

FMT = """kv = 60
[geometry]
source_to_axis_mm = 100
source_to_panel_mm = 150
camera_angle_deg = 270
camera_to_axis_mm = 300
focal_length_mm = 35
f_number = 2
laser_angle_deg = 90
[panel]
files = "ct *.tif"
pixel_mm = 0.1
start_deg = 5
step_deg = 30
[camera]
files = "light.spe"
pixel_mm = 0.02
angles_deg = [0, 180]
heights_mm = [-2, 3]
emission_nm = 720
mirror = true
turn_deg = 90
[laser]
wavelength_nm = 680
power_mw = 5
[excitation]
files = "laser.spe"
exposure_s = 0.01
em_gain = 7
leak = 0.25
"""
BLT = 'mode = "BLT"\nspectrum = "firefly"\n' + FMT.partition("[laser]")[0].replace(
    "emission_nm = 720", "emission_nm = [660, 600]\nbandwidth_nm = 10\ntimes_s = [0, 90]"
)
PICTURE = np.array([[1, 2, 3], [4, 5, 6]], "<u2")


@pytest.fixture
def convert(tmp_path):
    folder = tmp_path / "旧 frames [1]"
    folder.mkdir()
    for number in range(12):
        tifffile.imwrite(folder / f"ct {number}.tif", np.full((5, 6), number + 0.5, "f4"))
    (folder / "light.spe").write_bytes(spe2(np.stack([PICTURE, 100 * PICTURE]), exposure_s=2))
    (folder / "laser.spe").write_bytes(spe2(np.stack([PICTURE] * 2)))

    def convert(description):
        (folder / "frames.toml").write_text(description)
        return lumitomo("convert", folder, tmp_path / "scan")

    return convert


def test_frames_come_in_order_upright_and_with_their_readings(convert, tmp_path):
    assert convert(FMT).status == 0
    with Scan(tmp_path / "scan") as scan:
        assert scan.panel.counts()[:, 0, 0].tolist() == [k + 0.5 for k in range(12)]
        assert scan.panel.values("angle_deg").tolist() == [*range(5, 360, 30)]
        views, lasers = scan.camera.of(Kind.FLUORESCENCE), scan.camera.of(Kind.EXCITATION)
        assert views[0].counts.tolist() == [[1, 4], [2, 5], [3, 6]]
        for stack, exposure_s, gain, nm in ((views, 2, 1, 720), (lasers, 0.01, 7, 680)):
            last = stack[1].reading
            assert (last.angle_deg, last.height_mm, last.laser_mw) == (180, 3, 5)
            assert (last.exposure_s, last.em_gain) == (exposure_s, gain)
            assert scan.header.bench.filter_in(last.filter_slot).centre_nm == nm
        assert (scan.finished, scan.header.bench.geometry.camera_angle_deg) == (True, 270)


def test_bioluminescence_has_its_bands_times_and_spectrum_and_no_beam(convert, tmp_path):
    assert convert(BLT).status == 0
    with Scan(tmp_path / "scan") as scan:
        views = scan.camera.of(Kind.LUMINESCENCE)
        bands = [scan.header.bench.filter_in(each.filter_slot) for each in views.readings]
        assert [(each.centre_nm, each.width_nm) for each in bands] == [(660, 10), (600, 10)]
        assert [(each.time_s, each.kv) for each in views.readings] == [(0, 0), (90, 0)]
        assert (scan.header.acquisition.mode, "spectrum" in scan.attachments) == ("blt", True)


def test_repeated_views_of_bioluminescence_need_their_times(convert):
    repeated = BLT.replace("[0, 180]", "[0, 0]").replace("[-2, 3]", "0").replace("660", "600")
    assert "Give camera.times_s" in convert(repeated.replace("times_s = [0, 90]", "")).err
    assert convert(repeated).status == 0


@pytest.mark.parametrize("other_sign", ['spectrum = "firefly"', "times_s = [0, 90]"])
def test_bioluminescence_that_lacks_its_mode_is_not_taken_for_xlct(convert, other_sign):
    text = BLT.replace(other_sign, "")
    assert 'Give mode = "blt"' in convert(text.replace('mode = "BLT"', "")).err
    assert convert(text.replace('"BLT"', '"xlct"')).status == 0


def test_the_stated_leak_reaches_the_pipeline_and_hides_no_warning(convert, tmp_path):
    convert(FMT)
    with Scan(tmp_path / "scan") as scan:
        calibrations = Calibrations(scan.header.bench, scan.attachments)
    emission = calibrations.bench.filter_in(1)
    assert calibrations.leak(emission) == 0.25
    calibrations.sensitivity(emission, 720)
    assert not calibrations.checks["radiometry"].passed


@pytest.mark.parametrize(
    ("middle", "upright"), [("[0.5, 0.5]", [[1, 4], [2, 5]]), ("[1.6, 1]", [[5], [6]])]
)
def test_frames_are_trimmed_about_the_stated_middle(convert, tmp_path, middle, upright):
    convert(FMT.replace("mirror = true", f"mirror = true\nmiddle_px = {middle}"))
    with Scan(tmp_path / "scan") as scan:
        assert scan.camera.of(Kind.FLUORESCENCE)[0].counts.tolist() == upright


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("laser_angle_deg = 90", "", "[geometry] lacks laser_angle_deg"),
        ("[0, 180]", "[0, 90, 180]", "angles_deg has 3 entries, but light.spe hold 2 frames"),
        ("ct *.tif", "xray/*.tif", "matches 'xray/*.tif'"),
        ("exposure_s = 0.01", "", "laser.spe do not hold their exposure"),
        ("step_deg = 30", "", "give one of step_deg and angles_deg"),
        ("step_deg = 30", 'step_deg = 30\ndarks = "ct 1*"', "ct 1.tif matches both"),
        ("step_deg = 30", 'step_deg = 30\ndarks = "laser.spe"', "laser.spe are (2, 3)"),
        ("kv = 60", 'kv = 60\nmode = "blt"', "mode is blt, but the tables are those of fmt"),
        ("kv = 60", 'kv = 60\nspectrum = "mine.csv"', "mine.csv: no such file"),
        ("emission_nm = 720", "emission_nm = [700, 720]", "is for frames of one emission_nm"),
        ("emission_nm = 720", "emission_nm = []", "emission_nm has 0 entries"),
        ("mirror = true", "times_s = [0]", "times_s has 1 entries"),
        ("mirror = true", "bits = 8", "past bits = 8"),
        ("mirror = true", "middle_px = [1, 2]", "outside frames of 3 columns and 2 rows"),
    ],
)
def test_faults_are_named_and_leave_nothing(convert, tmp_path, right, wrong, message):
    run = convert(FMT.replace(right, wrong))
    assert run.status == 2
    assert "frames.toml" in run.err
    assert message in run.err
    assert len(list(tmp_path.iterdir())) == 1
