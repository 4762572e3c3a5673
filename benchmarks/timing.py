"""Wall time, CPU time and memory. CPU time is the one to trust on a busy machine."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

POLL_S = 0.03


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


def run_python(*arguments):
    """The last line that a Python process prints, its time, and its family's peak memory in GB."""
    with tempfile.TemporaryFile("w+") as output:
        start_s, peak_bytes = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *arguments], stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in family))
            time.sleep(POLL_S)
        seconds = time.perf_counter() - start_s
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise subprocess.SubprocessError(printed)
    return printed.splitlines()[-1], seconds, peak_bytes / 1e9
