"""Finds the explanation that the data support best, correcting diffusion by transport."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from recon.arrays import Floats
from recon.forward.model import ForwardModel
from recon.sources.explanation import Explanation, Part, Predictor
from recon.sources.fit import OPTICS_BELIEFS, Fit, Objective
from recon.sources.moves import Candidates, rivals
from recon.sources.noise import NoiseEstimator
from recon.sources.observation import Observation, observe
from recon.sources.uptake import Ball, Region

SEARCH_PHOTONS = 60_000, 250_000
FINAL_PHOTONS = 1_000_000
MAX_MOVES = 8
LEAST_GAIN = 3.0
STALE_OPTICS = 0.35  # a logarithm: further than this, slopes no longer carry the diffusion

log = logging.getLogger(__name__)


class Search:
    def __init__(self, forward: ForwardModel, observation: Observation) -> None:
        self._predictor = Predictor(forward, observation)
        self._candidates = Candidates(forward)
        self._noise = NoiseEstimator(forward.patches)
        self._seeds = count()

    def run(self, guesses: Sequence[tuple[Floats, float]]) -> Fit:
        """Start from guesses of centre and amount."""
        parts = [self._predictor.new_part(Ball.at(center), amount) for center, amount in guesses]
        explanation = Explanation(tuple(parts), self._predictor.forward.adjustment)
        fit = self._objective(explanation).fit(explanation)
        for photons in SEARCH_PHOTONS:
            for _ in range(MAX_MOVES):
                fit = self._settled(fit.explanation, photons)
                best = min(rivals(fit, self._candidates), key=lambda f: f.score, default=fit)
                log.debug("%s -> %s", _brief(fit), _brief(best))
                if best.score > fit.score - LEAST_GAIN:
                    break
                fit = best
        return self._settled(fit.explanation, FINAL_PHOTONS)

    def _settled(self, explanation: Explanation, photons: int) -> Fit:
        """Correct each part by Monte Carlo, then refit under the likeliest belief in the optics."""
        explanation = self._with_fresh_diffusion(explanation)
        share = photons // max(round(np.sqrt(len(explanation.parts))), 1)
        parts = (self._corrected(part, explanation.adjustment, share) for part in explanation.parts)
        explanation = replace(explanation, parts=tuple(parts))
        explanation = self._objective(explanation).fit(explanation, 4).explanation
        objective = self._objective(explanation)
        fits = (replace(objective, optics_belief=each).fit(explanation) for each in OPTICS_BELIEFS)
        return min(fits, key=lambda fit: fit.score)

    def _corrected(self, part: Part, adjustment: Floats, photons: int) -> Part:
        return self._predictor.corrected(part, adjustment, photons, next(self._seeds))

    def _objective(self, explanation: Explanation) -> Objective:
        predictor, observation = self._predictor, self._predictor.observation
        data = observation.values - predictor.remainder(explanation)
        predicted, _ = predictor.linearised(explanation)
        noise = self._noise.estimate(data, predicted, observation.variance)
        return Objective(predictor, data, noise, OPTICS_BELIEFS[1])

    def _with_fresh_diffusion(self, explanation: Explanation) -> Explanation:
        forward, before = self._predictor.forward, self._predictor.observation
        drift = forward.body.log_factors(explanation.adjustment - forward.adjustment)
        if np.abs(drift.mean(axis=1)).max() < STALE_OPTICS:
            return explanation
        forward = forward.readjusted(explanation.adjustment)
        observation = observe(forward, before.normalised)
        self._predictor = Predictor(forward, observation)
        shift = float(np.log(before.amount_per_value / observation.amount_per_value))
        parts = (replace(part, log_amount=part.log_amount + shift) for part in explanation.parts)
        return replace(explanation, parts=tuple(parts))


def _brief(fit: Fit) -> str:
    parts = [
        f"{p.uptake.name}{np.round(p.uptake.parameters[:4], 2)}x{p.amount * fit.objective.predictor.observation.amount_per_value:.3g}"
        for p in fit.explanation.parts
    ]
    return f"{fit.score:.0f} e={fit.model_error:.3f} {fit.objective.optics_belief[2]} {fit.explanation.adjustment[:2].round(2)} {parts}"
