"""The covariance of all that is not the probe, C = Σ s² K, with each scale s learned from the data.

The terms K are the linearised nuisances, the model's remaining error, and each channel's noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from recon.arrays import Floats
from recon.forward.body import FIELDS
from recon.forward.rows import Rows
from recon.inverse.nuisances import Block, Scale
from recon.priors import Priors
from recon.threads import in_parallel

FIRST_ERROR = 4  # times the usual model error: no fit has yet told the optics
ROW_ERROR = 0.003  # no row is trusted beyond this
FIRST_NOISE = 0.01, 0.15  # of the peak: the floor, and shot noise at the peak
NOISE_OBSERVATIONS = 4  # that a channel's noise is like the other channels'
SHRINKING = 0.55  # the most that a scale falls in one step: at zero it could not rise again
OUTLIER_SD = 5.0
MOST_LOG_VARIANCE = 4.0  # that the fields give a row, for its second-order error


class Covariance:
    """`scales` holds each term's s, and `whitener` is W, such that W C Wᵀ = I."""

    def __init__(self, rows: Rows, known_variance: Floats, priors: Priors) -> None:
        self._rows, self._known, self._error = rows, known_variance, priors.model_error
        self._same_channel = rows.channel[:, None] == rows.channel
        self._offset = priors.offset**2 * self._same_channel
        smooth = rows.correlation(priors.model_error_length_mm)
        in_view = smooth * self._same_channel
        self._patterns = {
            "band error": smooth * (rows.band[:, None] == rows.band),
            "point error": rows.overlap,
            "background error": in_view,
            "second order": (smooth + in_view) / 2,
        }
        if rows.laser.any():
            self._patterns |= {"view error": in_view, "laser error": in_view}
        self._priors = dict.fromkeys([*self._patterns, "lesion gain"], Scale(0.3, 1, 1))
        self._priors["band error"] = Scale(0.3, 1, FIRST_ERROR)
        self._priors["laser error"] = Scale(2, 20, FIRST_ERROR)  # it has crossed the whole body
        self._priors["second order"] = Scale(4, 10, 10)
        self._priors["offset"] = Scale(0.1, 1, 0.2)
        self.scales = {name: prior.start for name, prior in self._priors.items()}
        self._noise = np.tile(np.square([*FIRST_NOISE, self._error]), (rows.channel.max() + 1, 1))
        self._outlying = np.zeros(len(rows))

    def __str__(self) -> str:
        return ", ".join(f"{name} {scale:.2f}" for name, scale in self.scales.items())

    def linearise(
        self,
        jacobians: Sequence[tuple[Block, Floats]],
        level: Floats,
        fixed: tuple[Floats, Floats],
        light: Floats,
        traced: Floats | float,
    ) -> None:
        """`level` is each row's brightness. The model predicts it as the `fixed` light of the
        background and the lasers, plus each function's `light`, (functions, rows). `traced` is the
        covariance that the Monte Carlo's noise leaves in the prediction."""
        self._terms = {"offset": self._offset}
        grams = in_parallel(lambda pair: pair[1] @ pair[1].T, jacobians)
        by_fields = np.zeros_like(level)
        for (block, _), gram in zip(jacobians, grams, strict=True):
            self._terms[block.group] = np.add(self._terms.get(block.group, 0), gram, dtype=float)
            self._priors[block.group] = block.scale
            scale = self.scales.setdefault(block.group, block.scale.start)
            by_fields += scale**2 * gram.diagonal() * (block.target in FIELDS)

        # What a linearisation leaves out grows as the square of what it keeps.
        log_variance = by_fields / (sum(fixed) + light.sum(axis=0) + 1e-30) ** 2
        background, lasers = fixed[0], level * ~self._rows.is_emission
        probe = level - background - lasers
        scaled = {"band error": probe, "view error": probe, "point error": level}
        scaled |= {"background error": background, "laser error": lasers}
        scaled["second order"] = level * np.minimum(log_variance, MOST_LOG_VARIANCE)
        for name, pattern in self._patterns.items():
            error = self._error * scaled[name]
            self._terms[name] = pattern * error
            self._terms[name] *= error[:, None]
        self._terms["lesion gain"] = self._error**2 * (light.T @ light) * self._same_channel
        self._level, self._traced = level, traced
        self._factorise()

    def noise_variance(self, level: Floats) -> Floats:
        """A floor, shot noise and a share of each value, on top of what the measurement states."""
        least = self._known + (ROW_ERROR * level) ** 2 + 1e-14
        return least + self._noise_shares(level).sum(axis=1)

    def _noise_shares(self, level: Floats) -> Floats:
        powers = np.vander(level, 3, increasing=True)
        return powers * self._noise[self._rows.channel] / self._rows.sizes[:, None]

    def learn(self, residual: Floats, jacobian: Floats, precision: Floats, pull: Floats) -> None:
        """One step of MacKay's update, with the probe's parameters integrated out.

        They have this Jacobian, and their prior this precision and pull.
        """
        inverse = linalg.lapack.dlauum(self.whitener, lower=True)[0]
        inverse += np.tril(inverse, -1).T
        shared = inverse @ jacobian
        spread = shared @ np.linalg.inv(jacobian.T @ shared + precision)
        inverse -= spread @ shared.T
        weights = inverse @ residual - spread @ pull
        for name, term in self._terms.items():
            prior, scale = self._priors[name], self.scales[name]
            squares = scale**4 * (weights @ term @ weights) + prior.observations * prior.usual**2
            count = scale**2 * np.vdot(inverse, term) + prior.observations
            self.scales[name] = np.clip(np.sqrt(squares / count), SHRINKING * scale, prior.most)
        self._learn_noise(weights, inverse.diagonal().clip(1e-30))
        self._factorise()

    def _learn_noise(self, weights: Floats, precisions: Floats) -> None:
        channel, is_emission = self._rows.channel, np.zeros(len(self._noise), bool)
        is_emission[channel] = self._rows.is_emission
        shares = self._noise_shares(self._level)
        squares, counts = (
            np.column_stack([np.bincount(channel, each) for each in (shares * values[:, None]).T])
            for values in (weights**2, precisions)
        )
        squares, counts = squares * self._noise + 1e-30, counts + 1e-9  # type: ignore[assignment]
        for kind in (is_emission, ~is_emission):
            if kind.any():
                usual = np.exp(np.average(np.log(squares / counts)[kind], 0, counts[kind]))
                pooled = (squares[kind] + NOISE_OBSERVATIONS * usual) / (
                    counts[kind] + NOISE_OBSERVATIONS
                )
                self._noise[kind] = pooled

        # A row that the others can't predict has its own miss added to its variance.
        miss, variance = weights / precisions, 1 / precisions - self._outlying
        self._outlying = np.where(miss**2 > OUTLIER_SD**2 * np.abs(variance), miss**2, 0)

    def _factorise(self) -> None:
        total = self._traced + np.diag(self.noise_variance(self._level) + self._outlying)
        for name, term in self._terms.items():
            linalg.blas.daxpy(term.ravel(), total.ravel(), a=self.scales[name] ** 2)
        root = linalg.cholesky(total.T, lower=True, overwrite_a=True, check_finite=False)
        self.whitener = linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
