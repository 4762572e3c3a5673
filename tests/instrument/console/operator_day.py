"""Uses the real window with mouse and keyboard, as an operator would. test_console.py runs it.

    python operator_day.py PROTOCOL OUT

It leaves screenshots in OUT. The sources are judged from the emulators' side.
"""

import sys
import time
from pathlib import Path
from unittest.mock import patch

from PyQt5.QtCore import QEvent, QPoint, Qt
from PyQt5.QtGui import QDesktopServices, QMouseEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication, QFileDialog, QLineEdit

from instrument.console.viewer.turntable import NO_OPENGL
from instrument.console.window import Console
from instrument.settings.bench.files import load_bench
from recon.result import RunningEstimate, Source

PATIENCE_S = 400
EARLIER_RESULT = Path(__file__).parents[2] / "data" / "format-1" / "result.h5"


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, console.progress.log.toPlainText()
        application.processEvents()
        time.sleep(0.01)


def click(button):
    until(lambda: button.isEnabled() and button.isVisible())
    QTest.mouseClick(button, Qt.LeftButton)


def type_in(editor, text):
    until(editor.isEnabled)
    editor.selectAll()
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key_Tab)


def add_subject(name):
    table = console.form.subjects
    cell = table.visualRect(table.model().index(table.rowCount() - 1, 0)).center()
    QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=cell)
    QTest.mouseDClick(table.viewport(), Qt.LeftButton, pos=cell)
    type_in(table.focusWidget(), name)
    until(lambda: console.form.protocol and console.form.protocol.subjects[-1].id == name)


def beam_is_on():
    return console.session.rig.emulated.lit["xray"]


def shoot(name):
    QTest.qWait(200)
    console.grab().save(str(out / f"{name}.png"))


def look_at_the_built_in_protocols():
    choice = console.form.choice
    click(choice)
    until(choice.view().isVisible)
    choice.hidePopup()


def mistype_a_value():
    kv = console.form.pages[0].editors["kv"]
    type_in(kv, "90")
    until(lambda: "10 to 50 kV" in console.form.figures.text() and not console.start.isEnabled())
    assert console.form.pages[0].widget().layout().labelForField(kv).text() == "Tube voltage (kV)"
    application.sendEvent(kv, QEvent(QEvent.Enter))
    assert "dose" in console.form.help.text()
    shoot("refused")
    type_in(kv, "50")
    until(lambda: "mGy" in console.form.figures.text())


def position_the_animal(angle_deg, height_mm):
    type_in(console.positioning.height_mm, str(height_mm))
    type_in(console.positioning.angle, str(angle_deg))
    click(console.positioning.move_there)
    until(lambda: f"{angle_deg}.0°, {height_mm}.0 mm" in console.positioning.now.text())
    click(console.positioning.panel)
    until(lambda: f"Projection at {angle_deg}.0°" in console.views["panel"].caption.text())
    click(console.positioning.camera)
    until(lambda: f"Test at {angle_deg}.0°" in console.views["camera"].caption.text())
    assert not beam_is_on()


def assert_an_estimate_is_shown():
    """This protocol's views come along with its CT, so it makes no estimate of its own."""
    source = Source((1, 2, 3), (0.5, 0.5, 0.5), 4.0, 0.2, None)
    console.session.watcher.estimate(RunningEstimate(6, (source,)))
    until(console.progress.estimate.isVisible)
    assert "6 optical frames: a source near (1, 2, 3) mm" in console.progress.estimate.text()


def lengthen_a_files_queue():
    queue = out / "queue.toml"
    queue.write_text(
        'sequence = [{ mode = "ct" }]\nsubjects = [{ id = "a", model = "cylinder" }, { id = "b" }]'
    )
    console.form.load(str(queue))
    add_subject("c")
    assert [bool(subject.model) for subject in console.form.protocol.subjects] == [1, 0, 0]
    console.form.load(sys.argv[1])


