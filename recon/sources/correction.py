"""The transport correction: what turns one uptake's diffusion into transport, near where it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recon.arrays import Floats
from recon.forward.smoothing import smoothed_ratio
from recon.sources.observation import Observation
from recon.sources.regions import StrayLight
from recon.sources.uptake import Uptake

TILT_REACH_MM = 1.0
KINSHIP_MM = 5.0
SETTLED_MM, SETTLED_OPTICS = 0.25, 0.1  # the second is the spread of the change in the rows


@dataclass(frozen=True, eq=False)
class Correction:
    """`ratio` is the smooth factor at `center_mm`. `tilt_per_mm` carries it to places nearby, and
    `slopes` to other optics. `remainder` is what the photons gave beyond it, for a unit amount.
    """

    center_mm: Floats
    ratio: Floats
    tilt_per_mm: Floats
    slopes: Floats
    remainder: Floats
    measured_at: tuple[Observation, Floats] | None = None

    def serves(self, observation: Observation, adjustment: Floats, center_mm: Floats) -> bool:
        """Whether its Monte Carlo ran close to this place and these optics."""
        if self.measured_at is None or self.measured_at[0] is not observation:
            return False
        change = self.slopes @ (adjustment - self.measured_at[1])
        return bool(
            np.std(change) < SETTLED_OPTICS
            and np.linalg.norm(center_mm - self.center_mm) < SETTLED_MM
        )

    def factor(self, center_mm: Floats, optics_shift: Floats) -> tuple[Floats, Floats]:
        """The factor for each row, and its logarithm's derivative by the centre."""
        reach = np.tanh((center_mm - self.center_mm) / TILT_REACH_MM)
        logarithm = self.tilt_per_mm @ reach * TILT_REACH_MM + self.slopes @ optics_shift
        return self.ratio * np.exp(logarithm), self.tilt_per_mm * (1 - reach**2)


def measured(
    observation: Observation, uptake: Uptake, adjustment: Floats, photons: int, seed: int
) -> Correction:
    """Run the Monte Carlo from where the uptake now is."""
    if isinstance(uptake, StrayLight):
        return _levelling(observation, uptake)
    forward = observation.forward
    load, shift = uptake.loads(forward.body)[:, 0], adjustment - forward.adjustment
    of_emission, of_laser = forward.slopes(load)
    beyond_emission = of_laser + observation.slopes
    slopes = of_emission + beyond_emission
    diffuse = observation.response(uptake)[:, 0] * np.exp(slopes @ shift)

    emitted = observation.photons.emit(uptake.cloud_mm(forward.body), adjustment, photons, seed)
    unseen_by_photons = beyond_emission + of_emission * forward.body.adjustments.is_shift
    transport = emitted.rows * np.exp(unseen_by_photons @ shift)
    if uptake.is_glow:
        ratio = observation.photons.broad_ratio(transport, diffuse)
        remainder = np.zeros_like(ratio)
        # The glow's fine detail says little of the optics, and an atlas would have it wrong.
        slopes = forward.patches.neighbours @ (forward.patches.neighbours @ slopes)
    else:
        ratio = smoothed_ratio(transport, diffuse, emitted.certainty, forward.patches.neighbours)
        remainder = transport - ratio * diffuse
    measured_at = observation, adjustment
    return Correction(uptake.center_mm, ratio, emitted.tilt_per_mm, slopes, remainder, measured_at)


def borrowed(observation: Observation, uptake: Uptake, kin: Sequence[Correction]) -> Correction:
    """Until it has its own, a new uptake takes the ratio of those close to it, or none."""
    if isinstance(uptake, StrayLight):
        return _levelling(observation, uptake)
    forward = observation.forward
    slopes = sum(forward.slopes(uptake.loads(forward.body)[:, 0]), observation.slopes)
    ones = np.ones(len(slopes))
    apart_mm = [np.linalg.norm(each.center_mm - uptake.center_mm) for each in kin]
    weights = np.append(1, (KINSHIP_MM / np.maximum(apart_mm, 0.1)) ** 4)
    ratio = np.average([ones, *(each.ratio for each in kin)], axis=0, weights=weights)
    return Correction(uptake.center_mm, ratio, np.zeros((len(ones), 3)), slopes, 0 * ones)


def _levelling(observation: Observation, stray: StrayLight) -> Correction:
    """Stray light never passes through the body: this turns its rows into an even flux."""
    diffuse = observation.response(stray)[:, 0]
    ratio = observation.even_flux / diffuse
    return Correction(
        stray.center_mm, ratio, np.zeros((len(ratio), 3)), observation.slopes, 0 * ratio
    )


def blended(corrections: Sequence[Correction], shares: Floats) -> Correction:
    if len(corrections) == 1:
        return corrections[0]
    return replace(
        corrections[0],
        ratio=shares @ [each.ratio for each in corrections],
        tilt_per_mm=0 * corrections[0].tilt_per_mm,
        slopes=np.tensordot(shares, [each.slopes for each in corrections], 1),
    )
