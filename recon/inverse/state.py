"""The present values of the nuisances, and the model that they give."""

import numpy as np

from recon.arrays import Floats
from recon.forward.body import SHIFTS
from recon.forward.experiment import Experiment
from recon.forward.operator import Operator
from recon.inverse.model import Model
from recon.inverse.nuisances import nuisance_blocks
from recon.priors import Priors

# In one step, beyond which the linearisation does not hold. Others are logarithms, or in mm.
LARGEST_CHANGE = {"fat": 2.5, "background level": 2.0, "gain": 2.0}
LARGEST_CHANGE |= dict.fromkeys(SHIFTS, 0.5)  # an organ's border is about 1 mm wide
USUAL_LARGEST_CHANGE = 1.2
MOST_BACKGROUND = 2.0  # times the light that was measured, in the dimmest twentieth of a band
DIMMEST = 1e-5  # of the peak


class Nuisances:
    """`values` has the parameters u of each of `blocks`. `data` is in `units`, in which the
    brightest row of emitted light is 1, and so is that of laser light."""

    def __init__(self, experiment: Experiment, priors: Priors) -> None:
        self._experiment, rows = experiment, experiment.rows
        emitted, laser = (
            np.abs(rows.values[each]).max(initial=0) or 1.0
            for each in (rows.is_emission, ~rows.is_emission)
        )
        self.units = np.where(rows.is_emission, emitted, laser)
        self.data = (rows.values / self.units).astype(np.float32).astype(float)
        self.blocks = nuisance_blocks(experiment, priors)
        self.values = [np.zeros(block.basis.shape[1]) for block in self.blocks]
        bands = len(rows.emission_bands)
        sizes = {"background": len(experiment.body.mesh.nodes_mm), "background level": bands}
        sizes |= {"spectrum": bands, "gain": len(rows), "background gain": len(rows)}
        self._means = experiment.as_modelled | {name: np.zeros(n) for name, n in sizes.items()}
        self._operator = Operator(experiment, self.parts())
        self._start()

    def parts(self) -> dict[str, Floats]:
        parts: dict[str, Floats] = {name: mean.copy() for name, mean in self._means.items()}
        for block, values in zip(self.blocks, self.values, strict=True):
            parts[block.target] += block.basis @ values.astype(np.float32)
        return parts

    def model(self) -> Model:
        """The tissue's light is everywhere, so it can't be much brighter than the dimmest skin.

        Unchecked it could take the broad light of a deep source, with errors to cancel the rest.
        """
        model = Model(self._experiment, self._operator, self.parts(), self.units)
        rows = self._experiment.rows
        noise = 3 * np.sqrt(rows.variance) / self.units - min(self.data[rows.is_emission].min(), 0)
        ratios = model.background / (self.data.clip(0) + noise + DIMMEST)
        ratios[self.data == 0] = 0  # masked or clipped, and so no measure of the skin
        excess = max(np.quantile(ratios[rows.of_band(band)], 0.95) for band in rows.emission_bands)
        if excess > MOST_BACKGROUND:
            self._means["background level"] += np.log(MOST_BACKGROUND / excess)
            model.scale_background(MOST_BACKGROUND / excess)
        return model

    def move(self, steps: list[Floats]) -> None:
        for block, values, step in zip(self.blocks, self.values, steps, strict=True):
            largest = LARGEST_CHANGE.get(block.target, USUAL_LARGEST_CHANGE)
            values += step / max(1, np.abs(block.basis @ step.astype(np.float32)).max() / largest)
        self._operator = Operator(self._experiment, self.parts())

    def expect_spectrum(self, shares: Floats) -> None:
        self._means["spectrum"][:] = np.log(shares)

    def _start(self) -> None:
        """With the lasers at the power that they seem to have, and a background that is no
        brighter than the dimmest quarter of the skin."""
        rows, power = self._experiment.rows, 0.0
        model = Model(self._experiment, self._operator, self.parts(), self.units)
        place = {block.group: number for number, block in enumerate(self.blocks)}
        if (seen := ~rows.is_emission & (self.data > 0)).any():
            power = np.median(np.log(self.data[seen] / model.fixed[seen]))
            block = self.blocks[place["laser power"]]
            scale = block.scale._replace(start=abs(power) + 0.1)
            self.blocks[place["laser power"]] = block._replace(scale=scale)
            self.values[place["laser power"]][:] = power
            power *= block.basis[0, 0]
        ratios = np.log(np.maximum(self.data, DIMMEST) / (model.background + 1e-30)) - power
        levels = np.array([np.quantile(ratios[rows.of_band(b)], 0.25) for b in rows.emission_bands])
        self._means["background level"][:] = levels.mean()
        by_band = self.blocks[place["background level"]].basis[:, 1:].diagonal()
        self.values[place["background level"]][1:] = (levels - levels.mean()) / by_band
