"""The process behind `LiveReconstruction`: pickles go out on its output, and a line in ends it."""

import _thread
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from instrument.operating_system import reuse_freed_memory
from instrument.processing.live import optical_frames
from instrument.processing.options import Options
from instrument.processing.scan import Analysis, reconstruct_scan
from instrument.scanfile.frames import Kind
from instrument.scanfile.reader import Scan
from recon.errors import InputError, blame
from recon.result import Result, RunningEstimate, Source

POLL_S = 0.1
LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)


class Follower:
    def __init__(self, path: Path, method: str | None) -> None:
        self._path, self._options = path, Options(method)
        self._analysis: Analysis | None = None
        self._ended = threading.Event()
        self._estimating = False
        self._orders, self._answers = _private_pipes()

    def send(self, message: RunningEstimate | Result | InputError) -> None:
        pickle.dump(message, self._answers)
        self._answers.flush()

    def run(self) -> Result:
        signal.signal(signal.SIGINT, self._drop_estimate)
        threading.Thread(target=self._await_end, daemon=True).start()
        frames = 0
        while not self._ended.wait(POLL_S):
            with Scan(self._path) as scan, blame(scan.path):
                if self._follow_ct(scan) and optical_frames(scan) > frames and _goes_on(scan):
                    frames = optical_frames(scan)
                    self.send(RunningEstimate(frames, self._sources(scan)))
        with Scan(self._path) as scan, blame(scan.path):
            if self._analysis and self._follow_ct(scan):
                return self._analysis.result(scan)
        return reconstruct_scan(self._path, self._options)

    def _follow_ct(self, scan: Scan) -> bool:
        if self._analysis is None and scan.panel.of(Kind.PROJECTION):
            self._analysis = Analysis(scan, self._options, running=True)
        return self._analysis is not None and self._analysis.follow_ct(scan)

    def _sources(self, scan: Scan) -> tuple[Source, ...]:
        """Too few views are no fault yet; a real one is met again at the end."""
        assert self._analysis
        with suppress(InputError, KeyboardInterrupt):
            try:
                self._estimating = True
                if not self._ended.is_set():
                    return self._analysis.running_sources(scan)
            finally:
                self._estimating = False
        return ()

    def _await_end(self) -> None:
        while os.read(self._orders, 64):
            self._ended.set()
            _thread.interrupt_main()
        os._exit(1)  # the scan's process has gone

    def _drop_estimate(self, *_: object) -> None:
        """The result must not wait for an estimate that it replaces."""
        if self._estimating:
            raise KeyboardInterrupt


def _goes_on(scan: Scan) -> bool:
    """Optical views that were taken along with the CT end with it."""
    return not scan.finished and scan.header.acquisition.has_light_after_ct


def _private_pipes() -> tuple[int, BinaryIO]:
    """Take the pipes off the standard streams, where libraries could get at them.

    A stray print would spoil a pickle. And on Windows, loading a Fortran library hangs for as long
    as another thread is reading standard input.
    """
    orders, answers = os.dup(0), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    return orders, answers


def main() -> None:
    with suppress(psutil.AccessDenied):  # it is lower already
        psutil.Process().nice(LOW_PRIORITY)
    reuse_freed_memory()
    follower = Follower(Path(sys.argv[1]), sys.argv[2] or None)
    try:
        follower.send(follower.run())
    except InputError as error:
        follower.send(error)


if __name__ == "__main__":
    main()
