"""The rows that the model predicts for given nuisances, and its Jacobian by them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recon.arrays import Floats
from recon.forward.body import FIELDS, SHIFTS
from recon.forward.experiment import Experiment
from recon.forward.operator import Operator
from recon.forward.rows import one_hot
from recon.forward.transport import Ratio
from recon.inverse.basis import BasisFunction, Dictionary, Lesion, Organ
from recon.inverse.nuisances import smooth_basis

LEAST_ORGAN_MM3 = 20.0
REACH_MM = 5.0  # beyond a lesion's edge, where its correction has faded to half
TINY = 1e-30

Parts = dict[str, Floats]


class Model:
    """`fixed` is all the light but the probe's: the background's and the lasers' own.

    It predicts with the operator `whole`, and takes its derivatives by the fields there. Those by
    place and by the tissues' optics are of `smooth`, which has no patches of blood and fat. With
    them they would reward optics under which the patches act more strongly, and the blood would
    come out several times too high.
    """

    def __init__(
        self, experiment: Experiment, whole: Operator, parts: Parts, units: Floats
    ) -> None:
        """`units` is the flux that counts as 1 in each row."""
        body, rows, usual = experiment.body, experiment.rows, experiment.spectral.probe_shares
        self._experiment, self.whole, self._parts = experiment, whole, parts
        self._gain = np.exp(parts["gain"]) * (units[0] / units)
        if experiment.beams:
            self._gain *= experiment.laser_transport.at_rows.values
        self._in_band = one_hot(rows.band).toarray()[:, rows.emission_bands]
        shares = usual * np.exp(parts["spectrum"])
        self._shares = shares * usual.sum() / shares.sum()
        self._probe_gain = self._gain * (self._in_band @ self._shares)

        volumes_mm3, body_mm3 = body.mesh.node_volumes_mm3, body.anatomy.volume_mm3
        self._levels = np.exp(parts["background level"]) / body_mm3
        self._density = density = np.exp(parts["background"]) * volumes_mm3
        (of_density,) = self.whole.flux([self.whole.excitation * density[:, None]])
        self.background = (
            self._gain
            * np.exp(parts["background gain"])
            * (self._in_band @ self._levels)
            * of_density
        )
        self.lasers = self._gain * self.whole.laser_flux / units[0]

        amounts = self.whole.optics.shares * volumes_mm3[:, None]
        self._organ_volumes_mm3 = amounts.sum(axis=0)
        (organs,) = np.nonzero(self._organ_volumes_mm3 > LEAST_ORGAN_MM3)
        self._organ_loads = {
            int(tissue): amounts[:, tissue] / self._organ_volumes_mm3[tissue]
            for tissue in organs[organs != body.filling]
        }

    @cached_property
    def smooth(self) -> Operator:
        experiment, parts = self._experiment, self._parts
        if not (experiment.body.is_approximate and any(parts[name].any() for name in FIELDS)):
            return self.whole  # a known body's fields are next to nothing
        return Operator(experiment, parts | {name: 0 * parts[name] for name in ("blood", "fat")})

    @property
    def fixed(self) -> Floats:
        return self.background + self.lasers

    @property
    def background_concentration(self) -> float:
        body_mm3 = self._experiment.body.anatomy.volume_mm3
        return float(self._density.sum() * self._levels.sum() / body_mm3)

    def scale_background(self, factor: float) -> None:
        self._levels, self.background = factor * self._levels, factor * self.background

    @property
    def laser_covariance(self) -> Floats | float:
        if not self._experiment.beams:
            return 0.0
        ratio = self._experiment.laser_transport.at_rows
        return np.outer(self.lasers, self.lasers) * ratio.covariance

    @property
    def even_background(self) -> Floats:
        channel = self._experiment.rows.channel
        return (np.bincount(channel, self.background) / np.bincount(channel))[channel]

    def load(self, function: BasisFunction) -> Floats:
        return function.load if isinstance(function, Lesion) else self._organ_loads[function.tissue]

    def dictionary(self, functions: Sequence[BasisFunction], ratios: Sequence[Ratio]) -> Dictionary:
        """Each function has its own transport ratio and the effect of the fields on its light. A
        lesion lends both to the nodes around it."""
        nodes_mm, matrix = self._experiment.body.mesh.nodes_mm, self.smooth.matrix
        organs = {
            tissue: load.astype(np.float32) @ self.whole.matrix * self._probe_gain
            for tissue, load in self._organ_loads.items()
        }
        total = np.ones(len(nodes_mm))
        closeness, factors = [np.ones(len(nodes_mm))], [self._probe_gain]
        loads = self._loads(functions)
        excitation = self.whole.excitation
        emissions = [
            each.emission(excitation) if isinstance(each, Lesion) else excitation * load[:, None]
            for each, load in zip(functions, loads, strict=True)
        ]
        lights = self.whole.flux(emissions) * self._probe_gain if functions else loads
        for function, load, light, ratio in zip(functions, loads, lights, ratios, strict=True):
            if isinstance(function, Lesion):
                reach_mm = np.linalg.norm(function.stretch_mm, 2) + REACH_MM
                offsets_mm = nodes_mm - function.center_mm
                near = (reach_mm / (np.linalg.norm(offsets_mm, axis=1) + 0.1)) ** 6
                fading = np.exp(-np.sum(offsets_mm**2, axis=1) / reach_mm**2)  # of the tilt
                powers = np.vstack([np.ones_like(near), offsets_mm.T * fading])
                tilts = np.vstack([np.ones_like(light), ratio.tilt_per_mm])
                tilted = np.sum(tilts * ((powers * load).astype(np.float32) @ matrix), axis=0)
                total += near
                closeness.extend(near * powers)
                factors.extend(tilts * light * ratio.values / (np.abs(tilted) + TINY))
            else:
                organs[function.tissue] = light * ratio.values
        weights = (closeness / total).astype(np.float32)
        return Dictionary(matrix * (weights.T @ np.array(factors, np.float32)).clip(0), organs)

    def linearised(
        self, functions: Sequence[BasisFunction], amounts: Floats, light: Floats, weights: Floats
    ) -> dict[str, list[Floats]]:
        """For each part of the nuisances: the derivatives of the rows, (its entries, rows), and
        then those of the logarithm of each function's brightness, where it has any.

        `light` is each function's, (functions, rows), and a brightness is its sum under `weights`.
        """
        probe, loads = light.sum(axis=0), self._loads(functions) * amounts[:, None]
        of_background = np.outer(self._density, self._levels)
        emitters = np.outer(loads.sum(axis=0), self._shares) + of_background
        columns: dict[str, list[Floats]] = {}
        passes = {self.smooth: ["optics"]}
        passes[self.whole] = [*passes.get(self.whole, []), *FIELDS]  # they may be one
        for operator, names in passes.items():
            columns |= _of_rows(operator, names, emitters, probe + self.fixed)
        for k, function in enumerate(functions):
            for operator, names in passes.items():
                diffuse = loads[k].astype(np.float32) @ operator.matrix
                sums = operator.summed(weights[k] * light[k] / (diffuse + TINY))
                own = np.outer(loads[k], np.ones_like(self._shares))
                for name, each in operator.jacobian(names, sums, own).items():
                    columns[name].append(each.sum(axis=1, keepdims=True))
            if isinstance(function, Organ):
                for name, moved in zip(SHIFTS, self._organ_moves(function, light[k]), strict=True):
                    columns[name][0] += moved
                    columns[name][-1] += moved @ weights[k, :, None]

        by_density = self._seen(self._density, self.background)
        by_density *= self._density.astype(np.float32)[:, None]
        shares, in_band = (weights * light).T, self._in_band.T
        by_share = in_band - self._shares[:, None] / self._shares.sum()  # they keep their sum
        return columns | {
            "background": [by_density],
            "background level": [in_band * self.background],
            "background gain": [np.diag(self.background.astype(np.float32))],
            "spectrum": [by_share * probe, by_share @ shares],
            "gain": [np.diag((probe + self.fixed).astype(np.float32)), shares],
        }

    def background_by_optics(self) -> Floats:
        """The derivatives of the background's pattern by the tissues' optics, (entries, rows).

        Its level in each band is left out: an error there could cancel a background that is absent.
        """
        emitters, in_band = np.outer(self._density, self._levels), self._in_band
        (relative,) = _of_rows(self.smooth, ["optics"], emitters, in_band.sum(axis=1))["optics"]
        return (relative - relative @ (in_band / in_band.sum(axis=0)) @ in_band.T) * self.background

    def _loads(self, functions: Sequence[BasisFunction]) -> Floats:
        nodes = len(self._experiment.body.mesh.nodes_mm)
        return np.reshape([self.load(function) for function in functions], (-1, nodes))

    def uneven_uptake(self, organ: Organ, light: Floats, length_mm: float) -> Floats:
        """The covariance of an organ's light, if its uptake has a field of unit deviation."""
        load = self.load(organ)
        (nodes,) = np.nonzero(load > 0.01 * load.max())
        of_nodes = self._seen(load, light)[nodes] * load[nodes, None].astype(np.float32)
        nodes_mm = self._experiment.body.mesh.nodes_mm[nodes]
        by_field = smooth_basis(nodes_mm, length_mm).T @ of_nodes
        return by_field.T @ by_field

    def _organ_moves(self, organ: Organ, light: Floats) -> list[Floats]:
        """An organ takes its uptake with it. The derivatives are by its shifts along each axis."""
        volumes_mm3 = self._experiment.body.mesh.node_volumes_mm3
        seen = self._seen(self.load(organ), light)
        seen *= (volumes_mm3 / self._organ_volumes_mm3[organ.tissue])[:, None]
        changes = (each[:, [organ.tissue]] for each in self.whole.optics.shares_by_shift)
        return [seen * change.astype(np.float32) for change in changes]

    def _seen(self, load: Floats, light: Floats) -> Floats:
        """The rows for each node, scaled so that they give this light for this load."""
        matrix = self.whole.matrix
        return matrix * (light / (load.astype(np.float32) @ matrix + TINY)).astype(np.float32)


def _of_rows(
    operator: Operator, names: Sequence[str], amounts: Floats, flux: Floats
) -> dict[str, list[Floats]]:
    """Diffusion gives the relative change of each row, and `flux`, the whole model's, its level."""
    detectors = operator.detectors
    by_band = amounts.T.astype(np.float32) @ operator.matrix
    diffuse = by_band[detectors.band.clip(max=len(by_band) - 1), np.arange(len(flux))]
    scale = (flux / (diffuse + operator.laser_flux + TINY)).astype(np.float32)
    jacobian = operator.jacobian(names, detectors, amounts)
    return {name: [np.multiply(each, scale, out=each)] for name, each in jacobian.items()}
