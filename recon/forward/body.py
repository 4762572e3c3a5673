"""The body on a mesh, and its optics at the nodes for any departure from the model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from recon.anatomy.body import Anatomy
from recon.anatomy.lattice import mesh_anatomy
from recon.anatomy.tissue import SEEN_BY_CT, Tissue
from recon.arrays import Floats, unit
from recon.forward.spectral import SpectralOptics
from recon.optics.library import library_name
from recon.optics.transport import Medium
from recon.priors import Priors
from recon.volume import Volume

NODES = 3600
NODE_WIDTH = 0.33  # of the lattice's cube: the deviation of the Gaussian that a node averages over
BORDER_BLUR = 0.7  # of the organs' prior displacement: about what is left of it after a fit
BELLY_SHARE = 0.4  # of a trunk's muscle
BODY_WALL_MM, BELLY_EDGE_MM = 1.5, 1.5  # the belly begins gradually
SHIFTS = "shift_x", "shift_y", "shift_z"
FIELDS = "blood", "fat", *SHIFTS
STEP = 1e-3  # of the differences in oxygenation and scattering power
SHIFT_STEP_MM = 0.25

Departure = Mapping[str, Floats]
"""From the model. Each of `FIELDS` has a value at each node: the logarithm of a factor on mua, the
logit of the share of fat in muscle, and where the soft organs are read, in mm. "optics" holds the
change in oxygenation and scattering power, then the logarithms of factors on each tissue's mua, on
each tissue's musp, and on each band's mua."""


class Body:
    """`tissues` are the anatomy's, and then fat, if the library's muscle is among them."""

    def __init__(self, anatomy: Anatomy, priors: Priors, nodes: int = NODES) -> None:
        self.anatomy, self.mesh = anatomy, mesh_anatomy(anatomy, nodes)
        self.cube_mm = float(np.cbrt(2 * anatomy.volume_mm3 / nodes))
        self.depths_mm = -anatomy.skin.at(self.mesh.nodes_mm)
        self.is_approximate = anatomy.is_rough or not all(each.emission for each in anatomy.tissues)
        self.is_muscle = np.array(
            [library_name(each.name) == "muscle" and not each.emission for each in anatomy.tissues]
        )
        self.tissues = anatomy.tissues + ((Tissue("fat"),) if self.is_muscle.any() else ())
        self.is_soft = np.array([each.name not in SEEN_BY_CT for each in anatomy.tissues])
        maps = _tissue_maps(anatomy, self.cube_mm / 3)
        self.filling = int(np.argmax([each.values.sum() for each in maps]))
        width_mm = NODE_WIDTH * self.cube_mm
        sharp = np.column_stack([_blurred(each, width_mm).at(self.mesh.nodes_mm) for each in maps])
        sharp[:, self.filling] += 1e-6
        self.model_shares = sharp / sharp.sum(axis=1, keepdims=True)
        usual = np.interp(self._in_belly(), [0, 1], [priors.fat_share, priors.gut_share])
        self._fat_logit = logit(usual)
        blur_mm = BORDER_BLUR * priors.displacement_mm * self.is_approximate
        self._maps = [_blurred(each, np.hypot(width_mm, blur_mm)) for each in maps]

    def _in_belly(self) -> Floats:
        """How far each node is behind the middle of the liver, and within the body's wall.

        Where the model has its own gut, or no lungs and liver to tell the way, all are alike.
        """
        names = [library_name(each.name) for each in self.anatomy.tissues]
        chosen = [[name == organ for name in names] for organ in ("lung", "liver")]
        weights = chosen @ self.model_shares.T * self.mesh.node_volumes_mm3
        if "gut" in names or not weights.any(axis=1).all():
            return np.full(len(self.depths_mm), BELLY_SHARE)
        lung_mm, liver_mm = weights @ self.mesh.nodes_mm / weights.sum(axis=1, keepdims=True)
        behind_mm = (self.mesh.nodes_mm - liver_mm) @ unit(liver_mm - lung_mm)
        return expit(behind_mm / BELLY_EDGE_MM) * expit(3 * (self.depths_mm / BODY_WALL_MM - 1))

    @cached_property
    def medium(self) -> Medium:
        """For Monte Carlo, once it is given optics."""
        return Medium.of(self.anatomy, np.ones((len(self.anatomy.tissues), 2)), fast=True)

    def shares(self, shift_mm: Floats) -> Floats:
        """Of the anatomy's tissues at each node, with the soft ones read `shift_mm` away."""
        shares, (soft,) = self.model_shares.copy(), np.nonzero(self.is_soft)
        if len(soft) > 1:
            points_mm = self.mesh.nodes_mm + shift_mm
            mix = np.column_stack([self._maps[each].at(points_mm) for each in soft])
            mix += 0.02 * self.model_shares[:, soft] + 1e-9  # where no soft tissue is near
            room = shares[:, soft].sum(axis=1, keepdims=True)
            shares[:, soft] = room * mix / mix.sum(axis=1, keepdims=True)
        return shares

    def fat_share(self, departure: Departure) -> Floats:
        return expit(self._fat_logit + departure["fat"])

    def with_fat(self, shares: Floats, fat: Floats | float) -> Floats:
        """Of all `tissues`."""
        if not self.is_muscle.any():
            return shares
        taken = shares * self.is_muscle * np.reshape(fat, (-1, 1))
        return np.column_stack([shares - taken, taken.sum(axis=1)])


