"""The tables that a session offers, for the window, the terminal and the Python API alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.code.flame import flame_tree
from cudaprof.analysis.code.tables import function_table, line_table, module_table, operator_table, shape_table
from cudaprof.analysis.communication.table import NO_COLLECTIVES, collectives_table
from cudaprof.analysis.frames.draws import NO_DRAWS, draws_table, states_table
from cudaprof.analysis.gaps.table import NO_GAPS, gaps_table
from cudaprof.analysis.memory.sources import ONLY_MEMORY, has_only_memory
from cudaprof.analysis.ranges.tree import ranges_table
from cudaprof.analysis.stalls.table import NO_STALLS, stalls_table
from cudaprof.analysis.steps.phases import why_not_analysed
from cudaprof.analysis.summary.tables import LAUNCH_COLUMNS, api_table, kernel_table, memcopy_table, summary_table
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Table
from cudaprof.results.tree import Tree
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need, why_lacking
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class TableKind:
    """Declares a table: how it is built, and which events of the timeline a row stands for."""

    key: str
    title: str
    build: Callable[[Trace, NameStyle, Progress], Table]
    when_empty: str
    # The kind of events that a row stands for. With None, a row does not link to the timeline.
    events: EventKind | None = None
    # A row stands for the events that match it in these fields. Fields that the table lacks are ignored.
    traits: tuple[str, ...] = ("name",)
    # Whether each row is one piece of GPU work, so that a row's number is that work's index.
    lists_single_calls: bool = False
    # Whether each row is a stretch of time, with a `start_ns` and a `duration_ns`.
    lists_spans: bool = False
    # What a trace must offer for the table to have any rows.
    need: Need | None = None

    @property
    def has_colours(self) -> bool:
        return self.events is EventKind.WORK and "name" in self.traits

    def why_empty(self, trace: Trace) -> str:
        if has_only_memory(trace):
            return ONLY_MEMORY
        if self.lists_single_calls and Need.SINGLE_CALLS not in trace.offers:
            return Need.SINGLE_CALLS.value
        if self.need and self.need not in trace.offers:
            return why_lacking(trace, self.need)
        if self.lists_spans:
            return why_not_analysed(trace, self.title) or self.when_empty
        return self.when_empty

    def target(self, table: Table, row: int) -> Target | None:
        """Returns what the timeline should show for this row, if it stands for any events."""
        if self.lists_spans:
            record = table.record(row)
            span = Span(record["start_ns"], record["start_ns"] + record["duration_ns"])
            return Target(EventKind.BUSY, {"name": self.title}, span=span)
        if self.events is None:
            return None
        target = self._events_like(self.events, table.record(row))
        if isinstance(table, Tree) and self.events is EventKind.RANGE:
            # The timeline highlights by name, which would include ranges of this name under other parents.
            name_repeats = len(table.rows_named(target.name)) > 1
            return replace(target, path=tuple(table.path(row)), alone=name_repeats)
        if self.lists_single_calls:
            return replace(target, index=row)
        return target

    def row_name(self, record: Mapping[str, Any]) -> str:
        """Returns what a plot calls a row: the name of its events or, if it has none, its first value."""
        if self.events is None:
            return str(next(iter(record.values())))
        return self._events_like(self.events, record).name

    def _events_like(self, events: EventKind, record: Mapping[str, Any]) -> Target:
        """Returns the events that share the traits of a row with these values."""
        traits = {key: record[key] for key in self.traits if key in record}
        return Target(events, traits, from_ns=record.get(c.FIRST.key))


NO_WORK = "No kernel, copy or memset was recorded."
_NO_COPIES = "No memory copy was recorded."
_LAUNCH_TRAITS = c.fields_of([c.NAME, c.DEVICE, *LAUNCH_COLUMNS, c.BARRIERS])
_COPY_TRAITS = c.fields_of([c.DIRECTION, c.SOURCE_MEMORY, c.TARGET_MEMORY, c.DEVICE])
TABLES = (
    TableKind("summary", "Summary", summary_table, NO_WORK, EventKind.WORK),
    TableKind("kernels", "Kernels", kernel_table, "No kernel was recorded.", EventKind.WORK, traits=_LAUNCH_TRAITS),
    TableKind("memcopies", "Memcopies", memcopy_table, _NO_COPIES, EventKind.WORK, traits=_COPY_TRAITS),
    TableKind("api", "API Calls", api_table, "No CUDA API call was recorded.", EventKind.CALL),
    TableKind("ranges", "NVTX", ranges_table, "No NVTX range was recorded.", EventKind.RANGE),
    TableKind("calls", "Profiler Output", calls_table, NO_WORK, EventKind.WORK, lists_single_calls=True),
)
_NO_SHAPES = (
    "This session knows the shapes of no matrix product, attention or convolution. `cudaprof record` keeps some"
    " under PyTorch, as does torch.profiler with `record_shapes=True`."
)
CODE_TABLES = (
    TableKind("lines", "Lines", line_table, Need.STACKS.value),
    TableKind("functions", "Functions", function_table, Need.STACKS.value),
    TableKind("modules", "Modules", module_table, Need.STACKS.value),
    TableKind("operators", "Operators", operator_table, Need.STACKS.value),
    TableKind("shapes", "Shapes", shape_table, _NO_SHAPES),
    TableKind("flame", "Flame Graph", flame_tree, Need.STACKS.value),
)
GAPS = TableKind("gaps", "Gaps", gaps_table, NO_GAPS, lists_spans=True)
COLLECTIVES = TableKind("collectives", "Collectives", collectives_table, NO_COLLECTIVES, need=Need.TIMESTAMPS)
STALLS = TableKind("stalls", "Stalls", stalls_table, NO_STALLS)
FRAME_TABLES = (
    TableKind("draws", "Draws", draws_table, NO_DRAWS, EventKind.SYSTEM, traits=("event",)),
    TableKind("states", "States", states_table, NO_DRAWS, EventKind.SYSTEM, traits=("event",)),
)


def by_key(*kinds: TableKind) -> dict[str, TableKind]:
    """Returns the tables by their keys. Raises if two tables have the same key."""
    kinds_by_key = {}
    for kind in kinds:
        if kind.key in kinds_by_key:
            raise ValueError(f"The table {kind.key} is declared twice.")
        kinds_by_key[kind.key] = kind
    return kinds_by_key


TABLE_KINDS = by_key(*TABLES, *CODE_TABLES, GAPS, COLLECTIVES, STALLS, *FRAME_TABLES)


def table_kind(key: str) -> TableKind:
    if key not in TABLE_KINDS:
        raise CudaprofError(f'There is no table "{key}". There are: {", ".join(TABLE_KINDS)}.')
    return TABLE_KINDS[key]
