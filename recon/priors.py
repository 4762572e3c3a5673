"""All that the estimator assumes before it sees the data. A result keeps a copy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    """What the estimator assumes about animals, measurements and lesions.

    Unless a name or a comment says otherwise, each is the deviation of a logarithm.
    """

    # How an animal departs from the library. Readings of the literature differ twofold in blood.
    blood: float = 0.4
    scattering: float = 0.15
    oxygenation: float = 0.09  # as a share
    scattering_power: float = 0.3  # of the exponent
    tissue_blood: float = 0.35
    tissue_scattering: float = 0.2
    band_absorption: float = 0.04
    blood_field: float = 0.35
    fat_share: float = 0.25  # the usual share of fat in what the model calls muscle
    gut_share: float = 0.65  # and that of fat and gut, in the belly
    fat_field: float = 1.6  # of that share's logit
    displacement_mm: float = 1.0  # of the soft organs, along each axis
    displacement_length_mm: float = 7.0
    field_lengths_mm: tuple[float, float] = (3.0, 9.0)
    grain: float = 0.8  # of blood and fat from node to node, as a share of their fields'

    # A phantom, or optics that the user measured, keeps to this share of those deviations unless
    # the data say otherwise.
    trusted_share: float = 0.02

    # The tissue's own light: over the body, from tissue to tissue, and from band to band.
    background_field: float = 0.6
    background_tissue: float = 0.2
    background_skin_and_gut: float = 0.9
    background_band: float = 0.4

    # The measurement.
    skin_transmission: float = 0.08
    skin_length_mm: float = 3.5
    gain: float = 0.03  # of each band and each laser
    coupling: float = 0.0  # of fibres, which have no calibration
    unknown_spectrum: float = 1.5
    offset: float = 0.002  # as a share of the peak: stray light, or an error in the darks
    model_error: float = 0.03
    model_error_length_mm: float = 3.0

    # A small lesion is a ball. One that has grown may be an ellipsoid.
    ball_radius_mm: float = 1.2
    ball_size: float = 0.45
    ellipsoid_radius_mm: float = 2.7
    ellipsoid_size: float = 0.25
    elongation: float = 0.4
    size_error_mm2: float = 3.0  # in the square of a radius, that the model's error can mimic
    amount: float = 2.0  # among the uptakes of one animal
    organ_amount: float = 10.0  # the usual ratio of an organ's to a lesion's
    uptake_field: float = 0.3  # within an organ
    # Lesions come in groups. One is this many times as likely near another of about its amount.
    group_odds: float = 70.0
    group_mm: float = 8.0
    group_amount: float = 0.7
    # Twice the logarithm of the odds against one more lesion, and against one more organ's uptake.
    lesion_penalty: float = 8.0
    ellipsoid_penalty: float = 1.0
    organ_penalty: float = 40.0
    clearance_penalty: float = 4.0  # in its place, for an organ that clears the blood of probe
