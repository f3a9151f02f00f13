"""The tables that compare a new session with a base session. They are shown among the new session's views."""

from collections.abc import Callable
from dataclasses import dataclass

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.criteria import Grouping
from cudaprof.analysis.compare.lines import is_gone
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import TablePane
from cudaprof.results.table import Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class ChangesKind:
    """One of a comparison's tables."""

    grouping: Grouping
    title: str
    when_empty: str

    @property
    def key(self) -> str:
        return f"changed-{self.grouping}"

    @property
    def has_colours(self) -> bool:
        return self.grouping is Grouping.KERNELS

    def why_empty(self, trace: Trace) -> str:
        return self.when_empty

    def table(self, comparison: Comparison) -> Table:
        if self.grouping is Grouping.KERNELS:
            return comparison.tables.kernel_tree()
        return comparison.table(self.grouping)

    def target(self, table: Table, row: int) -> Target | None:
        """Returns a row's kernel or line. None if the new session lacks it, or the row is no single one."""
        record = table.record(row)
        if self.grouping is Grouping.LINES and not is_gone(record):
            return Target(EventKind.CODE, {"name": record["name"]}, file=record["file"], line=record["line"])
        if self.grouping is not Grouping.KERNELS or record["new_ns"] is None:
            return None
        is_group = (record["members"] or 1) > 1
        if is_group:
            return None
        return Target(EventKind.WORK, {"name": record["name"]})


class ChangesPane(TablePane):
    """Shows one of the tables of its subject's comparison."""

    kind: ChangesKind

    def builder(self, subject: Subject) -> Callable[[Progress], Content]:
        assert subject.compared
        comparison = subject.compared.comparison
        kind = self.kind
        arrange = self.arranger()
        return lambda _: arrange(kind.table(comparison))


CHANGES = {
    kind.grouping: kind
    for kind in (
        ChangesKind(Grouping.KERNELS, "By Kernel", NO_WORK),
        ChangesKind(Grouping.FAMILIES, "By Family", "No kernel was recorded."),
        ChangesKind(Grouping.RANGES, "By NVTX Range", "No kernel within an NVTX range was recorded."),
        ChangesKind(Grouping.LINES, "By Line", "In one session or both, no line of code was recorded."),
    )
}
