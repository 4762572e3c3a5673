"""A protocol as a form. The protocol's own model checks it, and the dry run judges it."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from PyQt5.QtCore import QTimer, pyqtSignal
from PyQt5.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QHeaderView,
    QLineEdit,
    QScrollArea,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QWidget,
)

from instrument.bench.model import Bench
from instrument.console.widgets import button, column, label, row, set_tone
from instrument.protocol.files import BUILT_IN, load_protocol
from instrument.protocol.model import Protocol
from instrument.protocol.rehearsal import rehearse
from recon.errors import InputError
from recon.tomlfile import validate

TYPING_PAUSE_MS = 250
FILE_ONLY_KEYS = ("mode", "fallback", "name", "sequence", "subjects")


class Fields(QScrollArea):
    """A line for each plain key of a table, under the name that it has in a file."""

    edited = pyqtSignal()

    def __init__(self, table: BaseModel) -> None:
        super().__init__()
        self.setWidgetResizable(True)
        self._table = table
        self.editors: dict[str, Any] = {}
        form = QFormLayout(page := QWidget())
        for key, value in table:
            if key not in FILE_ONLY_KEYS:
                self.editors[key] = self._editor(value, type(table).model_fields[key].annotation)
                form.addRow(key, self.editors[key])
        self.setWidget(page)

    def values(self) -> dict[str, Any]:
        return self._table.model_dump() | {key: self._value(key) for key in self.editors}

    def _editor(self, value: Any, annotation: Any) -> QWidget:
        if isinstance(value, bool):
            tick = QCheckBox()
            tick.setChecked(value)
            tick.toggled.connect(self.edited)
            return tick
        if get_origin(annotation) is Literal:
            choices = QComboBox()
            choices.addItems(map(str, get_args(annotation)))
            choices.setCurrentText(str(value))
            choices.currentTextChanged.connect(self.edited)
            return choices
        items = value if isinstance(value, tuple) else () if value is None else (value,)
        line = QLineEdit("; ".join(str(item).removesuffix(".0") for item in items))
        line.textChanged.connect(self.edited)
        return line

    def _value(self, key: str) -> Any:
        editor = self.editors[key]
        if isinstance(editor, QCheckBox):
            return editor.isChecked()
        if isinstance(editor, QComboBox):
            return int(editor.currentText())
        if isinstance(getattr(self._table, key), tuple):
            return [item.strip() for item in editor.text().split(";") if item.strip()]
        return editor.text().strip() or None


class Subjects(QTableWidget):
    """The queue, with an empty row at its end for the next subject."""

    def __init__(self) -> None:
        super().__init__(0, 2)
        self.setHorizontalHeaderLabels(["Subject", "Note"])
        self.horizontalHeader().setSectionResizeMode(QHeaderView.Stretch)
        self.setFixedHeight(122)
        self.itemChanged.connect(self._keep_a_free_row)

    def fill(self, protocol: Protocol) -> None:
        self.setRowCount(0)
        self.setRowCount(len(protocol.subjects))
        for number, subject in enumerate(protocol.subjects):
            self.setItem(number, 0, QTableWidgetItem(subject.id))
            self.setItem(number, 1, QTableWidgetItem(subject.note))

    def values(self, protocol: Protocol) -> list[dict[str, Any]]:
        rows = [self._texts(number) for number in range(self.rowCount())]
        return [
            protocol.for_subject(name).subjects[0].model_dump() | {"note": note}
            for name, note in [texts for texts in rows if any(texts)] or [["", ""]]
        ]

    def _texts(self, number: int) -> list[str]:
        items = (self.item(number, place) for place in range(2))
        return [item.text().strip() if item else "" for item in items]

    def _keep_a_free_row(self) -> None:
        if any(self._texts(self.rowCount() - 1)):
            self.insertRow(self.rowCount())


class ProtocolForm(QGroupBox):
    """`protocol` is None while the form holds something that cannot be run."""

    def __init__(self, bench: Bench, start_with: str) -> None:
        super().__init__("Protocol")
        self._bench = bench
        self._loaded: Protocol | None = None
        self.protocol: Protocol | None = None
        self.pages: list[Fields] = []
        self.choice = QComboBox()
        self.choice.setMinimumContentsLength(10)
        self.choice.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.choice.addItems(BUILT_IN)
        self.choice.textActivated.connect(self.load)
        self.subjects = Subjects()
        self.figures = label(wrap=True)
        self.figures.setObjectName("figures")
        self._tabs = QTabWidget()
        self._pause = QTimer(self)
        self._pause.setSingleShot(True)
        self._pause.timeout.connect(self.check)
        self.subjects.itemChanged.connect(self._edited)
        chooser = row(self.choice, button("Open…", self._browse), stretch=0)
        self.setLayout(column(chooser, self._tabs, self.subjects, self.figures, stretch=1))
        self.load(start_with)

    def load(self, name: str) -> None:
        """Choosing a file again reads it again."""
        if self.choice.findText(name) < 0:
            self.choice.addItem(name)
        self.choice.setCurrentText(name)
        self._tabs.clear()
        try:
            self._loaded = loaded = load_protocol(name)
        except InputError as error:
            self._loaded = None
            self._tell(None, str(error))
            return
        self.pages = [Fields(table) for table in (*loaded.sequence, loaded)]
        titles = [*(each.mode.upper() for each in loaded.sequence), "Repeats and dose"]
        for page, title in zip(self.pages, titles, strict=True):
            page.edited.connect(self._edited)
            self._tabs.addTab(page, title)
        self.subjects.fill(loaded)
        self.check()

    def check(self) -> None:
        """Make the dry run of what the form holds now."""
        if self._loaded is None:
            return
        *sequence, whole = (page.values() for page in self.pages)
        whole |= {"sequence": sequence, "subjects": self.subjects.values(self._loaded)}
        try:
            protocol = validate(whole, Protocol, self._loaded.name)
            self._tell(protocol, rehearse(self._bench, protocol).describe())
        except InputError as error:
            self._tell(None, str(error))

    def _tell(self, protocol: Protocol | None, text: str) -> None:
        self.protocol = protocol
        self.figures.setText(text)
        set_tone(self.figures, "" if protocol else "alarm")

    def _edited(self) -> None:
        self._pause.start(TYPING_PAUSE_MS)

    def _browse(self) -> None:
        """Not modal: a modal dialog would take the stop button away."""
        dialog = QFileDialog(self, "Open a protocol", str(Path.cwd()), "Protocols (*.toml)")
        dialog.setOption(QFileDialog.DontUseNativeDialog)
        dialog.fileSelected.connect(self.load)
        dialog.show()
