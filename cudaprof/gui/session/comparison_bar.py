"""What stands above a comparison's views: the choice of base and criteria, and the verdict."""

from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QColor, QPalette, QShowEvent
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QVBoxLayout, QWidget

from cudaprof.analysis.compare.criteria import TOLERANCE_PERCENT, Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.judging import compare
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import colours, theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.reports.comparison import INTERVAL, interval, method, write_report
from cudaprof.results.units import one_line
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.system.progress import Progress

_METRICS = {Metric.ELAPSED: "Elapsed time", Metric.KERNELS: "Kernel time", Metric.STEP: "Median step"}


@dataclass
class Choice:
    """It outlasts the view. Until a `base` is chosen, the session before this one is taken."""

    base: Entry | None = None
    metric: Metric = Metric.ELAPSED
    tolerance: float = TOLERANCE_PERCENT


class ComparisonBar(QWidget):
    """`subject` is what the comparison's views are made from. While there is none, `absence` says why."""

    changed = Signal()

    def __init__(self, tasks: Tasks, choice: Choice) -> None:
        super().__init__()
        self._tasks, self.choice = tasks, choice
        self.subject: Subject | None = None
        self.absence = ("", "Loading…")
        self._new: Subject | None = None
        self._measured: Subject | None = None
        self._others: list[Entry] = []
        self._stale = False

        self.base = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.base.setMaximumWidth(280)
        self.base.setPlaceholderText("Choose a session")
        self.base.setToolTip("The session before the change, with all its repeats.")
        self.judged_by = QComboBox()
        self.judged_by.addItems(list(_METRICS.values()))
        self.judged_by.setCurrentText(_METRICS[choice.metric])
        self.judged_by.setToolTip(
            "What decides. Elapsed time follows the clock; kernel time is a sum, and ignores idle time."
        )
        self.tolerance = QDoubleSpinBox(suffix="%", decimals=1, minimum=0.1, maximum=99)
        self.tolerance.setKeyboardTracking(False)
        self.tolerance.setValue(choice.tolerance)
        self.tolerance.setToolTip("A change within this is the same.")
        self.report = theme.button("Report…", "Write the comparison as HTML or Markdown")
        self.verdict, self.headline = theme.label(scale=1.2, bold=True, wrap=False), theme.label()
        self.warnings = Banners()
        controls, result = QHBoxLayout(), QHBoxLayout()
        for title, control in (("Base", self.base), ("Judge by", self.judged_by), ("Tolerance", self.tolerance)):
            controls.addWidget(theme.label(title, muted=True, wrap=False))
            controls.addWidget(control, 3 * (control is self.base))
        controls.addWidget(self.report)
        controls.addStretch(1)
        result.setSpacing(12)
        result.addWidget(self.verdict)
        result.addWidget(self.headline, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(controls)
        layout.addLayout(result)
        layout.addWidget(self.warnings)

        self.base.activated.connect(lambda at: self.choose_base(self._others[at]))
        self.judged_by.currentIndexChanged.connect(self._on_criteria_set)
        self.tolerance.valueChanged.connect(self._on_criteria_set)
        self.report.clicked.connect(self.write_report)

    def set_new(self, subject: Subject | None) -> None:
        self._new = subject
        self.judged_by.setEnabled(not (subject and subject.trace.is_frame))
        self.judged_by.setItemText(0, _METRICS[Metric.ELAPSED] if self.judged_by.isEnabled() else "Draw time")
        self._reload()

    def choose_base(self, entry: Entry) -> None:
        self.choice.base = entry
        self._reload()

    def write_report(self) -> None:
        compared = self.subject.compared if self.subject else None
        if compared and (path := files.ask_to_save(self, "Write Report", Path("comparison.html"), files.REPORTS)):
            self._tasks.start_job("Writing", lambda _: write_report(compared.comparison, path), f"Wrote {path}.")

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self._reload()

    def _on_criteria_set(self) -> None:
        self.choice.metric, self.choice.tolerance = (
            list(_METRICS)[self.judged_by.currentIndex()],
            self.tolerance.value(),
        )
        self._reload()

    def _reload(self) -> None:
        self._tasks.abandon(self)
        self._stale = not self.isVisible()
        new, known = self._new, self._measured
        if not (known and new and (known.trace, known.style, known.peers) == (new.trace, new.style, new.peers)):
            known = self._measured = None
        if not new or self._stale:
            self._show(None, "", "Loading…")
        elif base := self._offer_bases(new):
            metric = Metric.KERNELS if new.trace.is_frame else self.choice.metric
            criteria = Criteria(metric, self.choice.tolerance, new.style, new.trace.filter)
            self._show(None, "", "Comparing…")
            self._tasks.start(
                self,
                "Comparing",
                lambda progress: _compared(base, new, criteria, known, progress),
                self._show,
                self._on_failure,
            )
        elif self._others:
            self._show(None, "No session comes before this one.", "Choose a base above, or select a later session.")
        else:
            self._show(None, "There is no other session to compare with.", "Record another, or open a trace file.")

    def _offer_bases(self, new: Subject) -> Entry | None:
        own = new.opened.session_key
        stored = [entry for entry in new.peers if not entry.session.pending]
        self._others = [entry for entry in stored if entry.session_key != own]
        keys, chosen = [entry.session_key for entry in self._others], self.choice.base
        before = next((at - 1 for at, entry in enumerate(stored) if entry.session_key == own), len(keys) - 1)
        at = keys.index(chosen.session_key) if chosen and chosen.session_key in keys else before
        with QSignalBlocker(self.base):
            self.base.clear()
            self.base.addItems([one_line(entry.session.name) for entry in self._others])
            self.base.setCurrentIndex(at)
        self.base.setEnabled(bool(keys))
        return self._others[at] if at >= 0 else None

    def _on_failure(self, message: str) -> None:
        self._stale = True
        self._show(None, "The sessions were not compared.", f"{message} Open this tab again to retry.")

    def _show(self, subject: Subject | None, title: str = "", detail: str = "") -> None:
        self.subject, self.absence, self._measured = subject, (title, detail), subject or self._measured
        self.report.setEnabled(bool(subject))
        self.warnings.clear()
        self.verdict.setText(" ")
        self.headline.clear()
        if subject and subject.compared:
            comparison, palette = subject.compared.comparison, QPalette()
            change = comparison.judged
            if mood := colours.VERDICTS.get(change.verdict):
                palette.setColor(QPalette.ColorRole.WindowText, QColor(mood))
            self.verdict.setPalette(palette)
            self.verdict.setText(change.verdict.capitalize())
            text = one_line(headline(comparison))
            if change.low is not None:
                text += f"  ·  {INTERVAL} {interval(change.low, change.high)}"
            self.headline.setText(text)
            self.headline.setToolTip(theme.tooltip(method(comparison)))
            for warning in comparison.warnings:
                self.warnings.add(warning, Severity.WARNING)
        self.changed.emit()


def _compared(base: Entry, new: Subject, criteria: Criteria, known: Subject | None, progress: Progress) -> Subject:
    """Measuring is the slow part, so what `known` has measured is used again."""
    earlier, opened = known.compared if known else None, new.opened
    if earlier and earlier.base == base:
        return new.against(base, compare(earlier.comparison.base, earlier.comparison.new, criteria))
    sessions = (base.file, base.session), (opened.file, opened.session)
    return new.against(base, compare_sessions(*sessions, criteria, progress, opened))
