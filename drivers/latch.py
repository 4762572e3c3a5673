"""The stop latch. Every wait of every driver is a wait on it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drivers.clock import Clock
from drivers.errors import DeviceError, Stopped

WATCH_EVERY_S = 0.04
POLL_S = 0.002
LONGEST_POLL_S = 0.1


class Latch:
    """Any thread may trip it. All else belongs to the one thread that drives the devices.

    `cutters` switch the sources off as it trips. `watcher` is called from within waits, to look
    at the interlocks; an error from it trips the latch.
    """

    def __init__(self, clock: Clock, watch_every_s: float = WATCH_EVERY_S) -> None:
        self.clock = clock
        self.reason: str | None = None
        self.cutters: list[Callable[[], None]] = []
        self.watcher: Callable[[], None] | None = None
        self.watching = False
        self._watch_every_s = watch_every_s
        self._watched_at_s = clock.now()
        self._checked_at_s = time.monotonic()
        self._ignored = False

    def trip(self, reason: str) -> None:
        self.reason = self.reason or reason
        for cut in self.cutters:
            cut()

    def clear(self) -> None:
        self.reason = None

    @property
    def unattended_s(self) -> float:
        """How long, in real time, the driving thread has not looked at the latch."""
        return time.monotonic() - self._checked_at_s

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """For making the bench safe, which must go on after a stop."""
        before, self._ignored = self._ignored, True
        try:
            yield
        finally:
            self._ignored = before

    def check(self) -> None:
        self._checked_at_s = time.monotonic()
        if self.reason and not self._ignored:
            raise Stopped(f"stopped: {self.reason}")

    def watch(self) -> None:
        """Check the latch and, if it is time to, the interlocks."""
        self.check()
        due = self.clock.now() - self._watched_at_s >= 0.99 * self._watch_every_s
        if self.watcher is None or not due or self.watching or self._ignored:
            return
        self._watched_at_s, self.watching = self.clock.now(), True
        try:
            self.watcher()
        except DeviceError as error:
            self.trip(str(error))
        finally:
            self.watching = False
        self.check()

    def wait(self, seconds: float) -> None:
        self.wait_till(self.clock.now() + seconds)

    def wait_till(self, end_s: float) -> None:
        while end_s - self.clock.now() > 1e-6:
            self.watch()
            nap_s = WATCH_EVERY_S if self.watcher else self.clock.LONGEST_NAP_S
            self.clock.sleep(min(end_s - self.clock.now(), nap_s))
        self.check()

    def wait_for(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        """Whether the condition came true in time. It is polled often at first, then less."""
        start_s = self.clock.now()
        while not condition():
            waited_s = self.clock.now() - start_s
            if waited_s > timeout_s:
                return False
            self.wait(min(max(POLL_S, waited_s / 10), LONGEST_POLL_S))
        return True
