"""A scan in a process of its own, against emulators that this process serves in real time."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benches import quick_bench, short_protocol
from computers import own_computer

from drivers.emulators.plain_scene import PlainScene
from instrument import operating_system
from instrument.acquisition.engine.rig import Rig
from instrument.acquisition.engine.run import resume_run, run_protocol
from instrument.cli.supervise import supervised
from instrument.settings.bench.files import load_bench
from instrument.settings.protocol.model import Protocol
from instrument.simulation.emulate import emulating


@contextmanager
def scanning(bench_file, protocol, folder, stdin=subprocess.DEVNULL):
    """It resumes the scan in the folder, if there is one."""
    computer = operating_system.common_folder().parent
    command = [sys.executable, __file__, bench_file, protocol.model_dump_json(), folder, computer]
    # pylablib would spend a second compiling for cameras that no bench here has.
    options = {"env": os.environ | {"NUMBA_DISABLE_JIT": "1"}, "text": True}
    with subprocess.Popen(command, stdin=stdin, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def exposing(folder, mode):
    """Give the emulators and the scan's process, once its source is on for a long exposure."""
    bench_file, source = folder / "bench.toml", {"xlct": "xray", "fmt": "laser"}[mode]
    few = {"views": 1, "optical_views": 1, "darks": 1}
    protocol = short_protocol(mode, **few, exposure_s=600, ma=0.01)
    bench = quick_bench(translation={"retracted_mm": None})
    with (
        emulating(bench, PlainScene(), bench_file, folder / "log.jsonl") as emulated,
        scanning(bench_file, protocol, folder / "scan") as process,
    ):
        wait_until(lambda: emulated.lit[source])
        yield emulated, process


def wait_until(condition, timeout_s=90):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.005)


def seconds_to_dark(emulated, action):
    """From an action until the emulators see every source off."""
    start_s = time.time()
    action()
    wait_until(lambda: not any(emulated.lit.values()))
    time.sleep(0.01)
    return max(0.0, emulated.changes[-1].time - start_s)


def main(bench_file, protocol_json, folder, computer):
    own_computer(computer).start()
    patch("serial.urlhandler.protocol_socket.time").start()  # It sleeps 0.3 s for each port closed.
    patch("drivers.vendors.newport_smc100.RESET_S", 0.05).start()  # The emulator resets at once.
    rig, protocol = Rig(load_bench(Path(bench_file))), Protocol.model_validate_json(protocol_json)
    if any(Path(folder).rglob("scan.nxs")):
        supervised(rig, lambda observer: resume_run(rig, Path(folder), observer))
    else:
        supervised(rig, lambda observer: run_protocol(rig, protocol, Path(folder), observer))


if __name__ == "__main__":
    main(*sys.argv[1:])
