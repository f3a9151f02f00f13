"""A table above the source of its chosen row."""

from dataclasses import replace

from cudaprof.analysis.catalogue import NO_WORK, TableKind
from cudaprof.analysis.code.rows import INCLUSIVE, RATES, CodeTable
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import AnalysisPane
from cudaprof.gui.views.code.source_panel import SourcePanel
from cudaprof.gui.views.code.targets import code_target, say_if_without_code
from cudaprof.results import columns as c
from cudaprof.system.progress import Progress

_MAIN_COSTS = (c.KERNEL_TIME, c.CODE_SHARE, c.CODE_KERNELS, c.BACKWARD_SHARE, c.WAITS, c.WAIT_TIME)
_OWN_COSTS = (c.OWN_TIME, c.OWN_KERNELS, c.WAITS, c.WAIT_TIME)
# The tables are wider than a small window, so these columns are moved to the front. The keys are those of the tables.
_LEADING_COLUMNS = {
    "lines": (c.CODE_NAME, *_MAIN_COSTS, c.SOURCE_TEXT),
    "functions": (c.CODE_NAME, *INCLUSIVE, *_OWN_COSTS, c.SITE),
    "modules": (c.CODE_NAME, *INCLUSIVE, *_OWN_COSTS, c.MODULE_CLASS),
    "operators": (c.CODE_NAME, *_MAIN_COSTS, *RATES),
    "shapes": (c.CODE_NAME, c.OPERANDS, c.ARITHMETIC, c.KERNEL_TIME, *RATES),
}


class PaneAboveSource(AnalysisPane):
    """A table above a `SourcePanel`. It always has a chosen row, so that some source is shown without a click."""

    def __init__(self, kind: TableKind, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(kind, tasks, preferences)
        self.panel = SourcePanel(self, preferences)

    def display(self, built: Content) -> None:
        old = self.view.table_model.content
        # Sorting, searching and folding give new content for the same table.
        is_rearranged = old is not None and old.table is built.table
        chosen_row = None
        if is_rearranged:
            chosen_row = self.view.current_row
        else:
            self.panel.forget()
        super().display(built)
        is_chosen_again = chosen_row is not None and self.view.select(chosen_row)
        if not is_chosen_again and len(built.rows):
            self.view.select(int(built.rows[0]))

    def say_empty(self, why: str) -> None:
        has_work = self.subject is not None and len(self.subject.totals) > 0
        super().say_empty(why if has_work else NO_WORK)

    def release(self) -> None:
        super().release()
        self.panel.forget()


class CodePane(PaneAboveSource):
    """Shows the time by line, function, module or operator."""

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        if not isinstance(self.table, CodeTable) or row is None:
            return None
        return code_target(self.table, row)

    def display(self, built: Content) -> None:
        has_new_columns = built.table.columns != self.view.table_model.columns
        super().display(built)
        self.view.fit_name_column()
        if has_new_columns:
            self.view.move_to_front(_LEADING_COLUMNS[self.kind.key])

    def say_empty(self, why: str) -> None:
        if not say_if_without_code(self):
            super().say_empty(why)

    def show_target(self, target: Target) -> None:
        """Chooses the target's row if it has one, and shows the target's own line and stack in any case."""
        target = self._with_stack(target)
        self.view.clearSelection()
        super().show_target(target)
        self.panel.point_at(target)

    def _with_stack(self, target: Target) -> Target:
        """Adds the stack of a single call. The timeline gives it, and any other view has loaded the work already."""
        if target.index is None or target.stack_ids or not self.subject or not self.subject.trace.has("stack_id"):
            return target
        work = load_work(self.subject.trace, Progress())
        shape = int(work.shape_of_call[target.index])  # Calls that agree in all but their times share a *shape*.
        stack_id = work.shapes["stack_id"][shape].as_py()
        return replace(target, stack_ids=frozenset({stack_id}))

    def row_of(self, target: Target) -> int | None:
        """Returns the row of the target's line, or else a row that shares a stack, and if possible its name."""
        table = self.table
        if not isinstance(table, CodeTable):
            return None
        if target.line is not None:
            places = list(zip(table.data[c.FILE.key].to_pylist(), table.data[c.LINE.key].to_pylist(), strict=True))
            if (target.file, target.line) in places:
                return places.index((target.file, target.line))
        sharing = [row for row, stack_ids in enumerate(table.stack_ids) if stack_ids & target.stack_ids]
        named = [row for row in sharing if table.data[c.CODE_NAME.key][row].as_py() == target.name]
        return next(iter(named or sharing), None)
