from dataclasses import replace

import h5py
import nibabel
import numpy as np
import pytest
from analytic_ct import BEAM, line_integrals, within
from benches import changed
from command_line import lumitomo
from twin_scans import default_twin, scan

from instrument.processing.ct_file import reconstruct_ct
from instrument.settings.bench.files import load_bench
from instrument.settings.protocol.model import Ct
from recon.ct.spectrum import hounsfield
from recon.volume import Volume

TURN = np.arange(0, 360, 4.0)
SPHERES = [(8, 2, 5, 3, 0.03), (-4, 7, 0, 3, 0.06)]


def write_nxtomo(path, views, angles_deg, metres=False, leave_out=None):
    gain = np.random.default_rng(0).normal(3000, 100, BEAM.shape)
    frames = np.concatenate([[0 * gain] * 2, [gain] * 2, gain * np.exp(-views), [0 * gain]]) + 100
    scale, length, angle = (1e-3, "m", "rad") if metres else (1, "mm", "degree")
    angles = np.concatenate([np.zeros(4), np.radians(angles_deg) if metres else angles_deg, [0]])
    contents = {
        "instrument/detector/data": (frames.round().astype(np.uint16), ""),
        "instrument/detector/image_key": ([2, 2, 1, 1, *[0] * len(views), 3], ""),
        "instrument/detector/x_pixel_size": (0.4 * scale, length),
        "instrument/detector/y_pixel_size": ([0.4 * scale], length),
        "instrument/detector/distance": (70 * scale, length),
        "instrument/source/distance": (-250 * scale, length),
        "sample/rotation_angle": (angles, angle),
    }
    with h5py.File(path, "w") as file:
        for place, (values, unit) in contents.items():
            if place != leave_out:
                file.create_dataset(f"entry0000/{place}", data=values).attrs["units"] = unit
    return path


@pytest.fixture(scope="module")
def views():
    return line_integrals(BEAM, TURN, SPHERES, (15, 0.04))


def ct_command(path, *options):
    run = lumitomo("ct", path, "--out", path.parent / "out", "--json", *options)
    assert run.status == 0, run.err
    image = nibabel.load(path.parent / "out" / "ct.nii.gz")
    return Volume(image.get_fdata(), image.affine[:3, 3], image.affine[0, 0]), run.json


def assert_is_the_phantom(ct):
    assert within(ct, (0, -4, 0), 4).mean() == pytest.approx(0.04, rel=0.01)
    for *center_mm, _, mu in SPHERES:
        assert within(ct, center_mm, 2).mean() == pytest.approx(0.04 + mu, rel=0.02)


@pytest.mark.parametrize("metres", [False, True])
def test_another_program_s_nxtomo_comes_out_in_per_mm_and_centred(views, tmp_path, metres):
    path = write_nxtomo(tmp_path / "a.nx", views, TURN, metres)
    ct, facts = ct_command(path, "--size", 72, "--voxel", 0.5)
    assert (ct.values.shape, facts["warnings"]) == ((72, 72, 72), [])
    assert ct.origin_mm == pytest.approx([-17.75] * 3)
    assert_is_the_phantom(ct)


def test_an_axis_off_the_middle_is_found(tmp_path):
    views = line_integrals(replace(BEAM, center_pixel=(63.5, 68.0)), TURN, SPHERES, (15, 0.04))
    assert_is_the_phantom(ct_command(write_nxtomo(tmp_path / "a.nx", views, TURN), "--size", 72)[0])


def test_a_short_scan_with_an_unstated_subpixel_offset_has_a_flat_interior(tmp_path):
    beam, angles_deg = replace(BEAM, center_pixel=(63.5, 63.87)), np.arange(0, 201, 2.0)
    views = line_integrals(beam, angles_deg, cylinder=(15, 0.04))
    ct, _ = ct_command(write_nxtomo(tmp_path / "a.nx", views, angles_deg), "--size", 64)
    assert np.abs(within(ct, (0, 0, 0), 12) / 0.04 - 1).max() < 0.01


