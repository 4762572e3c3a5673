"""Sources of radiation: X-ray tubes and lasers.

OFF goes around the state machine, under a lock that covers only the writing of ON and OFF. So it
waits for no reply and no callback, and an ON can never overtake it.
"""

import logging
import math
import threading
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar, NamedTuple

from drivers.errors import DeviceError, Stopped
from drivers.kinds.device import Device, Settings, Transition
from drivers.settings import LaserSettings, XraySettings
from drivers.wiring import Wiring

OFF_PATIENCE_S = 10.0
OFF_RETRY_S = 0.05
COMMAND_GAP_S = 0.01  # Lets a device act on a command whose reply we don't wait for.
START_MARGIN_S = 5.0
TOLERANCE = 0.05

log = logging.getLogger(__name__)


class Status(NamedTuple):
    """`on` is true if it emits or is about to. `trouble` names an open interlock or a fault."""

    on: bool
    trouble: str = ""


class Source(Device[Settings]):
    """`live` is true from just before ON is sent until off has been read back."""

    FIRST_STATE = "off"
    TRANSITIONS: ClassVar[list[Transition]] = [
        ("start", ["off", "on"], "starting"),
        ("settle", ["starting"], "on"),
        ("stop", ["starting", "on"], "off"),
    ]
    WATCHED = False

    def __init__(self, name: str, settings: Settings, wiring: Wiring) -> None:
        super().__init__(name, settings, wiring)
        self.live = False
        self._gate = threading.Lock()

    def cut(self) -> None:
        """Send OFF now, from any thread. `switch_off` must follow, to confirm it."""
        if self.live:
            with suppress(Exception), self._gate:
                self._send_off()

    def switch_off(self, patience_s: float = OFF_PATIENCE_S) -> None:
        """Send OFF until off is read back. Legal in every state, even before opening."""
        deadline_s = self.latch.clock.now() + patience_s
        warned = False
        with self.latch.ignored(), self._operation():
            while doubt := self._try_off():
                alarm = f"OFF IS UNCONFIRMED ({doubt}). Switch it off by hand."
                if self.latch.clock.now() > deadline_s:
                    raise DeviceError(alarm)
                if self.live and not warned:
                    log.critical("%s: %s Still trying.", self.name, alarm)
                    warned = True
                self.latch.wait(OFF_RETRY_S)
        self.live = False
        if self.state in ("starting", "on"):
            self._enter("stop")

    def verify(self) -> None:
        """Raise unless the source is as we left it, with its interlock closed."""
        with self._operation():
            status = self._status()
            self.latch.check()
            if status.trouble:
                raise DeviceError(status.trouble)
            if self.state != "starting" and status.on != self.live:
                raise DeviceError(f"went {'on' if status.on else 'off'} without our asking")

    def is_blocked(self) -> bool:
        """Whether an interlock or a fault would keep it off."""
        with self._operation():
            return bool(self._status().trouble)

    def _start_safe(self) -> None:
        self.switch_off()

    def _switch_on(
        self, program: Callable[[], None], settled: Callable[[], bool], start_s: float
    ) -> bool:
        """Whether the output settled in time."""
        if self.state == "on":
            self.verify()
        self._enter("start")
        program()
        self.verify()
        if not self.live:
            with self._gate:
                self.live = True
                if self.latch.reason:
                    raise Stopped(f"stopped: {self.latch.reason}")
                self._send_on()
        self.latch.wait(max(start_s, COMMAND_GAP_S))
        if not self.latch.wait_for(lambda: self._is_on() and settled(), START_MARGIN_S):
            return False
        self._enter("settle")
        return True

    def _is_on(self) -> bool:
        status = self._status()
        if status.trouble or not status.on:
            raise DeviceError(status.trouble or "did not come on")
        return True

    def _try_off(self) -> str:
        """Why off is in doubt, if it is."""
        try:
            with self._gate:
                self._send_off()
            self.latch.wait(COMMAND_GAP_S)
            return "it still reports on" if self._status().on else ""
        except Exception as error:
            return str(error) or type(error).__name__

    @abstractmethod
    def _send_on(self) -> None:
        """Write the command, and wait for no reply."""

    @abstractmethod
    def _send_off(self) -> None:
        """Write the command, and wait for no reply. It may be called from any thread."""

    @abstractmethod
    def _status(self) -> Status: ...


