"""The nuisances: all that is unknown but is not the probe, as blocks of Gaussian parameters u.

A block adds `basis @ u` to one part of the model: a part of the forward operator's departure, the
"background" at the nodes or its "background level" in each band, the probe's "spectrum", or the
"gain" or the "background gain" of each row, all as logarithms.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from recon.anatomy.skin import thin
from recon.arrays import Floats, unit
from recon.forward.body import SHIFTS
from recon.forward.experiment import Experiment
from recon.forward.rows import one_hot
from recon.optics.library import library_name
from recon.priors import Priors

BRIGHT = "stomach", "gut", "skin"  # in autofluorescence, from chow and collagen
FINE_SHARE = 0.65  # of a field's variance, at the shorter of its two lengths
VAGUE = 3.0  # the deviation of a logarithm of which nothing is known
SLANT_SD = 0.1  # of the gain with the camera's slant, for light that is not yet diffuse at the skin


class Scale(NamedTuple):
    """The prior of a variance's scale: as sure of `usual` as that many observations would be."""

    usual: float
    observations: float
    start: float
    most: float = np.inf


KNOWN, LIKELY, OPEN = Scale(1, 1e6, 1), Scale(1, 20, 1, 1.4), Scale(1, 2, 1)
AT_MOST = Scale(1, 2, 1, 1.3)


class Block(NamedTuple):
    """Blocks of one `group` share a scale, which is learned with the rest."""

    group: str
    target: str
    basis: Floats | sparse.csr_array
    scale: Scale


def nuisance_blocks(experiment: Experiment, priors: Priors) -> list[Block]:
    trusted = Scale(priors.trusted_share, 4, 0.3)
    living = LIKELY if experiment.body.is_approximate else trusted
    nodes_mm = experiment.body.mesh.nodes_mm
    fine, coarse = (smooth_basis(nodes_mm, mm) for mm in priors.field_lengths_mm)
    field = np.hstack([np.sqrt(FINE_SHARE) * fine, np.sqrt(1 - FINE_SHARE) * coarse])
    shift = priors.displacement_mm * smooth_basis(nodes_mm, priors.displacement_length_mm)
    # In a known body the fields are too slight for their finest scale to matter.
    grain = priors.grain * sparse.eye_array(len(field), format="csr")
    scales = [field, grain] if experiment.body.is_approximate else [field]
    blocks = [
        *_optics_blocks(experiment, priors, trusted),
        *(Block("blood field", "blood", priors.blood_field * each, living) for each in scales),
        *(Block("displacement", axis, shift, living) for axis in SHIFTS),
        *_background_blocks(experiment, priors, field),
        *_measurement_blocks(experiment, priors, living),
    ]
    if experiment.body.is_muscle.any():
        blocks += [Block("fat field", "fat", priors.fat_field * each, living) for each in scales]
    useful = (block for block in blocks if abs(block.basis).sum())
    return [each._replace(basis=each.basis.astype(np.float32)) for each in useful]


def smooth_basis(points_mm: Floats, length_mm: float) -> Floats:
    """Columns whose random sums have unit variance, and a Gaussian correlation of that length."""
    centers_mm = points_mm[thin(points_mm, 0.95 * length_mm)]
    exponent = cdist(points_mm, centers_mm, "sqeuclidean").astype(np.float32) / length_mm**2
    basis = np.exp(-np.minimum(exponent, 12)) * (exponent < 12)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def _optics_blocks(experiment: Experiment, priors: Priors, trusted: Scale) -> list[Block]:
    tissues, bands = experiment.body.tissues, len(experiment.rows.bands)
    entries = np.eye(2 + 2 * len(tissues) + bands)
    spectral, mua, musp, by_band = np.split(entries, np.cumsum([2, len(tissues), len(tissues)]), 1)
    measured = np.array([tissue.emission is not None for tissue in tissues])

    def together(chosen: np.ndarray) -> Floats:
        return np.column_stack([priors.blood * mua @ chosen, priors.scattering * musp @ chosen])

    def apart(chosen: np.ndarray) -> Floats:
        each = priors.tissue_blood * mua[:, chosen], priors.tissue_scattering * musp[:, chosen]
        return np.hstack(each)

    across_bands = [
        spectral * [priors.oxygenation, priors.scattering_power],
        priors.band_absorption * by_band * (bands > 1),
    ]
    library = np.hstack([together(~measured), apart(~measured), *across_bands])
    # The data can check a measured attenuation, but not its split into absorption and scattering:
    # that shows only in what diffusion gets wrong.
    along = unit(np.array([priors.blood, priors.scattering]))[:, None]
    by_tissue = apart(measured) @ np.kron(along, np.eye(measured.sum()))
    doubted = trusted._replace(observations=1, start=1)
    return [
        Block("library optics", "optics", library, KNOWN if not measured.all() else trusted),
        Block("measured optics", "optics", together(measured) @ along, doubted),
        Block("measured tissues", "optics", by_tissue, trusted),
    ]


def _background_blocks(experiment: Experiment, priors: Priors, field: Floats) -> list[Block]:
    body, bands = experiment.body, len(experiment.rows.emission_bands)
    on_skin = np.isin(np.arange(len(body.depths_mm)), body.mesh.boundary)
    is_bright = [library_name(each.name) in BRIGHT for each in body.anatomy.tissues]
    sd = np.where([*is_bright, True], priors.background_skin_and_gut, priors.background_tissue)
    by_tissue = sd * np.column_stack([body.model_shares, on_skin])
    levels = np.column_stack([np.full(bands, VAGUE), priors.background_band * np.eye(bands)])
    return [
        Block("background level", "background level", levels, KNOWN),
        Block("background field", "background", priors.background_field * field, AT_MOST),
        Block("background tissues", "background", by_tissue, AT_MOST),
    ]


def _measurement_blocks(experiment: Experiment, priors: Priors, living: Scale) -> list[Block]:
    rows, slant = experiment.rows, 1 - experiment.transport.cosines
    bands = len(rows.emission_bands)
    skin = rows.detectors @ smooth_basis(rows.points_mm, priors.skin_length_mm)
    lasers, in_band = one_hot(rows.laser).toarray(), one_hot(rows.band).toarray()[:, :bands]
    spectrum = np.eye(bands) - 1 / bands
    gains = [in_band * (bands > 1), lasers * (lasers.shape[1] > 1)]
    blocks = [
        Block("skin", "gain", priors.skin_transmission * skin, living),
        Block("gains", "gain", priors.gain * np.hstack(gains), OPEN._replace(most=3)),
        Block("coupling", "gain", priors.coupling * np.hstack([skin, lasers]), OPEN),
        Block("slant", "background gain", SLANT_SD * np.column_stack([slant, slant**2]), OPEN),
        Block(
            "spectrum",
            "spectrum",
            priors.unknown_spectrum * spectrum * (not experiment.measurement.spectrum),
            KNOWN,
        ),
    ]
    if not rows.is_emission.all():
        # Where the laser's own light was measured, its power need not be known: the Born ratio.
        scaled = ~rows.is_emission | (experiment.measurement.normalise is not False)
        blocks.append(Block("laser power", "gain", 1.0 * scaled[:, None], Scale(0.02, 0.1, 1)))
    return blocks
