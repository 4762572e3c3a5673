"""What the bench is doing, how far it has come, and what it has found so far."""

from datetime import datetime

from PyQt5.QtWidgets import QPlainTextEdit, QProgressBar, QWidget

from instrument.acquisition.engine.observer import Progress
from instrument.console.session import Session
from instrument.console.widgets import column, label, set_tone
from instrument.settings.protocol.durations import in_words
from recon.result import RunningEstimate

PROGRESS_STEPS = 1000
LOG_HEIGHT_PX = 84


class ProgressPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.estimate = label(tone="found", wrap=True)
        self.activity = label(wrap=True)
        self.bar = QProgressBar()
        self.bar.setRange(0, PROGRESS_STEPS)
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)
        self.log.setFixedHeight(LOG_HEIGHT_PX)
        self.setLayout(column(self.estimate, self.activity, self.bar, self.log))
        self.layout().setContentsMargins(0, 0, 0, 0)

    def tell(self, text: str) -> None:
        self.log.appendPlainText(f"{datetime.now():%H:%M:%S}  {text}")

    def refresh(self, question_is_open: bool) -> None:
        watcher = self._session.watcher
        text, tone = self._activity(question_is_open)
        self.activity.setText(text)
        set_tone(self.activity, tone)
        progress, estimate = watcher.latest_progress, watcher.latest_estimate
        share = progress.done_s / progress.total_s if progress and progress.total_s else 0
        self.bar.setValue(round(PROGRESS_STEPS * min(share, 1)))
        self.estimate.setText(_so_far(estimate) if estimate else "")
        self.estimate.setVisible(estimate is not None)

    def _activity(self, question_is_open: bool) -> tuple[str, str]:
        """The words and their tone."""
        session, rig = self._session, self._session.rig
        if rig and rig.stopped:
            cause = session.failure or f"stopped: {rig.stopped}"
            return f"{cause}\nTo go on, press Clear the stop.", "alarm"
        if session.failure:
            return session.failure, "alarm"
        if not session.busy:
            return "Ready", ""
        if question_is_open:
            return "Waiting for you, with the sources off", ""
        if rig and rig.paused:
            return "Paused. The sources go off at the end of the step.", "alarm"
        if progress := session.watcher.latest_progress:
            return _under_way(progress, session.watcher.subject_id), ""
        return f"{session.activity}…", ""


def _under_way(progress: Progress, subject_id: str) -> str:
    text = f"{subject_id}: {progress.activity}" if subject_id else progress.activity
    return f"{text}, {in_words(progress.left_s)} left" if round(progress.left_s) else f"{text}…"


def _so_far(estimate: RunningEstimate) -> str:
    """To the millimetre and without error bars, which a running estimate has far too small."""
    places = (", ".join(str(round(mm)) for mm in each.center_mm) for each in estimate.sources)
    sources = "; ".join(f"a source near ({place}) mm" for place in places)
    return f"So far, from {estimate.frames} optical frames: {sources or 'no source'}"
