"""An explanation of the data: a few uptakes, and an adjustment of the optics."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recon.arrays import Floats
from recon.forward.model import ForwardModel
from recon.sources.observation import Observation
from recon.sources.uptake import Uptake

LOG_AMOUNT_SD = 2.0
KINSHIP_MM = 5.0
LASER_GAIN_SD = 0.08  # the photon noise of one laser's modelled light at one source


@dataclass(frozen=True, eq=False)
class Part:
    """One uptake, with what turns its diffusion into transport near where it is.

    `ratio` is the smooth factor between the two; `slopes` carries the result to other optics.
    `remainder` is what the last Monte Carlo gave beyond both, for a unit amount.
    """

    uptake: Uptake
    log_amount: float
    log_gains: Floats
    slopes: Floats
    ratio: Floats
    remainder: Floats
    corrected_at_mm: Floats

    @property
    def amount(self) -> float:
        return float(np.exp(self.log_amount))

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


class Predictor:
    """The values that an explanation predicts."""

    def __init__(self, forward: ForwardModel, observation: Observation) -> None:
        self.forward, self.observation = forward, observation
        self._lasers = np.eye(forward.patches.laser.max() + 1)[forward.patches.laser]
        if forward.laser is None:
            self._lasers = self._lasers[:, :0]

    def new_part(self, uptake: Uptake, amount: float, beside: tuple[Part, ...] = ()) -> Part:
        """Until it is corrected itself, a new part borrows the ratio of those close to it."""
        slopes = self.forward.slopes(self._load(uptake)) + self.observation.slopes
        ones, gains = np.ones(len(slopes)), np.zeros(self._lasers.shape[1])
        kin = [part for part in beside if not part.uptake.is_glow and not uptake.is_glow]
        apart_mm = [np.linalg.norm(part.uptake.center_mm - uptake.center_mm) for part in kin]
        weights = np.append(1, (KINSHIP_MM / np.maximum(apart_mm, 0.1)) ** 4)
        ratio = np.average([ones, *(part.ratio for part in kin)], axis=0, weights=weights)
        return Part(
            uptake, float(np.log(amount)), gains, slopes, ratio, 0 * ones, np.full(3, np.inf)
        )

    def corrected(self, part: Part, adjustment: Floats, photons: int, seed: int) -> Part:
        """Run the Monte Carlo from where the part now is."""
        forward, load = self.forward, self._load(part.uptake)
        shift = adjustment - forward.adjustment
        slopes = forward.slopes(load) + self.observation.slopes
        diffuse = forward.diffuse(load[:, None])[:, 0] * np.exp(slopes @ shift)
        transport = forward.transport(part.uptake.cloud_mm(forward.body), adjustment, photons, seed)
        transport *= np.exp((forward.excitation_slopes(load) + self.observation.slopes) @ shift)
        ratio = forward.ratio(transport, diffuse, photons)
        remainder = transport - ratio * diffuse
        return replace(
            part,
            slopes=slopes,
            ratio=ratio,
            remainder=remainder,
            corrected_at_mm=part.uptake.center_mm,
        )

    def remainder(self, explanation: Explanation) -> Floats:
        remainders = (self._strength(part) * part.remainder for part in explanation.parts)
        return sum(remainders, np.zeros(len(self._lasers)))

    def linearised(self, explanation: Explanation) -> tuple[Floats, Floats]:
        """The smooth prediction, and its derivative by each parameter."""
        shift = explanation.adjustment - self.forward.adjustment
        predicted = np.zeros(len(self._lasers))
        columns = [np.zeros((len(predicted), len(shift)))]
        for part in explanation.parts:
            factor = self._strength(part) * part.ratio * np.exp(part.slopes @ shift)
            response = self.forward.diffuse(part.uptake.loads(self.forward.body)) * factor[:, None]
            predicted += response[:, 0]
            columns[0] += response[:, :1] * part.slopes
            columns += [response, response[:, :1] * self._lasers]
        return predicted, np.hstack(columns)

    def _strength(self, part: Part) -> Floats:
        return np.exp(part.log_amount + self._lasers @ part.log_gains)

    def _load(self, uptake: Uptake) -> Floats:
        return uptake.loads(self.forward.body)[:, 0]
