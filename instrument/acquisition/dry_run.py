"""The dry run: every scan of a protocol, checked against the bench and costed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any, Self

from instrument.scanfile.create import frame_bytes
from instrument.scanfile.slots import assign_slots
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.durations import in_words
from instrument.settings.protocol.limits import check_step, check_turn, why_no_ct
from instrument.settings.protocol.model import Ct, Optical, Protocol, Subject
from instrument.settings.protocol.plan import emission_slots, fitted_to, plan
from instrument.settings.protocol.steps import Step
from instrument.settings.protocol.timing import Cost, costs, homing_s
from instrument.storage.dose_ledger import Ledger
from instrument.storage.folders import path_safe
from instrument.storage.sizes import calibration_bytes, result_bytes
from recon.errors import InputError, blame

MAX_SCANS = 10_000
NO_SPECTRUM = (
    "has several bands and no spectrum, so its amounts may be out by half or more. "
    'Name the probe\'s spectrum, or accept this with spectrum = "unknown"'
)


@dataclass(frozen=True)
class Planned:
    """One acquisition of the sequence, as the bench will take it.

    `disk_bytes` counts its frames, its copy of the calibrations, and its result.
    """

    acquisition: Ct
    steps: list[Step]
    costs: list[Cost]
    frames: int
    frame_bytes: int
    disk_bytes: int

    @classmethod
    def of(cls, bench: Bench, acquisition: Ct) -> Self:
        check_turn(bench, acquisition)
        acquisition = fitted_to(bench, acquisition)
        steps = plan(bench, acquisition)
        for step in steps:
            check_step(bench, step)
        places, room = assign_slots(bench, steps)
        frames, size = sum(map(len, places)), frame_bytes(room)
        disk_bytes = size + calibration_bytes(bench) + result_bytes(bench, acquisition)
        return cls(acquisition, steps, costs(bench, steps), frames, size, disk_bytes)

    def check_height(self, bench: Bench, subject: Subject) -> None:
        if subject.height_mm:
            with blame(f"subject {subject.id!r} at height_mm = {subject.height_mm:g}"):
                for step in self.steps:
                    check_step(bench, step.raised(subject.height_mm))

    def warnings(self, bench: Bench) -> Iterator[str]:
        each = self.acquisition
        if cause := why_no_ct(bench, each):
            yield f"can't be reconstructed: {cause}"
        if not isinstance(each, Optical):
            return
        first, *others = emission_slots(bench, each)
        if others and not each.spectrum:
            yield NO_SPECTRUM
        if bench.wheel and each.bands_nm and not each.filters:
            yield f"has no filter for any of bands_nm, and uses {bench.filter_in(first).name}"

    @cached_property
    def duration_s(self) -> float:
        return sum(cost.seconds for cost in self.costs)

    @property
    def dose_mgy(self) -> float:
        return sum(cost.dose_mgy for cost in self.costs)


@dataclass(frozen=True)
class Job:
    """One scan file. `folder` lies within the run's, and is empty for a run of one scan."""

    folder: str
    subject: Subject
    repeat: int
    planned: Planned


