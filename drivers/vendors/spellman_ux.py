"""The Spellman uX supply, as for an Oxford Apogee tube. It has no watchdog."""

import re

from drivers.errors import DeviceError
from drivers.kinds.source import Status
from drivers.vendors.spellman import CLEAR_FAULTS, SET_KV, SET_MA, Spellman

SET_PREHEAT, SET_FILAMENT_LIMIT, MONITORS, MODEL, DETAILED_STATUS, SET_RAMP = 12, 13, 20, 26, 32, 47
FULL_SCALE = 4095
FILAMENT_FULL_SCALE_A = 10.0
TROUBLES = (
    "the interlock is open. Close the cabinet",
    "the interlock was opened",
    "over-voltage, or an arc",
    "a configuration fault",
    "over-power",
    "its 24 V supply is low",
)
# One revision of the manual gives the detailed status the id 22, and only five flags.
STATUS_REPLY = r"[23]2,(?:[01],){5,7}"
UNSOLICITED_FAULT = re.compile(rb"\x0222,[01],[01],1,[@-\x7f]?\x03")


class SpellmanUx(Spellman):
    def _connect(self) -> str:
        (model,) = self._ask((MODEL,), rf"{MODEL},[ -~]*,")
        return f"Spellman {model}"

    def _reset(self) -> None:
        limits = self.settings
        self._set(CLEAR_FAULTS)
        self.link.stray = b""
        self._set_scaled(SET_FILAMENT_LIMIT, limits.filament_limit_a, FILAMENT_FULL_SCALE_A)
        self._set_scaled(SET_PREHEAT, limits.filament_preheat_a, FILAMENT_FULL_SCALE_A)
        self._set(SET_RAMP, 1, max(1, round(1000 * limits.ramp_s)))

    def _set_kv(self, kv: float) -> None:
        self._set_scaled(SET_KV, kv, self.settings.full_scale_kv)

    def _set_ma(self, ma: float) -> None:
        self._set_scaled(SET_MA, ma, self.settings.full_scale_ma)

    def _set_scaled(self, command: int, value: float, full_scale: float) -> None:
        if value > full_scale:
            raise DeviceError(f"{value:g} is past the supply's full scale, {full_scale:g}")
        self._set_and_confirm(command, int(FULL_SCALE * value / full_scale))  # Never above.

    def _monitor(self) -> tuple[float, float]:
        _, _, kv, ma, *_ = self._numbers(MONITORS, count=7)
        return (
            kv / FULL_SCALE * self.settings.full_scale_kv,
            ma / FULL_SCALE * self.settings.monitor_full_scale_ma,
        )

    def _status(self) -> Status:
        on, *flags = (field == "1" for field in self._ask((DETAILED_STATUS,), STATUS_REPLY))
        troubles = [text for text, raised in zip(TROUBLES, flags, strict=False) if raised]
        if self.live and UNSOLICITED_FAULT.search(self.link.stray):
            troubles.append("it reported a fault that has since passed, such as an opened door")
        return Status(on, troubles[0] if troubles else "")
