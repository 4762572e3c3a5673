"""A question asked inside the window. A modal dialog would take the stop button away."""

from collections.abc import Callable

from PyQt5.QtWidgets import QFrame

from instrument.console.widgets import button, label, row


class Question(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("question")
        self._answer: Callable[[bool], None] | None = None
        self.text = label(wrap=True)
        self.yes = button("", lambda: self._close(True))
        self.no = button("Cancel", self.withdraw)
        self.setLayout(row(self.text, self.yes, self.no, stretch=0))
        self.hide()

    @property
    def is_open(self) -> bool:
        return self._answer is not None

    def ask(self, text: str, yes: str, answer: Callable[[bool], None]) -> None:
        self._answer = answer
        self.text.setText(text)
        self.yes.setText(yes)
        self.show()

    def withdraw(self) -> None:
        self._close(False)

    def _close(self, agreed: bool) -> None:
        answer, self._answer = self._answer, None
        self.hide()
        if answer:
            answer(agreed)
