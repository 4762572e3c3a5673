"""The Thorlabs SC10 shutter controller. It has no open or close, only a toggle."""

import re
from contextlib import suppress

from drivers.errors import DeviceError
from drivers.kinds.shutter import Shutter


class ThorlabsSc10(Shutter):
    BAUD = 9600

    def _connect(self) -> str:
        self._ask("mode=1")
        return "Thorlabs SC10"

    def _command(self, to_open: bool) -> None:
        if to_open and self._flag("interlock?"):
            raise DeviceError("its interlock is tripped")
        if self._flag("ens?") != to_open:
            # With its echo lost the toggle may still have acted, which the sensor will show.
            with suppress(DeviceError):
                self._ask("ens", attempts=1)
            self.latch.check()

    def _is_open(self) -> bool:
        return not self._flag("closed?")

    def _flag(self, query: str) -> bool:
        return self._ask(query, value=rb"([01])\r")[1] == b"1"

    def _ask(self, text: str, value: bytes = b"", attempts: int = 3) -> re.Match[bytes]:
        request = text.encode() + b"\r"
        return self.link.ask(request, re.escape(request) + value + b">", attempts)
