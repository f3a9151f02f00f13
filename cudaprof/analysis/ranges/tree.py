"""The NVTX tree: each range's CPU time, and the GPU work launched inside it."""

import numpy as np
import pyarrow as pa

from cudaprof.analysis.ranges.attribution import RANGE_KINDS, Attribution, attribution, owner_sql
from cudaprof.analysis.steps.annotations import without_numbers
from cudaprof.analysis.timeline.rows import outermost
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, groups
from cudaprof.trace.filter import Span
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

COLUMNS = (
    *(c.RANGE, c.CALLS, c.RANGE_TIME, c.KERNELS, c.KERNEL_TIME, c.INFERRED),
    *(c.TRANSFERS, c.TRANSFER_TIME, c.FIRST, c.DEPTH),
)
# A pop forgotten in a loop nests without end. Ranges deeper than this are listed side by side.
DEEPEST = 64
UNNAMED = "(unnamed)"
_TALLIES = (c.KERNELS.key, c.KERNEL_TIME.key, c.TRANSFERS.key, c.TRANSFER_TIME.key)


def range_totals(trace: Trace, launched: Span | None, progress: Progress) -> dict[str, tuple[int, int]]:
    """The kernels and their time in each annotation that has any, by its path.

    Names that differ only in a number are merged if each occurs once, as those of steps do. `layer 3` stays itself.
    """
    tree = ranges_table(trace, NameStyle.FULL, progress, launched)
    paths: list[str] = []
    found: dict[str, tuple[int, int]] = {}
    for row, parent in zip(tree.data.to_pylist(), tree.parents.tolist(), strict=True):
        above = paths[parent] if parent >= 0 else ""
        if row.get("kind", "annotation") != "annotation":
            paths.append(above)
            continue
        name = without_numbers(row["name"]) if row["calls"] == 1 and "#" not in above else row["name"]
        paths.append(f"{above} › {name}" if above else name)
        if row["kernels"]:
            kernels, ns = found.get(paths[-1], (0, 0))
            found[paths[-1]] = kernels + row["kernels"], ns + row["kernel_ns"]
    return found


def ranges_table(trace: Trace, style: NameStyle, progress: Progress, launched: Span | None = None) -> Tree:
    ranges = attribution(trace, progress)
    before = _tally(trace, ranges, launched, progress)
    shown = _shown(trace, ranges, before)
    nodes, parents, depths, name_ids = _merge(ranges, shown)
    count, members = len(parents), np.flatnonzero(shown)

    own, inferred = (
        _sum_once(before, slots[:, members], nodes, count) for slots in (ranges.own_slots, ranges.inferred_slots)
    )
    open_ns, first_ns = np.zeros(count, np.int64), np.full(count, np.iinfo(np.int64).max)
    np.add.at(open_ns, nodes, (ranges.ends - ranges.starts)[members])
    np.minimum.at(first_ns, nodes, ranges.starts[members])
    data = dict(zip(_TALLIES, own + inferred, strict=True)) | {
        "name": range_names(trace, pa.array(name_ids, pa.int64())),
        "calls": np.bincount(nodes, minlength=count),
        "range_ns": open_ns,
        "inferred_kernels": inferred[0],
        "first_ns": first_ns,
        "depth": depths,
    }
    kinds = np.zeros(count, np.int8)
    kinds[nodes] = ranges.kinds[members]
    data["kind"] = pa.array(RANGE_KINDS).take(kinds)
    table = Table.of((*COLUMNS, *[c.RANGE_KIND] * bool(ranges.kinds.any())), pa.table(data), Order(c.FIRST.key))
    return Tree(table.columns, table.data, table.order, parents)


def range_names(trace: Trace, name_ids: pa.Array) -> pa.Array:
    """For API functions too."""
    numbered = pa.table({"name_id": name_ids, "place": np.arange(len(name_ids))})
    sql = f"SELECT coalesce(name, '{UNNAMED}') FROM numbered LEFT JOIN names USING (name_id) ORDER BY place"
    return trace.query(sql, given={"numbered": numbered})[0].combine_chunks()


