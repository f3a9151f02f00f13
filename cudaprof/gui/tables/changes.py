"""The tables of a comparison, as views of the new session."""

from dataclasses import dataclass

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.search import Target
from cudaprof.analysis.timeline import Kind
from cudaprof.gui.subject import Subject
from cudaprof.trace.criteria import Grouping
from cudaprof.trace.table import Table
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class ChangesKind:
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

    def table(self, subject: Subject) -> Table:
        assert subject.compared
        comparison = subject.compared.comparison
        return comparison.tables.kernel_tree() if self.grouping is Grouping.KERNELS else comparison.table(self.grouping)

    def target(self, table: Table, row: int) -> Target | None:
        """Only what the new session has is on its timeline, and a group only through its members."""
        record = table.record(row)
        if self.grouping is not Grouping.KERNELS or record["new_ns"] is None or (record["members"] or 1) > 1:
            return None
        return Target(Kind.WORK, {"name": record["name"]})


CHANGES = {
    kind.grouping: kind
    for kind in (
        ChangesKind(Grouping.KERNELS, "By Kernel", NO_WORK),
        ChangesKind(Grouping.FAMILIES, "By Family", "No kernel was recorded."),
        ChangesKind(Grouping.RANGES, "By NVTX Range", "No kernel within an NVTX range was recorded."),
    )
}
