"""The shutter that gates the laser."""

from abc import abstractmethod
from typing import ClassVar

from drivers.errors import DeviceError
from drivers.kinds.device import Device, Transition
from drivers.settings import ShutterSettings

MOVE_TIMEOUT_S = 1.0


class Shutter(Device[ShutterSettings]):
    FIRST_STATE = "shut"
    TRANSITIONS: ClassVar[list[Transition]] = [
        ("lift", ["shut"], "opening"),
        ("settle", ["opening"], "open"),
        ("shut", ["opening", "open"], "shut"),
    ]

    def lift(self) -> None:
        self._enter("lift")
        with self._operation():
            self._move(to_open=True)
        self.latch.wait(self.settings.settle_s)
        self._enter("settle")

    def shut(self) -> None:
        """Legal in every state, and after a stop."""
        with self.latch.ignored(), self._operation():
            self._move(to_open=False)
        if self.state in ("opening", "open"):
            self._enter("shut")

    def verify_open(self) -> None:
        with self._operation():
            if not self._is_open():
                raise DeviceError("shut without our asking")

    def halt(self) -> None:
        if self.state not in ("shut", "disconnected"):
            self.shut()

    def _start_safe(self) -> None:
        self.shut()

    def _move(self, to_open: bool) -> None:
        self._command(to_open)
        if not self.latch.wait_for(lambda: self._is_open() == to_open, MOVE_TIMEOUT_S):
            raise DeviceError(f"did not {'open' if to_open else 'shut'}")

    @abstractmethod
    def _command(self, to_open: bool) -> None: ...

    @abstractmethod
    def _is_open(self) -> bool:
        """As sensed, not as commanded."""
