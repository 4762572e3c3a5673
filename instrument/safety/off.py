"""Switch a bench's sources off from outside, whoever holds it."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from drivers.clock import Clock
from drivers.errors import DeviceError
from drivers.kinds.source import OFF_PATIENCE_S, Source
from drivers.latch import Latch
from drivers.wiring import Wiring
from instrument.bench.devices import make_device
from instrument.bench.model import Bench
from instrument.safety.holders import Holder, holders

ROUND_S = 0.2
HOLDER_PATIENCE_S = 3.0


def outside_sources(bench: Bench) -> list[Source[Any]]:
    """The sources that outlive this process, each with wiring of its own."""
    return [
        make_device(role, settings, Wiring(Latch(Clock())))
        for role, settings in bench.devices.items()
        if role in ("xray", "laser") and not settings.emulated
    ]


def force_off(
    sources: list[Source[Any]], patience_s: float, vouched: Callable[[], bool] = lambda: False
) -> None:
    """Send OFF to all at once, until each confirms it or the program that holds the ports does."""
    deadline_s = time.monotonic() + patience_s

    def insist(source: Source[Any]) -> str:
        try:
            while True:
                try:
                    source.switch_off(ROUND_S)
                    return ""
                except DeviceError as error:
                    if vouched():
                        return ""
                    if time.monotonic() > deadline_s:
                        return str(error)
        finally:
            with suppress(DeviceError):
                source.close()

    with ThreadPoolExecutor() as pool:
        if doubts := [doubt for doubt in pool.map(insist, sources) if doubt]:
            raise DeviceError(" ".join(doubts))


def switch_off(bench: Bench | None, patience_s: float = OFF_PATIENCE_S) -> list[str]:
    """Stop whatever runs on the bench, or without one on any bench. Name the sources now off."""
    asked = [each for each in holders() if bench is None or each.bench.addresses & bench.addresses]
    for holder in asked:
        holder.request.touch()
    benches = [bench] if bench else [holder.bench for holder in asked if _is_alive(holder)]
    sources = [source for each in benches for source in outside_sources(each)]
    force_off(sources, patience_s, lambda: bool(asked) and all(map(_has_confirmed, asked)))
    _await(asked)
    return [source.name for source in sources]


def _await(asked: list[Holder]) -> None:
    """A scan that has not heard the request might switch a source on again."""
    deadline_s = time.monotonic() + HOLDER_PATIENCE_S
    for holder in asked:
        while holder.request.exists() and _is_alive(holder) and time.monotonic() < deadline_s:
            time.sleep(0.01)
        if not _is_alive(holder):
            holder.leave()


def _has_confirmed(holder: Holder) -> bool:
    return holder.record.exists() and not holder.request.exists()


def _is_alive(holder: Holder) -> bool:
    import psutil  # Not before the first byte is on its way.

    return psutil.pid_exists(holder.pid) and holder.record.exists()
