"""Real time, and a virtual time that passes only when something sleeps."""

import heapq
import itertools
import threading
import time
from collections.abc import Callable


class Clock:
    """Unix time that never steps back."""

    LONGEST_NAP_S = 0.04  # For a wait that must notice a stop.

    def __init__(self) -> None:
        self._offset_s = time.time() - time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() + self._offset_s

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))

    def call_later(self, seconds: float, action: Callable[[], object]) -> None:
        timer = threading.Timer(seconds, action)
        timer.daemon = True
        timer.start()


class VirtualClock(Clock):
    LONGEST_NAP_S = 10.0

    def __init__(self) -> None:
        self._now_s = float(round(time.time()))
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def now(self) -> float:
        return self._now_s

    def sleep(self, seconds: float) -> None:
        end_s = self._now_s + max(seconds, 0)
        while self._due and self._due[0][0] <= end_s:
            self._now_s, _, action = heapq.heappop(self._due)
            action()
        self._now_s = end_s

    def call_later(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._due, (self._now_s + seconds, next(self._order), action))
