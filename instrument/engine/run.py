"""Run a whole protocol into a folder, or finish a run that was interrupted."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path

from drivers.errors import Stopped
from instrument.engine.conditioning import advise_conditioning
from instrument.engine.observer import Observer, Tracker
from instrument.engine.rig import Rig
from instrument.engine.scanning import Scanning
from instrument.protocol.model import Protocol
from instrument.protocol.rehearsal import Job, Planned, Rehearsal, rehearse
from instrument.protocol.slots import assign_slots
from instrument.safety.claim import claim
from instrument.scanfile.create import create_scan, require_space
from instrument.scanfile.layout import SCAN_NAME, Header
from instrument.scanfile.reader import Scan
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
    return _run(rig, rehearsal, rehearsal.jobs, folder, observer or Observer(), attachments)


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
    return _run(rig, rehearsal, jobs, folder, observer or Observer(), attachments)


def stored_header(folder: Path) -> Header:
    """The header of the first scan of a run, which holds its bench and protocol."""
    scans = [*folder.glob(SCAN_NAME), *sorted(folder.glob(f"*/{SCAN_NAME}"))]
    if not scans:
        raise InputError(f"{folder}: holds no {SCAN_NAME} to resume")
    with Scan(scans[0]) as scan:
        if scan.header.protocol is None:
            raise InputError(f"{scan.path}: was converted from other files, and can't be resumed")
        return scan.header


def _run(
    rig: Rig,
    rehearsal: Rehearsal,
    jobs: list[Job],
    folder: Path,
    observer: Observer,
    attachments: Attachments | None,
) -> list[Path]:
    paths = [folder / job.folder / SCAN_NAME for job in jobs]
    unmade = [job for job, path in zip(jobs, paths, strict=True) if not path.exists()]
    require_space(folder, sum(job.planned.disk_bytes for job in unmade))
    advise_conditioning(rig.bench, observer)
    protocol, tracker = rehearsal.protocol, Tracker(observer, rehearsal.duration_of(jobs))
    finished: list[Path] = []
    first_started_s = 0.0
    with claim([str(folder.resolve())]):
        for before, job, path in zip([None, *jobs], jobs, paths, strict=False):
            new_subject = before is None or job.subject != before.subject
            if not path.exists():
                if before and new_subject and not observer.mount(job.subject):
                    raise Stopped(f"stopped: subject {job.subject.id!r} was not mounted")
                if before and job.repeat > before.repeat:
                    due_s = first_started_s + job.repeat * protocol.interval_s
                    _wait(rig, due_s, tracker, rehearsal.idle_s)
                _create(rig, protocol, job, path, attachments)
            with Scan(path) as scan:
                is_finished, started_s = scan.finished, scan.header.started.timestamp()
            first_started_s = started_s if new_subject else first_started_s
            if is_finished:
                tracker.done_s += job.planned.duration_s
                continue
            observer.scan_started(path)
            _get_ready(rig, job, tracker, 0 if finished else rehearsal.start_up_s)
            Scanning(rig, protocol, job, path, tracker).run()
            finished.append(path)
            observer.scan_finished(path)
    tracker.advance("Done", tracker.total_s)
    return finished


def _create(
    rig: Rig, protocol: Protocol, job: Job, path: Path, attachments: Attachments | None
) -> None:
    rig.latch.check()
    header = Header(
        bench=rig.bench,
        acquisition=job.planned.acquisition,
        subject=job.subject,
        protocol=protocol,
        repeat=job.repeat,
        started=datetime.fromtimestamp(rig.clock.now()).astimezone(),
    )
    files = attachments(header) if attachments else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    create_scan(path, header, assign_slots(rig.bench, job.planned.steps)[1], files)


def _get_ready(rig: Rig, job: Job, tracker: Tracker, seconds: float) -> None:
    with rig.working():
        tracker.advance("Homing", 0)
        rig.home()
        if job.planned.acquisition.mode != "ct":
            tracker.advance("Cooling the camera", 0)
            rig.camera.wait_until_cold()
    tracker.done_s += seconds


def _wait(rig: Rig, until_s: float, tracker: Tracker, foreseen_s: float) -> None:
    done_s = tracker.done_s + foreseen_s
    with rig.working():
        while (left_s := until_s - rig.clock.now()) > 1e-3:
            tracker.advance(
                "Waiting for the next time point", max(0, done_s - left_s - tracker.done_s)
            )
            rig.latch.wait(min(left_s, WAIT_SLICE_S))
    tracker.done_s = done_s
