"""The table of how each line's part in the peak of memory changed."""

from collections.abc import Callable

from PySide6.QtWidgets import QVBoxLayout

from cudaprof.analysis.compare.peaks import peak_lines_table
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.session.declaration import PaneContext
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import TablePane
from cudaprof.reports.changed_peak import peak_title
from cudaprof.results import columns as c
from cudaprof.results.table import Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


class PeakChangesKind:
    key = "changed-memory"
    has_colours = False

    def why_empty(self, trace: Trace) -> str:
        return "In one session or both, no line of code holds memory at the peak."

    def target(self, table: Table, row: int) -> Target | None:
        """Returns the row's line, unless it holds nothing in the new session, which may lack that line."""
        record = table.record(row)
        if record[c.FILE.key] is None or not record[c.NEW_BYTES.key]:
            return None
        return Target(EventKind.CODE, {"name": record[c.HOLDER.key]}, file=record[c.FILE.key], line=record[c.LINE.key])


class PeakChangesPane(TablePane):
    """`peaks` is the sentence above the table."""

    def __init__(self, context: PaneContext) -> None:
        super().__init__(PeakChangesKind(), context.tasks, context.preferences)
        self.peaks = theme.label()
        layout = self.layout()
        assert isinstance(layout, QVBoxLayout)
        layout.insertWidget(1, self.peaks)

    def builder(self, subject: Subject) -> Callable[[Progress], Content]:
        assert subject.compared
        change = subject.compared.comparison.peak
        arrange = self.arranger()
        return lambda _: arrange(change.lines if change else peak_lines_table([]))

    def display(self, built: Content) -> None:
        super().display(built)
        assert self.subject
        assert self.subject.compared
        if change := self.subject.compared.comparison.peak:
            self.peaks.setText(f"{peak_title(change)}. {change.doubt}".strip())
        else:
            self.peaks.clear()
            self.say("The peaks of memory cannot be compared.", "One of the sessions has no allocations.")

    def release(self) -> None:
        super().release()
        self.peaks.clear()