@dataclass(frozen=True)
class Rehearsal:
    """What a dry run predicts. Automatic exposure and an early stop can only shorten the scan."""

    bench: Bench
    protocol: Protocol
    sequence: list[Planned]

    @classmethod
    def of(cls, bench: Bench, protocol: Protocol) -> Self:
        if len(protocol.subjects) * protocol.repeats * len(protocol.sequence) > MAX_SCANS:
            raise InputError(f"subjects × repeats × sequence may be {MAX_SCANS:,} scans at most")
        sequence = []
        for number, acquisition in enumerate(protocol.sequence, 1):
            with blame(f"sequence[{number}]"):
                sequence.append(Planned.of(bench, acquisition))
        return cls(bench, protocol, sequence)

    @cached_property
    def jobs(self) -> list[Job]:
        every = list(product(self.protocol.subjects, range(self.protocol.repeats), self.sequence))
        jobs = [
            Job(_folder_name(number, *job) if len(every) > 1 else "", *job)
            for number, job in enumerate(every, 1)
        ]
        return sorted(jobs, key=lambda job: job.repeat * self.protocol.takes_subjects_off)

    @property
    def start_up_s(self) -> float:
        """Homing, and the camera's cooling if it is needed."""
        uses_camera = any(each.acquisition.uses_camera for each in self.sequence)
        return max(homing_s(self.bench), self.bench.camera.cooling_s * uses_camera)

    @property
    def idle_s(self) -> float:
        """The wait between two repeats."""
        turns = len(self.protocol.subjects) if self.protocol.takes_subjects_off else 1
        busy_s = turns * sum(each.duration_s for each in self.sequence)
        return max(0.0, self.protocol.interval_s - busy_s)

    @property
    def duration_s(self) -> float:
        """The time of the whole run, with homing, cooling and the waits between time points."""
        return self.duration_of(self.jobs)

    def duration_of(self, jobs: list[Job]) -> float:
        waits = sum(job.repeat > before.repeat for before, job in pairwise(jobs))
        return self.start_up_s + sum(job.planned.duration_s for job in jobs) + waits * self.idle_s

    @property
    def dose_mgy(self) -> float:
        """The dose that the run gives each subject."""
        return self.protocol.repeats * sum(each.dose_mgy for each in self.sequence)

    @cached_property
    def dose_so_far_mgy(self) -> dict[str, float]:
        """Each named subject's cumulative dose before the run, from the ledger."""
        total_mgy = Ledger(self.bench).totals_mgy()
        return {each.id: total_mgy(each.id) for each in self.protocol.subjects if each.id.strip()}

    @property
    def disk_bytes(self) -> int:
        """The space for frames, calibrations and results."""
        return self._rounds * sum(each.disk_bytes for each in self.sequence)

    @property
    def frames(self) -> int:
        return self._rounds * sum(each.frames for each in self.sequence)

    @property
    def warnings(self) -> list[str]:
        """What is allowed, but would give a poor reconstruction or none."""
        return [
            f"sequence[{number}] {warning}"
            for number, planned in enumerate(self.sequence, 1)
            for warning in planned.warnings(self.bench)
        ]

    def facts(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol.name,
            "bench": self.bench.name,
            "scans": len(self.jobs),
            "frames": self.frames,
            "duration_s": round(self.duration_s, 1),
            "dose_mgy": round(self.dose_mgy, 1),
            "dose_so_far_mgy": {name: round(mgy, 1) for name, mgy in self.dose_so_far_mgy.items()},
            "disk_bytes": self.disk_bytes,
            "warnings": self.warnings,
        }

    def describe(self) -> str:
        """The text that `lumitomo scan --dry-run` prints."""
        parts = ", then ".join(
            f"{each.mode.upper()} at {each.kv:g} kV and {each.ma:g} mA"
            for each in (planned.acquisition for planned in self.sequence)
        )
        first, *others = self.protocol.subjects
        lines = [
            f"Protocol  {self.protocol.name}: {parts}",
            f"Subjects  {first.id!r} first, then {len(others)} more" if others else "",
            f"Scans     {len(self.jobs)}, with {self.frames:,} frames in all",
            f"Duration  {in_words(self.duration_s)}",
            f"Dose      {self.dose_mgy:.0f} mGy for each subject",
            *(
                f"          {name!r} has had {mgy:.0f} mGy so far, and will have had "
                f"{mgy + self.dose_mgy:.0f} of {self.protocol.subject_dose_limit_mgy:g}"
                for name, mgy in self.dose_so_far_mgy.items()
            ),
            f"Disk      {self.disk_bytes / 1e6:,.0f} MB",
            *(f"Warning   {warning}" for warning in self.warnings),
        ]
        return "\n".join(filter(None, lines))

    @property
    def _rounds(self) -> int:
        return len(self.protocol.subjects) * self.protocol.repeats


def rehearse(bench: Bench, protocol: Protocol) -> Rehearsal:
    """Raise InputError if the protocol passes a limit of the bench, or one of its own on dose."""
    rehearsal = Rehearsal.of(bench, protocol)
    for number, planned in enumerate(rehearsal.sequence, 1):
        if planned.dose_mgy > protocol.dose_limit_mgy:
            raise InputError(
                f"sequence[{number}] would give {planned.dose_mgy:.0f} mGy, "
                f"but dose_limit_mgy = {protocol.dose_limit_mgy:g}"
            )
    for planned, subject in product(rehearsal.sequence, protocol.subjects):
        planned.check_height(bench, subject)
    total_mgy = Ledger(bench).totals_mgy()
    for subject in protocol.subjects:
        if total_mgy(subject.id) + rehearsal.dose_mgy > protocol.subject_dose_limit_mgy:
            raise InputError(
                f"subject {subject.id!r} has had {total_mgy(subject.id):.0f} mGy and would get "
                f"{rehearsal.dose_mgy:.0f} more, but subject_dose_limit_mgy = "
                f"{protocol.subject_dose_limit_mgy:g}"
            )
    return rehearsal


def _folder_name(number: int, subject: Subject, repeat: int, planned: Planned) -> str:
    parts = (f"{number:03}", path_safe(subject.id), f"t{repeat + 1}", planned.acquisition.mode)
    return "_".join(filter(None, parts))
