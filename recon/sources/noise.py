"""The noise of the pooled rows, estimated from what a fit leaves over.

It has three parts. Each row has noise of its own: a floor, shot noise and a share of its value.
The rows of one patch share photon noise. And the model errs by a factor that varies smoothly over
the skin, whose size is the `model_error`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

from recon.arrays import Floats
from recon.forward.patches import Patches, one_hot
from recon.sources.observation import Observation

MODEL_ERROR_LENGTH_MM = 4.0
MODEL_ERRORS = np.geomspace(0.008, 0.3, 24)
NOISE_SHARES = 0.6 ** np.arange(8)
# No row is trusted beyond these, which rise with the model's reliance on the laser's photons.
LEAST_ROW_ERROR, LASER_ROW_ERROR, NORMALISED_ROW_ERROR = 0.005, 0.025, 0.15
MAX_LASERS_WITH_SHAPES = 48
OUTLIER_SD = 5.0
SCORING_STEPS = 3


class Level(NamedTuple):
    """The sizes of error that make a residual likeliest, and its -2 log likelihood then.

    `noise_share` is under 1 for a fit that explains what had been taken for noise.
    """

    model_error: float
    noise_share: float
    surprise: float


@dataclass(frozen=True, eq=False)
class Noise:
    """The shared noise and the model error scale with `modelled`, the light that a fit predicts.

    `shared_variance` is relative, for each patch; `shapes` are the modes of the model error.
    Where errors repeat in neighbouring rows, it takes `redundancy` rows to count as one.
    """

    modelled: Floats
    row_variance: Floats
    shared_variance: Floats
    members: sparse.csr_array
    shapes: Floats
    redundancy: float = 1.0

    def whiten(self, values: Floats) -> Floats:
        """Bring the noise in each column to unit variance. The model error is still in it."""
        values = values / np.sqrt(self.row_variance)[:, None]
        excess = 1 - 1 / np.sqrt(1 + self.patch_signal**2 * self.shared_variance)
        return values - self.patterns @ (excess[:, None] * (self.patterns.T @ values))

    def discount(self, white: Floats, level: Level) -> Floats:
        """Go on from `whiten`, bringing the model error to unit variance too."""
        modes, strengths = self.modes
        excess = 1 - 1 / np.sqrt(1 + level.model_error**2 * strengths / level.noise_share)
        white = white - modes @ (excess[:, None] * (modes.T @ white))
        return white / np.sqrt(level.noise_share * self.redundancy)

    def level(self, white_residual: Floats, predicted: Floats) -> Level:
        """A fit that predicts less light than `modelled` may claim less model error."""
        brightness = min(predicted.sum() / self.modelled.sum(), 1)
        errors = np.minimum(MODEL_ERRORS, brightness * MODEL_ERRORS[-1])
        modes, strengths = self.modes
        along = white_residual @ modes
        rest = max(float(white_residual @ white_residual - along @ along), 0)
        others = len(white_residual) - len(along)
        variances = NOISE_SHARES[:, None, None] + errors[:, None] ** 2 * strengths
        surprise = np.sum(along**2 / variances + np.log(variances), axis=2)
        surprise += (rest / NOISE_SHARES + others * np.log(NOISE_SHARES))[:, None]
        share, error = np.unravel_index(surprise.argmin(), surprise.shape)
        usual = len(white_residual)
        least = usual + (surprise.min() - usual) / self.redundancy + self._log_determinant
        return Level(float(errors[error]), float(NOISE_SHARES[share]), least)

    @cached_property
    def modes(self) -> tuple[Floats, Floats]:
        """Orthonormal modes of the whitened model error, and their variances when it is 1."""
        white = self.whiten(self.modelled[:, None] * self.shapes)
        strengths, mixtures = np.linalg.eigh(white.T @ white)
        sound = strengths > 1e-12 * strengths[-1]
        return white @ (mixtures[:, sound] / np.sqrt(strengths[sound])), strengths[sound]

    @cached_property
    def _log_determinant(self) -> float:
        shared = np.log1p(self.patch_signal**2 * self.shared_variance)
        return float(np.log(self.row_variance).sum() + shared.sum())

    @cached_property
    def patch_signal(self) -> Floats:
        return np.sqrt(self.members.T @ (self.modelled**2 / self.row_variance))

    @cached_property
    def patterns(self) -> sparse.csr_array:
        """A unit column for each patch: how its rows move together."""
        signal = self.modelled / np.sqrt(self.row_variance) / (self.members @ self.patch_signal)
        return sparse.csr_array(self.members * signal[:, None])


class NoiseEstimator:
    def __init__(self, observation: Observation) -> None:
        patches = self._patches = observation.forward.patches
        self._members = one_hot(np.unique(patches.patch, return_inverse=True)[1])
        centers_mm = self._members.T @ patches.centers_mm / self._members.sum(axis=0)[:, None]
        self._shapes = np.hstack(
            [self._members @ _smooth_shapes(centers_mm), _laser_shapes(patches)]
        )
        self._known_variance, self._least_error = observation.variance, LEAST_ROW_ERROR
        self._by_laser = observation.forward.laser is not None
        if self._by_laser:
            self._least_error = NORMALISED_ROW_ERROR if observation.normalised else LASER_ROW_ERROR

    def estimate(self, data: Floats, predicted: Floats, glow: Floats) -> Noise:
        """Regress the squared residual, less its smooth part, on the sources of noise.

        `glow` is the glow's part of the prediction, which is modelled less well than the rest.
        """
        around = self._patches.neighbours @ (self._patches.neighbours @ data)
        expected = np.maximum(np.maximum(predicted, 0.5 * around), 1e-6)
        brightness = self._members.T @ expected / self._members.sum(axis=0)
        row_terms = np.column_stack(
            [np.vander(expected, 3) / self._patches.sizes[:, None], glow**2]
        )
        patch_terms = np.column_stack([np.ones_like(brightness), 1 / brightness])
        least = self._known_variance + (self._least_error * expected) ** 2

        residual, modelled = data - predicted, predicted + 1e-9 * expected.max()
        first_guess = least + np.mean(residual**2 / expected) * expected
        noise = Noise(modelled, first_guess, 0 * brightness, self._members, self._shapes)
        for _ in range(SCORING_STEPS):
            sizes, outlying = _regress(noise, residual, row_terms, patch_terms, least)
            row_variance, shared_variance = least + row_terms @ sizes[:-2], patch_terms @ sizes[-2:]
            noise = replace(noise, row_variance=row_variance, shared_variance=shared_variance)
        noise = replace(noise, row_variance=row_variance * outlying)
        if not self._by_laser:
            return noise
        return replace(noise, redundancy=self._redundancy(noise, residual))

    def _redundancy(self, noise: Noise, residual: Floats) -> float:
        """The sum of a row's correlations with those around it, itself included."""
        white = noise.whiten(residual[:, None])
        white = noise.discount(white, noise.level(white[:, 0], noise.modelled))[:, 0]
        return max(white @ (self._patches.neighbours.sign() @ white) / (white @ white + 1e-30), 1.0)


