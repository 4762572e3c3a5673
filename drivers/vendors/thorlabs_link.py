"""Our link in the place of pylablib's serial port, for Thorlabs' echo and prompt."""

import re

from pylablib.core.devio.comm_backend import IDeviceCommBackend

from drivers.errors import DeviceError
from drivers.link import Link

TURN_TIMEOUT_S = 10.0


class LinkBackend(IDeviceCommBackend):
    """Gives pylablib our link for a port, so that a turn can be stopped, logged and emulated.

    Each write reads on to the prompt, however long the wheel is silent.
    """

    _backend = "serial"

    def __init__(self, link: Link, error: type[Exception]) -> None:
        super().__init__(conn=None, reraise_error=error)
        self._link = link
        self._lines: list[bytes] = []

    def write(self, data: str, **_: object) -> None:
        request = data.encode() + b"\r"
        if data.endswith("?"):
            reply = self._link.ask(request, re.escape(request) + rb"[ -~]+\r>")
        else:
            reply = self._link.ask(request, re.escape(request) + rb"[ -~\r]*?>", 1, TURN_TIMEOUT_S)
        if re.search(b"CMD_|Error", reply[0]):
            raise DeviceError(f"refused {data}: {reply[0]!r}")
        self._lines = reply[0].split(b"\r")[:-1]

    def readline(self, **_: object) -> bytes:
        if not self._lines:
            raise self.Error("nothing is left to read")  # This is how its flush ends.
        return self._lines.pop(0)

    def read(self, size: int | None = None) -> bytes:
        return b""
