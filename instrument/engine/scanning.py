"""Fill one scan file. A new scan and an interrupted one differ only in what is still missing."""

from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from drivers.errors import DeviceError
from instrument.engine.executor import Executor
from instrument.engine.observer import Tracker
from instrument.engine.remainder import Remainder, Task
from instrument.engine.rig import Rig
from instrument.engine.stillness import MAX_SHIFT_MM, shift_mm
from instrument.protocol.model import Protocol
from instrument.protocol.plan import panel_shot
from instrument.protocol.rehearsal import Job
from instrument.protocol.steps import Step
from instrument.safety.dose import DoseAccount, Ledger
from instrument.scanfile.frames import Kind
from instrument.scanfile.journal import write_journal
from instrument.scanfile.reader import Scan
from instrument.scanfile.store import Store
from instrument.scanfile.writer import ScanWriter


class Scanning:
    def __init__(
        self, rig: Rig, protocol: Protocol, job: Job, path: Path, tracker: Tracker
    ) -> None:
        self._rig, self._job, self._path, self._tracker = rig, job, path, tracker
        self._observer = tracker.observer
        self._ledger = Ledger(rig.bench)
        with Scan(path) as scan:
            self._dose_mgy = scan.dose_mgy
            self._left = Remainder.of(scan, job.planned)
        allowance_mgy = min(
            protocol.dose_limit_mgy - self._dose_mgy,
            protocol.subject_dose_limit_mgy - self._ledger.totals_mgy()(job.subject.id),
        )
        self._executor = Executor(rig, self._notice, DoseAccount(self._log_dose, allowance_mgy))
        self._executor.metering.gains.update(self._left.gains)

    def run(self) -> None:
        self._note("start", "; ".join(device.identity for device in self._rig.devices.values()))
        done_s = self._job.planned.duration_s - sum(task.seconds for task in self._left.tasks)
        try:
            with Store(self._path) as self._store, self._executor.working():
                self._tracker.advance("Starting", done_s)
                self._take(self._left.fresh_darks)  # Before the check's X-rays leave an afterglow.
                self._check_stillness()
                self._take(self._left.tasks)
        except BaseException as error:
            with suppress(OSError):
                self._note("stop", str(error) or type(error).__name__)
            raise
        with ScanWriter(self._path) as writer:
            writer.finish()
        self._note("finish")

    def _take(self, tasks: list[Task]) -> None:
        next_steps = [task.step for task in tasks[1:]]
        for index, (task, following) in enumerate(zip_longest(tasks, next_steps)):
            if task.step.optional and self._is_enough():
                self._rig.sources.off()
                self._notice("The error bars are small enough: the scan ends here.")
                self._tracker.advance("Done", sum(each.seconds for each in tasks[index:]))
                return
            for frame in self._executor.take(task.step, following):
                if frame.detector in task.places:
                    self._store.put(task.places[frame.detector], frame)
                self._observer.frame(frame)
            self._tracker.advance(task.step.activity, task.seconds)

    def _is_enough(self) -> bool:
        self._store.flush()  # Whoever judges reads the file.
        return self._observer.enough()

    def _check_stillness(self) -> None:
        ct, dark = self._job.planned.acquisition, self._left.panel_dark
        for before in self._left.witnesses:
            assert dark is not None
            self._tracker.advance("Checking that the subject has not moved", 0)
            step = Step((panel_shot(ct, Kind.PROJECTION),), before.reading.angle_deg, beam=ct.beam)
            moved_mm = shift_mm(self._rig.bench, dark, before, *self._executor.take(step))
            if moved_mm > MAX_SHIFT_MM:
                raise DeviceError(
                    f"the subject has moved since the scan stopped, by {moved_mm:.1f} mm or more. "
                    "Its old views would not match new ones: start a new scan"
                )

    def _log_dose(self, mgy: float) -> None:
        self._ledger.add(self._job.subject.id, mgy, self._path.absolute())
        self._dose_mgy += mgy
        self._store.put_dose(self._dose_mgy)

    def _notice(self, text: str) -> None:
        self._note("notice", text)
        self._observer.notice(text)

    def _note(self, event: str, text: str = "") -> None:
        write_journal(self._path, self._rig.clock.now(), event, text)
