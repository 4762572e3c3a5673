"""How drivers reach their hardware: serial ports, and pylablib's modules."""

import importlib
from collections.abc import Callable
from functools import partial
from types import ModuleType

import serial

from drivers.latch import Latch
from drivers.link import Link
from drivers.settings import DeviceSettings

READ_SLICE_S = 0.01
WRITE_TIMEOUT_S = 0.2


class Wiring:
    """`tap` hears all that passes on the lines: the device's name, bytes sent, bytes received."""

    def __init__(self, latch: Latch) -> None:
        self.latch = latch
        self.tap: Callable[[str, bytes, bytes], None] = lambda name, sent, received: None
        self._links: dict[str, Link] = {}

    def link(
        self, name: str, settings: DeviceSettings, baud: int, xonxoff: bool, watched: bool
    ) -> Link:
        """Devices on one port, such as chained stage controllers, share one link."""
        line = name if settings.emulated else settings.port
        if line not in self._links:
            open_port = partial(self.open_port, name, settings, settings.baud or baud, xonxoff)
            self._links[line] = Link(
                open_port, self.latch, lambda *io: self.tap(name, *io), watched
            )
        return self._links[line]

    def open_port(
        self, name: str, settings: DeviceSettings, baud: int, xonxoff: bool
    ) -> serial.Serial:
        if not settings.port:
            raise ValueError("the bench file names none")
        return serial.serial_for_url(
            settings.port,
            baud,
            xonxoff=xonxoff,
            timeout=READ_SLICE_S,
            write_timeout=WRITE_TIMEOUT_S,
            exclusive=True,
        )

    def library(self, name: str, settings: DeviceSettings, module: str) -> ModuleType:
        """A module of pylablib. It takes over a second to import, so only open devices ask."""
        return importlib.import_module(module)
