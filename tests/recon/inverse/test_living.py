"""Mice that differ from their model, whose light another Monte Carlo program traced."""

import json
from dataclasses import replace

import numpy as np
import pytest

from recon import metrics
from recon.formats.flux_table import read_flux_table, read_spectrum
from recon.formats.model_file import read_model
from recon.forward.body import Body
from recon.forward.experiment import Experiment
from recon.inverse.state import Nuisances
from recon.priors import Priors
from recon.reconstruct import reconstruct


@pytest.fixture(scope="module")
def case(shared):
    folder = shared / "living"
    model, truths = read_model(folder / "living.toml"), (folder / "truth.json").read_text()

    def reconstructed(name):
        measurement = read_flux_table(folder / "flux" / f"{name}.csv")
        if (spectrum := folder / f"{name.split('-')[0]}_spectrum.csv").exists():
            measurement = replace(measurement, spectrum=read_spectrum(spectrum))
        return reconstruct(model, measurement), json.loads(truths)[name]

    return reconstructed


def test_a_tumour_is_told_from_a_liver_that_holds_probe_over_a_patchy_background(case):
    result, truth = case("xlct-liver-02")
    liver, tumour = result.sources
    assert (liver.shape, tumour.shape) == ("liver", "compact")
    assert metrics.location_error_mm(tumour.center_mm, truth["a"]["center"]) < 1.0
    assert tumour.amount == pytest.approx(truth["a"]["amount"], abs=2 * tumour.amount_sd)
    in_liver = result.organs["liver"]
    assert in_liver.amount == pytest.approx(truth["liver"]["amount"], abs=2 * in_liver.amount_sd)


@pytest.mark.parametrize("name", ["fmt-liver-00", "fmt-liver-01"])
def test_in_fmt_the_background_does_not_take_the_liver_s_uptake(case, name):
    result, truth = case(name)
    liver, tumour = result.sources
    assert (liver.shape, tumour.shape) == ("liver", "compact")
    assert liver.amount == pytest.approx(truth["liver"]["amount"], rel=0.3)


@pytest.mark.xfail(strict=True, reason="they hold 10 of these 12 coordinates")
def test_two_deviations_hold_the_centres_of_single_tumours(case):
    deviations = []
    for result, truth in map(case, ("blt-one-00", "blt-one-01", "blt-one-02", "blt-one-03")):
        (source,) = result.sources
        deviations.append(np.subtract(source.center_mm, truth["a"]["center"]) / source.center_sd_mm)
    assert np.mean(np.abs(deviations) < 2) >= 0.88
    assert np.mean(np.square(deviations)) > 0.3


def test_the_belly_is_expected_to_hold_gut_and_the_chest_and_the_body_s_wall_are_not(shared):
    body = Body(read_model(shared / "living" / "living.toml"), Priors())
    shares, height_mm = body.fat_share({"fat": 0}), body.mesh.nodes_mm[:, 2]
    is_inner = body.depths_mm > 4
    assert shares[is_inner & (height_mm > 26)] == pytest.approx(Priors.gut_share, abs=0.02)
    assert shares[height_mm < 10] == pytest.approx(Priors.fat_share, abs=0.02)
    assert shares[body.depths_mm < 0.2] == pytest.approx(Priors.fat_share, abs=0.03)


def test_a_lobed_tumour_is_one_source_that_keeps_its_shape(case):
    result, truth = case("blt-lobed-03")
    (source,), lobed = result.sources, truth["lobed"]
    balls = list(map(metrics.Sphere, lobed["centres"], lobed["radii"]))
    assert source.shape == "extended"
    assert metrics.location_error_mm(source.center_mm, lobed["center"]) < 0.7
    assert source.amount == pytest.approx(1, rel=0.2)
    assert metrics.dice(result.image, lambda at: np.any([b.contains(at) for b in balls], 0)) > 0.55


def test_a_background_alone_gives_no_source_but_a_limit_that_grows_with_depth(case):
    result, _ = case("xlct-none-01")
    assert result.sources == () and not result.image.values.any()
    in_liver, under_skin = result.detection_limit.at(np.array([[19, 10, 17.0], [19, 3.5, 28]]))
    assert in_liver > 5 * under_skin > 0


def test_the_far_light_of_a_pair_is_not_taken_for_uptake_in_the_liver(case):
    result, _ = case("blt-pair-00")
    assert [source.shape for source in result.sources] == ["compact", "compact"]


def test_a_background_does_not_inflate_the_amount(case):
    result, truth = case("xlct-one-03")
    (source,) = result.sources
    assert source.amount == pytest.approx(truth["a"]["amount"], rel=0.15)


def test_a_deep_source_s_broad_light_does_not_start_a_background_twice_the_dimmest_skin(shared):
    folder = shared / "living"
    measurement = read_flux_table(folder / "flux" / "blt-lobed-00.csv")
    experiment = Experiment(Body(read_model(folder / "living.toml"), Priors()), measurement)
    nuisances = Nuisances(experiment, Priors())
    noise = -nuisances.data.min()  # only noise makes a flux negative
    too_bright = nuisances.model().background > 2 * (nuisances.data.clip(0) + noise)
    assert too_bright.mean() < 0.06


def test_skin_that_was_masked_with_zeros_does_not_hold_the_background_down(shared):
    folder = shared / "living"
    table = read_flux_table(folder / "flux" / "xlct-none-01.csv")
    height_mm = table.points_mm[:, 2]
    flux = table.flux_nw_per_mm2 * (height_mm < np.quantile(height_mm, 0.85))
    body = Body(read_model(folder / "living.toml"), Priors())
    nuisances = Nuisances(Experiment(body, replace(table, flux_nw_per_mm2=flux)), Priors())
    assert np.median(nuisances.model().background) > np.median(nuisances.data) / 3
