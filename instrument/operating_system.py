"""What the operating system must be asked for, which differs on Windows."""

import ctypes
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

ES_CONTINUOUS, ES_SYSTEM_REQUIRED = 0x80000000, 0x1
MB_ICONERROR, MB_SYSTEMMODAL, MB_SETFOREGROUND = 0x10, 0x1000, 0x10000
USERS_MAY_MODIFY = "*S-1-5-32-545:(OI)(CI)M"  # The Users group, by the id that no language changes.
BEYOND_ANY_SCAN = 1 << 42
LARGEST_REUSED_BYTES = 31 << 20
INHIBIT = (
    "systemd-inhibit",
    "--what=sleep:idle:handle-lid-switch",
    "--who=lumitomo",
    "--why=An imaging bench is in use",
    "cat",  # It ends with its input, and so with us, however we end.
)


def common_folder() -> Path:
    """One place for all accounts, which needs no administrator and which no variable moves."""
    if sys.platform == "win32":
        return platformdirs.site_data_path("lumitomo", appauthor=False)
    return Path("/var/tmp/lumitomo")


def open_to_all_accounts(folder: Path) -> None:
    if sys.platform == "win32":
        command = ["icacls", str(folder), "/grant", USERS_MAY_MODIFY]
        if subprocess.run(command, capture_output=True).returncode:
            raise OSError(f"{folder}: could not be shared. Let the group Users modify it")
    else:
        folder.chmod(0o777)


def reuse_freed_memory() -> None:
    """Halves a reconstruction's page faults on Linux, and does no harm elsewhere.

    glibc keeps freed blocks up to the size of the largest that it has seen freed, below 32 MiB.
    """
    bytes(LARGEST_REUSED_BYTES)


def detached() -> dict[str, Any]:
    """Popen's options for a process that Ctrl-C and signals to our process group don't reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def show_alert(text: str) -> None:
    """On Windows a detached process has a hidden console, so it needs a window to be heard.

    This returns at once, and the process lasts until the window is closed.
    """
    if sys.platform == "win32":
        style = MB_ICONERROR | MB_SYSTEMMODAL | MB_SETFOREGROUND
        box = ctypes.windll.user32.MessageBoxW
        threading.Thread(target=box, args=(None, text, "lumitomo", style), daemon=False).start()


@contextmanager
def keep_awake(refused: Callable[[str], None]) -> Iterator[None]:
    """A computer that dozed off in mid-scan would leave the beam on. Windows asks by thread."""
    if sys.platform == "win32":
        set_state = ctypes.windll.kernel32.SetThreadExecutionState
        set_state(ctypes.c_uint32(ES_CONTINUOUS | ES_SYSTEM_REQUIRED))
        try:
            yield
        finally:
            set_state(ctypes.c_uint32(ES_CONTINUOUS))
    else:
        done = threading.Event()
        threading.Thread(target=_inhibit_sleep, args=(done, refused), daemon=True).start()
        try:
            yield
        finally:
            done.set()


def keep_viewers_from_locking(file: BinaryIO) -> None:
    """Until the file is closed. PermissionError means that a viewer has locked it already.

    HDF5 locks a whole file, and on Windows nobody can then write to it. It can't while we hold one
    byte far beyond the end, which hinders no reader that takes no lock.
    """
    if sys.platform == "win32":
        import msvcrt

        file.seek(BEYOND_ANY_SCAN)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)


def _inhibit_sleep(done: threading.Event, refused: Callable[[str], None]) -> None:
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        with subprocess.Popen(INHIBIT, text=True, **pipes, **detached()) as inhibitor:
            while not done.wait(0.1):
                if inhibitor.poll() is not None:
                    refused(inhibitor.communicate()[1].strip())
                    return
    except OSError as error:
        refused(str(error))