class NodeOptics:
    """The optics under one departure, and their derivatives by it."""

    def __init__(self, body: Body, spectral: SpectralOptics, departure: Departure) -> None:
        self._body, self._spectral, self._departure = body, spectral, departure
        self._shift_mm = np.column_stack([departure[name] for name in SHIFTS])
        self.shares, self._fat = body.shares(self._shift_mm), body.fat_share(departure)
        self._mix = body.with_fat(self.shares, self._fat)
        self._factors = np.column_stack([np.exp(departure["blood"]), np.ones_like(self._fat)])
        self.derivatives = cache(self._derivatives)

    def at_nodes(self, band: int) -> Floats:
        """A row of mua and musp for each node."""
        return (self._mix @ self._table(band) * self._factors).astype(np.float32)

    def of_tissues(self, band: int, nm: float | None = None, where: Floats | float = 1) -> Floats:
        """A row for each of the anatomy's tissues: its mean, with `where` weighing the nodes."""
        body = self._body
        weights = (self.shares.T * body.mesh.node_volumes_mm3 * where).T + 1e-30
        weights /= weights.sum(axis=0)
        mix = body.with_fat(np.eye(len(body.is_muscle)), self._fat @ weights)
        return mix @ self._table(band, nm) * (weights.T @ self._factors)

    def _derivatives(self, name: str, band: int) -> Floats:
        """Of mua and musp: (2, nodes) by a field, and (2, nodes, entries) by "optics"."""
        if name == "optics":
            return self._by_entries(band)
        body, shares, fat = self._body, self.shares, self._fat
        if name == "blood":
            return (self.at_nodes(band) * [1, 0]).T.astype(np.float32)
        change: Floats
        if name == "fat":
            change = (body.with_fat(shares, 1) - body.with_fat(shares, 0)) * (fat - fat**2)[:, None]
        else:
            change = body.with_fat(self.shares_by_shift[SHIFTS.index(name)], fat)
        return (change @ self._table(band) * self._factors).T.astype(np.float32)

    def _by_entries(self, band: int) -> Floats:
        mix, table, count = self._mix, self._table(band), len(self._body.tissues)
        entries = np.zeros((2, len(mix), len(self._departure["optics"])))
        for entry, steps in enumerate(STEP * np.eye(2)):
            entries[..., entry] = (mix @ (self._table(band, steps=steps) - table) / STEP).T
        entries[0, :, 2 : 2 + count] = mix * table[:, 0]
        entries[1, :, 2 + count : 2 + 2 * count] = mix * table[:, 1]
        entries[0, :, 2 + 2 * count + band] = mix @ table[:, 0]
        return (entries * self._factors.T[..., None]).astype(np.float32)

    @cached_property
    def shares_by_shift(self) -> list[Floats]:
        shares, shift_mm = self._body.shares, self._shift_mm
        return [
            (shares(shift_mm + step_mm) - shares(shift_mm - step_mm)) / (2 * SHIFT_STEP_MM)
            for step_mm in SHIFT_STEP_MM * np.eye(3)
        ]

    def _table(self, band: int, nm: float | None = None, steps: Floats | float = 0.0) -> Floats:
        entries, count = self._departure["optics"], len(self._body.tissues)
        nm = nm or self._spectral.effective_nm(band)
        factors = entries[2 : 2 + 2 * count].reshape(2, count).T.copy()
        factors[:, 0] += entries[2 + 2 * count + band]
        return self._spectral.table(band, nm, *(entries[:2] + steps)) * np.exp(factors)


def _tissue_maps(anatomy: Anatomy, voxel_mm: float) -> list[Volume]:
    """The share of each tissue in blocks of about that size."""
    labels, count = anatomy.labels, len(anatomy.tissues) + 1
    block = max(round(voxel_mm / labels.voxel_mm), 1)
    shape = tuple(-(-size // block) for size in labels.values.shape)
    blocks = np.ravel_multi_index(
        np.ix_(*(np.arange(n) // block for n in labels.values.shape)), shape
    )
    counts = np.bincount((blocks * count + labels.values).ravel(), minlength=np.prod(shape) * count)
    shares = counts.reshape(*shape, count).astype(np.float32) / block**3
    origin_mm = labels.centers_mm(np.full(3, (block - 1) / 2))
    return [Volume(shares[..., k], origin_mm, block * labels.voxel_mm) for k in range(1, count)]


def _blurred(volume: Volume, width_mm: float) -> Volume:
    """To that width in all, counting the blocks' own and that of reading between them."""
    rest = np.sqrt(max((width_mm / volume.voxel_mm) ** 2 - 1 / 4, 0))
    return replace(volume, values=ndimage.gaussian_filter(volume.values, rest, mode="constant"))
