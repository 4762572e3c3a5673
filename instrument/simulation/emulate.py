"""Serve an emulated bench to other processes, and write the bench file that reaches it."""

import json
import re
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from drivers.clock import Clock
from drivers.emulators.base import Fault
from drivers.emulators.bench import Change, EmulatedBench, can_emulate
from drivers.emulators.scene import Conditions, Scene
from drivers.emulators.server import serving
from instrument.settings.bench.model import Bench
from instrument.settings.frame_kinds import Kind
from instrument.settings.protocol.files import load_protocol
from instrument.settings.protocol.model import OPTICAL_MODES
from instrument.settings.protocol.plan import fitted_to, plan
from recon.errors import InputError
from recon.formats.tomlfile import as_toml

HEADING = "# Written by `lumitomo emulate`. Its ports last as long as that process."
SWITCH_INTERVAL_S = 0.001  # Rendering a frame must not keep OFF waiting for the interpreter.


@contextmanager
def emulating(
    bench: Bench,
    scene: Scene,
    bench_file: Path,
    log: Path | None = None,
    faults: Iterable[str] = (),
) -> Iterator[EmulatedBench]:
    """Each fault is written DEVICE:FAULT@SECONDS, counted from when a source first comes on."""
    if bench_file.exists() and not HEADING.encode().startswith(bench_file.read_bytes()[:20]):
        raise InputError(f"{bench_file}: exists, and is not from `lumitomo emulate`. Name another.")
    clock, devices = Clock(), {k: v for k, v in bench.devices.items() if can_emulate(v)}
    emulated = EmulatedBench(devices, scene, clock)
    waiting = [_parse_fault(emulated, text) for text in faults]
    for path in filter(None, (bench_file, log)):
        path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        lines = stack.enter_context(log.open("a", buffering=1)) if log else None

        def listen(change: Change) -> None:
            if lines:
                lines.write(json.dumps(change._asdict()) + "\n")
            while waiting:
                clock.call_later(*waiting.pop())

        emulated.listener = listen
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        mount = getattr(scene, "mount", lambda name: None)
        _write_bench(bench_file, bench, stack.enter_context(serving(emulated, mount)))
        yield emulated


def warm_twin(bench: Bench) -> Scene:
    """A mouse, until a scan names a model. Its light is traced ahead, so frames come on time."""
    from instrument.simulation.mounting import MOUSE, SubjectTwin
    from instrument.simulation.twin.scene import Mounted

    twin = SubjectTwin(Mounted(), bench=bench)
    twin.prepare = partial(_warm, twin, bench)
    twin.mount(MOUSE)
    return twin


def _warm(twin: Scene, bench: Bench) -> None:
    """Through the filters of each built-in protocol."""
    for binning in (1, 4):
        lit = Conditions(bench.panel.shape(binning), binning, 0.25, kv=50, ma=1, filter_slot=1)
        for start_s in range(10):  # At each depth of breath.
            twin.panel_counts(replace(lit, exposure_s=0.05, start_s=start_s / 10))
        twin.camera_counts(lit := replace(lit, shape=bench.camera.shape(binning)))
    for mode in OPTICAL_MODES:
        with suppress(InputError):  # The bench may lack what a mode needs.
            steps = plan(bench, fitted_to(bench, load_protocol(mode).sequence[0]))
            seen = [step for step in steps if step.shots[0].kind != Kind.DARK and step.filter_slot]
            for slot, step in {step.filter_slot: step for step in seen}.items():
                ma = step.beam.ma if step.beam else 0.0
                twin.camera_counts(replace(lit, filter_slot=slot, ma=ma, laser_mw=step.laser_mw))


def wait_for_signal() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(1)


def _parse_fault(emulated: EmulatedBench, text: str) -> tuple[float, Any]:
    match = re.fullmatch(r"(\w+):(\w+)@(\d+\.?\d*)", text)
    if not match or match[1] not in emulated.emulators:
        devices = ", ".join(emulated.emulators)
        raise InputError(f"--fault {text}: write it as xray:door@2.5, for one of {devices}")
    emulator = emulated[match[1]]
    if match[2] not in emulator.FAULTS:
        raise InputError(f"--fault {text}: {match[1]} can suffer {', '.join(emulator.FAULTS)}")
    return float(match[3]), partial(emulator.inject, Fault(match[2]))


def _write_bench(path: Path, bench: Bench, ports: Mapping[str, str]) -> None:
    tables = bench.model_dump(mode="json", exclude_none=True)
    if "xray" in ports:  # Behind a port it counts as a real tube, whose output must be stated.
        tables["xray"]["output_mgy_per_mas"] = bench.dose_rate_mgy_per_s(bench.xray.output_at_kv, 1)
    lines = [HEADING, f"name = {as_toml(tables.pop('name'))}"]
    for name, table in tables.items():
        if name in ports:
            table |= {"port": ports[name], "emulated": False}
        lines += ["", f"[{name}]", *(f"{key} = {as_toml(value)}" for key, value in table.items())]
    partial_file = path.with_name(path.name + ".partial")  # Whoever waits for it must see it whole.
    partial_file.write_text("\n".join(lines) + "\n", encoding="utf-8")
    partial_file.replace(path)
