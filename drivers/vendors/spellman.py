"""The frames that Spellman's supplies share: STX, fields that end in commas, a checksum, ETX."""

import re

from drivers.errors import DeviceError
from drivers.kinds.source import XraySource

STX, ETX = b"\x02", b"\x03"
SET_KV, SET_MA, CLEAR_FAULTS, HIGH_VOLTAGE = 10, 11, 52, 99


def checksum(payload: bytes) -> bytes:
    return bytes([-sum(payload) & 0x7F | 0x40])


def frame(*fields: object, checksummed: bool = True) -> bytes:
    payload = "".join(f"{field}," for field in fields).encode()
    return STX + payload + (checksum(payload) if checksummed else b"") + ETX


class Spellman(XraySource):
    BAUD = 115200

    def _send_on(self) -> None:
        self.link.send(self._frame(HIGH_VOLTAGE, 1))

    def _send_off(self) -> None:
        self.link.send(self._frame(HIGH_VOLTAGE, 0))

    def _frame(self, *fields: object) -> bytes:
        return frame(*fields, checksummed=self.settings.framing == "serial")

    def _ask(self, request: tuple[int, ...], reply: str) -> list[str]:
        """The fields, after its id, of the reply whose payload matches the pattern."""
        match = self.link.ask(
            self._frame(*request),
            b"\x02(%s)([@-\x7f]?)\x03" % reply.encode(),
            valid=self._is_intact,
        )
        return match[1].decode("latin-1").split(",")[1:-1]

    def _is_intact(self, match: re.Match[bytes]) -> bool:
        return self.settings.framing != "serial" or match[2] == checksum(match[1])

    def _numbers(self, command: int, count: int = 1) -> list[int]:
        return [int(field) for field in self._ask((command,), rf"{command},(?:\d+,){{{count}}}")]

    def _set(self, command: int, *values: int) -> None:
        (answer,) = self._ask((command, *values), rf"{command},(?:\$|\d+),")
        if answer != "$":
            raise DeviceError(f"refused command {command} {list(values)}, with error {answer}")

    def _set_and_confirm(self, command: int, value: int) -> None:
        self._set(command, value)
        (held,) = self._numbers(command + 4)  # Setpoints 10 to 13 are read with 14 to 17.
        if held != value:
            raise DeviceError(f"command {command} set {value}, but {held} is read back")
