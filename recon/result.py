"""What a reconstruction finds."""

from dataclasses import dataclass

from recon.anatomy.mesh import Mesh
from recon.arrays import Floats, Vector


@dataclass(frozen=True)
class Source:
    """`shape` is "compact", "extended", or the name of the organ that the uptake fills."""

    center_mm: Vector
    center_sd_mm: Vector
    amount: float
    amount_sd: float
    volume_mm3: float | None
    shape: str = "compact"


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Sources, strongest first, and the concentration (amount per mm³) at each node.

    `misfit` is the share of the flux that neither the fit nor noise explains, and
    `attenuation_scale` the fitted factor on the tissues' effective attenuation.
    """

    method: str
    sources: tuple[Source, ...]
    amount_unit: str
    mesh: Mesh
    concentration: Floats
    concentration_sd: Floats
    predicted_flux_nw_per_mm2: Floats
    background_concentration: float
    attenuation_scale: float
    misfit: float
    warnings: tuple[str, ...]
