"""The rig in a thread of its own, so that the window is never busy with it."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from PyQt5.QtCore import QObject, pyqtSignal

from drivers.errors import DeviceError
from instrument.bench.model import Bench
from instrument.cli.common import dated_folder
from instrument.engine import manual
from instrument.engine.observer import Observer, Progress
from instrument.engine.rig import Rig
from instrument.protocol.model import Acquisition, Protocol, Subject
from instrument.protocol.rehearsal import path_safe
from instrument.results.names import RESULT_NAME
from instrument.scanfile.frames import Detector, Frame
from instrument.workflow import resume_and_reconstruct, rig_for, scan_and_reconstruct
from recon.errors import InputError

log = logging.getLogger(__name__)


class Watcher(Observer):
    """Keeps the latest of everything. The window looks when it has time, so nothing piles up."""

    def __init__(self, session: "Session") -> None:
        self.frames: dict[Detector, Frame] = {}
        self.latest: Progress | None = None
        self.answers: SimpleQueue[bool | Callable[[], None]] = SimpleQueue()
        self.awaited: Subject | None = None
        self._session = session

    def progress(self, progress: Progress) -> None:
        self.latest = progress

    def frame(self, frame: Frame) -> None:
        self.frames[frame.detector] = frame

    def notice(self, text: str) -> None:
        self._session.told.emit(text)

    def scan_started(self, path: Path) -> None:
        self._session.has_unfinished_run = True
        self.notice(f"Writing {path}")

    def scan_finished(self, path: Path) -> None:
        if path.with_name(RESULT_NAME).exists():
            self._session.result_saved.emit(path.parent)

    def mount(self, subject: Subject) -> bool:
        self.awaited = subject
        try:
            return super().mount(subject)
        finally:
            self.awaited = None

    def ask(self, instruction: str) -> bool:
        """Until the answer comes, the operator may jog and preview in this, the rig's thread."""
        if self.answers.empty():  # or a stop has answered already
            self._session.asked.emit(instruction)
        while callable(answer := self.answers.get()):
            answer()
        return answer


class _Alarms(logging.Handler):
    """The drivers log what can't wait for the end of a job, such as an unconfirmed off."""

    def __init__(self, session: "Session") -> None:
        super().__init__(logging.WARNING)
        self._session = session

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            self._session.failure = record.getMessage()
        self._session.told.emit(record.getMessage())


class Session(QObject):
    """One job at a time. Every method returns at once; signals tell what came of it."""

    told = pyqtSignal(str)
    asked = pyqtSignal(str)
    result_saved = pyqtSignal(Path)

    def __init__(self, bench: Bench, real_time: bool) -> None:
        super().__init__()
        self.bench = bench
        self.rig: Rig | None = None
        self.watcher = Watcher(self)
        self.activity = self.failure = ""
        self.has_unfinished_run = False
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

    def preview(self, detector: Detector, acquisition: Acquisition, subject: Subject) -> None:
        def work() -> None:
            self.watcher.frame(manual.preview(self._rig(), detector, acquisition, subject))

        self._start("Taking a preview", work)

    def run(self, protocol: Protocol, parent: Path) -> None:
        def work() -> None:
            self.has_unfinished_run = False
            self._folder = dated_folder(parent, path_safe(protocol.name))
            scan_and_reconstruct(self._rig(), protocol, self._folder, self.watcher)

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
        rig = rig_for(self.bench, self._real_time, self.told.emit)
        self.rig = self._open_devices.enter_context(rig)
        self.told.emit("The bench is ready.")

    def _start_scanning(self, scan: Callable[[], object]) -> None:
        def work() -> None:
            self._rig().resume()  # a pause may have come just as the last run ended
            scan()
            self.has_unfinished_run = False
            self.told.emit("The run is finished.")

        self.watcher.answers = SimpleQueue()
        self._start("Scanning", work)

    def _rig(self) -> Rig:
        assert self.rig, "the window offers nothing to do until the bench is open"
        return self.rig

    def _start(self, activity: str, work: Callable[[], None]) -> None:
        if self.watcher.awaited:
            self.watcher.answers.put(lambda: self._reporting(work))
        elif not self.busy:
            self.activity, self.failure, self.watcher.latest = activity, "", None
            self._job = self._worker.submit(self._reporting, work)

    def _reporting(self, work: Callable[[], None]) -> None:
        try:
            work()
        except (DeviceError, InputError, OSError) as error:
            log.error("%s", error)
        except Exception as error:
            self.abort(error)
