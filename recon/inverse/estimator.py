"""The estimator's rounds: correct for transport, linearise, whiten, fit the probe, move on."""

import logging
from dataclasses import dataclass
from itertools import count

import numpy as np

from recon.arrays import Floats
from recon.forward.experiment import Experiment
from recon.inverse.corrections import Corrections
from recon.inverse.covariance import Covariance
from recon.inverse.fit import Fit, WhiteProblem
from recon.inverse.rounds import Probe, Round
from recon.inverse.search import Choice, rivalry, rivals, with_trials
from recon.inverse.state import Nuisances
from recon.priors import Priors
from recon.solvers.problem import Solver

LEAST_ROUNDS, MOST_ROUNDS = 4, 9  # and one more for each function beyond two
FIRST_ROUNDS = 2  # in an approximate body: as balls, lesions would leave their form to the optics
LEARNING_STEPS = 2
SEARCH_PHOTONS, FINAL_PHOTONS = 60_000, (500_000, 300_000)  # in a known body, and another
FARTHEST_MM = 1.2  # that a lesion may move, and keep its correction
NEARLY_SETTLED, SETTLED = 3.0, 1.0  # in deviations, that an amount or a centre moves in a round
LEAST_RELAXATION, MOST_RELAXATION = 0.4, 0.9
SHAPE_RELAXATION = 0.5  # the transport ratio has no slope by size, so full steps would swing

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Solution:
    """`covariance` is that of the fit's parameters. It and `amounts`, in the measurement's own
    unit, count the nuisances in. `scales` are the covariance's."""

    fit: Fit
    amounts: Floats
    covariance: Floats
    last_round: Round
    nuisances: Nuisances
    scales: dict[str, float]


def estimate(experiment: Experiment, priors: Priors, solver: Solver) -> Solution:
    nuisances, corrections = Nuisances(experiment, priors), Corrections(experiment)
    covariance = Covariance(experiment.rows, experiment.rows.variance / nuisances.units**2, priors)
    probe, relaxation = Probe((), np.zeros((0, len(nuisances.data)))), _Relaxation()
    damping, given_optics = _Relaxation(), experiment.optics(experiment.as_modelled)
    choice = Choice()
    photons, tolerance_mm = SEARCH_PHOTONS, FARTHEST_MM
    approximate = experiment.body.is_approximate
    bands = [experiment.rows.of_band(band) for band in experiment.rows.emission_bands]
    for number in count(0 if experiment.lacks_spectrum else 1):
        rounds_left = MOST_ROUNDS + max(len(probe.functions) - 2, 0) - number
        model = nuisances.model()
        # Measured optics may be far from diffusive, where the ratio changes with them against
        # diffusion's Jacobian. Traced at the fitted ones, it would lead the fit astray.
        optics = model.whole.optics if approximate else given_optics
        ratios = corrections.of(probe.functions, optics, photons, tolerance_mm)
        dictionary = model.dictionary(probe.functions, ratios)
        unwhitened = WhiteProblem(dictionary, nuisances.data - model.fixed, priors, solver)
        this = Round(model, nuisances, covariance, unwhitened, probe, ratios)
        if number == 0:
            nuisances.expect_spectrum(this.likeliest_spectrum(bands))
            continue
        this.learn_scales(LEARNING_STEPS if number > 1 else 0)
        fit = kept = this.problem().fit(probe.functions)
        is_first = approximate and number <= FIRST_ROUNDS
        others = rivals(fit, experiment.body, not is_first)
        if rounds_left > 1:
            fit = choice.among(kept, others, is_late=number > LEAST_ROUNDS)
        if is_first:
            fit = with_trials(fit, experiment.body)
        steps, weights = this.steps(fit), this.brightness_weights(fit)
        log.debug("round %d: %s, %s", number, fit, covariance)

        if fit is not kept or len(fit.functions) != len(probe.functions):
            amounts, marginal = fit.amounts, fit.covariance
            relaxation, share = _Relaxation(), MOST_RELAXATION
        else:
            marginal = this.marginal_covariance(fit) + rivalry(fit, others, this.log_losses)
            log_gains = np.log(fit.amounts / this.amounts) - this.log_losses(fit)
            pairs = zip(probe.functions, fit.functions, strict=True)
            moves = [new.parameters - old.parameters for old, new in pairs]
            change = np.concatenate([[], *map(np.append, log_gains, moves)])
            unrest = change / np.sqrt(marginal.diagonal())
            share = relaxation.after(unrest)
            for move in moves:
                move[3:] *= SHAPE_RELAXATION
            functions = [f.moved(share * m) for f, m in zip(probe.functions, moves, strict=True)]
            fit = Fit(fit.problem, functions, fit.amounts, fit.amounts_sd, fit.residual)
            amounts = this.amounts * np.exp(share * log_gains)
            largest = np.abs(unrest[fit.is_amount_or_center]).max(initial=0)
            if number >= LEAST_ROUNDS and largest < SETTLED and photons > SEARCH_PHOTONS:
                break
            if largest < NEARLY_SETTLED or number > LEAST_ROUNDS:
                photons = FINAL_PHOTONS[approximate]
                tolerance_mm = min(3 * _least_center_sd_mm(fit, marginal), FARTHEST_MM)
        if rounds_left <= 0:
            break
        probe = Probe(fit.functions, weights)
        share = min(share, damping.after(np.concatenate(steps)))
        nuisances.move([share * step for step in steps])
    return Solution(fit, amounts * nuisances.units[0], marginal, this, nuisances, covariance.scales)


def _least_center_sd_mm(fit: Fit, covariance: Floats) -> float:
    variances_mm2 = (covariance.diagonal()[place][1:4] for place in fit.places)
    return min((float(np.sqrt(each.sum())) for each in variances_mm2 if len(each)), default=np.inf)


class _Relaxation:
    """Aitken's: steps that swing back and forth are shortened, and steady ones are not."""

    def __init__(self) -> None:
        self._share = MOST_RELAXATION
        self._last: Floats | None = None

    def after(self, step: Floats) -> float:
        if self._last is not None and len(step):
            turn = step - self._last
            share = -self._share * (self._last @ turn) / (turn @ turn + 1e-30)
            # A step that grows without turning has a new cause, such as new photons.
            self._share = float(
                np.clip(share if share > 0 else 1, LEAST_RELAXATION, MOST_RELAXATION)
            )
        self._last = step
        return self._share
