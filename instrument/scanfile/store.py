"""Commit frames in the background, so that the beam never waits for the disk."""

import queue
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

from instrument.scanfile.frames import Frame
from instrument.scanfile.writer import ScanWriter

MAX_WAITING = 64


class Store:
    """All that was put is on the disk when the `with` block ends, however it ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer = ScanWriter(path)
        self._waiting: queue.Queue[tuple[int, Frame] | float | None] = queue.Queue(MAX_WAITING)
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._drain, name="store", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join()
        with suppress(OSError):  # All that it holds has been synced, or has failed already.
            self._writer.close()
        if not failure:  # That could be an OFF that is unconfirmed, which nothing may hide.
            self._raise_any_error()

    def put(self, slot: int, frame: Frame) -> None:
        self._raise_any_error()
        self._waiting.put((slot, frame))

    def put_dose(self, dose_mgy: float) -> None:
        self._waiting.put(float(dose_mgy))

    def flush(self) -> None:
        self._waiting.join()

    def _drain(self) -> None:
        """Whatever has gathered during one sync shares the next."""
        while True:
            items = [self._waiting.get()]
            items += [self._waiting.get() for _ in range(self._waiting.qsize())]
            try:
                for dose_mgy in (item for item in items if isinstance(item, float)):
                    self._writer.set_dose(dose_mgy)
                self._writer.commit(item for item in items if isinstance(item, tuple))
            except Exception as error:
                self._error = error
            for _ in items:
                self._waiting.task_done()
            if items[-1] is None:
                return

    def _raise_any_error(self) -> None:
        if self._error:
            raise OSError(f"{self._path}: frames can't be stored: {self._error}") from self._error
