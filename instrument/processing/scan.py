"""The whole way from a scan file to its sources."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from instrument.processing.attachments import attached_model, attached_spectrum, recalibrated
from instrument.processing.body import Body, find_body, model_for_scan
from instrument.processing.ct import CtBuilder, Grid
from instrument.processing.light import OpticalViews, emission_frames, filters_of
from instrument.processing.optics import tissues_for
from instrument.processing.options import Options
from instrument.processing.probe import Mass, calibration_kind, holds_light
from instrument.processing.projections import PanelFrames, stillness_since_ct
from instrument.scanfile.reader import Scan, Stack
from instrument.storage.calibrations import Calibrations
from instrument.storage.sizes import ct_size
from recon.emission import Spectrum
from recon.errors import InputError, blame
from recon.inverse.online import OnlineEstimate
from recon.priors import Priors
from recon.reconstruct import reconstruct
from recon.result import Check, Result, Source
from recon.solvers.registry import solver_named

NO_PASSBAND = Check("Spectrum", False, "not used: the bench file gives a filter no passband.")


def reconstruct_scan(scan_file: Path, options: Options | None = None) -> Result:
    """Reconstruct a scan file, or the one in a folder. It need not be finished."""
    options = options or Options()
    if options.method:
        solver_named(options.method)
    with Scan(scan_file) as scan, blame(scan.path):
        emission_frames(scan, options.filters)
        analysis = Analysis(scan, options, running=False)
        analysis.follow_ct(scan)
        return analysis.result(scan)


class Analysis:
    """What has been worked out from a scan so far. Hand it the scan afresh as that grows.

    For a `running` scan the CT counts on the protocol's angles, and otherwise on those it has.
    """

    def __init__(self, scan: Scan, options: Options, running: bool) -> None:
        self._header, self._options = scan.header, options
        attachments = recalibrated(scan, options.calibrations)
        self._calibrations = Calibrations(scan.header.bench, attachments)
        self._model = (
            model_for_scan(Path(options.model), scan.header.started)
            if options.model
            else attached_model(attachments)
        )
        self._spectrum = (
            options.probe_spectrum() if options.spectrum else attached_spectrum(attachments)
        )
        self._mass = Mass(scan.header, self._calibrations)
        self._panel = PanelFrames(scan, self._calibrations, running)
        views, plan = self._panel.of(scan), scan.header.acquisition
        planned_deg = self._panel.turned(np.array(plan.angles_deg))
        grid = Grid.over(views.beam, ct_size(views.beam.shape[1]), None)
        self._ct = CtBuilder(views, planned_deg if running else views.angles_deg, grid)
        self._seen: tuple[Body, OpticalViews] | None = None
        self._online: OnlineEstimate | None = None
        self._absorbed: set[int] = set()

    def follow_ct(self, scan: Scan) -> bool:
        """Whether the CT is complete."""
        self._ct.catch_up(self._panel.of(scan))
        return self._ct.complete

    def running_sources(self, scan: Scan) -> tuple[Source, ...]:
        """Once the CT is complete: AOVB-NGIG takes in the optical views that are new to it."""
        if getattr(self._header.acquisition, "stop_at_sd_mm", None):
            return self.result(scan).sources  # The online estimate is too coarse to end a scan.
        body, optical = self._see_body(scan)
        self._online = self._online or OnlineEstimate(body.anatomy)
        frames, spectrum, per_ug = self._light(scan)
        if spectrum:  # A band that shows only the background can't be taken in alone.
            lit = [each for each in filters_of(scan, frames) if holds_light(each, spectrum)]
            frames = frames.where(lambda at: self._header.bench.filter_in(at.filter_slot) in lit)
        for slot, view in optical.each(scan, frames, skipping=self._absorbed):
            self._online.absorb(replace(view, spectrum=spectrum))
            self._absorbed.add(slot)
        per_ug = per_ug or 1.0
        return tuple(source.scaled(1 / per_ug) for source in self._online.sources())

    def result(self, scan: Scan) -> Result:
        """From the optical views so far, once the CT is complete."""
        options, subject = self._options, self._header.subject
        (frames, spectrum, per_ug), (body, optical) = self._light(scan), self._see_body(scan)
        measurement, optical_checks = optical.measurement(scan, frames)
        if options.spectrum and self._spectrum and not spectrum:
            optical_checks.append(NO_PASSBAND)
        if (
            (concentration := options.concentration)
            and calibration_kind(self._header)
            and not per_ug
        ):
            raise InputError(
                f"--concentration is in µg/mm³ for the probe {subject.probe}, but its calibration "
                "doesn't hold for this scan. Leave the option out, or give --calibration."
            )
        # A calibrated bench knows its laser's power better than the filter that dims the laser.
        normalise = False if self._calibrations.radiometry.sensitivity else None
        measurement = replace(measurement, spectrum=spectrum, normalise=normalise)
        concentration = concentration and concentration * (per_ug or 1)
        priors = Priors()
        if measurement.excitation is None:  # Cells make the light, so no organ collects a probe.
            priors = replace(priors, clearance_penalty=priors.organ_penalty)
        result = reconstruct(body.anatomy, measurement, options.method, concentration, None, priors)
        checks = self._scan_checks(scan), body.checks, optical_checks
        return replace(
            result.in_unit("µg", 1 / per_ug) if per_ug else result,
            ct=self._ct.volume,
            checks=(*self._calibrations.checks.values(), *chain(*checks)),
            subject=subject.id,
            time_point=self._header.time_point,
            **subject.model_dump(
                include={"note", "group", "weight_g", "injected_at", "injected_ug"}
            ),
            dose_mgy=scan.dose_mgy or None,
            provenance=_provenance(scan, frames, options) | options.provenance,
            animal_axes=body.animal_axes,
        )

    def _light(self, scan: Scan) -> tuple[Stack, Spectrum | None, float | None]:
        """The frames to use, the spectrum that can be used with them, and the amount for a µg.

        Without a spectrum, a mass can be had only through the filter of the probe's calibration.
        """
        frames = emission_frames(scan, self._options.filters)
        filters = filters_of(scan, frames)
        spectrum = self._spectrum if all(each.centre_nm for each in filters) else None
        if not (spectrum or self._options.filters):
            frames = emission_frames(scan, self._mass.own_filters(filters))
        return frames, spectrum, self._mass.amount_per_ug(spectrum, filters_of(scan, frames))

    def _see_body(self, scan: Scan) -> tuple[Body, OpticalViews]:
        if self._seen is None:
            tissues = tissues_for(self._header, self._model)
            body = find_body(self._ct.volume, self._ct.beam, self._model, tissues)
            self._seen = body, OpticalViews(scan, self._calibrations, body)
        return self._seen

    def _scan_checks(self, scan: Scan) -> list[Check]:
        state = "finished" if scan.finished else "unfinished: only the frames so far are used"
        motion = *self._ct.checks(), *stillness_since_ct(scan)
        return [Check("Scan", scan.finished, state), *motion, *self._panel.checks]


def _provenance(scan: Scan, frames: Stack, options: Options) -> dict[str, str]:
    header, model = scan.header, options.model or scan.header.subject.model
    return {
        "scan": str(scan.path.resolve()),
        "started": header.started.isoformat(timespec="seconds"),
        "bench": header.bench.name,
        "protocol": header.protocol.name if header.protocol else header.acquisition.mode,
        "acquisition": ", ".join(f"{key} = {value}" for key, value in header.acquisition if value),
        "filter": ", ".join(each.name for each in filters_of(scan, frames)),
        "anatomy": Path(model).name if model else "mouse atlas",
    }
