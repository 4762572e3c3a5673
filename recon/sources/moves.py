"""Explanations that differ from a fitted one in the number or the form of their parts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from recon.anatomy.skin import thin
from recon.arrays import Floats
from recon.sources.blobs import COMPACT_RADIUS_MM, Ball, Blob, Ellipsoid
from recon.sources.correction import blended
from recon.sources.explanation import Explanation, Part
from recon.sources.fit import Fit
from recon.sources.observation import Observation
from recon.sources.regions import Region, regions
from recon.sources.uptake import Uptake

MAX_PARTS = 8
CANDIDATE_GAP_MM = 1.7
PROMISING_GAIN = 12.0
ELONGATION_GAIN = 4.0
MERGE_REACH_MM = 12.0


class Candidates:
    """Where a new part might be: nodes spread through the body, and the regions."""

    def __init__(self, observation: Observation) -> None:
        forward = observation.forward
        nodes = thin(forward.mesh.nodes_mm, CANDIDATE_GAP_MM)
        nodes = nodes[forward.body.anatomy.skin.at(forward.mesh.nodes_mm[nodes]) < -0.3]
        self.balls = [Ball.at(node_mm) for node_mm in forward.mesh.nodes_mm[nodes]]
        self.glow, self.stray_light, *organs = regions(forward.body)
        self.organs = organs if observation.sees_anatomy else []
        self.ball_columns = forward.columns(nodes)
        columns = forward.diffuse(
            np.column_stack([each.load for each in (self.glow, *self.organs)])
        )
        self.glow_column, self.organ_columns = columns[:, 0], columns[:, 1:]


def rivals(fit: Fit, candidates: Candidates) -> Iterator[Fit]:
    """Each rival, fitted."""
    objective, explanation = fit.objective, fit.explanation
    swaps = (*_organs(fit, candidates), *_stray_for_glow(fit, candidates))
    for rival in (*_additions(fit, candidates), *swaps, *fewer(explanation)):
        yield objective.fit(rival, to_beat=fit.score)
    for part in _blobs(explanation):
        form = Ellipsoid if isinstance(part.uptake, Ball) else Ball
        reshaped = objective.fit(explanation.edited((part,), (_merged([part], form),)), 3)
        stretched = fit
        if form is Ball:
            yield reshaped
        elif reshaped.cost < fit.cost - ELONGATION_GAIN:
            yield (stretched := objective.fit(reshaped.explanation))
            part = stretched.explanation.parts[-1]
        else:
            continue
        if len(explanation.parts) < MAX_PARTS:
            yield objective.fit(stretched.explanation.edited((part,), _halves(part)))


def _additions(fit: Fit, candidates: Candidates) -> Iterator[Explanation]:
    explanation = fit.explanation
    if len(explanation.parts) >= MAX_PARTS:
        return
    present = [part.uptake for part in explanation.parts]
    for uptakes, columns in (
        (candidates.balls, candidates.ball_columns),
        (candidates.organs, candidates.organ_columns),
        ([candidates.glow], candidates.glow_column[:, None]),
        ([candidates.stray_light], fit.observation.even_flux[:, None]),
    ):
        for uptake, amount in _most_promising(fit, uptakes, columns):
            if uptake in present:
                continue
            part = Part.new(fit.observation, uptake, amount, explanation.parts)
            yield explanation.edited(adding=(part,))
            if isinstance(uptake, Ball):  # a fit seldom finds its way from small to large
                large = Ball.at(uptake.center_mm, COMPACT_RADIUS_MM)
                yield explanation.edited(adding=(replace(part, uptake=large),))


def _most_promising(
    fit: Fit, uptakes: Sequence[Uptake], columns: Floats
) -> Iterator[tuple[Uptake, float]]:
    """The one that would explain most, allowing for what the present parts would give up."""
    white = fit.decorrelate(columns)
    overlap = fit.design.T @ white
    squares = np.einsum("ij,ij->j", white, white)
    novelty = squares - np.sum(overlap * np.linalg.solve(fit.precision, overlap), axis=0)
    novelty = np.maximum(novelty, 1e-3 * squares)
    pull = np.maximum(fit.residual @ white, 0)
    gains = pull**2 / novelty
    if len(gains) and gains.max() > PROMISING_GAIN:
        best = gains.argmax()
        yield uptakes[best], pull[best] / np.sqrt(squares[best] * novelty[best])


def _organs(fit: Fit, candidates: Candidates) -> Iterator[Explanation]:
    """An organ in place of the blobs that lie in it, and a blob in place of an organ."""
    explanation = fit.explanation
    for organ in candidates.organs:
        held = tuple(part for part in _blobs(explanation) if _holds(organ, part))
        if held and all(part.uptake is not organ for part in explanation.parts):
            amount = sum(part.amount for part in held)
            yield explanation.edited(held, (Part.new(fit.observation, organ, amount, held),))
    for part in explanation.parts:
        if isinstance(part.uptake, Region) and not part.uptake.is_glow:
            ball = replace(part, uptake=Ball.at(part.uptake.center_mm))
            yield explanation.edited((part,), (ball,))


def _stray_for_glow(fit: Fit, candidates: Candidates) -> Iterator[Explanation]:
    """The two look alike, and a glow that stands in for stray light bends the anatomy."""
    explanation, observation = fit.explanation, fit.observation
    if [part.uptake for part in explanation.glows] == [candidates.glow]:
        level = explanation.glow_light(observation).sum() / observation.even_flux.sum()
        stray = Part.new(observation, candidates.stray_light, level)
        yield explanation.edited(explanation.glows, (stray,))


def _holds(organ: Region, part: Part) -> bool:
    places_mm = np.vstack([organ.points_mm, organ.center_mm])
    return bool(np.linalg.norm(places_mm - part.uptake.center_mm, axis=1).min() < 1)


def fewer(explanation: Explanation) -> Iterator[Explanation]:
    for part in explanation.parts:
        yield explanation.edited(without=(part,))
    blobs = _blobs(explanation)
    groups = [pair for pair in combinations(blobs, 2) if _apart_mm(*pair) < MERGE_REACH_MM]
    groups = sorted(groups, key=lambda pair: _apart_mm(*pair))[:3]
    for group in [*groups, blobs] if len(blobs) > 2 else groups:
        for form in (Ball, Ellipsoid):
            yield explanation.edited(tuple(group), (_merged(group, form),))


def _merged(parts: Sequence[Part], form: type[Ball] | type[Ellipsoid]) -> Part:
    """One blob with the amount, the centre and, if it can, the spread of them all."""
    amounts = np.array([part.amount for part in parts])
    shares = amounts / amounts.sum()
    centers_mm = np.array([part.uptake.center_mm for part in parts])
    center_mm = shares @ centers_mm
    spread_mm2 = (centers_mm - center_mm).T * shares @ (centers_mm - center_mm)
    for share, part in zip(shares, parts, strict=True):
        spread_mm2 += share * _stretch_mm(part) @ _stretch_mm(part) / 5
    return replace(
        max(parts, key=lambda part: part.amount),
        uptake=Ball.at(center_mm) if form is Ball else Ellipsoid.like(center_mm, spread_mm2),
        log_amount=float(np.log(amounts.sum())),
        correction=blended([part.correction for part in parts], shares),
    )


def _halves(part: Part) -> tuple[Part, ...]:
    """Two balls on an ellipsoid's long axis, with its excess of spread along it."""
    lengths_mm, axes = np.linalg.eigh(_stretch_mm(part))
    offset_mm = axes[:, 2] * max(np.sqrt((lengths_mm[2] ** 2 - lengths_mm[1] ** 2) / 5), 0.7)
    centers_mm = part.uptake.center_mm + offset_mm, part.uptake.center_mm - offset_mm
    half = part.log_amount - float(np.log(2))
    return tuple(replace(part, uptake=Ball.at(center), log_amount=half) for center in centers_mm)


def _blobs(explanation: Explanation) -> list[Part]:
    return [part for part in explanation.parts if isinstance(part.uptake, Blob)]


def _stretch_mm(part: Part) -> Floats:
    assert isinstance(part.uptake, Blob)
    return part.uptake.stretch_mm


def _apart_mm(first: Part, second: Part) -> float:
    return float(np.linalg.norm(first.uptake.center_mm - second.uptake.center_mm))
