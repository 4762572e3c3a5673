"""Fits an explanation to the data, and scores it by its evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recon.arrays import Floats
from recon.sources.beliefs import ORGANS_OFF, Belief
from recon.sources.blobs import Ball, Blob, Ellipsoid
from recon.sources.explanation import Explanation
from recon.sources.noise import Noise
from recon.sources.observation import Observation
from recon.sources.regions import GLOW, STRAY_LIGHT

MAX_STEP = 0.5  # of a parameter's prior standard deviation
LEAST_GAIN = 0.1
OPTIMISM = 4.0  # a fit far from its optimum gains more than its linearisation shows

# What a part must earn beyond its evidence, in -2 log probability.
PRICES = {Ball.name: 12.0, Ellipsoid.name: 30.0, GLOW: 6.0, STRAY_LIGHT: 20.0}
ORGAN_PRICE = 30.0
FAINTNESS_PRICE = 25.0


@dataclass(frozen=True, eq=False)
class Objective:
    """Everything that stays fixed while explanations are fitted and compared."""

    observation: Observation
    data: Floats
    noise: Noise
    belief: Belief
    has_glow: bool

    def fit(self, explanation: Explanation, iterations: int = 12, to_beat: float = np.inf) -> "Fit":
        """Levenberg-Marquardt. It gives up once the score `to_beat` is out of reach."""
        best, damping = Fit(self, explanation), 0.0
        for iteration in range(iterations):
            if iteration and best.score - OPTIMISM * best.attainable_gain > to_beat:
                break
            step = best.step(damping)
            if step @ best.gradient < LEAST_GAIN:
                break
            trial = Fit(self, best.explanation.moved(step))
            if trial.in_body and trial.cost < best.cost:
                best, damping = trial, damping / 5
            else:
                damping = max(10 * damping, 10.0)
        return best


class Fit:
    """An explanation, linearised. Costs and scores are -2 log probability."""

    def __init__(self, objective: Objective, explanation: Explanation) -> None:
        self.objective, self.explanation = objective, explanation
        self.observation = objective.observation
        self.predicted, self._jacobian = explanation.linearised(self.observation)
        self._white = objective.noise.whiten((objective.data - self.predicted)[:, None])
        self.level = objective.noise.level(self._white[:, 0], self.predicted)

        adjustments = self.observation.forward.body.adjustments
        of_anatomy = explanation.adjustment, adjustments.deviations(*objective.belief.deviations)
        distance, self.prior_sd = np.hstack([of_anatomy, *(p.prior() for p in explanation.parts)])
        self._strain = distance / self.prior_sd
        self.cost = self.level.surprise + self._strain @ self._strain

    def __str__(self) -> str:
        parts = ", ".join(
            f"{part.uptake.name} {part.uptake.parameters[:4].round(2)} × {part.amount:.3g}"
            for part in self.explanation.parts
        )
        optics = self.explanation.adjustment.round(2).tolist()
        return f"{self.score:.0f} ({parts}; error {self.level.model_error:.1%}, optics {optics})"

    @property
    def in_body(self) -> bool:
        anatomy = self.observation.forward.body.anatomy
        blobs = (part.uptake for part in self.explanation.parts if isinstance(part.uptake, Blob))
        return all(blob.fits_in(anatomy) for blob in blobs)

    def decorrelate(self, values: Floats) -> Floats:
        noise = self.objective.noise
        return noise.discount(noise.whiten(values), self.level)

    @cached_property
    def residual(self) -> Floats:
        return self.objective.noise.discount(self._white, self.level)[:, 0]

    @cached_property
    def design(self) -> Floats:
        """The decorrelated Jacobian, for parameters in units of their prior deviation."""
        return self.decorrelate(self._jacobian) * self.prior_sd

    @cached_property
    def precision(self) -> Floats:
        return self.design.T @ self.design + np.eye(len(self.prior_sd))

    @cached_property
    def gradient(self) -> Floats:
        """Half the cost's downward slope."""
        return (self.residual @ self.design - self._strain) / self.prior_sd

    @property
    def attainable_gain(self) -> float:
        pull = self.gradient * self.prior_sd
        return float(pull @ np.linalg.solve(self.precision, pull))

    def step(self, damping: float) -> Floats:
        """The Gauss-Newton step, damped further until no parameter leaps."""
        strengths, directions = np.linalg.eigh(self.precision)
        pull = (self.gradient * self.prior_sd) @ directions
        limits = np.maximum(MAX_STEP, 0.2 / self.prior_sd)
        while np.any(np.abs(step := directions @ (pull / (strengths + damping))) > limits):
            damping = 2 * damping + 1
        return step * self.prior_sd

    @cached_property
    def covariance(self) -> Floats:
        return np.linalg.inv(self.precision) * np.outer(self.prior_sd, self.prior_sd)

    @cached_property
    def score(self) -> float:
        """Laplace's approximation of the evidence, plus the price of each part."""
        belief, forms = self.objective.belief, self.explanation.forms
        prices = sum(PRICES.get(form, ORGAN_PRICE) for form in forms)
        prices += belief.price_at(self.level.model_error)
        prices += belief.ellipsoid_price * forms.count(Ellipsoid.name)
        return float(self.cost + np.linalg.slogdet(self.precision)[1] + prices + self._faintness())

    def _faintness(self) -> float:
        """A misplaced organ makes bumps in the other light, so a source must stand out from it."""
        light = self._jacobian[:, self.explanation.offsets]
        is_glow = np.array([part.uptake.is_glow for part in self.explanation.parts], bool)
        own = light[:, ~is_glow]
        others = light[:, is_glow].sum(axis=1, keepdims=True)
        if self.objective.belief is ORGANS_OFF:
            others = self.predicted[:, None] - own
        shortfalls = (others / (own + 1e-30)).min(axis=0) - 1
        return FAINTNESS_PRICE * float(shortfalls.clip(0, 4).sum())