def _smooth_shapes(centers_mm: Floats) -> Floats:
    """The leading modes of a Gaussian process of unit variance."""
    distances = cdist(centers_mm, centers_mm) / MODEL_ERROR_LENGTH_MM
    strengths, shapes = np.linalg.eigh(np.exp(-(distances**2) / 2))
    kept = strengths > 1e-2 * strengths[-1]
    return shapes[:, kept] * np.sqrt(strengths[kept])


def _laser_shapes(patches: Patches) -> Floats:
    """An error in one laser's light shifts what it excites, which tilts its rows alone."""
    lasers = np.unique(patches.laser)
    shapes = [np.zeros((len(patches.laser), 0))]
    for laser in lasers if 1 < len(lasers) <= MAX_LASERS_WITH_SHAPES else ():
        own = (patches.laser == laser)[:, None]
        offsets_mm = patches.centers_mm - patches.centers_mm.mean(axis=0, where=own)
        shapes.append(own * offsets_mm / MODEL_ERROR_LENGTH_MM)
    return np.hstack(shapes)


def _regress(
    noise: Noise, residual: Floats, row_terms: Floats, patch_terms: Floats, least: Floats
) -> tuple[Floats, Floats]:
    """One step of scoring: the size of each term, and how far each row is beyond an outlier."""
    white = noise.whiten(residual[:, None])
    model_error, noise_share, _ = noise.level(white[:, 0], noise.modelled)
    modes, strengths = noise.modes
    absorbed = model_error**2 * strengths / (noise_share + model_error**2 * strengths)
    rough = white[:, 0] - modes @ (absorbed * (white[:, 0] @ modes))
    freedom = np.maximum(1 - (noise.patterns.T @ modes) ** 2 @ absorbed, 0.05)

    # Whitened, each patch has one value between patches, and its rows have the rest within it.
    shares = noise.patterns**2
    between = noise.patterns.T @ rough
    within = rough - noise.patterns @ between
    within_freedom = np.maximum(1 - shares.sum(axis=1), 1e-9)
    squares = np.append(within**2 / within_freedom, between**2 / freedom)

    of_rows = np.column_stack([least, row_terms]) / noise.row_variance[:, None]
    of_patches = np.hstack([shares.T @ of_rows, noise.patch_signal[:, None] ** 2 * patch_terms])
    of_patches /= (1 + noise.patch_signal**2 * noise.shared_variance)[:, None]
    terms = np.vstack([np.pad(of_rows, ((0, 0), (0, patch_terms.shape[1]))), of_patches])

    weights = np.sqrt(np.append(within_freedom, freedom))
    design = terms[:, 1:] * weights[:, None]
    scales = np.linalg.norm(design, axis=0) + 1e-300
    sizes, _ = nnls(design / scales, (np.minimum(squares, OUTLIER_SD**2) - terms[:, 0]) * weights)
    return sizes / scales, np.maximum(rough**2 / OUTLIER_SD**2, 1) ** 2
