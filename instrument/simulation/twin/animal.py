"""A subject on the stage, with probe in it that answers to X-rays, the laser and a substrate."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from instrument.simulation.twin.breathing import Breathing
from instrument.simulation.twin.dose import Dose
from instrument.simulation.twin.emitters import Strength
from instrument.simulation.twin.holder import Held, hold
from instrument.simulation.twin.lens import image_of
from instrument.simulation.twin.phantoms import Phantom
from instrument.simulation.twin.probes import (
    USUAL_CONCENTRATION,
    Probes,
    points_in,
    probes_for,
    substrate_level,
)
from instrument.simulation.twin.projector import Projector
from instrument.simulation.twin.scene import Lighting, Mounted, camera_rays
from instrument.simulation.twin.skin_light import Seen
from instrument.simulation.twin.subject_light import SubjectLight
from instrument.simulation.twin.truth import AsBuilt
from recon.arrays import Floats, as_vector, unit
from recon.ct.geometry import Pose
from recon.ct.rays import first_hit
from recon.errors import InputError
from recon.metrics import Sphere
from recon.optics.fresnel import radiance_per_flux
from recon.threads import in_parallel, spans

ON_SKIN_MM = 0.1
MOST_POSES = 32  # whose light is kept
RAYS_PER_TASK = 2**14
BREATH_STEPS = 2  # X-rays see the chest at rest, half way or full

_thread_pools = cache(ThreadpoolController)


class Animal(Mounted):
    """Its phantom's `middle_mm` is the origin of the bench frame, and of the centres of `lesions`.

    Their concentrations, and the `uptake` of each named organ, are shares of the usual probe's.
    Whatever of a lesion has grown through the skin is lost. `substrate_peak` is the highest level
    of the substrate in any frame so far.
    """

    def __init__(
        self,
        phantom: Phantom,
        lesions: Sequence[Sphere],
        seed: int = 0,
        uptake: Mapping[str, float] | None = None,
        probes: Probes | None = None,
    ) -> None:
        self.phantom, rng = phantom.centred(), np.random.default_rng(seed)
        self.lesions: list[Sphere] = []
        self._body = self.phantom.anatomy
        self.inject()
        lodged = []
        for lesion in lesions:
            points_mm = points_in(lesion) - phantom.middle_mm
            if not (inside := self._body.contains(points_mm)).any():
                raise InputError(f"the lesion at {lesion.center_mm} lies outside the body")
            center_mm = as_vector(points_mm[inside].mean(axis=0))
            amount = inside.mean() * lesion.amount
            self.lesions.append(Sphere.holding(amount, center_mm, lesion.concentration))
            lodged.append((points_mm[inside], amount))
        for name in uptake or {}:
            if not self.phantom.organ(name).values.any():
                raise InputError(f"simulated.uptake.{name}: the body has no such organ")
        self.breathing = self._breathing(rng)
        self._light = SubjectLight(self.phantom, lodged, uptake or {}, probes or probes_for(), rng)
        self._projector = cache(self._projector_at)
        self._seen = lru_cache(maxsize=MOST_POSES)(self._look)
        self._per_flux = lru_cache(maxsize=MOST_POSES)(self._radiance_per_flux)
        # Test frames and all the filters look at one pose in turn.
        self._under_beam = lru_cache(maxsize=1)(self._irradiate)
        self._ahead = ThreadPoolExecutor(1, "twin")  # one, so that the seeds keep their order
        self._under_laser = lru_cache(maxsize=MOST_POSES)(self._order_shine)

    def inject(self) -> None:
        """The substrate's course begins anew with the next frame."""
        self.substrate_peak, self._first_frame_s = 0.0, float("nan")

    @contextmanager
    def working_ahead(
        self, lit: Sequence[Pose], seen: Sequence[Pose], built: AsBuilt
    ) -> Iterator[None]:
        """Trace the laser's and the camera's rays for the first poses, while cores are idle."""

        def look(pose: Pose) -> Floats:
            return self._per_flux(self._seen(pose, built))

        traces: list[Future[Any]] = [self._under_laser(at, built) for at in lit[: MOST_POSES - 1]]
        traces += [self._ahead.submit(look, at) for at in seen[: MOST_POSES - 1]]
        try:
            with _one_blas_thread():
                yield
        finally:
            for trace in traces:
                trace.cancel()
            self._under_laser.cache_clear()

    def during(self, start_s: float, end_s: float) -> Mounted:
        self._first_frame_s = float(np.fmin(self._first_frame_s, start_s))
        span_s = start_s - self._first_frame_s, end_s - self._first_frame_s
        inhaled = self.breathing.inhaled(*span_s) if self.breathing else 0.0
        return _Moment(self, inhaled, substrate_level(*span_s))

    def transmission(self, pose: Pose, kv: float, built: AsBuilt, inhaled: float = 0.0) -> Floats:
        return self._projector(round(inhaled * BREATH_STEPS)).transmission(pose, kv, built)

    def radiance(
        self,
        pose: Pose,
        lighting: Lighting,
        built: AsBuilt,
        inhaled: float = 0.0,
        substrate: float = 1.0,
    ) -> dict[float, Floats]:
        with _one_blas_thread():
            seen = self._seen(pose, built)
            points_mm, per_flux = seen.points_mm, self._per_flux(seen)
            if self.breathing and inhaled:
                points_mm = points_mm + inhaled * self.breathing.displacement_mm(points_mm)
            lens = built.camera, built.aperture_mm, built.focus_mm
            return {
                nm: image_of(flux * per_flux, pose.to_bench(points_mm), *lens)
                for nm, flux in self.skin_flux(pose, lighting, built, substrate).items()
            }

    def skin_flux(
        self, pose: Pose, lighting: Lighting, built: AsBuilt, substrate: float = 1.0
    ) -> dict[float, Floats]:
        """In nW/mm², at each point that the camera sees. The substrate shows with no source on."""
        seen, band = self._seen(pose, built), lighting.band
        if lighting.laser_mw:
            if (lit := self._under_laser(pose, built).result()) is None:
                return {}
            (fluence, through), laser_nw = lit, lighting.laser_mw * 1e6
            flux = {built.laser_nm: laser_nw * through}
            if abs(built.laser_nm - lighting.band_nm) > band.width_nm / 2:  # or it outshines all
                dye = self._light.emitted("laser", band, fluence, seen)
                flux[lighting.band_nm] = USUAL_CONCENTRATION["laser"] * laser_nw * dye
            return flux
        if lighting.ma:
            level = USUAL_CONCENTRATION["xray"] * built.beam_strength(lighting.kv, lighting.ma)
            dose = self._under_beam(pose, lighting.kv, built)
            return {lighting.band_nm: level * self._light.emitted("xray", band, dose, seen)}
        self.substrate_peak = max(self.substrate_peak, substrate)
        own = self._light.emitted(None, band, lambda points_mm: np.ones(len(points_mm)), seen)
        return {lighting.band_nm: USUAL_CONCENTRATION[None] * substrate * own}

    def seen_mm(self, pose: Pose, built: AsBuilt) -> Floats:
        return self._seen(pose, built).points_mm

    def _look(self, pose: Pose, built: AsBuilt) -> Seen:
        rays = camera_rays(built.camera) @ pose.rotation
        eye_mm = pose.to_body(np.array(built.camera.position_mm))
        return Seen(self._meet_skin(eye_mm, rays.reshape(-1, 3)), eye_mm)

    def _radiance_per_flux(self, seen: Seen) -> Floats:
        toward = unit(seen.eye_mm - seen.points_mm)
        cosine = np.sum(self._body.normals(seen.points_mm) * toward, axis=1)
        return radiance_per_flux(cosine.clip(0.01, 1), self._body.refractive_index)

    def _meet_skin(self, start_mm: Floats, rays: Floats) -> Floats:
        """Where the rays that reach the skin, and not the holder, do so."""
        solids, parts = self._held.solids, spans(len(rays), RAYS_PER_TASK)
        distance_mm = np.hstack(
            in_parallel(lambda part: first_hit(solids, start_mm, rays[part]), parts)
        )
        (hit,) = np.nonzero(np.isfinite(distance_mm))
        points_mm = start_mm + distance_mm[hit, None] * rays[hit]
        return points_mm[self._body.skin.at(points_mm) < ON_SKIN_MM]

    def _irradiate(self, pose: Pose, kv: float, built: AsBuilt) -> Strength:
        source_mm = pose.to_body(built.beam.source_mm)
        return self._dose.under(built.absorbed(kv), source_mm, built.beam.source_to_axis_mm)

    def _order_shine(self, pose: Pose, built: AsBuilt) -> Future[tuple[Strength, Floats] | None]:
        return self._ahead.submit(self._shine, pose, built)

    def _shine(self, pose: Pose, built: AsBuilt) -> tuple[Strength, Floats] | None:
        beam = np.array(built.laser.direction) @ pose.rotation
        head_mm = pose.to_body(np.array(built.laser.point_mm)) - 100 * beam
        if not len(entry_mm := self._meet_skin(head_mm, beam[None])):
            return None
        return self._light.shine(entry_mm, beam, built.laser_nm, self._seen(pose, built))

    def _breathing(self, rng: np.random.Generator) -> Breathing | None:
        lung, liver = self.phantom.organ("lung"), self.phantom.organ("liver")
        if self.phantom.drawing or not (lung.values.any() and liver.values.any()):
            return None
        lung_z, liver_z = (np.nonzero(each.values)[2].mean() for each in (lung, liver))
        body = replace(lung, values=self._body.labels.values > 0)
        return Breathing.of(body, lung, np.sign(liver_z - lung_z), rng)

    def _projector_at(self, step: int) -> Projector:
        volumes = [self._held.water, self._held.mineral]
        if self.breathing and step:
            volumes = self.breathing.swollen(volumes, step / BREATH_STEPS)
        return Projector(*volumes)

    @cached_property
    def _held(self) -> Held:
        return hold(self._body)

    @cached_property
    def _dose(self) -> Dose:
        return Dose(self._held)


def _one_blas_thread() -> AbstractContextManager[object]:
    """Between small products its other threads would spin, and take a core from the photons."""
    return _thread_pools().limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class _Moment(Mounted):
    animal: Animal
    inhaled: float
    substrate: float

    def transmission(self, pose: Pose, kv: float, built: AsBuilt) -> Floats:
        return self.animal.transmission(pose, kv, built, self.inhaled)

    def radiance(self, pose: Pose, lighting: Lighting, built: AsBuilt) -> dict[float, Floats]:
        return self.animal.radiance(pose, lighting, built, self.inhaled, self.substrate)
