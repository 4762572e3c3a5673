"""Run a whole protocol into a folder, or finish a run that was interrupted."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from drivers.errors import Stopped
from instrument.acquisition.dry_run import Job, Planned, Rehearsal, rehearse
from instrument.acquisition.engine.conditioning import advise_conditioning
from instrument.acquisition.engine.observer import Observer, Tracker
from instrument.acquisition.engine.rig import Rig
from instrument.acquisition.engine.scanning import Scanning
from instrument.acquisition.safety.claim import claim
from instrument.scanfile.create import create_scan, require_space
from instrument.scanfile.layout import SCAN_NAME, Header
from instrument.scanfile.reader import Scan
from instrument.scanfile.slots import assign_slots
from instrument.settings.protocol.model import Protocol
from recon.errors import InputError

WAIT_SLICE_S = 1.0

Attachments = Callable[[Header], Mapping[str, bytes]]


def run_protocol(
    rig: Rig,
    protocol: Protocol,
    folder: Path,
    observer: Observer | None = None,
    attachments: Attachments | None = None,
) -> list[Path]:
    """Take every scan of a protocol on an open rig, and give the scan files.

    `attachments` gives the files to store inside each, such as calibrations.
    """
    rehearsal = rehearse(rig.bench, protocol)
    if any((folder / job.folder / SCAN_NAME).exists() for job in rehearsal.jobs):
        raise InputError(f"{folder}: holds a scan already, and scans are never overwritten")
    return Run(rig, rehearsal, folder, observer, attachments).take(rehearsal.jobs)


def resume_run(
    rig: Rig, folder: Path, observer: Observer | None = None, attachments: Attachments | None = None
) -> list[Path]:
    """Take what the run in a folder still lacks, and give the scan files that this finished."""
    header = stored_header(folder)
    assert header.protocol
    if not rig.bench.is_same_but_for_ports(header.bench):
        raise InputError(f"{folder}: was taken on another bench. Only the ports may differ")
    rehearsal = Rehearsal.of(rig.bench, header.protocol)
    jobs = rehearsal.jobs
    if (folder / SCAN_NAME).exists():  # Perhaps one scan's folder, out of a longer run.
        jobs = [Job("", header.subject, header.repeat, Planned.of(rig.bench, header.acquisition))]
    return Run(rig, rehearsal, folder, observer, attachments).take(jobs, resumed=True)


def scans_of_run(folder: Path) -> list[Path]:
    return [*folder.glob(SCAN_NAME), *sorted(folder.glob(f"*/{SCAN_NAME}"))]


def stored_header(folder: Path) -> Header:
    """The header of the first scan of a run, which holds its bench and protocol."""
    if not (scans := scans_of_run(folder)):
        raise InputError(
            f"{folder}: holds no {SCAN_NAME} to resume. A scan that ended while homing or cooling "
            "has none, and gave no dose: start it again with `lumitomo scan`"
        )
    with Scan(scans[0]) as scan:
        if scan.header.protocol is None:
            raise InputError(f"{scan.path}: was converted from other files, and can't be resumed")
        return scan.header


class Run:
    """Takes those of its jobs whose scan files are missing or unfinished."""

    def __init__(
        self,
        rig: Rig,
        rehearsal: Rehearsal,
        folder: Path,
        observer: Observer | None,
        attachments: Attachments | None,
    ) -> None:
        self._rig = rig
        self._rehearsal = rehearsal
        self._folder = folder
        self._observer = observer or Observer()
        self._attachments = attachments or (lambda header: {})
        self._tracker = Tracker(self._observer, 0.0)
        self._first_start_s: dict[str, float] = {}  # Of each subject's time course.
        self._heights_mm: dict[str, float | None] = {}  # At which each was last scanned.

    def take(self, jobs: list[Job], resumed: bool = False) -> list[Path]:
        unmade = [job for job in jobs if not self._path(job).exists()]
        require_space(self._folder, sum(job.planned.disk_bytes for job in unmade))
        advise_conditioning(self._rig.bench, self._observer)
        with claim([str(self._folder.resolve())]):
            todo = [job for job in jobs if not self._is_finished(job)]
            self._tracker.total_s = self._rehearsal.duration_of(todo)
            for before, job in zip([None, *todo], todo, strict=False):
                self._await_time_point(job, before)
                self._have_mounted(job, before, resumed)
                self._take(job)
        self._tracker.advance("Done", self._tracker.total_s)
        return [self._path(job) for job in todo]

    def _have_mounted(self, job: Job, before: Job | None, resumed: bool) -> None:
        """After an interruption, nobody knows which of several subjects is on the stage."""
        protocol, subject = self._rehearsal.protocol, job.subject
        if before is None:
            must_ask = resumed and (len(protocol.subjects) > 1 or protocol.takes_subjects_off)
        else:
            was_taken_off = protocol.takes_subjects_off and job.repeat > before.repeat
            must_ask = subject != before.subject or was_taken_off
        if must_ask:
            was_mounted = self._observer.mount(subject)
            self._rig.latch.check()
            if not was_mounted:
                raise Stopped(f"stopped: subject {subject.id!r} was not mounted")
        elif resumed and before is None and subject.id:
            self._observer.notice(f"Resuming with the subject {subject.id!r}.")
        is_positioned = must_ask or (before is None and not resumed)
        if is_positioned and (height_mm := self._observer.height_mm()) is not None:
            if not self._path(job).exists():
                self._heights_mm[subject.id] = height_mm
            elif height_mm != (began_mm := self._heights_mm[subject.id] or 0):
                self._observer.notice(f"The scan goes on where it began, at {began_mm:g} mm.")

    def _take(self, job: Job) -> None:
        path, height_mm = self._path(job), self._heights_mm.get(job.subject.id)
        if height_mm is not None:
            job = replace(job, subject=job.subject.model_copy(update={"height_mm": height_mm}))
        job.planned.check_height(self._rig.bench, job.subject)
        elapsed_s = job.repeat * self._rehearsal.protocol.interval_s
        self._rig.mounted(job.subject, job.planned.acquisition, elapsed_s)
        self._get_ready(job)
        if not path.exists():
            self._create(job)
        Scanning(self._rig, self._rehearsal.protocol, job, path, self._tracker).run()
        self._observer.scan_finished(path)

    def _path(self, job: Job) -> Path:
        return self._folder / job.folder / SCAN_NAME

    def _is_finished(self, job: Job) -> bool:
        if not self._path(job).exists():
            return False
        with Scan(self._path(job)) as scan:
            self._first_start_s.setdefault(job.subject.id, scan.header.started.timestamp())
            self._heights_mm[job.subject.id] = scan.header.subject.height_mm
            return scan.finished

    def _await_time_point(self, job: Job, before: Job | None) -> None:
        rig, tracker, protocol = self._rig, self._tracker, self._rehearsal.protocol
        if self._path(job).exists() or not job.repeat:
            return
        due_s = self._first_start_s[job.subject.id] + job.repeat * protocol.interval_s
        is_new_round = before is not None and job.repeat > before.repeat
        done_s = tracker.done_s + self._rehearsal.idle_s * is_new_round
        if is_new_round and protocol.takes_subjects_off:
            self._observer.notice(
                f"Take the subject off the stage. Time point {job.repeat + 1} is due at "
                f"{datetime.fromtimestamp(due_s):%Y-%m-%d %H:%M}. To free the bench until then, "
                "stop now and resume later."
            )
        slice_s = max(WAIT_SLICE_S, rig.clock.LONGEST_NAP_S)  # a virtual clock skips whole days
        with rig.working():
            while (left_s := due_s - rig.clock.now()) > 1e-3:
                tracker.reach("Waiting for the next time point", done_s - left_s)
                rig.latch.wait(min(left_s, slice_s))
        tracker.reach("Starting", done_s)

    def _get_ready(self, job: Job) -> None:
        with self._rig.working():
            self._tracker.advance("Homing", 0)
            self._rig.home()
            if job.planned.acquisition.uses_camera:
                self._tracker.advance("Cooling the camera", 0)
                self._rig.camera.wait_until_cold()
        self._tracker.reach("Starting", self._rehearsal.start_up_s)

    def _create(self, job: Job) -> None:
        bench, now_s, path = self._rig.bench, self._rig.clock.now(), self._path(job)
        self._first_start_s.setdefault(job.subject.id, now_s)
        header = Header(
            bench=bench,
            acquisition=job.planned.acquisition,
            subject=job.subject,
            protocol=self._rehearsal.protocol,
            repeat=job.repeat,
            started=datetime.fromtimestamp(now_s).astimezone(),
        )
        _, room = assign_slots(bench, job.planned.steps)
        attachments = self._attachments(header)
        path.parent.mkdir(parents=True, exist_ok=True)
        create_scan(path, header, room, attachments)
