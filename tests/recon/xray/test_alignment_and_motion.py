from dataclasses import replace

import numpy as np
import pytest
from analytic_ct import BEAM, line_integrals

from recon.xray.alignment import Alignment, align
from recon.xray.motion import MotionWatch

TURN = np.arange(0, 360, 4.0)
SPHERES = np.array([(9, 2, 0, 4, 0.05), (-5, 8, 1, 3, 0.1), (0, 0, 0, 14, 0.03)])


def sinogram(beam, angles_deg, spheres=SPHERES):
    return line_integrals(beam, angles_deg, spheres)[:, 63:65].mean(axis=1)


@pytest.mark.parametrize("sense", [1, -1])
def test_finds_the_axis_and_the_sense_of_the_turn(sense):
    offset = replace(BEAM, center_pixel=(63.5, 67.2))
    found = align(sinogram(offset, sense * TURN), TURN, BEAM)
    assert found.sense == sense
    assert found.center_column == pytest.approx(67.2, abs=0.1)


@pytest.mark.parametrize("angles_deg", [TURN, TURN[:50]], ids=["full", "short"])
@pytest.mark.parametrize("spheres", [SPHERES, SPHERES[2:]], ids=["uneven", "round"])
def test_leaves_a_right_geometry_alone(angles_deg, spheres):
    assert align(sinogram(BEAM, angles_deg, spheres), angles_deg, BEAM) == Alignment(63.5, 1)


@pytest.mark.parametrize(
    ("shift_mm", "least_mm", "most_mm"),
    [
        ((0, 0, 0), 0, 0.05),
        ((0.5, 0, 0), 0.2, 0.7),
        ((0, 0.5, 0), 0.2, 0.7),
        ((0, 0, 0.5), 0.2, 0.7),
    ],
)
def test_a_shift_during_the_turn_is_measured(shift_mm, least_mm, most_mm):
    watch = MotionWatch(BEAM.pixel_at_axis_mm)
    watch.add(line_integrals(BEAM, TURN[:28], SPHERES), TURN[:28])
    moved = SPHERES + np.array([*shift_mm, 0, 0])
    watch.add(line_integrals(BEAM, TURN[28:], moved), TURN[28:])
    assert least_mm <= watch.movement_mm() < most_mm