def scan_two_subjects_and_pause_one():
    add_subject("mouse-1")
    add_subject("<b>../mouse-2")
    click(console.start)
    until(lambda: "Luminescence" in console.views["camera"].caption.text())
    click(console.pause)
    until(lambda: not beam_is_on() and console.status.lamps["xray"].text() == "X-RAYS off")
    shoot("paused")
    assert_an_estimate_is_shown()
    progress = console.progress.bar.value()
    QTest.qWait(300)
    assert (console.progress.bar.value(), beam_is_on()) == (progress, False)
    click(console.pause)
    until(lambda: console.status.lamps["xray"].text() == "X-RAYS ON")
    console.grab().save(str(out / "scanning.png"))

    until(console.question.isVisible)
    assert "<b>../mouse-2" in console.question.text.text()
    assert not beam_is_on()
    until(console.progress.estimate.isHidden)
    shoot("mount")
    position_the_animal(45, -1)
    click(console.question.yes)
    until(lambda: "The run is finished" in console.progress.log.toPlainText())
    assert console.results.choice.count() == 2
    until(lambda: "mouse-2: One source found" in console.results.summary.text())


def open_both_reports():
    opened = []
    with patch.object(QDesktopServices, "openUrl", opened.append):
        for number in range(2):
            console.results.choice.setCurrentIndex(number)
            click(console.results.report)
    reports = sorted(out.absolute().glob("scans/*/*/report.html"))
    assert [Path(url.toLocalFile()) for url in opened] == reports


def open_an_earlier_result(path):
    click(console.results.earlier)
    (dialog,) = (each for each in console.findChildren(QFileDialog) if each.isVisible())
    dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    dialog.accept()
    until(lambda: not console.results.jobs.waiting)
    return console.results.summary.text() + console.results.problems.text()


def turn_the_result():
    shoot("slices")
    view = console.results.turntable
    console.results.tabs.setCurrentWidget(view)
    until(lambda: not view.pixmap.isNull() or view.message == NO_OPENGL)
    shoot("result")
    if not view.pixmap.isNull():
        before = view.pixmap.toImage()
        QTest.mousePress(view, Qt.LeftButton, pos=QPoint(10, 10))
        drag = QMouseEvent(
            QEvent.MouseMove, QPoint(90, 10), Qt.NoButton, Qt.LeftButton, Qt.NoModifier
        )
        application.sendEvent(view, drag)
        until(lambda: view.pixmap.toImage() != before)


def stop_a_scan():
    click(console.start)
    until(beam_is_on)
    click(console.status.stop)
    until(lambda: console.status.clear.isVisible())
    assert not beam_is_on()
    assert "stop button" in console.progress.activity.text()
    assert "xray:\N{NO-BREAK SPACE}stopped" in console.status.states.text()
    assert "fault" not in console.status.states.text()
    assert not console.start.isEnabled()
    shoot("stopped")
    click(console.status.clear)
    until(console.start.isEnabled)
    assert not beam_is_on()


def go_on_and_close_during_the_scan():
    click(console.finish)
    until(console.question.isVisible)
    assert "'mouse-1'" in console.question.text.text()
    assert (console.positioning.height_mm.value(), beam_is_on()) == (-1, False)
    click(console.question.yes)
    until(beam_is_on)
    assert len(list((out / "scans").iterdir())) == 2
    console.close()
    assert not beam_is_on()


if __name__ == "__main__":
    out = Path(sys.argv[2])
    application = QApplication([])
    console = Console(load_bench(), sys.argv[1], out / "scans")
    console.show()
    try:
        look_at_the_built_in_protocols()
        mistype_a_value()
        lengthen_a_files_queue()
        position_the_animal(30, 2)
        scan_two_subjects_and_pause_one()
        open_both_reports()
        assert "not a result file" in open_an_earlier_result(Path(sys.argv[1]))
        assert "phantom-1: One source" in open_an_earlier_result(EARLIER_RESULT)
        turn_the_result()
        stop_a_scan()
        go_on_and_close_during_the_scan()
    finally:
        console.close()
