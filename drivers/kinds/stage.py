"""A stage that turns or lifts the subject."""

from abc import abstractmethod
from typing import ClassVar

from drivers.errors import DeviceError
from drivers.kinds.device import Device, Transition
from drivers.settings import StageSettings

HOMING_TIMEOUT_S = 120.0
MOVE_MARGIN_S = 2.0


class Stage(Device[StageSettings]):
    """`position` is the last one read back, and `target` the last one asked for."""

    FIRST_STATE = "unhomed"
    TRANSITIONS: ClassVar[list[Transition]] = [
        ("home", ["unhomed", "ready"], "homing"),
        ("move", ["ready"], "moving"),
        ("arrive", ["homing", "moving"], "ready"),
        ("halt", ["homing", "moving"], "unhomed"),
    ]

    position = 0.0
    target = 0.0
    _due_s = 0.0

    def home(self) -> None:
        self._enter("home")
        self.target = 0.0
        with self._operation():
            self._start_homing()
        self._arrive(HOMING_TIMEOUT_S)

    def start_move(self, target: float) -> None:
        self.finish_move()
        low, high = self.settings.travel
        if not low <= target <= high:
            raise DeviceError(f"{self.name}: {target:g} is outside its travel, {low:g} to {high:g}")
        if target == self.target and self.state == "ready":
            return
        self._enter("move")
        self._due_s = self.latch.clock.now() + self.settings.move_s(target - self.position)
        self.target = target
        with self._operation():
            self._start_move(target)

    def finish_move(self) -> None:
        if self.state == "moving":
            self.latch.wait_till(self._due_s)
            self._arrive(self.settings.move_s(self.target - self.position) + MOVE_MARGIN_S)

    def move_to(self, target: float) -> float:
        self.start_move(target)
        self.finish_move()
        return self.position

    def halt(self) -> None:
        if self.state in ("homing", "moving"):
            self._enter("halt")
        elif self.state != "fault":
            return
        with self.latch.ignored(), self._operation():
            self._halt()

    def _arrive(self, timeout_s: float) -> None:
        try:
            with self._operation():
                if not self.latch.wait_for(self._has_arrived, timeout_s):
                    raise DeviceError(f"did not reach {self.target:g} within {timeout_s:.1f} s")
        except DeviceError:
            self.halt()
            raise
        self._enter("arrive")

    def _has_arrived(self) -> bool:
        if self._is_moving():
            return False
        self.position = self._read_position()
        return abs(self.position - self.target) <= self.settings.tolerance

    @abstractmethod
    def _start_homing(self) -> None: ...

    @abstractmethod
    def _start_move(self, target: float) -> None: ...

    @abstractmethod
    def _is_moving(self) -> bool:
        """Raise if the controller reports an error."""

    @abstractmethod
    def _read_position(self) -> float: ...

    @abstractmethod
    def _halt(self) -> None: ...
