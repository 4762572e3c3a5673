"""A pyserial port with an emulator at its far end."""

from typing import Any

import serial

from drivers.emulators.base import Client, Fault, WireEmulator
from drivers.wiring import READ_SLICE_S


class EmulatedPort(serial.SerialBase):
    def __init__(self, emulator: WireEmulator[Any]) -> None:
        super().__init__()
        self._emulator = emulator
        self._incoming = bytearray()
        self._client = Client(self._incoming.extend)
        self.is_open = True
        self._require_cable()
        emulator.clients.append(self._client)

    @property
    def in_waiting(self) -> int:
        return len(self._incoming)

    def read(self, size: int = 1) -> bytes:
        self._require_cable()
        if size and not self._incoming:
            self._emulator.clock.sleep(READ_SLICE_S)
        data = bytes(self._incoming[:size])
        del self._incoming[: len(data)]
        return data

    def write(self, data: bytes) -> int:
        self._require_cable()
        self._emulator.receive(self._client, data)
        return len(data)

    def close(self) -> None:
        if self._client in self._emulator.clients:
            self._emulator.clients.remove(self._client)
        self.is_open = False

    def _require_cable(self) -> None:
        if not self.is_open or self._emulator.suffers(Fault.UNPLUG):
            raise serial.SerialException("the device is unplugged")
