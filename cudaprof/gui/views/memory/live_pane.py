"""What is live at one moment, as a table above the source of its chosen row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.growth import growth_of
from cudaprof.analysis.memory.tables import NO_CATEGORIES, holdings_table
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.session import destinations
from cudaprof.gui.session.declaration import PaneContext
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.code.annotated import remembered_file
from cudaprof.gui.views.code.source_panel import SourcePanel
from cudaprof.gui.views.memory.controls import MemoryControls
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.kinds import MEMORY_PLOT
from cudaprof.gui.views.memory.margin import MemoryMargins
from cudaprof.results import columns as c
from cudaprof.results.table import Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


class _LiveKind:
    key = destinations.LIVE_MEMORY
    has_colours = False

    def why_empty(self, trace: Trace) -> str:
        return "Nothing is allocated at this moment."

    def target(self, table: Table, row: int) -> Target | None:
        """Returns nothing, since only the pane knows which of a row's stacks holds most."""
        return None


@dataclass(frozen=True)
class _Built:
    focus: MemoryFocus | None
    # The rows, or the reason why there are none.
    content: Content | str


class LivePane(TablePane):
    """It always has a chosen row, so that some source is shown without a click."""

    def __init__(self, context: PaneContext) -> None:
        super().__init__(_LiveKind(), context.tasks, context.preferences)
        self._focus: MemoryFocus | None = None
        # The targets of the rows that were chosen so far. Many actions ask for one after each change.
        self._targets: dict[int, Target] = {}
        self.controls = MemoryControls(self, context.memory, context.preferences)
        self.panel = SourcePanel(self, context.preferences)
        context.memory.changed.connect(self.reload)
        context.preferences.options_changed.connect(self._on_options_changed)

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        if not self._focus or not isinstance(self.table, CodeTable) or row is None:
            return None
        if row not in self._targets:
            self._targets[row] = self._focus.code_target(self.table, row)
        return self._targets[row]

    def builder(self, subject: Subject) -> Callable[[Progress], _Built]:
        moment = self.controls.choice.moment
        by = self.controls.grouping
        arrange = self.arranger()

        def build(progress: Progress) -> _Built:
            try:
                focus = MemoryFocus.of(subject.trace, moment, progress)
            except NothingToPlot as error:
                return _Built(None, str(error))
            holdings = focus.holdings
            if by is MemoryGrouping.CATEGORY and holdings.parts and not holdings.by_category:
                return _Built(focus, NO_CATEGORIES)
            growth = growth_of(subject.trace, focus.heap, None, progress)
            return _Built(focus, arrange(_without_idle_columns(holdings_table(holdings, by, growth), by)))

        return build

    def display(self, built: _Built | Content) -> None:
        """Sorting and searching give only new content, for the same table."""
        if isinstance(built, Content):
            self._show_rows(built, self.view.current_row)
            return
        self.release()
        self._focus = built.focus
        self._targets = {}
        self.controls.show_focus(built.focus)
        if built.focus:
            self.panel.annotate = MemoryMargins(built.focus.holdings).annotate
        if isinstance(built.content, str):
            self.say(built.content)
        else:
            self._show_rows(built.content, None)

    def _show_rows(self, content: Content, chosen_row: int | None) -> None:
        super().display(content)
        self.view.fit_name_column()
        is_chosen_again = chosen_row is not None and self.view.select(chosen_row)
        if not is_chosen_again and len(content.rows):
            self.view.select(int(content.rows[0]))

    def say_empty(self, why: str) -> None:
        self.say(why, "Pick another in Over Time, or go to the peak.")

    def release(self) -> None:
        super().release()
        self._focus = None
        self.panel.annotate = remembered_file
        self.panel.forget()

    def show_target(self, target: Target) -> None:
        """Picks the target's moment, and then shows its line, if it has one."""
        if target.kind is EventKind.MEMORY:
            self.controls.pick(target)
        if target.has_code:
            self.when_ready(partial(self._show_line, target))

    def _show_line(self, target: Target) -> None:
        """Shows the line's source even if it holds nothing, as a line whose request failed may."""
        self.view.clearSelection()
        super().show_target(target)
        self.panel.point_at(target)

    def row_of(self, target: Target) -> int | None:
        """Returns the row of the target's name or, in another grouping, the one that has its stack."""
        row = super().row_of(target)
        if row is not None or not isinstance(self.table, CodeTable):
            return row
        return next((row for row, stack_ids in enumerate(self.table.stack_ids) if stack_ids & target.stack_ids), None)

    def _on_options_changed(self, kind_key: str) -> None:
        if kind_key == MEMORY_PLOT.key:
            self.reload()


def _without_idle_columns(table: CodeTable, by: MemoryGrouping) -> CodeTable:
    """Leaves out growth and categories where they are not known, or would only repeat the rows' names."""
    idle = [column for column in (c.GROWTH, c.CATEGORY) if table.data[column.key].null_count == len(table)]
    if by is MemoryGrouping.CATEGORY:
        idle.append(c.CATEGORY)
    kept = table.only(tuple(column for column in table.columns if column not in idle))
    return CodeTable(kept.columns, kept.data, table.order, table.stack_ids)
