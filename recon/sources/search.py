"""Finds the explanation that the data support best, correcting diffusion by transport."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from recon.arrays import Floats
from recon.solvers.problem import Solver
from recon.sources.beliefs import beliefs_about
from recon.sources.blobs import Ball
from recon.sources.correction import measured
from recon.sources.explanation import Explanation, Part
from recon.sources.fit import Fit, Objective
from recon.sources.moves import Candidates, fewer, rivals
from recon.sources.nodes import solver_guesses
from recon.sources.noise import NoiseEstimator
from recon.sources.observation import Observation
from recon.sources.regions import Region

STAGES = (50_000, 8), (160_000, 3)  # photons, and the most moves
FINAL_PHOTONS = 600_000
ORGAN_PHOTONS, GLOW_PHOTONS = 600_000, 250_000
UNSETTLED_ERROR = 0.04
DIFFUSION_ERROR, PLAIN_GAIN = 0.09, 50.0
MAX_REBUILDS = 2
ROUGH_REBUILDS, ROUGH_LASER_REBUILDS = 5, 3  # the second must trace each laser again
MAX_SETTLINGS = 3
LEAST_GAIN = 3.0
NOTABLE_GLOW = 0.15  # of all the light
STALE_OPTICS, STALE_SHIFT_MM = 0.3, 0.5  # beyond these, slopes no longer carry the diffusion

log = logging.getLogger(__name__)


class Search:
    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self._candidates = Candidates(observation)
        self._noise = NoiseEstimator(observation)
        self._seeds = count()
        self._beliefs = beliefs_about(observation)
        self._belief = self._beliefs[0]
        self._rebuilds_left = MAX_REBUILDS
        if (forward := observation.forward).body.anatomy.is_rough:
            self._rebuilds_left = ROUGH_LASER_REBUILDS if forward.laser else ROUGH_REBUILDS

    def run(self, solver: Solver) -> Fit:
        fit = self._completed(self._first_fit(solver))
        for photons, moves in STAGES:
            fit = self._improved(fit, photons, moves)
        for _ in range(MAX_SETTLINGS):
            if self._has_settled(fit.explanation):
                break
            fit = self._settled(fit.explanation, photons)
        return self._settled(fit.explanation, FINAL_PHOTONS)

    def _improved(self, fit: Fit, photons: int, moves: int) -> Fit:
        """Move to the best rival while there is a better one. A part once dropped stays out."""
        tried = set()
        for _ in range(moves):
            fit = self._settled(fit.explanation, photons)
            if fit.level.model_error > UNSETTLED_ERROR and not self._has_settled(fit.explanation):
                fit = self._settled(fit.explanation, photons)
            tried.add(fit.explanation.forms)
            best = fit
            for rival in self._rivals(fit):
                forms = rival.explanation.forms
                returns = forms in tried and len(forms) > len(fit.explanation.parts)
                if rival.score < best.score and rival.in_body and not returns:
                    best = rival
            if best.score > fit.score - LEAST_GAIN:
                break
            fit, self._belief = best, best.objective.belief
        return fit

    def _rivals(self, fit: Fit) -> Iterator[Fit]:
        yield from rivals(fit, self._candidates)
        # A bent anatomy can stand in for a missing source, so rivals get a hearing without it.
        # A glow shows the anatomy by itself, and then only a first source needs one.
        sourceless = all(part.uptake.is_glow for part in fit.explanation.parts)
        tightest, loosest = self._beliefs[0], self._beliefs[-1]
        if self._belief is not tightest and (sourceless or not fit.objective.has_glow):
            unbent = replace(fit.explanation, adjustment=0 * fit.explanation.adjustment)
            yield from rivals(replace(fit.objective, belief=tightest).fit(unbent), self._candidates)
        # And in a glow, a source can stand in for a misplaced organ.
        if self._belief is not loosest and fit.objective.has_glow:
            for rival in fewer(fit.explanation):
                yield replace(fit.objective, belief=loosest).fit(rival, to_beat=fit.score)

    def _first_fit(self, solver: Solver) -> Fit:
        """The best of the solver's sources, the glow, both, and stray light, by diffusion alone."""
        observation, candidates = self._observation, self._candidates
        forward, data = observation.forward, observation.values
        glow_ratio = forward.patches.neighbours @ (data / candidates.glow_column)
        dimmest = max(np.quantile(glow_ratio, 0.05), 1e-9)
        glow = (Part.new(observation, candidates.glow, dimmest),)
        guesses = solver_guesses(forward, solver, data - dimmest * candidates.glow_column)
        balls = tuple(Part.new(observation, Ball.at(center), amount) for center, amount in guesses)
        level = max(np.mean(data / observation.even_flux), 1e-9)
        stray_light = (Part.new(observation, candidates.stray_light, level),)
        fits = []
        for parts in (balls, glow + balls, glow, stray_light):
            explanation = Explanation(parts, forward.adjustment)
            for _ in range(2):
                fit = self._objective(explanation).fit(explanation, iterations=5)
                explanation = fit.explanation
            # A faint glow would only be mending diffusion's error, which the photons do better.
            if fit.objective.has_glow or parts is balls:
                fits.append(fit)
        return min(fits, key=_score)

    def _completed(self, fit: Fit) -> Fit:
        """A fit that is worse than diffusion need be may plainly lack a source."""
        if fit.level.model_error < DIFFUSION_ERROR:
            return fit
        best = min(rivals(fit, self._candidates), key=_score, default=fit)
        return best if best.in_body and best.score < fit.score - PLAIN_GAIN else fit

    def _settled(self, explanation: Explanation, photons: int) -> Fit:
        """Correct each part by Monte Carlo, then refit under the likeliest belief."""
        explanation = self._with_fresh_diffusion(explanation)
        share = round(photons / np.sqrt(len(explanation.parts) or 1))
        parts = (self._corrected(part, explanation.adjustment, share) for part in explanation.parts)
        explanation = replace(explanation, parts=tuple(parts))
        explanation = self._objective(explanation).fit(explanation, iterations=4).explanation
        objective = self._objective(explanation)
        best = objective.fit(explanation)
        for belief in self._beliefs:
            if belief != objective.belief:
                other = replace(objective, belief=belief).fit(explanation, to_beat=best.score)
                best = min(best, other, key=_score)
        self._belief = best.objective.belief
        log.debug("%d photons: %s", photons, best)
        return best

    def _corrected(self, part: Part, adjustment: Floats, photons: int) -> Part:
        uptake = part.uptake
        if isinstance(uptake, Ball):
            uptake = uptake.relaxed(self._observation.forward.body)
        elif isinstance(uptake, Region):
            # A region never moves: one good run serves until the optics do.
            if part.correction.serves(self._observation, adjustment, uptake.center_mm):
                return part
            photons = GLOW_PHOTONS if uptake.is_glow else ORGAN_PHOTONS
        correction = measured(self._observation, uptake, adjustment, photons, next(self._seeds))
        return replace(part, uptake=uptake, correction=correction)

    def _has_settled(self, explanation: Explanation) -> bool:
        return all(
            part.correction.serves(self._observation, explanation.adjustment, part.uptake.center_mm)
            for part in explanation.parts
            if not part.uptake.is_glow
        )

    def _objective(self, explanation: Explanation) -> Objective:
        observation = self._observation
        data = observation.values - explanation.remainder(observation)
        predicted, _ = explanation.linearised(observation)
        glow = explanation.glow_light(observation)
        noise = self._noise.estimate(data, predicted, glow)
        has_glow = bool(glow.sum() > NOTABLE_GLOW * predicted.sum())
        return Objective(observation, data, noise, self._belief, has_glow)

    def _with_fresh_diffusion(self, explanation: Explanation) -> Explanation:
        forward, before = self._observation.forward, self._observation
        drift, adjustments = explanation.adjustment - forward.adjustment, forward.body.adjustments
        stale_optics = np.abs(adjustments.log_factors(drift).mean(axis=1)).max() > STALE_OPTICS
        stale_organs = np.any(np.abs(drift[adjustments.is_shift]) > STALE_SHIFT_MM)
        if not (self._rebuilds_left and (stale_optics or stale_organs)):
            return explanation
        self._rebuilds_left -= 1
        self._observation = Observation(
            forward.readjusted(explanation.adjustment), before.normalised
        )
        shift = float(np.log(before.amount_per_value / self._observation.amount_per_value))
        parts = (replace(part, log_amount=part.log_amount + shift) for part in explanation.parts)
        return replace(explanation, parts=tuple(parts))


def _score(fit: Fit) -> float:
    return fit.score
