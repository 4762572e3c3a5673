"""The process behind `LiveReconstruction`: pickles go out on its output, and a line in ends it."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from instrument.pipeline.live import Estimate, optical_frames
from instrument.pipeline.run import Analysis, reconstruct_scan
from instrument.results.outcome import Outcome
from instrument.scanfile.frames import Kind
from instrument.scanfile.reader import Scan
from recon.errors import InputError, blame
from recon.result import Source

POLL_S = 0.5
LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)


def follow(
    path: Path, method: str | None, ended: threading.Event, report: Callable[[Estimate], None]
) -> Outcome:
    analysis, frames = None, 0
    sources: tuple[Source, ...]
    while not ended.wait(POLL_S):
        with Scan(path) as scan, blame(scan.path):
            if analysis is None and scan.panel.of(Kind.PROJECTION):
                analysis = Analysis(scan, running=True)
            if not (analysis and analysis.follow_ct(scan)) or scan.finished:
                continue
            if optical_frames(scan) > frames and not _nearly_over(scan):
                frames, sources = optical_frames(scan), ()
                with suppress(
                    InputError
                ):  # too few views so far; `finish` meets a real fault again
                    sources = analysis.outcome(scan, method).reconstruction.sources
                report(Estimate(frames, sources))
    with Scan(path) as scan, blame(scan.path):
        if analysis and analysis.follow_ct(scan):
            return analysis.outcome(scan, method)
    return reconstruct_scan(path, method)


def _nearly_over(scan: Scan) -> bool:
    """When the optical views were taken along with the CT, an estimate would only delay the result."""
    return scan.camera.readings[-1].time_s <= scan.panel.readings[-1].time_s


def main() -> None:
    with suppress(psutil.AccessDenied):  # it is lower already
        psutil.Process().nice(LOW_PRIORITY)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ended = threading.Event()

    def await_end() -> None:
        while os.read(sys.stdin.fileno(), 64):
            ended.set()
        os._exit(1)  # the scan's process has gone

    def send(message: object) -> None:
        pickle.dump(message, sys.stdout.buffer)
        sys.stdout.buffer.flush()

    threading.Thread(target=await_end, daemon=True).start()
    try:
        send(follow(Path(sys.argv[1]), sys.argv[2] or None, ended, send))
    except InputError as error:
        send(error)


if __name__ == "__main__":
    main()
