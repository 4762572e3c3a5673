"""Runs `lumitomo` in this process, as its entry point would."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from instrument.cli.app import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def lumitomo(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with patch.object(sys, "argv", ["lumitomo", *map(str, arguments)]):
        try:
            with redirect_stdout(out), redirect_stderr(err):
                main()
        except SystemExit as end:
            return Run(end.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")
