"""Wall and CPU time. CPU time is the one to trust on a busy machine."""

import time
from typing import Any, NamedTuple


class Timed(NamedTuple):
    cpu_s: float
    wall_s: float
    result: Any

    def __str__(self):
        return f"{self.wall_s:.3g} s ({self.cpu_s:.3g} s of CPU)"


def timed(work, *arguments, repeats=1):
    """The quickest of the runs."""
    runs = []
    for _ in range(repeats):
        cpu_s, wall_s = time.process_time(), time.perf_counter()
        result = work(*arguments)
        runs.append(Timed(time.process_time() - cpu_s, time.perf_counter() - wall_s, result))
    return min(runs, key=lambda run: run.wall_s)
