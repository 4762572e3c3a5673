"""The twin's subject slips on the stage once the laser has been on."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from command_line import lumitomo
from twin_scans import default_twin, scan

from instrument.processing.projections import stillness_since_ct
from instrument.scanfile.reader import Scan
from instrument.settings.bench.files import load_bench
from instrument.settings.protocol.model import Fmt, Subject
from instrument.simulation.twin.animal import Animal
from instrument.simulation.twin.phantoms import load_phantom
from instrument.simulation.twin.scene import Twin
from instrument.simulation.twin.truth import AsBuilt
from recon.ct.consistency import ViewLog
from recon.ct.geometry import Pose
from recon.ct.motion import STILL_MM, MotionWatch, movement_between_mm
from recon.formats.model_file import CYLINDER_MODEL


@dataclass(frozen=True)
class Slipped(Pose):
    slip_mm: tuple = (0, 0, 0)

    def to_body(self, points_mm):
        return super().to_body(points_mm) - self.slip_mm


class Restless:
    def __init__(self, animal, slip_mm, shines):
        self._whole, self._slip_mm, self._shines = animal, slip_mm, shines
        self._now_mm = (0, 0, 0)

    def during(self, start_s, end_s):
        self._animal = self._whole.during(start_s, end_s)
        return self

    def transmission(self, pose, kv, built):
        return self._animal.transmission(self._slipped(pose), kv, built)

    def radiance(self, pose, lighting, built):
        if lighting.laser_mw:
            self._now_mm = self._slip_mm
        return self._animal.radiance(self._slipped(pose), lighting, built) if self._shines else {}

    def _slipped(self, pose):
        return Slipped(pose.angle_deg, pose.height_mm, self._now_mm)


@pytest.fixture(scope="module")
def animal():
    return default_twin().mounted


@pytest.mark.parametrize("slip_mm", [(0, 0, 0), (0.2, 0, 0), (0, 0.2, 0), (0, 0, 0.2), (1, -2, 2)])
def test_a_slip_after_the_ct_is_measured(animal, tmp_path, slip_mm):
    acquisition = Fmt(views=4, darks=1, flats=1, optical_views=1, heights_mm=2, auto_exposure=False)
    with Scan(scan(Twin(Restless(animal, slip_mm, shines=False)), acquisition, tmp_path)) as taken:
        (check,) = stillness_since_ct(taken)
    assert check.passed == (not any(slip_mm))
    assert float(check.detail.split()[-2]) == pytest.approx(np.linalg.norm(slip_mm), 0.05, 0.01)


def test_the_slip_is_a_warning_and_stands_in_the_report(animal, tmp_path):
    acquisition = Fmt(views=60, darks=2, optical_views=2, heights_mm=-4, auto_exposure=False)
    twin = Twin(Restless(animal, (0.3, 0, 0.4), shines=True))
    scan(twin, acquisition, tmp_path, Subject(model=CYLINDER_MODEL))
    run = lumitomo("recon", tmp_path, "--out", tmp_path / "out", "--json")
    motions = [each for each in run.json["warnings"] if each.startswith("Motion")]
    assert motions == ["Motion after the CT: the subject moved by about 0.50 mm"]
    assert "moved by about 0.50 mm" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def mouse():
    """It takes the deepest breaths."""
    animal = Animal(load_phantom("mouse", 4), [])
    animal.breathing = replace(animal.breathing, depth_mm=1.0)
    return animal


BUILT = AsBuilt.of(load_bench()).binned(4)
PIXEL_MM = BUILT.beam.pixel_at_axis_mm


def counts(mouse, angle_deg, inhaled, slip_mm=(0, 0, 0)):
    passed = mouse.transmission(Slipped(angle_deg, 0, slip_mm), 50.0, BUILT, inhaled)
    return np.random.default_rng([round(angle_deg), round(9 * inhaled)]).poisson(2e4 * passed) * 1.0


@pytest.mark.parametrize("slip_mm", [(0, 0, 0), (0.3, 0, 0), (0, 0, 0.3)])
def test_a_breath_between_two_takes_is_no_slip_and_hides_none(mouse, slip_mm):
    angles_deg = np.array([270.0, 0.0])
    before = [counts(mouse, angle_deg, 0) for angle_deg in angles_deg]
    after = [counts(mouse, angle_deg, 1, slip_mm) for angle_deg in angles_deg]
    moved_mm = movement_between_mm(before, after, angles_deg, PIXEL_MM[0], breathes=True)
    assert (moved_mm > STILL_MM) == any(slip_mm), moved_mm


@pytest.mark.parametrize("slip_mm", [(0, 0, 0), (0, 0.4, 0), (0, 0, 0.4)])
def test_breathing_through_the_ct_is_no_slip_and_hides_none(mouse, slip_mm):
    watch, angles_deg = MotionWatch(PIXEL_MM), np.arange(0, 360, 3.0)
    for view, angle_deg in enumerate(angles_deg):
        inhaled = mouse.breathing.inhaled(0.29 * view, 0.29 * view + 0.06)
        seen = counts(mouse, angle_deg, inhaled, np.multiply(slip_mm, angle_deg > 100))
        watch.add(-np.log(seen[None] / 2e4), [angle_deg])
    assert watch.shows_breathing()
    assert (watch.movement_mm() > STILL_MM) == any(slip_mm), watch.movement_mm()


def test_breaths_that_look_alike_are_not_taken_for_shuffled_frames(mouse):
    small = AsBuilt.of(load_bench()).binned(8)
    log = ViewLog(small.beam)
    for view in range(360):
        inhaled = mouse.breathing.inhaled(0.218 * view, 0.218 * view + 0.06)
        passed = mouse.transmission(Pose(view), 50.0, small, inhaled)
        log.add(-np.log(passed[None]), np.zeros(1), [view])
    log.require_consistent(0.5)
