"""Changes to the set of basis functions. Each gives a rival to the present fit."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import softmax

from recon.anatomy.ellipsoid import shape_like
from recon.arrays import Floats, unit
from recon.forward.body import Body
from recon.inverse.basis import BasisFunction, Lesion, Organ
from recon.inverse.fit import Fit
from recon.optics.library import library_name

CLEARANCE_ORGANS = "liver", "spleen", "kidney", "bladder"
MOST_FUNCTIONS = 8
LEAST_DEPTH_MM = 0.8  # at which a new lesion starts
WORTH_TRYING = 8.0  # the least gain in χ² that a new function must promise
LIVER_LEAN = 1.0  # the same, for the liver on trial
MERGING_REACH_MM = 12.0
# Of free energy, for a change that adds parameters or keeps their number. Late on, a close rival
# in form only counts in the deviations.
LEAST_GAIN, LATE_GAIN, DECISIVE_GAIN = 1.0, 4.0, 10.0
PLAUSIBLE = 5.0  # of free energy above the best: a rival beyond that is left unfinished

Functions = tuple[BasisFunction, ...]


def rivals(fit: Fit, body: Body, with_balls: bool) -> list[Fit]:
    """The fits that are one birth, split, merge, change of form, exchange or death away."""
    found: list[Fit] = []
    for functions in _proposals(fit, body, with_balls):
        least = min(each.free_energy for each in (fit, *found))
        found.append(fit.problem.fit(functions, to_beat=least + PLAUSIBLE))
    return found


class Choice:
    """Takes the fit of least free energy.

    Two explanations can each look the better in the model that is linearised at the other. So a
    return to an earlier kind must gain more than was gained by leaving it. Only a death needs no
    such margin.
    """

    def __init__(self) -> None:
        self._gains: dict[tuple[int, ...], float] = {}

    def among(self, kept: Fit, others: list[Fit], is_late: bool = False) -> Fit:
        def handicapped(fit: Fit) -> float:
            if fit is kept or Counter(_kind(fit)) < Counter(_kind(kept)):
                return fit.free_energy
            is_form = len(fit.functions) == len(kept.functions)
            least = LATE_GAIN if is_late and is_form else LEAST_GAIN
            is_simpler = sum(_kind(fit)) < sum(_kind(kept))
            return fit.free_energy + max(self._gains.get(_kind(fit), 0), 0 if is_simpler else least)

        best = min([kept, *others], key=handicapped)
        if best is not kept:
            gain = kept.free_energy - best.free_energy
            self._gains[_kind(kept)] = min(gain, DECISIVE_GAIN)
        return best


def _kind(fit: Fit) -> tuple[int, ...]:
    return tuple(sorted(len(each.parameters) for each in fit.functions))


def rivalry(fit: Fit, others: list[Fit], log_losses: Callable[[Fit], Floats]) -> Floats:
    """What the fit's covariance gains from not knowing which explanation is the true one.

    Each rival counts by its evidence. `log_losses` says how much brighter the fit's functions
    would look under the nuisances that an explanation calls for.
    """
    odds = softmax([-each.free_energy / 2 for each in (fit, *others)])[1:]
    own_losses = log_losses(fit)
    differences = np.zeros((len(others), len(fit.covariance)))
    for rival, difference in zip(others, differences, strict=True):
        losses = log_losses(rival) - own_losses
        for k, amount, center_mm in _stand_ins(fit, rival):
            difference[fit.places[k]][0] = np.log(amount / fit.amounts[k]) - losses[k]
            difference[fit.places[k]][1:4] = center_mm - fit.functions[k].parameters[:3]
    return differences.T * odds @ differences


def _stand_ins(fit: Fit, rival: Fit) -> Iterator[tuple[int, float, Floats]]:
    """For the fit's functions: the amount and centre of those of the rival's that shine like it."""
    likest = (unit(fit.matrix.T) @ rival.matrix).argmax(axis=0) if fit.functions else []
    for k in set(likest):
        is_same_kind = [type(each) is type(fit.functions[k]) for each in rival.functions]
        if len(parts := np.flatnonzero((likest == k) & np.array(is_same_kind))):
            centers_mm = [rival.functions[j].parameters[:3] for j in parts]
            amounts = rival.amounts[parts]
            yield k, amounts.sum(), amounts @ centers_mm / amounts.sum()


def with_trials(fit: Fit, body: Body) -> Fit:
    """With the liver and a first lesion, if the data so much as lean toward them.

    Left out of the first rounds, their light would go to the background, which would then be too
    uncertain to give it back. Later rounds drop what is not worth its penalty.
    """
    for organ in _absent_organs(fit, body):
        is_likely = organ.penalty < fit.problem.priors.organ_penalty
        if is_likely and library_name(body.tissues[organ.tissue].name) == "liver":
            trial = Fit(fit.problem, (*fit.functions, organ))
            fit = fit.problem.fit(trial.functions) if trial.cost < fit.cost - LIVER_LEAN else fit
    if any(isinstance(each, Lesion) for each in fit.functions):
        return fit
    births = (each for each in _births(fit, body, False) if isinstance(each[-1], Lesion))
    trials = (fit.problem.fit(functions) for functions in births)
    return next((each for each in trials if each.free_energy < fit.free_energy + PLAUSIBLE), fit)


def pruned(fit: Fit) -> Fit:
    """Without the functions that are not worth their penalty."""
    for gone in sorted(range(len(fit.functions)), key=fit.amounts.__getitem__):
        trial = fit.problem.fit(fit.functions[:gone] + fit.functions[gone + 1 :], fit.free_energy)
        if trial.free_energy < fit.free_energy:
            return pruned(trial)
    return fit


def _proposals(fit: Fit, body: Body, with_balls: bool) -> Iterator[Functions]:
    functions = fit.functions
    lesions = [each for each in functions if isinstance(each, Lesion)]

    def without(*gone: BasisFunction) -> Functions:
        return tuple(each for each in functions if each not in gone)

    if len(functions) < MOST_FUNCTIONS:
        yield from _births(fit, body, with_balls)
        yield from ((*without(lesion), *_halves(lesion)) for lesion in lesions)
    for lesion in lesions if with_balls else ():
        other = Lesion.at(body, lesion.priors, lesion.center_mm, not lesion.is_ball)
        yield (*without(lesion), other)
    for function in functions:
        yield without(function)
        rest = Fit(fit.problem, without(function))
        yield from (
            each for each in _births(rest, body, with_balls) if not _alike(each[-1], function)
        )
    for pair in combinations(lesions, 2):
        if np.linalg.norm(pair[0].center_mm - pair[1].center_mm) < MERGING_REACH_MM:
            amounts = [fit.amounts[functions.index(each)] for each in pair]
            yield (*without(*pair), _merged(pair, amounts))


def _births(fit: Fit, body: Body, as_ball: bool) -> Iterator[Functions]:
    """With the lesion, and with the organ, that best match what is left unexplained."""
    dictionary, priors = fit.problem.dictionary, fit.problem.priors
    pull, precision = fit.novelty(dictionary.nodes)
    gains = pull.clip(0) ** 2 / precision * (body.depths_mm > LEAST_DEPTH_MM)
    if gains.max() > WORTH_TRYING:
        yield (*fit.functions, Lesion.at(body, priors, body.mesh.nodes_mm[gains.argmax()], as_ball))
    if absent := _absent_organs(fit, body):
        pull, precision = fit.novelty(np.array([dictionary.organs[each.tissue] for each in absent]))
        gains = pull.clip(0) ** 2 / precision
        if gains.max() > WORTH_TRYING:
            yield (*fit.functions, absent[np.argmax(gains - [each.penalty for each in absent])])


def _absent_organs(fit: Fit, body: Body) -> list[Organ]:
    penalties = fit.problem.priors.organ_penalty, fit.problem.priors.clearance_penalty
    clears = [library_name(tissue.name) in CLEARANCE_ORGANS for tissue in body.tissues]
    organs = (Organ(k, penalties[clears[k]]) for k in fit.problem.dictionary.organs)
    return [organ for organ in organs if organ not in fit.functions]


def _halves(lesion: Lesion) -> tuple[Lesion, ...]:
    """Two of the usual form, whose spread along the longest axis is the lesion's."""
    semi_axes_mm, axes = np.linalg.eigh(lesion.stretch_mm)
    offset_mm = axes[:, -1] * max(semi_axes_mm[-1] / np.sqrt(5), lesion.priors.ball_radius_mm)
    centers_mm = lesion.center_mm + offset_mm, lesion.center_mm - offset_mm
    return tuple(Lesion.at(lesion.body, lesion.priors, each) for each in centers_mm)


def _merged(pair: tuple[Lesion, Lesion], amounts: list[float]) -> Lesion:
    centers_mm = np.array([each.center_mm for each in pair])
    own = np.average([each.stretch_mm @ each.stretch_mm / 5 for each in pair], 0, amounts)
    shape = shape_like(own + np.cov(centers_mm.T, aweights=amounts, bias=True))
    return replace(pair[0], parameters=np.append(np.average(centers_mm, 0, amounts), shape))


def _alike(new: BasisFunction, old: BasisFunction) -> bool:
    if isinstance(new, Lesion) and isinstance(old, Lesion):
        return bool(np.linalg.norm(new.center_mm - old.center_mm) < new.body.cube_mm)
    return new == old
