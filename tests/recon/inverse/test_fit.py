"""The whitened problem, on columns that are known in closed form."""

from types import SimpleNamespace

import numpy as np
import pytest
from bodies import cylinder

from recon.forward.body import Body
from recon.inverse.basis import Dictionary, Lesion, penalty
from recon.inverse.detection import detection_limits
from recon.inverse.fit import WhiteProblem
from recon.inverse.search import Choice, rivals
from recon.priors import Priors
from recon.solvers.problem import Estimate
from recon.solvers.registry import METHODS

PRIORS, CENTER_MM = Priors(), np.array([3.0, -2, 14])


@pytest.fixture(scope="module")
def body():
    return Body(cylinder(), PRIORS)


def light(points_mm):
    """An infinite medium's, at detectors around the cylinder. Its noise is to be 1."""
    turn, height_mm = np.random.default_rng(0).uniform((0, 0), (2 * np.pi, 30), (150, 2)).T
    detectors_mm = np.column_stack([13 * np.cos(turn), 13 * np.sin(turn), height_mm])
    distance_mm = np.linalg.norm(points_mm[:, None] - detectors_mm, axis=2)
    return (200 * np.exp(-0.15 * distance_mm) / distance_mm).astype(np.float32)


@pytest.fixture(scope="module")
def dictionary(body):
    return Dictionary(light(body.mesh.nodes_mm), {})


def searched(body, dictionary, data, solver=METHODS["vb-lsm"]):
    empty = WhiteProblem(dictionary, data, PRIORS, solver).fit(())
    return Choice().among(empty, rivals(empty, body, with_balls=True))


def test_a_lesions_derivatives_are_those_of_finite_differences(body, dictionary):
    """It reaches through the skin, where its light is cut off."""
    lesion = Lesion(body, PRIORS, np.array([7.5, 1, 14, 0.9, 0.2, -0.3, 0.1, 0.3, -0.2]))
    for slopes, step in zip(lesion.columns(dictionary).T[1:], 0.01 * np.eye(9), strict=True):
        ahead, behind = (lesion.moved(each).columns(dictionary)[:, 0] for each in (step, -step))
        assert np.linalg.norm(slopes - (ahead - behind) / 0.02) < 0.02 * np.linalg.norm(slopes)


def test_a_solver_that_returns_zeros_gives_no_source(body, dictionary):
    data = 5.0 * light(CENTER_MM[None])[0]
    assert len(searched(body, dictionary, data).functions) == 1
    nothing = searched(body, dictionary, data, lambda _, start: Estimate(0 * start, 0 * start))
    assert nothing.functions == ()


@pytest.mark.parametrize("method", ["vb-lsm", "aovb-ngig"])
def test_two_deviations_cover_centres_and_amounts(body, dictionary, method):
    rng, covered = np.random.default_rng(1), []
    for _ in range(40):
        center_mm = rng.uniform((-4, -4, 6), (4, 4, 24))
        data = 4.0 * light(center_mm[None])[0] + rng.normal(size=150)
        fit = searched(body, dictionary, data, METHODS[method])
        miss = np.append(np.log(fit.amounts[0] / 4), fit.functions[0].center_mm - center_mm)
        covered.append(np.abs(miss) < 2 * np.sqrt(fit.covariance.diagonal()[:4]))
    assert np.mean(covered, axis=0).min() >= 0.85 and np.mean(covered) < 1


def test_a_source_at_its_detection_limit_is_found_19_times_in_20(body, dictionary):
    rng, node = (
        np.random.default_rng(2),
        np.linalg.norm(body.mesh.nodes_mm - CENTER_MM, axis=1).argmin(),
    )
    empty = searched(body, dictionary, np.zeros(150))
    signal = detection_limits(empty, body, 0.0)[node] * dictionary.nodes[node]

    def found(share):
        draws = share * signal + rng.normal(size=(60, 150))
        return np.mean([len(searched(body, dictionary, data).functions) for data in draws])

    assert found(1.0) >= 0.95 and found(0.5) < 0.5 and found(0.0) == 0


def test_a_second_lesion_is_likelier_only_if_it_is_near_the_first_and_about_as_bright(body):
    def cost(apart_mm, ratio):
        lesions = [Lesion.at(body, PRIORS, np.array([0, 0, z])) for z in (0, apart_mm)]
        return penalty(lesions, np.array([1, ratio]), PRIORS) - PRIORS.lesion_penalty

    assert penalty([], np.zeros(0), PRIORS) == 0
    assert cost(0, 1) == pytest.approx(PRIORS.lesion_penalty - 2 * np.log(1 + PRIORS.group_odds))
    assert cost(6, 2) == pytest.approx(cost(6, 0.5))
    assert cost(50, 1) == pytest.approx(PRIORS.lesion_penalty, abs=0.01)
    assert cost(6, 0.02) > PRIORS.lesion_penalty


def test_two_explanations_that_each_favour_the_other_do_not_alternate():
    def fit(free_energy, *sizes):
        functions = [SimpleNamespace(parameters=np.zeros(size)) for size in sizes]
        return SimpleNamespace(free_energy=free_energy, functions=functions)

    choice, pair = Choice(), fit(-7, 4, 4)
    assert choice.among(fit(0, 9), [pair]) is pair
    assert choice.among(pair, [fit(-13, 9)]) is pair
    assert choice.among(pair, [long := fit(-15, 9)]) is long
    assert choice.among(fit(0, 4), [pair]) is not pair  # which was left for a gain of 8
    assert choice.among(pair, [single := fit(-7.5, 4)]) is single
