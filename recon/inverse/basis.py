"""The basis functions of the image: lesions of free place and form, and evenly filled organs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from recon.anatomy.ellipsoid import SHAPE_PARAMETERS, shape_like, stretch_of, unit_ball
from recon.arrays import Floats, Integers
from recon.forward.body import Body
from recon.priors import Priors
from recon.threads import in_parallel, spans

CLOUD_POINTS, TRACED_POINTS = 64, 2000
KERNEL_WIDTH = 0.38  # of the lattice's cube: the least that shows no trace of the lattice
SOFT_SKIN_MM = 0.15
OUTSIDE_SHARE_SD = 0.05
STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The rows for a unit amount at each node, (nodes, rows), and in each organ."""

    nodes: Floats
    organs: Mapping[int, Floats]

    def whitened(self, whitener: Floats) -> Self:
        organs = {tissue: whitener @ column for tissue, column in self.organs.items()}
        single, nodes = whitener.T.astype(np.float32), np.empty_like(self.nodes)

        def whiten(span: slice) -> None:  # the whitener is triangular
            nodes[:, span] = self.nodes[:, : span.stop] @ single[: span.stop, span]

        in_parallel(whiten, spans(len(whitener), 128)[::-1])
        return replace(self, nodes=nodes, organs=organs)


@dataclass(frozen=True, eq=False)
class Lesion:
    """A uniform ball or ellipsoid. `parameters` are its centre in mm, and then its shape's."""

    body: Body
    priors: Priors
    parameters: Floats

    @classmethod
    def at(cls, body: Body, priors: Priors, center_mm: Floats, is_ball: bool = True) -> Self:
        return cls(body, priors, np.append(center_mm, _shape_prior(priors, is_ball)[0]))

    @property
    def swelling(self) -> Floats:
        """How the shape's parameters change as the square of each semi-axis grows by 1 mm²."""
        spread_mm2, step_mm2 = self.stretch_mm @ self.stretch_mm / 5, 1e-3
        change = shape_like(spread_mm2 + step_mm2 / 5 * np.eye(3)) - shape_like(spread_mm2)
        return change[: len(self.parameters) - 3] / step_mm2

    @property
    def is_ball(self) -> bool:
        return len(self.parameters) == 4

    @property
    def center_mm(self) -> Floats:
        return self.parameters[:3]

    @property
    def stretch_mm(self) -> Floats:
        return stretch_of(self.parameters[3:])

    @property
    def penalty(self) -> float:
        return self.priors.lesion_penalty + (0 if self.is_ball else self.priors.ellipsoid_penalty)

    @property
    def prior_sd(self) -> Floats:
        """The centre's stands for an even prior over the body, and so does not pull."""
        center_mm = np.cbrt(self.body.anatomy.volume_mm3) / np.sqrt(2 * np.pi)
        return np.append([center_mm] * 3, _shape_prior(self.priors, self.is_ball)[1])

    def moved(self, step: Floats) -> Self:
        return replace(self, parameters=self.parameters + step)

    def columns(self, dictionary: Dictionary) -> Floats:
        """The rows for a unit amount, and then their derivative by each parameter."""
        nodes, _, loads = self._loads
        return (loads.T.astype(np.float32) @ dictionary.nodes[nodes]).T.astype(float)

    def strain(self) -> tuple[Floats, Floats]:
        """Its departures from the prior in deviations, and their derivatives by the parameters.

        The last is the share of it that lies outside the skin.
        """
        weights, outside = 1 / self.prior_sd[3:], 1 - self._clouds[1].mean(axis=1)
        shape = (self.parameters[3:] - _shape_prior(self.priors, self.is_ball)[0]) * weights
        of_shape = np.hstack([np.zeros((len(shape), 3)), np.diag(weights)])
        of_outside = (outside[1:] - outside[0]) / STEP / OUTSIDE_SHARE_SD
        return np.append(shape, outside[0] / OUTSIDE_SHARE_SD), np.vstack([of_shape, of_outside])

    @property
    def load(self) -> Floats:
        """A unit amount, shared among the nodes."""
        return self.loads[:, 0]

    @property
    def loads(self) -> Floats:
        """The load, and its derivatives by the centre."""
        (nodes, _, loads), spread = self._loads, np.zeros((len(self.body.mesh.nodes_mm), 4))
        spread[nodes] = loads[:, :4]
        return spread

    def emission(self, excitation: Floats) -> Floats:
        """The light that a unit amount gives each node in each view.

        It is excited at its own points. At the nodes, which spread wider, the light would lean too
        far toward a laser.
        """
        (nodes, kernel, _), inside = self._loads, self._clouds[1][0]
        emitted = np.zeros_like(excitation)
        emitted[nodes] = (kernel.T * inside / inside.sum()) @ (kernel @ excitation[nodes])
        return emitted

    @property
    def cloud_mm(self) -> Floats:
        points_mm = self.center_mm + unit_ball(TRACED_POINTS) @ self.stretch_mm
        points_mm = np.random.default_rng(0).permutation(points_mm)  # photons may use only some
        inside = self.body.anatomy.contains(points_mm)
        return points_mm[inside] if inside.any() else self.body.mesh.nodes_mm[[self.load.argmax()]]

    @cached_property
    def _clouds(self) -> tuple[Floats, Floats]:
        """Its points, and how far each is inside the skin; and both again for each small step."""
        stepped = self.parameters + STEP * np.eye(len(self.parameters) + 1)[:, 1:]
        points_mm = stepped[:, None, :3] + unit_ball(CLOUD_POINTS) @ stretch_of(stepped[:, 3:])
        return points_mm, expit(-self.body.anatomy.skin.at(points_mm) / SOFT_SKIN_MM) + 1e-9

    @cached_property
    def _loads(self) -> tuple[Integers, Floats, Floats]:
        """Each point gives its share to the nodes around it by a Gaussian, so all is smooth."""
        mesh, width_mm = self.body.mesh, KERNEL_WIDTH * self.body.cube_mm
        clouds_mm, inside = self._clouds
        points_mm, shares = clouds_mm[0] - self.center_mm, inside / inside.sum(axis=1)[:, None]
        square_mm2 = np.sum((mesh.nodes_mm - self.center_mm) ** 2, axis=1)
        reach_mm = (
            np.linalg.norm(points_mm, axis=1).max() + 4 * width_mm + np.sqrt(square_mm2.min())
        )
        (nodes,) = np.nonzero(square_mm2 < reach_mm**2)
        nodes_mm = mesh.nodes_mm[nodes] - self.center_mm
        exponent = (points_mm @ nodes_mm.T - square_mm2[nodes] / 2) / width_mm**2
        kernel = np.exp((exponent - exponent.max(axis=1)[:, None]).clip(-25))
        kernel *= mesh.node_volumes_mm3[nodes]
        kernel /= kernel.sum(axis=1)[:, None]

        moves = (clouds_mm[1:] - clouds_mm[0]) / STEP * shares[0, :, None] / width_mm**2
        weights = (shares[1:] - shares[0]) / STEP - np.sum(moves * (kernel @ nodes_mm), axis=2)
        slopes = weights @ kernel + np.sum(moves.mT @ kernel * nodes_mm.T, axis=1)
        return nodes, kernel, np.vstack([shares[0] @ kernel, slopes]).T


