"""What is live at one moment, as a table above the source of its chosen row."""

from collections.abc import Callable
from dataclasses import dataclass

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.growth import growth_of
from cudaprof.analysis.memory.tables import NO_CATEGORIES, holdings_table
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import NothingToPlot
from cudaprof.gui.session import destinations
from cudaprof.gui.session.declaration import PaneContext
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import TablePane
from cudaprof.gui.views.code.source_panel import SourcePanel
from cudaprof.gui.views.memory.controls import MemoryControls
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.kinds import MEMORY_PLOT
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
        self.controls = MemoryControls(self, context.memory, context.preferences)
        self.panel = SourcePanel(self, context.preferences)
        context.memory.changed.connect(self.reload)
        context.preferences.options_changed.connect(self._on_options_changed)

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        if not self._focus or not isinstance(self.table, CodeTable) or row is None:
            return None
        return self._focus.code_target(self.table, row)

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
            growth = growth_of(subject.trace, focus.heap, None, progress) if by is MemoryGrouping.LINE else None
            return _Built(focus, arrange(holdings_table(holdings, by, growth)))

        return build

    def display(self, built: _Built | Content) -> None:
        """Sorting and searching give only new content, for the same table."""
        if isinstance(built, Content):
            self._show_rows(built, self.view.current_row)
            return
        self.release()
        self._focus = built.focus
        self.controls.show_focus(built.focus)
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
        self.panel.forget()

    def show_target(self, target: Target) -> None:
        if target.has_code:
            super().show_target(target)
        else:
            self.controls.pick(target)

    def _on_options_changed(self, kind_key: str) -> None:
        if kind_key == MEMORY_PLOT.key:
            self.reload()
