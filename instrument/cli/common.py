"""Options and output that the commands share."""

import gc
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from instrument.storage.folders import dated_folder
from recon.errors import InputError

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="A new folder for the output.")
]
YesFlag = Annotated[bool, typer.Option("--yes", help="Switch real sources on without asking.")]
BenchOption = Annotated[
    Path | None,
    typer.Option("--bench", metavar="FILE", help="A bench file. Without it, the simulated bench."),
]


def show(as_json: bool, facts: Mapping[str, Any], text: str) -> None:
    """Print a command's answer, for a program or for a person."""
    typer.echo(json.dumps(facts, allow_nan=False) if as_json else text)


def tell(text: str) -> None:
    """Progress and notices go to standard error."""
    typer.echo(text, err=True)


def new_folder(out: Path | None, name: str) -> Path:
    """The folder that `--out` names, which must hold nothing, or a dated one under ./scans."""
    if out is None:
        return dated_folder(Path("scans"), name)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: exists and is not empty. Name a new folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    return out


@contextmanager
def without_collecting() -> Iterator[None]:
    """For a command that does one job. Searching its imports for garbage would only delay it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("it must be a number above zero")
    return value


def named_value(option: str, text: str, whose: str, example: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and 0 < float(number) < math.inf:
            return name.strip(), float(number)
    except ValueError:
        pass
    raise InputError(f"{option} {text}: give {whose} name and a number above zero, as {example}")
