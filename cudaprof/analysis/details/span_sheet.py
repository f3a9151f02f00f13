"""The sheet of a span of time: its GPU work summed up by kernel, by range and by line.

Work that reaches out of the span counts with the part inside. Work that overlaps counts once for each piece.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.stacks import line_key, stacks_of
from cudaprof.analysis.details.lookup import MOST_LISTED, WITH_LABELS, WORK_NAME
from cudaprof.analysis.details.sheet import Cell, Entry, Link, Section, Sheet
from cudaprof.analysis.details.stack_entries import place_of
from cudaprof.analysis.events.labels import labels, names_of
from cudaprof.analysis.ranges.attribution import Attribution, RangeKind, attribution_within, owner_sql
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, counted, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

_SUMS = "count(*) AS count, sum(inside_ns)::BIGINT AS inside_ns"


@dataclass(frozen=True)
class _Sum:
    name: str
    count: int
    inside_ns: int
    link: Link | None


def span_sheet(trace: Trace, span: Span, title: str, style: NameStyle, progress: Progress) -> Sheet:
    """Sums up the work that the trace's filter keeps. `title` says what the span is, such as "Step 3"."""
    title = f"{title}: {duration(span.duration_ns)}"
    by_name = _by_name(trace, span, style, progress)
    if not by_name:
        return Sheet(title, note="No GPU work ran in it. A click on the GPU's empty lane tells why.")
    work_ns = sum(row.inside_ns for row in by_name)
    count = sum(row.count for row in by_name)
    sections = [
        _section(f"By {trace.terms.work}", by_name, work_ns, Unit.NAME),
        _section("By range", _by_range(trace, span, progress), work_ns),
        _section("By line", _by_line(trace, span, progress), work_ns),
    ]
    title += f", with {duration(work_ns)} of GPU time in {counted(count, 'call')}"
    return Sheet(title, [section for section in sections if section.entries])


def _work_in(trace: Trace, span: Span) -> str:
    """Returns a subquery of the work that overlaps the span, with the column `inside_ns`."""
    inside_ns = f"least(end_ns, {span.end_ns}) - greatest(start_ns, {span.start_ns})"
    return f"(SELECT *, {inside_ns} AS inside_ns FROM {trace.rows_during('work', span)})"


def _section(title: str, sums: Iterable[_Sum], work_ns: int, name_unit: Unit = Unit.TEXT) -> Section:
    entries = []
    for row in sorted(sums, key=lambda row: (-row.inside_ns, row.name))[:MOST_LISTED]:
        share = Cell(100 * row.inside_ns / max(work_ns, 1), Unit.PERCENT)
        cells = (Cell(row.name, name_unit), Cell(row.inside_ns, Unit.DURATION), share, Cell(row.count, Unit.COUNT))
        entries.append(Entry(cells, row.link))
    return Section((title, "GPU time", "Share", "Count"), entries, main_column=0)


def _by_name(trace: Trace, span: Span, style: NameStyle, progress: Progress) -> list[_Sum]:
    by_id = f"""SELECT kind, name_id, direction, min(start_ns) AS first_ns, {_SUMS}
                FROM {_work_in(trace, span)} GROUP BY ALL"""
    sql = f"""SELECT {WORK_NAME} AS name, sum(count)::BIGINT AS count, sum(inside_ns)::BIGINT AS inside_ns,
                     min(first_ns) AS first_ns
              FROM ({by_id}) work {WITH_LABELS} GROUP BY ALL"""
    sums = []
    for row in trace.query(sql, progress, labels(trace, style).tables).to_pylist():
        target = Target(EventKind.WORK, {"name": row["name"]}, from_ns=row["first_ns"])
        sums.append(_Sum(row["name"], row["count"], row["inside_ns"], target))
    return sums


def _by_line(trace: Trace, span: Span, progress: Progress) -> list[_Sum]:
    """Sums up by the user's innermost line. It returns nothing if no work has one."""
    stacks = stacks_of(trace, progress)
    rows_of_line = defaultdict(list)
    sql = f"SELECT stack_id, {_SUMS} FROM {_work_in(trace, span)} GROUP BY ALL ORDER BY inside_ns DESC"
    for row in trace.query(sql, progress).to_pylist():
        rows_of_line[line_key(stacks.site(row["stack_id"]))].append(row)

    sums = []
    for rows in rows_of_line.values():
        count = sum(row["count"] for row in rows)
        inside_ns = sum(row["inside_ns"] for row in rows)
        if place := place_of(stacks, rows[0]["stack_id"]):
            sums.append(_Sum(place.text, count, inside_ns, place.link))
        else:
            sums.append(_Sum("(no line)", count, inside_ns, None))
    return sums if any(row.link for row in sums) else []


def _by_range(trace: Trace, span: Span, progress: Progress) -> list[_Sum]:
    """Sums up by the annotations and operators that the work was launched in. A range includes those within it.

    `Attribution` cuts time into *slots*, so the work is summed up by slot and never compared with a range.
    """
    work = _work_in(trace, span)
    sql = f"SELECT min(launch_start_ns) AS start_ns, max(launch_start_ns) + 1 AS end_ns FROM {work}"
    launching = Span(**trace.query(sql, progress).to_pylist()[0])
    if launching.start_ns is None:
        return []
    ranges = attribution_within(trace, launching, progress)
    listed = np.flatnonzero(ranges.kinds != RangeKind.PYTHON)
    if not len(listed):
        return []

    counts = np.zeros(ranges.slot_count, np.int64)
    times_ns = np.zeros(ranges.slot_count, np.int64)
    sql = f"""SELECT {owner_sql("launch_thread")} AS owner, launch_start_ns, inside_ns FROM {work}
              WHERE launch_start_ns IS NOT NULL"""
    for batch in trace.batches(sql, progress):
        for slots in ranges.slots(batch["owner"].to_numpy(), batch["launch_start_ns"].to_numpy()):
            np.add.at(counts, slots, 1)
            np.add.at(times_ns, slots, batch["inside_ns"].to_numpy())
    return _sums_of_ranges(trace, ranges, listed, counts, times_ns, progress)


def _sums_of_ranges(
    trace: Trace, ranges: Attribution, listed: Integers, counts: Integers, times_ns: Times, progress: Progress
) -> list[_Sum]:
    """Adds up the amounts of the slots for the names of the `listed` ranges that hold most time."""
    # A plain sum counts work twice where a name nests or several threads share it, so it only picks the names.
    time_before_slot_ns = np.append(0, np.cumsum(times_ns))
    rough_ns = sum(
        time_before_slot_ns[runs.after] - time_before_slot_ns[runs.first]
        for runs in (ranges.thread_slots, ranges.process_slots)
    )
    by_name = pa.table({"name_id": ranges.name_ids[listed], "ns": np.asarray(rough_ns)[listed]})
    totals = by_name.group_by("name_id").aggregate([("ns", "sum")]).sort_by([("ns_sum", "descending")])
    name_ids = totals["name_id"][:MOST_LISTED].combine_chunks()

    sums = []
    for name_id, name in zip(name_ids.to_pylist(), names_of(trace, name_ids).to_pylist(), strict=True):
        progress.check()
        is_named = ranges.name_ids == name_id
        is_covered = ranges.covered(is_named)
        if count := int(counts[is_covered].sum()):
            target = Target(EventKind.RANGE, {"name": name}, from_ns=int(ranges.starts[is_named].min()))
            sums.append(_Sum(name, count, int(times_ns[is_covered].sum()), target))
    return sums
