"""The tables that a session offers, for the window, the terminal and the Python API alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.events.extent import ONLY_TOTALS
from cudaprof.analysis.frames.draws import NO_DRAWS, draws_table, states_table
from cudaprof.analysis.ranges.tree import ranges_table
from cudaprof.analysis.summary.tables import LAUNCH_COLUMNS, api_table, kernel_table, memcopy_table, summary_table
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.table import Table
from cudaprof.results.tree import Tree
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class TableKind:
    """A row stands for the events of kind `events` that share its `traits`, as far as it shows them."""

    key: str
    title: str
    build: Callable[[Trace, NameStyle, Progress], Table]
    when_empty: str
    events: EventKind = EventKind.WORK
    traits: tuple[str, ...] = ("name",)

    @property
    def has_colours(self) -> bool:
        return self.events is EventKind.WORK and "name" in self.traits

    def why_empty(self, trace: Trace) -> str:
        return ONLY_TOTALS if trace.has("totals") and self.build is calls_table else self.when_empty

    def target(self, table: Table, row: int) -> Target:
        target = self.target_of(table.record(row))
        if (
            isinstance(table, Tree) and self.events is EventKind.RANGE
        ):  # Marking goes by name, which would take in the ranges under other parents.
            return replace(target, path=tuple(table.path(row)), alone=len(table.rows_named(target.name)) > 1)
        return replace(target, index=row if self.build is calls_table else None)

    def target_of(self, record: Mapping[str, Any]) -> Target:
        traits = {key: record[key] for key in self.traits if key in record}
        return Target(self.events, traits, from_ns=record.get(c.FIRST.key))


NO_WORK = "No kernel, copy or memset was recorded."
_LAUNCH = tuple(field for column in (c.NAME, c.DEVICE, *LAUNCH_COLUMNS, c.BARRIERS) for field in column.fields)
_COPY = tuple(column.key for column in (c.DIRECTION, c.SOURCE_MEMORY, c.TARGET_MEMORY, c.DEVICE))
TABLES = (
    TableKind("summary", "Summary", summary_table, NO_WORK),
    TableKind("kernels", "Kernels", kernel_table, "No kernel was recorded.", traits=_LAUNCH),
    TableKind("memcopies", "Memcopies", memcopy_table, "No memory copy was recorded.", traits=_COPY),
    TableKind("api", "API Calls", api_table, "No CUDA API call was recorded.", EventKind.CALL),
    TableKind("ranges", "NVTX", ranges_table, "No NVTX range was recorded.", EventKind.RANGE),
    TableKind("calls", "Profiler Output", calls_table, NO_WORK),
)


DRAWS = TableKind("draws", "Draws", draws_table, NO_DRAWS, EventKind.SYSTEM, ("event",))
FRAME_TABLES = (DRAWS, TableKind("states", "States", states_table, NO_DRAWS, EventKind.SYSTEM, ("event",)))


def table_kind(key: str) -> TableKind:
    for kind in (*TABLES, *FRAME_TABLES):
        if kind.key == key:
            return kind
    raise CudaprofError(
        f'There is no table "{key}". There are: {", ".join(kind.key for kind in (*TABLES, *FRAME_TABLES))}.'
    )
