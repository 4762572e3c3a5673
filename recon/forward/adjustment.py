"""The ways in which a fit may depart from the anatomy that it was given."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from recon.anatomy.blur import BODY_WALL_MM, SEEN_BY_CT, blur_organs
from recon.anatomy.body import Anatomy
from recon.arrays import Floats

MAX_SCALED_TISSUES = 12
MAX_SHIFTED_ORGANS = 3
ROUGH_ANATOMY = 0.2, 0.6, 0.3, 1.0  # the deviations of textbook optics and an atlas's organs


class Adjustments:
    """An adjustment is a vector. It begins with logarithms of factors on the optics.

    The first is on every mua and musp, and so on the effective attenuation. The second is on every
    mua alone, as blood is. Then comes one for each tissue. It ends with a shift in mm for each of
    the soft organs that differ most from the filling between them, the commonest tissue.
    """

    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        count = len(anatomy.tissues)
        each = np.eye(count)[:MAX_SCALED_TISSUES, :, None].repeat(2, axis=2)
        self.scalings = np.array([np.ones((count, 2)), np.tile([1, 0], (count, 1)), *each])

        sizes = np.bincount(anatomy.labels.values[::2, ::2, ::2].ravel(), minlength=count + 1)[1:]
        mua, musp = anatomy.optics("emission").T
        attenuation = np.sqrt(mua * (mua + musp))
        self.filling = int(sizes.argmax())
        soft = [tissue.name not in SEEN_BY_CT for tissue in anatomy.tissues]
        effect = soft * sizes * np.abs(attenuation - attenuation[self.filling])
        self.organs = [
            int(organ) for organ in np.argsort(-effect)[:MAX_SHIFTED_ORGANS] if effect[organ]
        ]
        self.none = np.zeros(len(self.scalings) + 3 * len(self.organs))
        self.is_shift = np.arange(len(self.none)) >= len(self.scalings)

    def deviations(self, overall: float, blood: float, tissue: float, shift_mm: float) -> Floats:
        sd = np.where(self.is_shift, shift_mm, tissue)
        sd[:2] = overall, blood
        return sd

    def log_factors(self, adjustment: Floats) -> Floats:
        """On each tissue's mua and musp."""
        return np.tensordot(adjustment[~self.is_shift], self.scalings, 1)

    def applied(self, adjustment: Floats) -> Anatomy:
        """The anatomy that the light is to meet, but for its optics."""
        shifted = self._shifted(adjustment)
        return blur_organs(shifted) if shifted.is_rough else shifted

    def _shifted(self, adjustment: Floats) -> Anatomy:
        """The anatomy with its organs moved. They displace only filling under the body wall."""
        given = self._anatomy.labels
        if not adjustment[self.is_shift].any():
            return self._anatomy
        labels = given.values.copy()
        labels[np.isin(labels, np.add(self.organs, 1))] = self.filling + 1
        room = (self._anatomy.skin.values < -BODY_WALL_MM) | (labels != given.values)
        shifts = adjustment[self.is_shift].reshape(-1, 3) / given.voxel_mm
        for organ, shift in zip(self.organs, shifts, strict=True):
            moved = ndimage.shift(given.values == organ + 1, shift, order=0)
            labels[moved & room & (labels == self.filling + 1)] = organ + 1
        return replace(self._anatomy, labels=replace(given, values=labels))
