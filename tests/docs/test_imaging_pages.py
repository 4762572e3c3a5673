import re
import shlex
import tomllib
from pathlib import Path

import pytest
from command_line import lumitomo
from manual import blocks, page
from twin_scans import default_twin, scan

from calibration.beads import BEADS_MM
from instrument.acquisition.calibrating.geometry import PickedPoint
from instrument.processing.optics import tissues_for
from instrument.scanfile.layout import Header
from instrument.settings.bench.files import load_bench
from instrument.settings.protocol.files import load_protocol
from instrument.settings.protocol.model import Ct

CALIBRATE = "how-to/calibrate"


def commands(name):
    return [shlex.split(line)[1:] for line in blocks(name, "console")[0].splitlines()]


def test_the_calibration_commands_run(tmp_path, monkeypatch):
    monkeypatch.setenv("LUMITOMO_HOME", str(tmp_path))
    for arguments in commands(CALIBRATE):
        run = lumitomo(*arguments, "--json")
        assert run.status == 0, run.err
        assert Path(run.json["file"]).is_relative_to(tmp_path)
        assert run.json["residuals"]


def test_the_card_to_make_is_the_card_that_is_fitted():
    rows = (re.search(rf"\| {name}, mm \|(.*)\|", page(CALIBRATE))[1] for name in ("Right", "Up"))
    assert [list(map(float, row.split("|"))) for row in rows] == BEADS_MM.T[::2].tolist()


def test_the_picked_point_is_valid():
    (point,) = tomllib.loads(blocks(CALIBRATE, "toml")[0])["point"]
    assert PickedPoint(**point).angle_deg == 30


def test_the_ct_command_runs(tmp_path, monkeypatch):
    scan(default_twin(), Ct(views=24), tmp_path)
    monkeypatch.chdir(tmp_path)
    (arguments,) = commands("how-to/import")
    assert lumitomo(*arguments, "--json").json["shape"] == [128] * 3
    assert (tmp_path / "ct" / "ct.nii.gz").is_file()


def test_the_override_changes_the_liver_alone(tmp_path):
    (tmp_path / "p.toml").write_text(blocks("how-to/anatomy", "toml")[0])
    protocol = load_protocol(str(tmp_path / "p.toml"))
    plain = Header(bench=load_bench(), acquisition=protocol.sequence[0])
    own = plain.model_copy(update={"subject": protocol.subjects[0]})
    (changed,) = set(tissues_for(own, None)) - set(tissues_for(plain, None))
    assert (changed.name, changed.emission.mua_per_mm) == ("liver", 0.09)


@pytest.mark.parametrize("arguments", commands("simulated-bench"), ids=" ".join)
def test_the_demo_takes_its_examples_as_far_as_the_scan(arguments, tmp_path):
    """The scan itself is run once, in test_demo.py."""
    (tmp_path / "taken").touch()
    run = lumitomo(*arguments, "--out", tmp_path)
    assert (run.status, "exists and is not empty" in run.err) == (2, True), run.err
