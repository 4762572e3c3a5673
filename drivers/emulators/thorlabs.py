"""Thorlabs' SC10 shutter and FW102C wheel. Both echo each command and end with a prompt."""

from drivers.emulators.base import Client, Fault, Room, WireEmulator
from drivers.emulators.trace import Trace
from drivers.settings import ShutterSettings, WheelSettings

BLADE_S = 0.008
STUCK_S = 5.0
PROMPT = b"> "
NOT_DEFINED = b"Command error CMD_NOT_DEFINED\r"


class Sc10Emulator(WireEmulator[ShutterSettings]):
    FAULTS = (*WireEmulator.FAULTS, Fault.STALL)
    TERMINATOR = b"\r"

    enabled = False
    is_open = False

    def answer(self, request: bytes, client: Client) -> bytes:
        flags = {b"ens?": self.enabled, b"closed?": not self.is_open, b"interlock?": False}
        value = b""
        if request in flags:
            value = b"%d\r" % flags[request]
        elif request == b"ens":
            self.enabled = not self.enabled
            self.room.later(STUCK_S if self._strikes(Fault.STALL) else BLADE_S, self._follow)
        elif request != b"mode=1":
            value = NOT_DEFINED
        return request + b"\r" + value + PROMPT

    def _follow(self) -> None:
        self.is_open = self.enabled
        self.room.changed()


class Fw102cEmulator(WireEmulator[WheelSettings]):
    """`position` passes through fractions while it turns. The prompt waits until it stands."""

    FAULTS = (*WireEmulator.FAULTS, Fault.STALL)
    TERMINATOR = b"\r"

    def __init__(self, settings: WheelSettings, room: Room) -> None:
        super().__init__(settings, room)
        self.position = Trace(room.clock, 1)
        self.turns_s: list[tuple[float, float]] = []
        self._slots = 6 if len(settings.filters) <= 6 else 12

    def answer(self, request: bytes, client: Client) -> bytes:
        echo = request + b"\r"
        key, _, argument = request.partition(b"=")
        if key in (b"pos?", b"pcount?"):
            value = round(self.position.value) if key == b"pos?" else self._slots
            return echo + b"%d\r" % value + PROMPT
        if key != b"pos" or not argument.isdigit() or not 1 <= int(argument) <= self._slots:
            return echo + NOT_DEFINED + PROMPT
        seconds = self.settings.slot_s * abs(int(argument) - self.position.value)
        if not self._strikes(Fault.STALL):
            self.position.set(int(argument), seconds)
        self.turns_s.append((self.clock.now(), self.clock.now() + seconds))
        self.room.later(seconds, lambda: client.deliver(PROMPT))
        return echo
