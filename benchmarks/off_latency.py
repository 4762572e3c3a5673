"""How soon the sources are off, as the emulators see it, during a long exposure (POSIX only)."""

import argparse
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from scan_process import exposing, seconds_to_dark


def run_off(emulated, process, folder):
    command = [sys.executable, "-m", "instrument", "off", "--bench", folder / "bench.toml"]
    subprocess.run(command, check=True, capture_output=True)


def send(number):
    return lambda emulated, process, folder: process.send_signal(number)


# What is done, its target in seconds, and how.
CAUSES = [
    ("Ctrl-C", 0.1, send(signal.SIGINT)),
    ("SIGTERM", 0.1, send(signal.SIGTERM)),
    ("door opened", 0.1, lambda emulated, *_: emulated["xray"].inject("door", 60)),
    ("lumitomo off, from its launch", 0.5, run_off),
    ("kill -9", 1.0, send(signal.SIGKILL)),
    ("hang", 3.0, send(signal.SIGSTOP)),
]


def latency_s(action, mode, delay_s):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LUMITOMO_HOME"], folder = scratch, Path(scratch)
        with exposing(folder, mode) as (emulated, process):
            time.sleep(delay_s)
            seconds = seconds_to_dark(emulated, lambda: action(emulated, process, folder))
            process.communicate()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3, help="for each cause and each source")
    trials, rng = parser.parse_args().trials, random.Random(0)
    for name, target_s, action in CAUSES:
        seconds = [latency_s(action, mode, rng.random()) for mode in ["xlct", "fmt"] * trials]
        print(
            f"{name}: median {1000 * statistics.median(seconds):.0f} ms, "
            f"longest {1000 * max(seconds):.0f} ms, target {1000 * target_s:.0f} ms"
        )


if __name__ == "__main__":
    main()
