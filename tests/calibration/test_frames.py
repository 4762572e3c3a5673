import numpy as np
import pytest

from calibration.panel import PanelCorrection, PanelResponse
from calibration.sensor import Dark, SensorCorrection, SensorResponse
from recon.errors import InputError

SHAPE = (96, 128)


@pytest.mark.parametrize("binning", [1, 2])
def test_the_panel_s_gain_and_bad_pixels_leave_no_trace(binning):
    rng = np.random.default_rng(0)
    gain, dark = rng.normal(2000, 40, SHAPE), rng.normal(65, 3, SHAPE)
    gain[10, 10] = gain[:, 40] = 0
    dark[50, 70] = 4095
    passed = np.linspace(0.2, 1, SHAPE[1]) * np.ones(SHAPE)
    flat, frame = (np.minimum(dark + gain * each, 4095) for each in (1, passed))
    response = PanelResponse.measure(dark, flat)
    assert response.bad.sum() == SHAPE[0] + 2
    expected = passed[::binning].reshape(-1, SHAPE[1] // binning, binning).mean(axis=2)
    found = PanelCorrection(response, binning).transmission(frame)
    assert found == pytest.approx(expected, abs=0.004)


def test_flats_taken_without_the_beam_are_refused():
    dark, other = np.random.default_rng(0).normal(65, 1, (2, *SHAPE))
    with pytest.raises(InputError, match="Was the beam on"):
        PanelResponse.measure(dark, other)


def expose(electrons, rng):
    """At an EM gain of 50, with 10 electrons to the count."""
    multiplied = rng.gamma(rng.poisson(electrons), 50)
    return np.clip(500 + (multiplied + rng.normal(0, 40, SHAPE)) / 10, 0, 16383).round()


@pytest.fixture
def rate():
    rng = np.random.default_rng(1)
    response = SensorResponse(np.ones(SHAPE, np.float32), np.zeros(SHAPE, bool), 10.0)
    dark = Dark.of(np.array([expose(np.zeros(SHAPE), rng) for _ in range(8)]))
    correction = SensorCorrection(response, 1, 16383)
    return lambda electrons: correction.rate(expose(electrons, rng), dark, 2.0, 50)


@pytest.mark.parametrize("electrons", [5, 1000])
def test_the_stated_variance_is_the_real_one(rate, electrons):
    image = rate(np.full(SHAPE, electrons))
    assert image.values.mean() == pytest.approx(electrons / 2, rel=0.02)
    assert image.values.var() == pytest.approx(image.variance.mean(), rel=0.06)


def test_x_ray_hits_go_while_a_narrow_peak_stays_and_saturation_is_marked(rate):
    rows, columns = np.indices(SHAPE)
    light = 100 + 2000 * np.exp(-((rows - 30) ** 2 + (columns - 30) ** 2) / 18)
    struck = light.copy()
    struck[60, 60], struck[70, 20:22], struck[80:90, 100:110] = 1500, 1e5, 1e5
    values = 2 * rate(struck).values
    assert values[[60, 70, 70], [60, 20, 21]] == pytest.approx(100, abs=25)
    assert values[25:36, 25:36].sum() == pytest.approx(light[25:36, 25:36].sum(), rel=0.015)
    assert np.isnan(values).sum() == 100