def _tally(trace: Trace, ranges: Attribution, launched: Span | None, progress: Progress) -> Integers:
    """For each of `_TALLIES`, its sum over all slots before each slot."""
    tallies = np.zeros((len(_TALLIES), ranges.slot_count + 1), np.int64)
    if len(ranges.starts):
        launches = f"SELECT {owner_sql('launch_thread')}, launch_start_ns, coalesce(gpu_ns, 0)"
        when = f"BETWEEN {launched.start_ns} AND {launched.end_ns - 1}" if launched else "IS NOT NULL"
        for row, table in ((0, "kernels"), (2, "memcopies"), (2, "memsets")):
            for batch in trace.batches(f"{launches} FROM {table} WHERE launch_start_ns {when}", progress):
                owners, times, durations = (column.to_numpy() for column in batch.columns)
                for slots in ranges.slots(owners, times) + 1:
                    np.add.at(tallies[row], slots, 1)
                    np.add.at(tallies[row + 1], slots, durations)
    for tally in tallies:  # All at once would hold the UI thread up.
        np.cumsum(tally, out=tally)
    return tallies


def _shown(trace: Trace, ranges: Attribution, before: Integers) -> Mask:
    """Ranges that hold work which the filter keeps; unless it picks work by name or place, all that meet it too."""
    calls = before[0] + before[2]
    holds_work = sum(calls[after] - calls[first] for first, after in (ranges.own_slots, ranges.inferred_slots)) > 0
    wanted = trace.filter
    meets = np.full(len(ranges.starts), not wanted.picks_work)
    if wanted.nvtx_range is not None:
        inside = np.append(0, np.cumsum(ranges.covered(ranges.named(trace, wanted.nvtx_range))))
        meets &= inside[ranges.own_slots[1]] > inside[ranges.own_slots[0]]
    if wanted.span:
        meets &= (ranges.starts < wanted.span.end_ns) & (ranges.ends > wanted.span.start_ns)
    if wanted.pid is not None:
        processes = trace.query(f"SELECT process FROM processes WHERE pid = {wanted.pid:d}")["process"]
        meets &= np.isin(ranges.processes, processes)
    return np.asarray(meets | holds_work)


def _merge(ranges: Attribution, shown: Mask) -> tuple[Integers, Integers, Integers, Integers]:
    """The node of each shown range, and each node's parent, depth and name."""
    members = np.flatnonzero(shown)
    starts, ends, name_ids = ranges.starts[members], ranges.ends[members], ranges.name_ids[members]
    enclosing, depths = np.full(len(members), -1), np.zeros(len(members), np.int64)
    for _, rest in groups(ranges.owners[members]):
        for depth in range(1, DEEPEST):
            outer = outermost(starts[rest], ends[rest])
            above, rest = rest[outer], rest[~outer]
            if not len(rest):
                break
            enclosing[rest], depths[rest] = above[np.searchsorted(above, rest) - 1], depth

    nodes = np.full(len(members) + 1, -1)  # The last stands for no range.
    found = [np.zeros((3, 0), np.int64)]
    for depth, level in groups(depths):
        traits = np.stack([nodes[enclosing[level]], np.full(len(level), depth), name_ids[level]])
        order = np.lexsort(traits)
        is_new = np.append(True, np.any(np.diff(traits[:, order]) != 0, axis=0))
        nodes[level[order]] = sum(part.shape[1] for part in found) + np.cumsum(is_new) - 1
        found.append(traits[:, order[is_new]])
    parents, node_depths, node_names = np.concatenate(found, axis=1)
    return nodes[:-1], parents, node_depths, node_names


def _sum_once(before: Integers, slots: Integers, nodes: Integers, count: int) -> Integers:
    """Each node's tallies. Where its ranges overlap, as on two threads, a slot still counts once."""
    order = np.lexsort((slots[0], nodes))
    apart = nodes[order] * before.shape[1]
    first, after = slots[:, order] + apart
    first[1:] = np.minimum(np.maximum(first[1:], np.maximum.accumulate(after)[:-1]), after[1:])
    sums = np.zeros((len(before), count), np.int64)
    for total, tally in zip(sums, before, strict=True):
        np.add.at(total, nodes[order], tally[after - apart] - tally[first - apart])
    return sums
