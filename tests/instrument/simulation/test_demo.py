import pytest
from analytic_ct import within
from command_line import lumitomo
from twin_scans import default_twin, scan

from instrument.processing.live import LiveReconstruction
from instrument.processing.scan import reconstruct_scan
from instrument.settings.bench.files import SIMULATED_BENCH
from instrument.settings.protocol.model import Ct, Fmt, Subject, Xlct
from instrument.simulation.twin.animal import Animal
from instrument.simulation.twin.phantoms import load_phantom
from instrument.simulation.twin.scene import Twin
from instrument.storage.result_file import read_result
from recon.ct.spectrum import hounsfield
from recon.errors import InputError
from recon.formats.model_file import CYLINDER_MODEL
from recon.metrics import Sphere


def test_the_demo_finds_its_source_from_raw_frames(tmp_path):
    run = lumitomo("demo", "--source=-5,-3,11,1", "--out", tmp_path, "--json")
    assert run.status == 0, run.err
    (found,), (true,) = run.json["sources"], run.json["truth"]
    assert true["center_mm"] == [-5, -3, 11]
    assert found["center_mm"] == pytest.approx([-5, -3, 11], abs=0.25)
    assert found["amount"] == pytest.approx(4.19, rel=0.2)
    assert (run.json["amount_unit"], run.json["warnings"]) == ("nW", [])
    assert 0 < true["detection_limit"] < true["amount"]
    assert run.json["dose_mgy"] == pytest.approx(225, abs=5)
    assert {"scan.nxs", "result.h5", "report.html"} <= {path.name for path in tmp_path.iterdir()}
    muscle = within(read_result(tmp_path / "result.h5").ct, (-3, 0, -8), 4)
    assert hounsfield(muscle.mean()) == pytest.approx(50, abs=60)
    foreseen = lumitomo("scan", "xlct", "--dry-run", "--json").json["disk_bytes"]
    assert foreseen == pytest.approx(sum(each.stat().st_size for each in tmp_path.iterdir()), 0.2)


def test_the_twin_follows_a_bench_file_that_differs_all_over(tmp_path):
    text = SIMULATED_BENCH.read_text(encoding="utf-8")
    for old, new in {
        '"simulated"': '"another"',
        "camera_to_axis_mm = 250": "camera_to_axis_mm = 400",
        "f_number = 1.4": "f_number = 4",
        "clockwise = false": "clockwise = true",
        "camera_angle_deg = 90": "camera_angle_deg = 250",
        "laser_angle_deg = 270": "laser_angle_deg = 70",
        "source_to_panel_mm = 320": "source_to_panel_mm = 300",
        "travel = [-5, 365]": "travel = [-180, 180]",
        "aluminium_mm = 0.5": "aluminium_mm = 1",
        "mirror = false": "mirror = true",
        "turn_deg = 0": "turn_deg = 90",
        '"620", centre_nm = 620, width_nm = 20, transmission = 0.9': (
            '"red", centre_nm = 620, width_nm = 30, transmission = 0.5'
        ),
    }.items():
        assert old in text
        text = text.replace(old, new)
    (bench := tmp_path / "bench.toml").write_text(text, encoding="utf-8")
    protocol = tmp_path / "p.toml"
    protocol.write_text(
        '[[sequence]]\nmode = "xlct"\nma = 0.5\nviews = 90\noptical_views = 9\nexposure_s = 2'
        '\nspectrum = "Gd2O2S:Eu"'
    )
    options = "--bench", bench, "--protocol", protocol, "--out", tmp_path / "out", "--json"
    run = lumitomo("demo", "--source=-5,-3,11,1", *options)
    assert run.status == 0, run.err
    (found,) = run.json["sources"]
    assert found["center_mm"] == pytest.approx([-5, -3, 11], abs=0.25)
    assert found["amount"] == pytest.approx(0.5 * 4.19, rel=0.2)
    assert run.json["truth"][0]["amount"] == pytest.approx(0.5 * 4.19, rel=0.01)
    assert run.json["warnings"] == []


