"""A camera's view in physical units, and the flux in regions of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recon.arrays import Floats, Mask
from recon.errors import InputError

RADIANCE_UNIT = "photons/s/cm²/sr"


@dataclass(frozen=True)
class Region:
    """An "ellipse" or a "box". Pairs are (x, y), in mm from the picture's top left corner.

    `background` names the region whose mean radiance is subtracted from this one's.
    """

    name: str
    shape: str
    center_mm: tuple[float, float]
    size_mm: tuple[float, float]
    angle_deg: float = 0.0
    background: str | None = None

    def mask(self, shape: tuple[int, ...], pixel_mm: float) -> Mask:
        """The pixels whose centres lie inside."""
        y_mm, x_mm = ((each + 0.5) * pixel_mm for each in np.indices(shape, sparse=True))
        return self.reach(x_mm, y_mm) <= 1

    def reach(self, x_mm: float | Floats, y_mm: float | Floats) -> Floats:
        """0 at the centre, and 1 on the edge."""
        offset_mm = x_mm - self.center_mm[0] + 1j * (y_mm - self.center_mm[1])
        turned_mm = offset_mm * np.exp(-1j * np.radians(self.angle_deg))
        x, y = 2 * turned_mm.real / self.size_mm[0], 2 * turned_mm.imag / self.size_mm[1]
        return np.sqrt(x**2 + y**2) if self.shape == "ellipse" else np.maximum(abs(x), abs(y))


@dataclass(frozen=True)
class Flux:
    """The light in a region of a camera view. The total and the mean are above its background.

    The total, the mean and the peak are None where saturated pixels would enter them.
    """

    name: str
    total_flux_photons_per_s: float | None
    mean_radiance: float | None
    peak_radiance: float | None
    area_mm2: float
    saturated_pixels: int


@dataclass(frozen=True, eq=False)
class RadianceImage:
    """A camera view. `radiance` is in photons/s/cm²/sr by row and column, and NaN if saturated.

    With `per_laser_mw` it is the radiant efficiency: that for each mW of laser light.
    `photograph` spans the same field. `regions` are those that were stored with the picture.
    """

    radiance: Floats
    pixel_mm: float
    regions: tuple[Region, ...] = ()
    photograph: Floats | None = None
    title: str = ""
    per_laser_mw: bool = False
    warnings: tuple[str, ...] = ()

    @property
    def size_mm(self) -> tuple[float, float]:
        return self.radiance.shape[1] * self.pixel_mm, self.radiance.shape[0] * self.pixel_mm

    @property
    def whole(self) -> Region:
        width_mm, height_mm = self.size_mm
        return Region("whole picture", "box", (width_mm / 2, height_mm / 2), self.size_mm)

    @property
    def unit(self) -> str:
        return f"({RADIANCE_UNIT})/mW" if self.per_laser_mw else RADIANCE_UNIT

    @property
    def flux_unit(self) -> str:
        return "(photons/s)/mW" if self.per_laser_mw else "photons/s"

    def measure(self, regions: Sequence[Region] | None = None) -> list[Flux]:
        """Measure the flux in the given regions, or the stored ones, or else the whole picture."""
        regions = (self.regions or [self.whole]) if regions is None else regions
        require_backgrounds(regions)
        inside = [self._inside(region) for region in regions]
        levels = {each.name: values.mean() for each, values in zip(regions, inside, strict=True)}
        fluxes = []
        for region, values in zip(regions, inside, strict=True):
            mean = values.mean() - (levels[region.background] if region.background else 0)
            area_mm2 = len(values) * self.pixel_mm**2
            # As Living Image does, the radiance is counted into all 4π steradians.
            numbers = 4 * np.pi * mean * area_mm2 / 100, mean, values.max()
            total, mean, peak = (None if np.isnan(each) else float(each) for each in numbers)
            fluxes.append(
                Flux(region.name, total, mean, peak, area_mm2, int(np.isnan(values).sum()))
            )
        return fluxes

    def _inside(self, region: Region) -> Floats:
        values = self.radiance[region.mask(self.radiance.shape, self.pixel_mm)].astype(float)
        if not len(values):
            size = "{:.1f} by {:.1f} mm".format(*self.size_mm)
            raise InputError(f"the region {region.name} holds no pixel of the picture, of {size}")
        return values


def require_backgrounds(regions: Sequence[Region]) -> None:
    names = [region.name for region in regions]
    for region in regions:
        if region.background and names.count(region.background) != 1:
            raise InputError(
                f"{region.name} has the background {region.background}, "
                "which is not the name of exactly one region."
            )
