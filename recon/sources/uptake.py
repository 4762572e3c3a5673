"""The forms that a probe's uptake may take."""

from recon.sources.blobs import Ball, Ellipsoid
from recon.sources.regions import Region

Uptake = Ball | Ellipsoid | Region
