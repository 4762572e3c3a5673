"""What emulators share: faults, and the far end of a serial line."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Generic, TypeVar

from drivers.clock import Clock
from drivers.settings import DeviceSettings

LATE_BY_S = 0.7

Settings = TypeVar("Settings", bound=DeviceSettings)


class Fault(StrEnum):
    # These last a while.
    SILENCE = "silence"
    UNPLUG = "unplug"
    DOOR = "door"
    KEY = "key"
    WARM = "warm"
    # These strike once.
    GARBLE = "garble"
    LATE = "late"
    UNSOLICITED = "unsolicited"
    STALL = "stall"
    ARC = "arc"
    DROP = "drop"
    BLANK = "blank"


Faults = tuple[Fault, ...]
LINE_FAULTS: Faults = (Fault.SILENCE, Fault.UNPLUG, Fault.GARBLE, Fault.LATE, Fault.UNSOLICITED)


@dataclass
class Room:
    """What the emulators of one bench share. They call `changed` when light may have changed."""

    clock: Clock
    changed: Callable[[], None] = lambda: None
    lock: threading.RLock = field(default_factory=threading.RLock)

    def later(self, seconds: float, action: Callable[[], object]) -> None:
        def locked() -> None:
            with self.lock:
                action()

        self.clock.call_later(seconds, locked)


class Emulator(Generic[Settings]):
    FAULTS: ClassVar[Faults]

    def __init__(self, settings: Settings, room: Room) -> None:
        self.settings = settings
        self.room = room
        self.clock = room.clock
        self._until_s: dict[Fault, float] = {}

    def inject(self, fault: Fault, seconds: float = 5.0) -> None:
        with self.room.lock:
            self._until_s[fault] = self.clock.now() + seconds
            self._begin(fault, seconds)

    def suffers(self, fault: Fault) -> bool:
        return self.clock.now() < self._until_s.get(fault, 0)

    def _strikes(self, fault: Fault) -> bool:
        """True once, at the first chance after the fault was injected."""
        return self._until_s.pop(fault, None) is not None

    def _begin(self, fault: Fault, seconds: float) -> None:
        """For a fault that changes something the moment it comes."""


@dataclass(eq=False)
class Client:
    deliver: Callable[[bytes], object]
    unread: bytes = b""


class WireEmulator(Emulator[Settings], ABC):
    """A silent device neither hears nor answers."""

    FAULTS = LINE_FAULTS
    TERMINATOR: ClassVar[bytes]
    CHATTER: ClassVar[bytes] = b"\x00?\r\n"

    def __init__(self, settings: Settings, room: Room) -> None:
        super().__init__(settings, room)
        self.clients: list[Client] = []

    def receive(self, client: Client, data: bytes) -> None:
        with self.room.lock:
            if self.suffers(Fault.SILENCE):
                return
            *requests, client.unread = (client.unread + data).split(self.TERMINATOR)
            for request in requests:
                self._reply(client, self.answer(request, client))

    @abstractmethod
    def answer(self, request: bytes, client: Client) -> bytes:
        """Act on one request, given without its terminator."""

    def _reply(self, client: Client, reply: bytes) -> None:
        if not reply:
            return
        if self._strikes(Fault.GARBLE):
            middle = len(reply) // 2
            reply = reply[:middle] + bytes([reply[middle] ^ 0x81]) + reply[middle + 1 :]
        if self._strikes(Fault.LATE):
            self.room.later(LATE_BY_S, lambda: client.deliver(reply))
        else:
            client.deliver(reply)

    def _announce(self, data: bytes) -> None:
        for client in list(self.clients):
            client.deliver(data)

    def _begin(self, fault: Fault, seconds: float) -> None:
        if fault == Fault.UNSOLICITED:
            self._announce(self.CHATTER)