@dataclass(frozen=True)
class Organ:
    """Uptake that fills one of the anatomy's tissues, and moves with it."""

    tissue: int
    penalty: float

    parameters = prior_sd = np.zeros(0)

    def moved(self, step: Floats) -> Self:
        return self

    def columns(self, dictionary: Dictionary) -> Floats:
        return dictionary.organs[self.tissue][:, None]

    def strain(self) -> tuple[Floats, Floats]:
        return np.zeros(0), np.zeros((0, 0))


BasisFunction = Lesion | Organ


def penalty(functions: Sequence[BasisFunction], amounts: Floats, priors: Priors) -> float:
    """-2 log of the prior odds of these functions, with these amounts beside one another.

    Lesions come in groups, so one is likelier near a stronger one that is about as bright.
    """
    usual = [priors.organ_amount if isinstance(each, Organ) else 1 for each in functions]
    logs = np.log(amounts / usual + 1e-30)
    unevenness = (logs @ logs - logs.sum() ** 2 / max(len(logs), 1)) / priors.amount**2
    traits = [
        np.append(function.center_mm / priors.group_mm, log / priors.group_amount)
        for function, log in zip(functions, logs, strict=True)
        if isinstance(function, Lesion)
    ]
    points = np.reshape(sorted(traits, key=lambda each: -each[-1]), (-1, 4))
    kinship = np.tril(np.exp(-cdist(points, points, "sqeuclidean") / 2), -1).max(axis=1, initial=0)
    grouping = 2 * np.log1p(priors.group_odds * kinship).sum()
    return float(sum(each.penalty for each in functions) + unevenness - grouping)


@cache
def _shape_prior(priors: Priors, is_ball: bool) -> tuple[Floats, Floats]:
    """The mean and the deviations."""
    if is_ball:
        return np.log([priors.ball_radius_mm]), np.array([priors.ball_size])
    sd = np.append(priors.ellipsoid_size, [priors.elongation] * (SHAPE_PARAMETERS - 1))
    return np.log(priors.ellipsoid_radius_mm) * np.eye(SHAPE_PARAMETERS)[0], sd