def test_faults_in_the_file_or_the_options_are_named_and_nothing_is_written(views, tmp_path):
    wide = line_integrals(BEAM, TURN, cylinder=(25, 0.04))
    whole = write_nxtomo(tmp_path / "whole.nx", views, TURN)
    (tmp_path / "cut.nx").write_bytes(whole.read_bytes()[:9999])
    source = "instrument/source/distance"
    with h5py.File(tmp_path / "link.nx", "w") as file:
        file["entry/instrument/detector/data"] = h5py.ExternalLink("absent.h5", "/frames")
    cases = {
        "links to a missing file": [tmp_path / "link.nx"],
        "180° plus the fan angle": [write_nxtomo(tmp_path / "a.nx", views[:46], TURN[:46])],
        "runs off the side of the panel": [write_nxtomo(tmp_path / "b.nx", wide, TURN)],
        f"{source}: missing": [write_nxtomo(tmp_path / "c.nx", views, TURN, leave_out=source)],
        "not a whole HDF5 file": [tmp_path / "cut.nx"],
        "no such scan file": [tmp_path / "absent.nx"],
        "2 to 1024 voxels": [whole, "--size", 99999],
        "above zero": [whole, "--voxel", 0],
        "need the spectrum": [whole, "--size", 16, "--hounsfield"],
    }
    for message, arguments in cases.items():
        run = lumitomo("ct", *arguments, "--out", tmp_path / "out")
        assert (run.status, message in run.err) == (2, True), run.err
        assert not (tmp_path / "out").exists()


class Disturbed:
    """The twin on a stage that turns the given way, with a subject that slips at 140°."""

    def __init__(self, sense=1, slip_mm=0.0):
        self._twin, self._sense, self._slip_mm = default_twin(), sense, slip_mm

    def panel_counts(self, conditions):
        height_mm = conditions.height_mm - self._slip_mm * (conditions.angle_deg > 140)
        angle_deg = self._sense * conditions.angle_deg
        return self._twin.panel_counts(
            replace(conditions, angle_deg=angle_deg, height_mm=height_mm)
        )


def assert_is_the_cylinder(ct):
    """Bone on +x, lungs above and the holder on +y: no mirror leaves all three in place."""
    assert hounsfield(within(ct, (-3, 0, -8), 4).mean()) == pytest.approx(50, abs=40)
    assert hounsfield(within(ct, (7, 0, 0), 1).mean()) > 1500
    assert hounsfield(within(ct, (1, 5, 6), 1.5).mean()) == pytest.approx(-550, abs=60)
    assert hounsfield(within(ct, (4.3, 10.1, 0), 0.6).mean()) > -300
    assert hounsfield(within(ct, (4.3, -10.1, 0), 0.6).mean()) < -800


@pytest.mark.parametrize("clockwise", [False, True])
def test_the_ct_is_not_mirrored_whichever_way_the_stage_turns(tmp_path, clockwise):
    bench = changed(load_bench(), geometry={"clockwise": clockwise})
    path = scan(Disturbed(-1 if clockwise else 1), Ct(views=90), tmp_path, bench=bench)
    found = reconstruct_ct(path, 100)
    assert_is_the_cylinder(found.volume)
    assert all(check.passed for check in found.checks)


def test_a_short_scan_at_another_voltage_takes_its_flat_from_the_calibration(tmp_path):
    bench = changed(load_bench(), translation={"retracted_mm": None})
    path = scan(Disturbed(), Ct(views=70, arc_deg=210, kv=42), tmp_path, bench=bench)
    found = reconstruct_ct(path, 100)
    assert_is_the_cylinder(found.volume)
    assert all(check.passed for check in found.checks)


def test_a_subject_that_slipped_is_reported(tmp_path):
    checks = reconstruct_ct(scan(Disturbed(slip_mm=0.5), Ct(views=60), tmp_path), 100).checks
    (failed,) = (check for check in checks if not check.passed)
    assert failed.detail.startswith("the subject moved by about 0.")
