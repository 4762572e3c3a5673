"""A result: its sources, its slices, and a 3-D view that turns."""

import sys
from base64 import b64decode
from pathlib import Path

from PyQt5.QtCore import QPoint, QProcess, Qt, QUrl
from PyQt5.QtGui import QColor, QDesktopServices, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PyQt5.QtWidgets import QComboBox, QWidget

from instrument.console.widgets import button, column, label, row, set_tone
from instrument.results.colours import NIGHT
from instrument.results.names import PICTURE_NAME, REPORT_NAME, RESULT_NAME
from instrument.results.result_file import read_findings
from instrument.results.summary import describe_sources

DEGREES_PER_PX = 0.5
NO_OPENGL = "pyvista cannot draw here: it needs OpenGL.\nThe report has a 3-D view that does not."


class Picture(QWidget):
    """Scales to fit, and shows `message` while it has no picture."""

    def __init__(self) -> None:
        super().__init__()
        self.pixmap = QPixmap()
        self.message = ""

    def paintEvent(self, event: QPaintEvent | None) -> None:  # noqa: N802
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor(*NIGHT))
        if self.pixmap.isNull():
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self.message)
            return
        fitted = self.pixmap.scaled(
            self.size(),
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        painter.drawPixmap(self.rect().center() - fitted.rect().center(), fitted)


class Turntable(Picture):
    """pyvista draws in a process of its own: without OpenGL it crashes, and must do so alone."""

    def __init__(self) -> None:
        super().__init__()
        self._process: QProcess | None = None
        self._drag_from = QPoint()
        self._angles_deg = self._asked_deg = (-50.0, 18.0)
        self._waiting = False
        self.setCursor(Qt.CursorShape.OpenHandCursor)

    def open(self, result: Path) -> None:
        self.end()
        self.pixmap, self.message = QPixmap(), "Drawing…"
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._receive)
        self._process.finished.connect(self._give_up)
        self._process.start(
            sys.executable, ["-P", "-m", "instrument.console.renderer", str(result)]
        )
        self._ask()
        self.update()

    def end(self) -> None:
        if process := self._process:
            self._process = None
            process.blockSignals(True)
            process.kill()
            process.waitForFinished()

    def mousePressEvent(self, event: QMouseEvent) -> None:  # noqa: N802
        self._drag_from = event.pos()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:  # noqa: N802
        moved, self._drag_from = event.pos() - self._drag_from, event.pos()
        azimuth, elevation = self._angles_deg
        elevation = min(max(elevation + DEGREES_PER_PX * moved.y(), -85), 85)
        self._angles_deg = azimuth - DEGREES_PER_PX * moved.x(), elevation
        if not self._waiting:
            self._ask()

    def _ask(self) -> None:
        if self._process:
            self._waiting, self._asked_deg = True, self._angles_deg
            self._process.write("{} {}\n".format(*self._angles_deg).encode())

    def _receive(self) -> None:
        while self._process and self._process.canReadLine():
            self.pixmap.loadFromData(b64decode(self._process.readLine().data()))
            self._waiting = False
            if self._angles_deg != self._asked_deg:
                self._ask()
            self.update()

    def _give_up(self) -> None:
        self._process, self.message = None, NO_OPENGL
        self.update()


class ResultView(QWidget):
    """Every result since the window opened."""

    def __init__(self) -> None:
        super().__init__()
        self.choice = QComboBox()
        self.choice.setMinimumContentsLength(20)
        self.choice.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.choice.currentIndexChanged.connect(self._show)
        self.report = button("Open the report", self._open_report)
        self.report.setEnabled(False)
        self.sources = label("No result yet", wrap=True)
        self.problems = label(wrap=True)
        set_tone(self.problems, "alarm")
        self.slices, self.turntable = Picture(), Turntable()
        pictures = row(self.slices, self.turntable)
        pictures.setStretch(0, 5)
        pictures.setStretch(1, 2)
        heading = row(self.choice, self.report, stretch=0)
        self.setLayout(column(heading, self.sources, self.problems, pictures, stretch=3))

    def add(self, folder: Path) -> None:
        self.choice.addItem(str(folder), folder)
        self.choice.setCurrentIndex(self.choice.count() - 1)

    def _show(self) -> None:
        folder = self.choice.currentData()
        findings = read_findings(folder / RESULT_NAME)
        subject = f"{findings.subject}: " if findings.subject else ""
        self.sources.setText(subject + describe_sources(findings.reconstruction))
        self.problems.setText("\n".join(findings.problems))
        self.problems.setVisible(bool(findings.problems))
        self.slices.pixmap = QPixmap(str(folder / PICTURE_NAME))
        self.slices.update()
        self.turntable.open(folder / RESULT_NAME)
        self.report.setEnabled(True)

    def _open_report(self) -> None:
        report = self.choice.currentData().absolute() / REPORT_NAME
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(report)))