def test_bioluminescence_is_found_at_its_peak_through_drift_and_cosmic_rays(tmp_path):
    protocol = tmp_path / "p.toml"
    protocol.write_text(
        '[[sequence]]\nmode = "blt"\nviews = 90\ndarks = 2\nexposure_s = 120\noptical_views = 4\n'
        'spectrum = "firefly"\nfilters = ["620", "660"]\nreference_every = 1'
    )
    options = "--protocol", protocol, "--out", tmp_path / "out", "--json"
    run = lumitomo("demo", "--source=-5,-3,11,1,0.001", *options)
    assert run.status == 0, run.err
    (found,), (true,) = run.json["sources"], run.json["truth"]
    assert true["amount"] == pytest.approx(0.00419, rel=0.02)
    assert found["center_mm"] == pytest.approx([-5, -3, 11], abs=0.25)
    assert found["amount"] == pytest.approx(true["amount"], rel=0.1)
    assert run.json["warnings"] == []
    priors = read_result(tmp_path / "out" / "result.h5").priors
    assert priors.clearance_penalty == priors.organ_penalty  # no probe circulates


def test_fmt_finds_a_source_in_a_mouse_whose_anatomy_comes_from_the_ct(tmp_path):
    mouse = load_phantom("mouse", 1)
    sphere = Sphere((-5, -3, -24), 1.5)
    acquisition = Fmt(views=90, optical_views=6, heights_mm=(13,), spectrum="Cy5.5")
    outcome = reconstruct_scan(scan(Twin(Animal(mouse, [sphere])), acquisition, tmp_path))
    found = outcome.sources[0]
    assert found.center_mm + mouse.middle_mm == pytest.approx(sphere.center_mm, abs=0.6)
    assert found.amount == pytest.approx(sphere.volume_mm3 * 1e-4, rel=0.35)
    assert all(check.passed for check in outcome.checks)


@pytest.mark.xfail(strict=True, reason="this deep in a living mouse, they are one long lesion")
def test_xlct_parts_two_sources_6_mm_apart_in_a_mouse(tmp_path):
    mouse = load_phantom("mouse", 2)
    spheres = [Sphere((-3, -4, -20), 1.0), Sphere((3, -4, -20), 1.0)]
    acquisition = Xlct(views=90, optical_views=24, spectrum="Gd2O2S:Eu", bands_nm=(620, 660, 700))
    outcome = reconstruct_scan(scan(Twin(Animal(mouse, spheres)), acquisition, tmp_path))
    found = sorted(source.center_mm for source in outcome.sources)
    assert outcome.anatomy.is_rough
    for center_mm, sphere in zip(found, spheres, strict=True):
        assert center_mm + mouse.middle_mm == pytest.approx(sphere.center_mm, abs=0.7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source", "1,2,3"], "four numbers"),
        (["--source", "1,2,3,nan"], "finite"),
        (["--source", "9.5,0,15,1"], "not wholly inside"),
        (["--source", "1,2,15,1,0"], "concentration above zero"),
        (["--uptake", "spleen=0.1"], "no such organ"),
        (["--mode", "pet"], "one of xlct, fmt, blt"),
        (["--phantom", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_options_are_named_before_anything_is_written(tmp_path, arguments, message):
    run = lumitomo("demo", *arguments, "--out", tmp_path / "out")
    assert (run.status, message in run.err) == (2, True), run.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (Subject(optics={"gizzard": {}}), "no such tissue"),
        (Subject(model=CYLINDER_MODEL, probe="unheard-of"), "has no calibration"),
    ],
)
def test_a_subject_that_could_not_be_reconstructed_gets_no_dose(tmp_path, subject, message):
    with pytest.raises(InputError, match=message):
        scan(default_twin(), Xlct(), tmp_path, subject)
    assert not list(tmp_path.iterdir())


def test_an_error_in_the_live_process_comes_back_to_the_caller(tmp_path):
    path = scan(default_twin(), Ct(views=12), tmp_path)
    with LiveReconstruction(path) as live, pytest.raises(InputError, match="a CT alone"):
        live.finish()
