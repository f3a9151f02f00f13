"""What stands above a comparison's views: the choice of base and criteria, and the verdict."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QSignalBlocker, Signal
from PySide6.QtGui import QPalette, QShowEvent
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QVBoxLayout, QWidget

from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.criteria import Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.judging import compare
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import design, theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.places import LEAST_TOLERANCE_PERCENT, MOST_TOLERANCE_PERCENT, Choice, RunName
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.reports.changes import INTERVAL, interval
from cudaprof.reports.comparison import method, write_report
from cudaprof.results.units import one_line
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, first_unmet

_METRIC_TITLES = {Metric.ELAPSED: "Elapsed time", Metric.KERNELS: "Kernel time", Metric.STEP: "Median step"}
# A frame has neither an elapsed time nor steps. Every session can be judged by the sum of its GPU work.
_METRIC_NEEDS = {Metric.ELAPSED: [Need.CUDA_RUN], Metric.KERNELS: [], Metric.STEP: [Need.CUDA_RUN]}
# What Qt takes as the index of a list in which nothing is chosen.
_NONE_CHOSEN = -1


@dataclass(frozen=True)
class Absence:
    """Why there is no comparison, as the title and the detail that the views show instead."""

    title: str
    detail: str


_LOADING = Absence("", "Loading…")
_COMPARING = Absence("", "Comparing…")
_NO_EARLIER_SESSION = Absence("No session comes before this one.", "Choose a base above, or select a later session.")
_NO_OTHER_SESSION = Absence("There is no other session to compare with.", "Record another, or open a trace file.")


class ComparisonBar(QWidget):
    """Compares this session, called the new one, with a base, but only while the bar is visible.

    A `Subject` is a filtered run that views are made from. `subject` is the new session's, with the comparison added.
    While it is None, `absence` says why.
    """

    changed = Signal()

    def __init__(self, tasks: Tasks, choice: Choice) -> None:
        super().__init__()
        self.choice = choice
        self.subject: Subject | None = None
        self.absence = _LOADING
        self._tasks = tasks
        self._new: Subject | None = None
        # The last comparison's measurements are used again if only the metric or the tolerance changes.
        self._last_compared: Subject | None = None
        self._possible_bases: list[Entry] = []
        self._compares_when_shown = False

        self.base = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.base.setMaximumWidth(280)
        self.base.setPlaceholderText("Choose a session")
        self.base.setToolTip("The session before the change, with all its repeats.")
        self.judged_by = QComboBox()
        for metric, title in _METRIC_TITLES.items():
            self.judged_by.addItem(title, metric.value)
        self.judged_by.setCurrentIndex(self.judged_by.findData(choice.metric.value))
        self.judged_by.setToolTip(
            "What decides. Elapsed time follows the clock; kernel time is a sum, and ignores idle time."
        )
        self.tolerance = QDoubleSpinBox(
            suffix="%", decimals=1, minimum=LEAST_TOLERANCE_PERCENT, maximum=MOST_TOLERANCE_PERCENT
        )
        self.tolerance.setKeyboardTracking(False)
        self.tolerance.setValue(choice.tolerance_percent)
        self.tolerance.setToolTip("A change within this is the same.")
        self.report = theme.button("Report…", "Write the comparison as HTML or Markdown")
        self.verdict = theme.label(scale=1.2, bold=True, wrap=False)
        self.headline = theme.label()
        self.warnings = Banners()
        self._lay_out()

        self.base.activated.connect(lambda index: self.choose_base(self._possible_bases[index]))
        self.judged_by.currentIndexChanged.connect(self._on_criteria_set)
        self.tolerance.valueChanged.connect(self._on_criteria_set)
        self.report.clicked.connect(self.write_report)

    def _lay_out(self) -> None:
        controls = QHBoxLayout()
        controls.addWidget(theme.label("Base", muted=True, wrap=False))
        controls.addWidget(self.base, 3)
        controls.addSpacing(design.GAP_PX)
        controls.addWidget(theme.label("Judge by", muted=True, wrap=False))
        controls.addWidget(self.judged_by)
        controls.addSpacing(design.GAP_PX)
        controls.addWidget(theme.label("Tolerance", muted=True, wrap=False))
        controls.addWidget(self.tolerance)
        controls.addWidget(self.report)
        controls.addStretch(1)
        result = QHBoxLayout()
        result.setSpacing(12)
        result.addWidget(self.verdict)
        result.addWidget(self.headline, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(2, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(controls)
        layout.addLayout(result)
        layout.addWidget(self.warnings)

    def set_new(self, subject: Subject | None) -> None:
        """Takes the subject of the session that is to be judged."""
        self._new = subject
        # With only one possible metric, the list is disabled and merely names that metric.
        if subject and _possible_metrics(subject) == [Metric.KERNELS]:
            self.judged_by.setEnabled(False)
            self.judged_by.setItemText(self.judged_by.currentIndex(), f"{subject.trace.terms.work.capitalize()} time")
        self._reload()

    def choose_base(self, entry: Entry) -> None:
        self.choice.base = RunName.of(entry)
        self._reload()

    def write_report(self) -> None:
        """Asks for a file, and writes the comparison into it."""
        if not self.subject or not self.subject.compared:
            return
        comparison = self.subject.compared.comparison
        path = files.ask_to_save(self, "Write Report", Path("comparison.html"), files.REPORTS)
        if path:
            self._tasks.start_job("Writing", lambda _: write_report(comparison, path), f"Wrote {path}.")

    def showEvent(self, event: QShowEvent) -> None:
        if self._compares_when_shown:
            self._reload()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._colour_verdict()

    def _on_criteria_set(self) -> None:
        self.choice.metric = Metric(self.judged_by.currentData())
        self.choice.tolerance_percent = self.tolerance.value()
        self._reload()

    def _reload(self) -> None:
        self._tasks.abandon(self)
        self._compares_when_shown = not self.isVisible()
        new = self._new
        can_reuse_measurements = new and self._last_compared and _measures_the_same(self._last_compared, new)
        if not can_reuse_measurements:
            self._last_compared = None
        if not new or self._compares_when_shown:
            self._show_absence(_LOADING)
            return
        self._list_bases(new)
        if self.base.currentIndex() != _NONE_CHOSEN:
            self._start_comparing(self._possible_bases[self.base.currentIndex()], new)
        elif self._possible_bases:
            self._show_absence(_NO_EARLIER_SESSION)
        else:
            self._show_absence(_NO_OTHER_SESSION)

    def _start_comparing(self, base: Entry, new: Subject) -> None:
        metric = self.choice.metric if self.choice.metric in _possible_metrics(new) else Metric.KERNELS
        criteria = Criteria(metric, self.choice.tolerance_percent, style=new.style, filter=new.filter_for_comparing)
        self._show_absence(_COMPARING)
        work = partial(_compared, base, new, criteria, self._last_compared)
        self._tasks.start(self, "Comparing", work, self._on_compared, self._on_failure)

    def _list_bases(self, new: Subject) -> None:
        stored = [entry for entry in new.peers if not entry.session.pending]
        self._possible_bases = [entry for entry in stored if entry.session_key != new.opened.session_key]
        base = self.choice.base_among(new.peers, new.opened)
        index = self._possible_bases.index(base) if base else _NONE_CHOSEN
        with QSignalBlocker(self.base):
            self.base.clear()
            self.base.addItems([one_line(entry.name_among(stored)) for entry in self._possible_bases])
            self.base.setCurrentIndex(index)
        self.base.setEnabled(bool(self._possible_bases))

    def _on_compared(self, subject: Subject) -> None:
        assert subject.compared
        self.subject = subject
        self._last_compared = subject
        self.report.setEnabled(True)
        self._show_result(subject.compared.comparison)
        self.changed.emit()

    def _on_failure(self, message: str) -> None:
        self._compares_when_shown = True
        self._show_absence(Absence("The sessions were not compared.", f"{message} Open this tab again to retry."))

    def _show_absence(self, absence: Absence) -> None:
        self.subject = None
        self.absence = absence
        self.report.setEnabled(False)
        self.warnings.clear()
        self.verdict.setText(" ")  # A space keeps the line's height.
        self.headline.clear()
        self.changed.emit()

    def _colour_verdict(self) -> None:
        if not self.subject or not self.subject.compared:
            return
        shades = theme.shades()
        colours = {"faster": shades.good_text, "slower": shades.error_text}
        verdict = self.subject.compared.comparison.judged.verdict
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.WindowText, colours.get(verdict, shades.text))
        self.verdict.setPalette(palette)

    def _show_result(self, comparison: Comparison) -> None:
        change = comparison.judged
        self._colour_verdict()
        self.verdict.setText(change.verdict.capitalize())
        text = one_line(headline(comparison))
        if change.low is not None:  # `low` and `high` bound the confidence interval.
            text += f"  ·  {INTERVAL} {interval(change.low, change.high)}"
        self.headline.setText(text)
        self.headline.setToolTip(theme.tooltip(method(comparison)))
        for warning in comparison.warnings:
            self.warnings.add(warning, Severity.WARNING)


def _possible_metrics(subject: Subject) -> list[Metric]:
    return [metric for metric, needs in _METRIC_NEEDS.items() if not first_unmet(subject.trace, needs)]


def _measures_the_same(earlier: Subject, new: Subject) -> bool:
    """Returns whether what was measured for the earlier subject also holds for the new one."""
    return earlier.trace == new.trace and earlier.style == new.style and earlier.peers == new.peers


def _compared(base: Entry, new: Subject, criteria: Criteria, earlier: Subject | None, progress: Progress) -> Subject:
    """Returns `new` with its comparison. Measuring is the slow part, so what `earlier` measured is used again."""
    if earlier and earlier.compared and earlier.compared.base == base:
        measured = earlier.compared.comparison
        comparison = compare(measured.base, measured.new, criteria)
    else:
        opened = new.opened
        base_session = (base.file, base.session)
        new_session = (opened.file, opened.session)
        comparison = compare_sessions(base_session, new_session, criteria, progress, opened)
    return new.against(base, comparison)