class XraySource(Source[XraySettings]):
    _kv = _ma = 0.0

    def switch_on(self, kv: float, ma: float) -> None:
        """Ramp to a setting, from off or from another, and wait for the monitors to agree."""
        if not self.settings.allows(kv, ma):
            limits = self.settings.limits()
            raise DeviceError(f"{self.name}: {kv:g} kV at {ma:g} mA is past its limits, {limits}")
        with self._operation():
            program, ramp_s = lambda: self._program(kv, ma), self.settings.ramp_s
            if not self._switch_on(program, lambda: self._agrees(*self._monitor()), ramp_s):
                self.read()
                raise DeviceError("its output did not settle")

    def read(self) -> tuple[float, float]:
        """The monitored kV and mA, which must agree with the setting."""
        with self._operation():
            kv, ma = self._monitor()
            if not self._agrees(kv, ma):
                self.verify()
                raise DeviceError(
                    f"set to {self._kv:g} kV and {self._ma:g} mA, it reads {kv:.1f} kV and "
                    f"{ma:.3f} mA. Check the tube, and the scales in the bench file"
                )
        return kv, ma

    def _start_safe(self) -> None:
        super()._start_safe()
        self._reset()

    def _program(self, kv: float, ma: float) -> None:
        if not self.live:
            self._reset()
        self._set_ma(min(ma, self._ma) if self.live else ma)  # Never past the power limit between.
        self._set_kv(kv)
        if self.live:
            self._set_ma(ma)
        self._kv, self._ma = kv, ma

    def _agrees(self, kv: float, ma: float) -> bool:
        least_ma = 0.01 * self.settings.max_ma
        return math.isclose(kv, self._kv, rel_tol=TOLERANCE) and math.isclose(
            ma, self._ma, rel_tol=TOLERANCE, abs_tol=least_ma
        )

    def _reset(self) -> None:
        """Clear old faults, and make the supply ready to come on."""

    @abstractmethod
    def _set_kv(self, kv: float) -> None: ...

    @abstractmethod
    def _set_ma(self, ma: float) -> None: ...

    @abstractmethod
    def _monitor(self) -> tuple[float, float]: ...


class Laser(Source[LaserSettings]):
    _mw = 0.0

    def switch_on(self, power_mw: float) -> None:
        """Wait until the head reports emission and measures the power that was asked for."""
        if not 0 < power_mw <= self.settings.max_mw:
            most = self.settings.max_mw
            raise DeviceError(f"{self.name}: {power_mw:g} mW is past its limit, {most:g} mW")
        self._mw = power_mw
        with self._operation():
            start_s = 0 if self.live else self.settings.start_s
            program = lambda: self._set_power(power_mw)  # noqa: E731
            if not self._switch_on(program, lambda: self._agrees(self._power_mw()), start_s):
                raise DeviceError("it accepted ON but stays dark. It may still be warming up")

    def read(self) -> float:
        """The measured power in mW, which must agree with the setting."""
        with self._operation():
            power_mw = self._power_mw()
            if not self._agrees(power_mw):
                self.verify()
                raise DeviceError(f"set to {self._mw:g} mW, it measures {power_mw:.2f} mW")
        return power_mw

    def _agrees(self, power_mw: float) -> bool:
        return math.isclose(power_mw, self._mw, rel_tol=TOLERANCE)

    @abstractmethod
    def _set_power(self, power_mw: float) -> None: ...

    @abstractmethod
    def _power_mw(self) -> float:
        """As measured, and zero unless the head reports steady emission."""
