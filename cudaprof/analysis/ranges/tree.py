"""The NVTX tree: each range's CPU time, and the GPU work launched inside it.

Work is summed by *slot*, a stretch of one thread's or process's time in which no range begins or ends. A range covers
a *run* of consecutive slots. attribution.py makes both.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.labels import names_of
from cudaprof.analysis.events.rows import outermost
from cudaprof.analysis.ranges.attribution import Attribution, RangeKind, SlotRuns, attribution, owner_sql
from cudaprof.analysis.ranges.numbering import without_numbers
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import NO_PARENT, Tree
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Mask, groups
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

COLUMNS = (
    c.RANGE,
    c.CALLS,
    c.RANGE_TIME,
    c.KERNELS,
    c.KERNEL_TIME,
    c.INFERRED,
    c.TRANSFERS,
    c.TRANSFER_TIME,
    c.FIRST,
    c.DEPTH,
)
# A pop forgotten in a loop nests without end. Ranges deeper than this are listed side by side.
DEEPEST = 64
# For each table of GPU work, the columns that count its rows and sum its time.
_TALLIED_IN = {
    "kernels": (c.KERNELS, c.KERNEL_TIME),
    "memcopies": (c.TRANSFERS, c.TRANSFER_TIME),
    "memsets": (c.TRANSFERS, c.TRANSFER_TIME),
}

# For each of those columns, its sum over all slots before each slot. A run's sum is the difference of two entries.
_RunningSums = dict[c.Column, Integers]


@dataclass(frozen=True, eq=False)
class _Nodes:
    """The rows of the tree. Ranges of one name under one parent are one node."""

    # The node of each range that is shown.
    of_range: Integers
    # These have an entry for each node.
    parents: Integers
    depths: Integers
    name_ids: Integers

    def __len__(self) -> int:
        return len(self.parents)


def range_totals(trace: Trace, launched: Span | None, progress: Progress) -> dict[str, tuple[int, int]]:
    """Returns the count and the time of the kernels in each annotation that has any, by its path.

    An *annotation* is a range that the program's author opened.
    Names that differ only in a number are merged if each occurs once, as `step 7` does. A recurring `layer 3` is not.
    """
    tree = ranges_table(trace, NameStyle.FULL, progress, launched)
    paths: list[str] = []
    totals: dict[str, tuple[int, int]] = {}
    for row, parent in zip(tree.data.to_pylist(), tree.parents.tolist(), strict=True):
        parent_path = "" if parent == NO_PARENT else paths[parent]
        if row.get("kind", "annotation") != "annotation":
            paths.append(parent_path)
            continue

        name = row["name"]
        is_under_merged_range = "#" in parent_path
        if row["calls"] == 1 and not is_under_merged_range:
            name = without_numbers(name)
        path = f"{parent_path}{c.PATH_SEPARATOR}{name}" if parent_path else name
        paths.append(path)
        if row["kernels"]:
            kernels, kernel_ns = totals.get(path, (0, 0))
            totals[path] = (kernels + row["kernels"], kernel_ns + row["kernel_ns"])
    return totals


def ranges_table(trace: Trace, style: NameStyle, progress: Progress, launched: Span | None = None) -> Tree:
    """Returns the tree. If `launched` is given, only work that was launched in that span counts."""
    ranges = attribution(trace, progress)
    running_sums = _sum_work_by_slot(trace, ranges, launched, progress)
    # The indices of the ranges that appear in the tree.
    shown = np.flatnonzero(_holds_work(ranges, running_sums) | _meets_filter(trace, ranges))
    nodes = _merge(ranges, shown)

    open_ns = np.zeros(len(nodes), np.int64)
    np.add.at(open_ns, nodes.of_range, ranges.ends[shown] - ranges.starts[shown])
    first_ns = np.full(len(nodes), np.iinfo(np.int64).max)
    np.minimum.at(first_ns, nodes.of_range, ranges.starts[shown])
    kinds = np.zeros(len(nodes), np.int8)
    kinds[nodes.of_range] = ranges.kinds[shown]
    on_own_thread = _sum_by_node(running_sums, ranges.thread_slots.of(shown), nodes)
    # The work that other threads launched meanwhile, outside any range of their own.
    inferred = _sum_by_node(running_sums, ranges.process_slots.of(shown), nodes)

    data = {
        c.RANGE.key: names_of(trace, pa.array(nodes.name_ids, pa.int64())),
        c.CALLS.key: np.bincount(nodes.of_range, minlength=len(nodes)),
        c.RANGE_TIME.key: open_ns,
        c.INFERRED.key: inferred[c.KERNELS],
        c.FIRST.key: first_ns,
        c.DEPTH.key: nodes.depths,
        c.RANGE_KIND.key: pa.array([kind.name.lower() for kind in sorted(RangeKind)]).take(kinds),
    }
    for column in running_sums:
        data[column.key] = on_own_thread[column] + inferred[column]

    columns: tuple[c.Column, ...] = COLUMNS
    if np.any(ranges.kinds != RangeKind.ANNOTATION):
        columns += (c.RANGE_KIND,)
    table = Table.of(columns, pa.table(data), Order(c.FIRST.key))
    return Tree(table.columns, table.data, table.order, nodes.parents)


def _sum_work_by_slot(trace: Trace, ranges: Attribution, launched: Span | None, progress: Progress) -> _RunningSums:
    sums: _RunningSums = {}
    for column in (c.KERNELS, c.KERNEL_TIME, c.TRANSFERS, c.TRANSFER_TIME):
        sums[column] = np.zeros(ranges.slot_count + 1, np.int64)
    if not len(ranges.starts):
        return sums

    is_counted = "launch_start_ns IS NOT NULL"
    if launched:
        is_counted = f"launch_start_ns BETWEEN {launched.start_ns} AND {launched.end_ns - 1}"
    for table, (count_column, time_column) in _TALLIED_IN.items():
        sql = f"""SELECT {owner_sql("launch_thread")} AS owner, launch_start_ns, coalesce(gpu_ns, 0) AS gpu_ns
                  FROM {table} WHERE {is_counted}"""
        for batch in trace.batches(sql, progress):
            for slots in ranges.slots(batch["owner"].to_numpy(), batch["launch_start_ns"].to_numpy()):
                next_slots = slots + 1  # The running sum at a slot then covers only the earlier slots.
                np.add.at(sums[count_column], next_slots, 1)
                np.add.at(sums[time_column], next_slots, batch["gpu_ns"].to_numpy())
    for values in sums.values():
        np.cumsum(values, out=values)
    return sums


def _holds_work(ranges: Attribution, running_sums: _RunningSums) -> Mask:
    """Tells which ranges hold work that the filter keeps."""
    calls_before = running_sums[c.KERNELS] + running_sums[c.TRANSFERS]
    holds_work = np.zeros(len(ranges.starts), bool)
    for runs in (ranges.thread_slots, ranges.process_slots):
        holds_work |= calls_before[runs.after] > calls_before[runs.first]
    return holds_work


def _meets_filter(trace: Trace, ranges: Attribution) -> Mask:
    """Tells which ranges meet the filter themselves. None meets a filter by name, device or stream."""
    wanted = trace.filter
    meets = np.full(len(ranges.starts), not wanted.picks_work)
    if wanted.nvtx_range is not None:
        is_wanted_slot = ranges.covered(ranges.named(trace, wanted.nvtx_range))
        wanted_slots_before = np.append(0, np.cumsum(is_wanted_slot))
        meets &= wanted_slots_before[ranges.thread_slots.after] > wanted_slots_before[ranges.thread_slots.first]
    if wanted.span:
        meets &= (ranges.starts < wanted.span.end_ns) & (ranges.ends > wanted.span.start_ns)
    if wanted.pid is not None:
        processes = trace.query(f"SELECT process FROM processes WHERE pid = {wanted.pid:d}")["process"]
        meets &= np.isin(ranges.processes, processes)
    return meets


def _nest(ranges: Attribution, shown: Integers) -> tuple[Integers, Integers]:
    """Returns for each shown range the index in `shown` of its enclosing range, and its depth."""
    starts = ranges.starts[shown]
    ends = ranges.ends[shown]
    enclosing = np.full(len(shown), NO_PARENT)
    depths = np.zeros(len(shown), np.int64)
    for _owner, of_thread in groups(ranges.owners[shown]):
        # Each round peels off the outermost of the ranges that are left.
        inner = of_thread
        for depth in range(1, DEEPEST):
            is_outer = outermost(starts[inner], ends[inner])
            outer = inner[is_outer]
            inner = inner[~is_outer]
            if not len(inner):
                break
            # Ranges are in the order of their starts, so a range's parent is the last outer range before it.
            enclosing[inner] = outer[np.searchsorted(outer, inner) - 1]
            depths[inner] = depth
    return enclosing, depths


def _merge(ranges: Attribution, shown: Integers) -> _Nodes:
    """Merges the shown ranges into nodes, level by level, so that a parent is numbered before its children."""
    enclosing, depths = _nest(ranges, shown)
    name_ids = ranges.name_ids[shown]
    # `NO_PARENT` indexes the extra entry at the end, so that a range with none around it gets no parent.
    node_of_range = np.full(len(shown) + 1, NO_PARENT)
    # For each node, one of its ranges.
    examples: Indices = np.zeros(0, np.int32)
    for _depth, level in groups(depths):
        parents = node_of_range[enclosing[level]]
        order = np.lexsort((parents, name_ids[level]))
        ordered = level[order]
        begins_node = np.ones(len(level), bool)
        begins_node[1:] = (np.diff(parents[order]) != 0) | (np.diff(name_ids[ordered]) != 0)
        node_of_range[ordered] = len(examples) + np.cumsum(begins_node) - 1
        examples = np.append(examples, ordered[begins_node])
    return _Nodes(
        of_range=node_of_range[:-1],
        parents=node_of_range[enclosing[examples]],
        depths=depths[examples],
        name_ids=name_ids[examples],
    )


def _sum_by_node(running_sums: _RunningSums, runs: SlotRuns, nodes: _Nodes) -> dict[c.Column, Integers]:
    """Returns each column's sum for each node. Where a node's ranges overlap, as on two threads, a slot counts once."""
    order = np.lexsort((runs.first, nodes.of_range))
    ordered_nodes = nodes.of_range[order]
    ordered = runs.of(order)

    # Each run is made to begin where the earlier runs of its node have ended. With each node's slots moved beyond
    # those of the node before, one running maximum serves all nodes.
    offsets = ordered_nodes * len(running_sums[c.KERNELS])
    counted_until = np.maximum.accumulate(ordered.after + offsets)[:-1] - offsets[1:]
    ordered.first[1:] = np.minimum(np.maximum(ordered.first[1:], counted_until), ordered.after[1:])

    sums: dict[c.Column, Integers] = {}
    for column, sum_before in running_sums.items():
        sums[column] = np.zeros(len(nodes), np.int64)
        np.add.at(sums[column], ordered_nodes, sum_before[ordered.after] - sum_before[ordered.first])
    return sums
