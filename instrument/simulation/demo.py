"""The whole job on the simulated bench, and the score against what the twin knows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from instrument.acquisition.dry_run import rehearse
from instrument.acquisition.engine.observer import Observer
from instrument.acquisition.engine.rig import Rig
from instrument.acquisition.engine.run import run_protocol
from instrument.processing.attachments import scan_attachments
from instrument.settings.bench.files import load_bench
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.durations import in_words
from instrument.settings.protocol.model import Optical, Protocol, Subject
from instrument.settings.protocol.plan import emission_slots
from instrument.settings.protocol.simulated import MOST_LESIONS
from instrument.settings.protocol.steps import Step
from instrument.simulation.bench import stand_in
from instrument.simulation.twin.animal import Animal
from instrument.simulation.twin.phantoms import load_phantom
from instrument.simulation.twin.probes import USUAL_CONCENTRATION, Lobed, probes_for
from instrument.simulation.twin.scene import Twin
from recon.arrays import Vector, as_vector
from recon.ct.geometry import Pose
from recon.errors import InputError
from recon.metrics import location_error_mm, match
from recon.result import Result

FARTHEST_MATCH_MM = 3.0  # beyond the source's own radius


class Ordered(NamedTuple):
    """A source as it is asked for. Without a `concentration`, it has the usual one."""

    center_mm: Vector
    radius_mm: float
    concentration: float | None = None


@dataclass(frozen=True)
class TrueSource:
    """`error_mm` and `found_amount` are those of the source found near it, if there is one."""

    center_mm: Vector
    radius_mm: float
    volume_mm3: float
    amount: float
    detection_limit: float | None
    error_mm: float | None = None
    found_amount: float | None = None


class Demo:
    """Without `sources`, the phantom's default one. `uptake` is in their unit of concentration."""

    def __init__(
        self,
        protocol: Protocol,
        phantom: str,
        sources: Sequence[Ordered] | None = None,
        seed: int = 0,
        bench: Bench | None = None,
        lobes: int = 1,
        uptake: Mapping[str, float] | None = None,
    ) -> None:
        bench, self._phantom = stand_in(bench or load_bench()), load_phantom(phantom, seed)
        note = f"The simulated {Path(phantom).name}, seed {seed}."
        subject = Subject(note=note, model=self._phantom.drawing)
        self.protocol = protocol.model_copy(update={"subjects": (subject,)})
        self.rehearsal = rehearse(bench, self.protocol)
        taken, *others = (each.acquisition for each in self.rehearsal.sequence)
        if others or protocol.repeats > 1 or not isinstance(taken, Optical):
            raise InputError(f"the demo takes one scan with optical views, unlike {protocol.name}")
        self._taken, usual = taken, USUAL_CONCENTRATION[taken.excitation]

        if sources is None:
            sources = [Ordered(self._phantom.default_sphere().center_mm, 1.0)]
        if len(sources) > MOST_LESIONS:
            raise InputError(f"the demo takes at most {MOST_LESIONS} sources")
        lesions = [
            Lobed(center_mm, radius_mm, (concentration or usual) / usual, lobes, seed + number)
            for number, (center_mm, radius_mm, concentration) in enumerate(sources)
        ]
        for lesion in lesions:
            self._phantom.require_inside(lesion)
        levels = {organ: level / usual for organ, level in (uptake or {}).items()}
        self._animal = Animal(self._phantom, lesions, seed, levels, probes_for(taken))
        self._twin = Twin(self._animal, seed, bench)
        self.rig = Rig(bench, self._twin)

    def scanner(self, folder: Path) -> Callable[[Observer], Path]:
        """The work to do while the rig is open. It gives the scan file."""
        built, steps = self._twin.built, self.rehearsal.sequence[0].steps

        def poses(chosen: Iterable[Step]) -> list[Pose]:
            return list(dict.fromkeys(built.pose(at.angle_deg, at.height_mm) for at in chosen))

        lit = poses(step for step in steps if step.laser_mw)
        view = self._taken.view_kind
        seen = poses(step for step in steps if any(shot.kind == view for shot in step.shots))

        def scan(observer: Observer) -> Path:
            with self._animal.working_ahead(lit, seen, built.binned(self._taken.camera_binning)):
                return run_protocol(self.rig, self.protocol, folder, observer, scan_attachments)[0]

        return scan

    @property
    def ct_origin_mm(self) -> Vector:
        """In the phantom's frame."""
        return as_vector(self._phantom.middle_mm.round(6))

    def in_phantom(self, result: Result) -> Result:
        """The result with its sources, and nothing else, moved from the CT's frame."""
        sources = tuple(
            replace(each, center_mm=as_vector(each.center_mm + self._phantom.middle_mm))
            for each in result.sources
        )
        return replace(result, sources=sources)

    def truth(self, result: Result) -> list[TrueSource]:
        """Strongest first, in the phantom's frame, each against the source found for it."""
        per_mm3, limits = self._usual_amount_per_mm3(result), result.detection_limit
        true = [
            TrueSource(
                as_vector((each.center_mm + self._phantom.middle_mm).round(6)),
                round(each.radius_mm, 6),
                each.volume_mm3,
                each.amount * per_mm3,
                float(limits.at(np.array([each.center_mm]))[0]) if limits else None,
            )
            for each in sorted(self._animal.lesions, key=lambda each: -each.amount)
        ]
        found = self.in_phantom(result).sources
        matches = match([each.center_mm for each in found], [each.center_mm for each in true])
        for row, index in enumerate(matches):
            if index is not None:
                error_mm = location_error_mm(found[index].center_mm, true[row].center_mm)
                if error_mm < FARTHEST_MATCH_MM + true[row].radius_mm:
                    amount = found[index].amount
                    true[row] = replace(true[row], error_mm=error_mm, found_amount=amount)
        return true

    def describe_cost(self, result: Result) -> str:
        duration = in_words(self.rehearsal.duration_s)
        return f"The scan takes up to {duration}, and gave {result.dose_mgy or 0:.0f} mGy."

    def _usual_amount_per_mm3(self, result: Result) -> float:
        """In the result's terms: under this beam, at the substrate's peak, in the known bands."""
        taken, bench = self._taken, self.rig.bench
        strength = {
            "xray": self._twin.built.beam_strength(taken.kv, taken.ma),
            "laser": 1.0,
            None: self._animal.substrate_peak,
        }[taken.excitation]
        if result.measurement.spectrum is None:
            spectrum = probes_for(taken)[taken.excitation].spectrum
            strength *= sum(
                spectrum.share(band.centre_nm, band.width_nm) if band.centre_nm else 1.0
                for band in map(bench.filter_in, emission_slots(bench, taken))
            )
        return USUAL_CONCENTRATION[taken.excitation] * strength


def describe_truth(true: Sequence[TrueSource], amount_unit: str) -> str:
    lines = ["In truth:" if true else "In truth there is no probe."]
    for number, source in enumerate(true, start=1):
        center = ", ".join(f"{value:.2f}" for value in source.center_mm)
        score = "not found"
        if source.found_amount is not None:
            excess = source.found_amount / source.amount - 1
            score = f"found {source.error_mm:.2f} mm away, amount {excess:+.0%}"
        lines.append(f"  {number}. at ({center}) mm, {source.amount:.3g} {amount_unit}: {score}")
        if limit := source.detection_limit:
            lines.append(
                f"     The detection limit there is {limit:.2g} {amount_unit}. "
                f"This source holds {source.amount / limit:.3g} times that."
            )
    return "\n".join(lines)
