"""The entry point: gathers the commands, and turns errors into messages and exit statuses."""

import gc
import io
import sys
from typing import NoReturn

import typer

from drivers.errors import DeviceError
from instrument.cli import acquire, analyse, console, files, imaging, measure, study
from instrument.cli.streams import Forgiving
from instrument.operating_system import reuse_freed_memory
from recon.errors import InputError

RUN_FAILED = 1
BAD_INPUT = 2

app = typer.Typer(
    help="Run an XLCT, FMT and BLT bench, and find the probe inside the animal.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (imaging, acquire, analyse, study, measure, files, console):
    app.add_typer(module.commands)


def main() -> None:
    gc.set_threshold(100_000)  # importing numba and scipy would set off hundreds of collections
    reuse_freed_memory()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a Windows code page may lack ± or a name
    sys.stdout = Forgiving(sys.stdout, only_messages=False)
    sys.stderr = Forgiving(sys.stderr, only_messages=True)
    try:
        app()
    except (InputError, FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        _fail(error, BAD_INPUT)
    except (DeviceError, OSError) as error:
        _fail(error, RUN_FAILED)
    except MemoryError as error:
        _fail(f"this needs more memory than the computer has free. {error}".strip(), RUN_FAILED)
    finally:
        gc.freeze()  # the last collection would only delay the exit


def _fail(error: Exception | str, status: int) -> NoReturn:
    typer.echo(f"lumitomo: {error}", err=True)
    sys.exit(status)
