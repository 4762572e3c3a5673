"""The rig in a thread of its own, so that the window is never busy with it."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from drivers.errors import DeviceError
from instrument.acquisition.engine import manual
from instrument.acquisition.engine.rig import Rig
from instrument.console.watcher import Watcher
from instrument.scanfile.frames import Detector
from instrument.settings.bench.model import Bench
from instrument.settings.protocol.model import Acquisition, Protocol, Subject
from instrument.simulation.bench import rig_for
from instrument.storage.folders import dated_folder, path_safe
from instrument.workflow import Finished, resume_and_reconstruct, scan_and_reconstruct
from recon.errors import InputError

log = logging.getLogger(__name__)


class _Alarms(logging.Handler):
    """The drivers log what can't wait for the end of a job, such as an unconfirmed off."""

    def __init__(self, session: "Session") -> None:
        super().__init__(logging.WARNING)
        self._session = session

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self._session.failure = record.getMessage()
        self._session.watcher.notice(record.getMessage())


class Session:
    """One job at a time. Every method returns at once, and `watcher` tells what came of it."""

    def __init__(self, bench: Bench, real_time: bool) -> None:
        self.bench = bench
        self.rig: Rig | None = None
        self.watcher = Watcher()
        self.activity = self.failure = ""
        self._folder: Path | None = None
        self._real_time = real_time
        self._alarms = _Alarms(self)
        logging.root.addHandler(self._alarms)
        self._open_devices = ExitStack()
        self._worker = ThreadPoolExecutor(1, "rig")
        self._job = self._worker.submit(lambda: None)

    @property
    def busy(self) -> bool:
        return not self._job.done()

    def connect_or_clear(self) -> None:
        """Open the devices, or clear the stop or fault that they are in."""
        if self.rig:
            self._start("Clearing", self.rig.clear)
        else:
            self._start("Connecting", self._connect)

    def jog(self, angle_deg: float, height_mm: float | None) -> None:
        self._start("Moving", lambda: manual.jog(self._rig(), angle_deg, height_mm))

    def preview(
        self,
        detector: Detector,
        acquisition: Acquisition,
        subject: Subject,
        position: tuple[float, float | None],
    ) -> None:
        def work() -> None:
            self._rig().mounted(subject)
            manual.jog(self._rig(), *position)
            self.watcher.frame(manual.preview(self._rig(), detector, acquisition, subject))

        self._start("Taking a preview", work)

    def run(self, protocol: Protocol, parent: Path) -> None:
        def work() -> list[Finished]:
            self.watcher.has_unfinished_run = False
            self._folder = dated_folder(parent, path_safe(protocol.name))
            return scan_and_reconstruct(self._rig(), protocol, self._folder, self.watcher)

        self._start_scanning(work)

    def finish_stopped_run(self) -> None:
        if folder := self._folder:
            self._start_scanning(lambda: resume_and_reconstruct(self._rig(), folder, self.watcher))

    def answer(self, agreed: bool) -> None:
        self.watcher.awaited = None  # or a preview could queue behind this, for the next mounting
        self.watcher.answers.put(agreed)

    def stop(self, reason: str) -> None:
        """Never queued behind the job, and never holding up the window while off is confirmed."""
        if rig := self.rig:
            Thread(target=self._reporting, args=[lambda: rig.stop(reason)], name="stop").start()
        self.answer(False)

    def abort(self, error: BaseException) -> None:
        self.stop(f"the console failed: {error!r}")
        log.error("The console failed: %r", error, exc_info=error)

    def close(self) -> None:
        """Returns once the devices are closed."""
        if self.busy:
            self.stop("the console was closed")
        self._worker.submit(self._open_devices.close).result()
        logging.root.removeHandler(self._alarms)

    def _connect(self) -> None:
        rig = rig_for(self.bench, self._real_time, self.watcher.notice)
        self.rig = self._open_devices.enter_context(rig)
        self.watcher.notice("The bench is ready.")

    def _start_scanning(self, scan: Callable[[], list[Finished]]) -> None:
        def work() -> None:
            self._rig().resume()  # a pause may have come just as the last run ended
            finished = scan()
            self.watcher.has_unfinished_run = False
            for ct in (each.ct for each in finished if each.ct):
                self.watcher.notice(f"The CT is in {ct}")
            self.watcher.notice("The run is finished.")
            if failed := sum(bool(each.problem) for each in finished):
                self.failure = f"Scans stored but not reconstructed: {failed}. The log says why."

        self.watcher.answers = SimpleQueue()
        self._start("Scanning", work)

    def _rig(self) -> Rig:
        assert self.rig, "the window offers nothing to do until the bench is open"
        return self.rig

    def _start(self, activity: str, work: Callable[[], None]) -> None:
        if self.watcher.awaited:
            self.watcher.answers.put(lambda: self._reporting(work))
        elif not self.busy:
            self.activity, self.failure = activity, ""
            self.watcher.forget_progress()
            self._job = self._worker.submit(self._reporting, work)

    def _reporting(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (DeviceError, InputError, OSError) as error:
            log.error("%s", error)
        except Exception as error:
            self.abort(error)
