"""One round of the estimator: the model linearised in the nuisances, and whitened.

With u ~ N(0, s²), y = fixed + Σ x a(h) + J (u - u₀) + e. So y - fixed + J u₀ is Σ x a(h) plus an
error of covariance C = J s² Jᵀ + cov(e), and W y is a problem for a solver.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recon.arrays import Floats
from recon.forward.transport import Ratio
from recon.inverse.basis import BasisFunction, Lesion
from recon.inverse.covariance import Covariance
from recon.inverse.fit import Fit, WhiteProblem
from recon.inverse.model import Model
from recon.inverse.nuisances import Block
from recon.inverse.state import Nuisances
from recon.threads import in_parallel

BACKGROUND_OPTICS = 3  # the background may err as if the optics were this many times as uncertain
MANY_PARAMETERS = 300  # each of so many is weak, so single precision serves
LEAST_SHARE = 0.02  # of the brightest band, that an unknown spectrum starts with in any other
BRIGHTNESS_ERROR = 0.2  # rows known to this share count alike in a function's brightness


class Probe(NamedTuple):
    """Basis functions, and weights on the rows under which each one's light adds up to 1.

    Between rounds a function keeps that brightness on the skin. If it kept its amount, the optics
    could stand in for it.
    """

    functions: Sequence[BasisFunction]
    weights: Floats


class Round:
    def __init__(
        self,
        model: Model,
        nuisances: Nuisances,
        covariance: Covariance,
        unwhitened: WhiteProblem,
        probe: Probe,
        ratios: Sequence[Ratio],
    ) -> None:
        self.model, self._nuisances, self._covariance = model, nuisances, covariance
        self._unwhitened, self.functions = unwhitened, probe.functions
        columns = self._light(probe.functions, np.ones(len(probe.functions)))
        self.amounts = 1 / np.sum(probe.weights * columns, axis=1)
        light = self.amounts[:, None] * columns
        self._level = np.maximum(model.fixed + light.sum(axis=0), nuisances.data / 2).clip(0)
        derivatives = model.linearised(self.functions, self.amounts, light, self._weights(light))

        def chained(block: Block) -> tuple[Floats, Floats]:
            """The derivatives of the rows at fixed brightness, and of each log brightness."""
            of_rows, *of_functions = (block.basis.T @ each for each in derivatives[block.target])
            slopes = np.hstack(of_functions or [np.zeros((len(of_rows), len(light)))])
            if len(of_rows) < MANY_PARAMETERS:
                of_rows = of_rows.astype(float)
            of_rows -= slopes.astype(of_rows.dtype) @ light.astype(of_rows.dtype)
            return of_rows.T, slopes.T

        self._jacobians, self._slopes = zip(*in_parallel(chained, nuisances.blocks), strict=True)
        traced = model.laser_covariance + sum(
            np.outer(each, each) * ratio.covariance
            for each, ratio in zip(light, ratios, strict=True)
        )
        traced += self._form_errors(light)
        self._of_background = self._background_errors()
        traced += self._of_background @ self._of_background.T
        terms = list(zip(nuisances.blocks, self._jacobians, strict=True))
        covariance.linearise(terms, self._level, (model.background, model.lasers), light, traced)
        moved = zip(self._jacobians, nuisances.values, strict=True)
        self._data = unwhitened.data + sum(j @ values.astype(j.dtype) for j, values in moved)

    def learn_scales(self, steps: int) -> None:
        fit = Fit(replace(self._unwhitened, data=self._data), self.functions, self.amounts)
        for _ in range(steps):
            self._covariance.learn(fit.residual, fit.jacobian, fit.prior_precision, fit.prior_pull)

    def problem(self) -> WhiteProblem:
        whitener = self._covariance.whitener
        dictionary = self._unwhitened.dictionary.whitened(whitener)
        return replace(self._unwhitened, dictionary=dictionary, data=whitener @ self._data)

    def likeliest_spectrum(self, bands: Sequence[slice]) -> Floats:
        """That of the one small source that would explain the most, if each band were free."""
        whitener, nodes = self._covariance.whitener, self._unwhitened.dictionary.nodes
        columns = np.stack(
            [nodes[:, own] @ whitener.T[own].astype(nodes.dtype) for own in bands], 1
        )
        precisions, pulls = (columns @ columns.mT).astype(float), columns @ (whitener @ self._data)
        spreads = np.linalg.pinv(precisions, hermitian=True)
        powers = (spreads @ pulls[..., None])[..., 0].clip(0)
        gains = 2 * np.sum(powers * pulls, 1) - np.einsum(
            "na,nab,nb->n", powers, precisions, powers
        )
        # Only what is sure counts: a band that the body absorbs could hold any power.
        best = (powers - 2 * np.sqrt(spreads.diagonal(0, 1, 2).clip(0)))[gains.argmax()].clip(0)
        return best / (best.max() or 1) + LEAST_SHARE

    def steps(self, fit: Fit) -> list[Floats]:
        """From the present nuisances to their mean, given the fit."""
        weights = fit.residual @ self._covariance.whitener
        return [
            variance * (weights.astype(jacobian.dtype) @ jacobian) - values
            for variance, jacobian, values in zip(
                self._variances, self._jacobians, self._nuisances.values, strict=True
            )
        ]

    def brightness_weights(self, fit: Fit) -> Floats:
        return self._weights(self._light(fit.functions, fit.amounts))

    def predicted(self, fit: Fit) -> Floats:
        """With the nuisances at their mean."""
        steps = zip(self._jacobians, self.steps(fit), strict=True)
        moved = sum(j @ step.astype(j.dtype) for j, step in steps)
        weights = fit.residual @ self._covariance.whitener
        moved += self._of_background @ (weights @ self._of_background)
        return self.model.fixed + self._light(fit.functions, fit.amounts).sum(axis=0) + moved

    def log_losses(self, fit: Fit) -> Floats:
        """How much brighter each function's amount would look after this fit's steps."""
        return np.hstack(self._slopes) @ np.concatenate(self.steps(fit))

    def marginal_covariance(self, fit: Fit) -> Floats:
        """Of the fit's parameters, with amounts for brightness and the nuisances summed out."""
        terms = list(zip(self._variances, self._jacobians, self._slopes, strict=True))
        own = sum(variance * slopes @ slopes.T for variance, _, slopes in terms)
        shared = self._covariance.whitener @ sum(v * (j @ slopes.T) for v, j, slopes in terms)
        amounts, mixing = [place.start for place in fit.places], np.eye(len(fit.covariance))
        mixing[amounts] += shared.T @ fit.jacobian
        covariance = mixing @ fit.covariance @ mixing.T
        covariance[np.ix_(amounts, amounts)] += own - shared.T @ shared
        return covariance

    @property
    def noise_variance(self) -> Floats:
        return self._covariance.noise_variance(self._level)

    @property
    def _variances(self) -> list[float]:
        return [self._covariance.scales[block.group] ** 2 for block in self._nuisances.blocks]

    def _background_errors(self) -> Floats:
        """The background has no transport correction, and its depth is unknown. Left to inform the
        tissues' optics, it would put the scattering too low and the amounts too high. It may also
        be stray light, which is even."""
        scales, blocks = self._covariance.scales, self._nuisances.blocks
        prior = [
            scales.get(block.group, block.scale.start) * block.basis
            for block in blocks
            if block.target == "optics"
        ]
        errors = BACKGROUND_OPTICS * self.model.background_by_optics().T @ np.hstack(prior)
        return np.column_stack([errors, self.model.even_background - self.model.background])

    def _form_errors(self, light: Floats) -> Floats:
        """Outside itself a ball shines like a point, so the model's errors can mimic its size. An
        organ is not filled evenly."""
        fit, priors = Fit(self._unwhitened, self.functions, self.amounts), self._unwhitened.priors
        covariance = np.zeros((light.shape[1],) * 2)
        for own, weights, function, place in zip(
            light, self._weights(light), self.functions, fit.places, strict=True
        ):
            if isinstance(function, Lesion):
                by_square = fit.jacobian[:, place][:, 4:] @ function.swelling
                error = priors.size_error_mm2 * (by_square - own * (weights @ by_square))
                covariance += np.outer(error, error)
            else:
                uneven = self.model.uneven_uptake(function, own, priors.field_lengths_mm[0])
                covariance += priors.uptake_field**2 * uneven
        return covariance

    def _light(self, functions: Sequence[BasisFunction], amounts: Floats) -> Floats:
        return (Fit(self._unwhitened, functions, amounts).matrix * amounts).T

    def _weights(self, light: Floats) -> Floats:
        weights = light / (self.noise_variance + (BRIGHTNESS_ERROR * self._level) ** 2)
        return weights / (np.sum(weights * light, axis=1, keepdims=True) + 1e-300)
