"""New folders for scans and results, which never take the name of an old one."""

import re
from datetime import datetime
from pathlib import Path


def path_safe(text: str) -> str:
    """Users' text as part of a name: letters, digits and dashes only."""
    return re.sub(r"\W+", "-", text).strip("-")[:40]


def dated_folder(parent: Path, name: str) -> Path:
    return numbered_folder(parent, f"{datetime.now():%Y-%m-%d_%H%M%S}_{name}")


def numbered_folder(parent: Path, stem: str) -> Path:
    """Make `stem-1`, or the first higher number that is free."""
    number = 1
    while True:
        folder = parent / f"{stem}-{number}"
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return folder
