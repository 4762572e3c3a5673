"""The transport correction: the ratio of Monte Carlo to diffusion in each row.

Both see the same simple medium, the model's tissues at their present optics near the source. Their
ratio holds the error of diffusion, of the mesh, and of taking one wavelength for a whole band.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from recon.arrays import Floats
from recon.forward.body import Body
from recon.forward.rows import Rows
from recon.optics.diffusion import Diffusion
from recon.optics.tally import SkinTally
from recon.optics.transport import Exits

# The ratio's prior: its deviation as a whole, over these lengths of skin, and from point to point.
LEVEL_SD, SMOOTH_SD, POINT_SD = 0.5, {6.0: 0.25, 2.0: 0.05}, 0.03
LEAN_SD, LEAN_LENGTH_MM = 0.15, 4.0  # with the side from which the camera looks
TREND_SD = 0.1  # for each factor of e in brightness
LEAST_RATIO = 0.05


class Ratio(NamedTuple):
    """`covariance` is that of the relative errors that the photons' noise leaves in `values`.

    `tilt_per_mm`, (3, rows), is how fast their logarithms change as the source moves.
    """

    values: Floats
    covariance: Floats
    tilt_per_mm: Floats

    @classmethod
    def of_one(cls, rows: int) -> "Ratio":
        return cls(np.ones(rows), np.zeros((rows, rows), np.float32), np.zeros((3, rows)))


class Transport:
    def __init__(self, body: Body, rows: Rows, toward_camera: Floats | None) -> None:
        anatomy = body.anatomy
        self._body, self._rows = body, rows
        points_mm = anatomy.onto_skin(rows.points_mm)
        self.detectors = rows.detectors @ body.mesh.skin_interpolation(points_mm)
        self._tally = SkinTally(points_mm, anatomy.refractive_index)
        self._smooth = np.sum([sd**2 * rows.correlation(mm) for mm, sd in SMOOTH_SD.items()], 0)
        self._lean_factors, self._leans = None, np.zeros_like(self._smooth)
        self.cosines, self._noise = np.ones(len(rows)), rows.overlap
        if toward_camera is not None:
            toward_camera = np.resize(toward_camera, (len(rows.point), 3))
            normals = anatomy.normals(points_mm)[rows.point]
            self._lean_factors = self._tally.lean_factors(normals, toward_camera)
            sides = rows.pool @ self._tally.lean_factors(normals, toward_camera, 0.5)
            self._leans = LEAN_SD**2 * rows.correlation(LEAN_LENGTH_MM) * (sides @ sides.T)
            self._noise = rows.overlap * (1 + sides @ sides.T)
            self.cosines = rows.pool @ np.sum(normals * toward_camera, axis=1)

    def diffusion(self, of_tissues: Floats) -> Diffusion:
        body = self._body
        at_nodes = (body.model_shares @ of_tissues).astype(np.float32)
        return Diffusion(body.mesh, at_nodes, body.anatomy.refractive_index)

    def seen(
        self,
        exits: Exits,
        own: slice | np.ndarray,
        starts_mm: Floats,
        strengths: Floats | None = None,
    ) -> Floats:
        """The sum of squared weights in some rows, the flux there, and the flux's derivatives by
        the source's place, which come from where the photons started: (5, rows).

        `strengths` is the source's in each view. A camera sees more of it from some sides than
        from others, so it matters which of the views in a row are the bright ones.
        """
        rows, offsets_mm = self._rows, starts_mm - starts_mm.mean(axis=0)
        spread_mm2 = offsets_mm.T @ offsets_mm / len(offsets_mm) + 0.01 * np.eye(3)
        by_start = np.column_stack(
            [np.ones(len(starts_mm)), offsets_mm @ np.linalg.inv(spread_mm2)]
        )
        squares = self._tally.flux(replace(exits, weight=exits.weight**2), by_start[:, :1])
        seen = (rows.detectors[own] @ np.hstack([squares, self._tally.flux(exits, by_start)])).T
        if self._lean_factors is not None:
            lean = self._tally.lean(exits, by_start[:, :1])[rows.point, :, 0]
            pool = rows.pool[own]
            weights = np.ones(len(lean)) if strengths is None else strengths[rows.view]
            seen[1] += (
                pool @ (weights * np.sum(lean * self._lean_factors, axis=1)) / (pool @ weights)
            )
        return seen

    def tilt_noise(self, starts_mm: Floats) -> float:
        """How many times noisier the ratio's slope is than the ratio, each against its prior.

        The ratio changes over about the source's depth, and its slope is read off the spread of
        the starts. Noise that is left in the slope would pass for knowledge of the source's place.
        """
        square_mm2 = np.sum((self._rows.points_mm - starts_mm.mean(axis=0)) ** 2, axis=1).min()
        return float(1 + square_mm2 / (starts_mm.var(axis=0).mean() + 0.01))

    def ratio(
        self, seen: Floats, diffuse: Floats, own: slice | np.ndarray, tilt_noise: float = 1.0
    ) -> Ratio:
        """By Gaussian-process regression: sharp where photons are many, broad where few.

        `diffuse` has the flux by diffusion, and then its derivatives by the source's place.
        """
        (squares, flux, *_), slopes = seen, diffuse[1:]
        diffuse = np.maximum(diffuse[0], 1e-20).astype(float)
        if flux.sum() <= 0:
            unknown = LEVEL_SD**2 + self._smooth[own][:, own]
            return Ratio.of_one(len(flux))._replace(covariance=unknown)
        smooth, overlap = self._smooth[own][:, own], self._rows.overlap[own][:, own]
        level = flux.sum() / diffuse.sum()
        photon = (smooth @ squares + 1e-6 * squares.sum()) / (smooth @ flux + 1e-6 * flux.sum())
        noise_sd = np.sqrt(np.abs(photon) / (level * diffuse * self._tally.area_mm2))
        dimness = np.log(diffuse / diffuse.max()) * TREND_SD
        prior = LEVEL_SD**2 + smooth + POINT_SD**2 * overlap + np.outer(dimness, dimness)
        prior += self._leans[own][:, own]
        noise = np.outer(noise_sd, noise_sd) * (
            self._noise[own][:, own] + 0.1 * np.diag(overlap.diagonal())
        )
        gain = linalg.cho_solve(linalg.cho_factor(prior + noise), prior).T
        ratio = np.maximum(1 + gain @ (flux / (level * diffuse) - 1), LEAST_RATIO)
        excess = (seen[2:] - flux * slopes / diffuse) / (level * ratio * diffuse)
        tilt = linalg.cho_solve(linalg.cho_factor(prior + tilt_noise * noise), excess.T).T @ prior
        covariance = (prior - gain @ prior) / np.outer(*[ratio.clip(0.5)] * 2)
        return Ratio(level * ratio, covariance, tilt.clip(-1, 1))
