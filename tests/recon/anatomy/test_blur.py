import numpy as np
import pytest
from scipy.stats import norm

from recon.anatomy.blur import BORDER_SD_MM, blur_organs
from recon.anatomy.body import anatomy_from_labels
from recon.anatomy.tissue import Optics, Tissue
from recon.volume import Volume

MUSCLE, LIVER, BONE = 1, 2, 3


def test_a_flat_border_becomes_a_normal_distribution_and_bone_and_skin_stay():
    labels = np.full((60, 60, 60), MUSCLE, np.uint8)
    labels[30:], labels[:, :, 8:10] = LIVER, BONE
    tissues = [Tissue(name, Optics(0.01, 1.0)) for name in ("muscle", "liver", "bone")]
    anatomy = anatomy_from_labels(Volume(labels, np.zeros(3), 0.4), tissues)
    before, after = anatomy.labels.values, blur_organs(anatomy).labels.values

    fixed = (before == BONE) | (anatomy.skin.values > -1)
    assert np.array_equal(after[fixed], before[fixed])
    assert np.array_equal(after == BONE, before == BONE)
    middle = slice(24, 44)
    from_border_mm = anatomy.labels.axes_mm[0].ravel()[middle] - 29.5 * 0.4
    liver_share = (after[middle, middle, middle] == LIVER).mean(axis=(1, 2))
    assert liver_share == pytest.approx(norm.cdf(from_border_mm / BORDER_SD_MM), abs=0.07)
