"""Jog and preview, for placing the animal."""

from collections.abc import Callable

from PyQt5.QtWidgets import QDoubleSpinBox, QGroupBox

from instrument.console.session import Session
from instrument.console.widgets import button, column, label, row
from instrument.scanfile.frames import Detector


class Positioning(QGroupBox):
    """The stages' own limits decide how far a move may go."""

    def __init__(self, session: Session, preview: Callable[[Detector], None]) -> None:
        super().__init__("Position")
        self._session = session
        self.angle = _spin_box("°", step=15)
        self.height_mm = _spin_box(" mm", step=1)
        self.height_mm.setEnabled(session.bench.translation is not None)
        self.move_there = button("Move", self._move)
        self.camera = button("Camera preview", lambda: preview("camera"))
        self.panel = button("X-ray preview", lambda: preview("panel"))
        self.now = label(tone="faint")
        target = row(self.angle, self.height_mm, self.move_there)
        self.setLayout(column(target, row(self.camera, self.panel), self.now))

    def refresh(self) -> None:
        if rig := self._session.rig:
            self.now.setText("Now at {:.1f}°, {:.1f} mm".format(*rig.position))

    def _move(self) -> None:
        can_lift = self._session.bench.translation is not None
        self._session.jog(self.angle.value(), self.height_mm.value() if can_lift else None)


def _spin_box(unit: str, step: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(-999, 999)
    box.setDecimals(1)
    box.setSuffix(unit)
    box.setSingleStep(step)
    return box
