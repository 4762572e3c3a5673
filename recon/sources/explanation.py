"""An explanation of the data: a few uptakes, and an adjustment of the optics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recon.arrays import Floats
from recon.sources.blobs import Blob
from recon.sources.correction import Correction, borrowed
from recon.sources.observation import Observation
from recon.sources.uptake import Uptake

LOG_AMOUNT_SD = 2.0
LASER_GAIN_SD = 0.08  # the photon noise of one laser's modelled light at one source


@dataclass(frozen=True, eq=False)
class Part:
    """One uptake with its amount, in the observation's values, and a gain for each laser."""

    uptake: Uptake
    log_amount: float
    log_gains: Floats
    correction: Correction

    @classmethod
    def new(
        cls, observation: Observation, uptake: Uptake, amount: float, beside: Sequence[Self] = ()
    ) -> Self:
        kin = [part.correction for part in beside if not (part.uptake.is_glow or uptake.is_glow)]
        gains = np.zeros(observation.under_laser.shape[1])
        return cls(uptake, float(np.log(amount)), gains, borrowed(observation, uptake, kin))

    @property
    def amount(self) -> float:
        return float(np.exp(self.log_amount))

    def strength(self, observation: Observation) -> Floats:
        return np.exp(self.log_amount + observation.under_laser @ self.log_gains)

    def prior(self) -> tuple[Floats, Floats]:
        """Each parameter's distance from its prior mean, and its prior standard deviation."""
        mean, sd = self.uptake.prior()
        distance = np.concatenate([[0], self.uptake.parameters - mean, self.log_gains])
        return distance, np.concatenate([[LOG_AMOUNT_SD], sd, 0 * self.log_gains + LASER_GAIN_SD])

    def moved(self, step: Floats) -> Self:
        shape, gains = np.split(step[1:], [len(self.uptake.parameters)])
        return replace(
            self,
            uptake=self.uptake.moved(shape),
            log_amount=self.log_amount + step[0],
            log_gains=self.log_gains + gains,
        )


@dataclass(frozen=True, eq=False)
class Explanation:
    """Its parameters are the adjustment's, then each part's amount, shape and gains."""

    parts: tuple[Part, ...]
    adjustment: Floats

    @property
    def forms(self) -> tuple[str, ...]:
        return tuple(sorted(part.uptake.name for part in self.parts))

    @property
    def glows(self) -> tuple[Part, ...]:
        return tuple(part for part in self.parts if part.uptake.is_glow)

    @property
    def offsets(self) -> list[int]:
        """Where each part's parameters begin."""
        sizes = [1 + len(part.uptake.parameters) + len(part.log_gains) for part in self.parts]
        return np.cumsum([len(self.adjustment), *sizes]).tolist()[:-1]

    def moved(self, step: Floats) -> "Explanation":
        optics, *steps = np.split(step, self.offsets)
        parts = tuple(part.moved(step) for part, step in zip(self.parts, steps, strict=True))
        return Explanation(parts, self.adjustment + optics)

    def edited(self, without: tuple[Part, ...] = (), adding: tuple[Part, ...] = ()) -> Self:
        kept = tuple(part for part in self.parts if part not in without)
        return replace(self, parts=kept + adding)

    def remainder(self, observation: Observation) -> Floats:
        """The part of the prediction that is photon noise or fine detail."""
        remainders = (part.strength(observation) * part.correction.remainder for part in self.parts)
        return sum(remainders, np.zeros_like(observation.values))

    def glow_light(self, observation: Observation) -> Floats:
        return replace(self, parts=self.glows).linearised(observation)[0]

    def linearised(self, observation: Observation) -> tuple[Floats, Floats]:
        """The rest of the prediction, and its derivative by each parameter."""
        shift = self.adjustment - observation.forward.adjustment
        predicted = np.zeros_like(observation.values)
        columns: list[Floats] = [np.zeros((len(predicted), len(shift)))]
        for part in self.parts:
            factor, tilt = part.correction.factor(part.uptake.center_mm, shift)
            scale = part.strength(observation) * factor
            response = observation.response(part.uptake) * scale[:, None]
            light = response[:, :1]
            if isinstance(part.uptake, Blob):
                response[:, 1:4] += light * tilt
            predicted += light[:, 0]
            columns[0] += light * part.correction.slopes
            columns += [response, light * observation.under_laser]
        return predicted, np.hstack(columns)
