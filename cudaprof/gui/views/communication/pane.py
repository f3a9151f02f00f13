"""NCCL's collectives, below the verdict on their waiting and above the source of the chosen one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QCheckBox

from cudaprof.analysis.catalogue import COLLECTIVES
from cudaprof.analysis.communication.table import CollectivesTable, collectives_table
from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.views.code.table_pane import PaneAboveSource
from cudaprof.gui.views.communication.targets import row_target
from cudaprof.reports.communication import Verdict
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress


class CollectivesPane(PaneAboveSource):
    """The verdict follows the table, since finding a late rank's line takes longer."""

    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(COLLECTIVES, tasks, preferences)
        self.each_call = QCheckBox("Each call")
        self.each_call.setToolTip(theme.tooltip("Lists each call on each rank, and not one row for those alike."))
        self.each_call.clicked.connect(self._regroup)
        self.bar.insertWidget(self.bar.indexOf(self.columns_button), self.each_call)
        self.late_line = theme.button("", "Shows the line that makes the rank late.")
        self.late_line.clicked.connect(self._show_late_line)
        self.bar.insertWidget(self.bar.indexOf(self.each_call), self.late_line)
        self._culprit: Culprit | None = None
        self.verdict = theme.label()
        self.notes = theme.label(muted=True)
        layout = self.layout()
        assert isinstance(layout, QBoxLayout)
        layout.insertWidget(0, self.verdict)
        layout.insertWidget(1, self.notes)
        self._show_verdict(None)

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        if not isinstance(self.table, CollectivesTable) or row is None:
            return None
        return row_target(self.table, row)

    def builder(self, subject: Subject) -> Callable[[Progress], Content]:
        arrange = self.arranger()
        each_call = self.each_call.isChecked()
        return lambda progress: arrange(collectives_table(subject.trace, subject.style, progress, each_call))

    def display(self, built: Content) -> None:
        old = self.view.table_model.content
        is_new_table = old is None or old.table is not built.table
        super().display(built)
        if not len(built.table):
            self._show_verdict(None)
        elif is_new_table and self.subject:
            work = partial(Verdict.of, self.subject.trace)
            self.tasks.start(self, "Looking for a late rank", work, self._show_verdict, slot="verdict")

    def release(self) -> None:
        super().release()
        self._show_verdict(None)

    def row_of(self, target: Target) -> int | None:
        """No other view leads to a row here."""
        return None

    def _regroup(self) -> None:
        self.order = None  # The other table may lack the column.
        self.reload()

    def _show_verdict(self, verdict: Verdict | None) -> None:
        self.verdict.setText(verdict.text if verdict else "")
        self.notes.setText(" ".join(verdict.notes) if verdict else "")
        for label in (self.verdict, self.notes):
            label.setVisible(bool(label.text()))
        self._culprit = verdict.culprit if verdict else None
        self.late_line.setVisible(self._culprit is not None)
        if self._culprit:
            # A button would take a single & for the mark of a shortcut.
            self.late_line.setText(f"Show {one_line(self._culprit.place)}".replace("&", "&&"))

    def _show_late_line(self) -> None:
        if culprit := self._culprit:
            target = Target(EventKind.CODE, {"name": culprit.place}, stack_ids=frozenset([culprit.stack_id]))
            self.panel.point_at(replace(target, file=culprit.file, line=culprit.line))
