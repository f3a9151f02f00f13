"""Where the time went: each device's kernels, copies and idle time, and the total of each name."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.extent import extent
from cudaprof.analysis.labels import COPY_LABEL, MEMSET_LABEL, labels
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.arrays import Times, groups, pieces
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.memory import remembered
from cudaprof.trace.names import NameStyle
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace

_Intervals = tuple[list[Times], list[Times]]


@dataclass(frozen=True)
class DeviceUse:
    """The three times add up to the span. Work that overlaps counts once, and as a kernel if one ran."""

    device: int
    name: str | None
    compute_capability: str | None
    used: bool
    kernel_ns: int
    copy_ns: int
    idle_ns: int


@dataclass(frozen=True)
class DeviceTimes:
    """The span runs from the first GPU work of the whole trace to the last, unless the filter names another."""

    span: Span
    devices: tuple[DeviceUse, ...]


@remembered
def totals_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """The summary's first columns, which are much quicker to have than its medians."""
    data = trace.query(
        """WITH labelled AS (
                SELECT label, kind, calls, timed, total_ns FROM grouped JOIN kernel_labels USING (name_id)
                UNION ALL SELECT name_id, kind, calls, timed, total_ns FROM grouped WHERE kind != 'kernel')
            SELECT name, kind, sum(calls)::BIGINT AS calls, sum(total_ns)::BIGINT AS total_ns,
                   sum(total_ns) / sum(timed) AS mean_ns
            FROM labelled JOIN labels USING (label) GROUP BY ALL ORDER BY name""",
        progress,
        {"grouped": _totals(trace, progress)} | labels(trace, style).tables,
    )
    return Table.of((c.NAME, c.KIND, c.CALLS, c.TOTAL, c.MEAN), data, Order(c.TOTAL.key, descending=True))


def _totals(trace: Trace, progress: Progress) -> pa.Table:
    """Of each kernel's name id, and each transfer's label."""
    sums = "count(*) AS calls, count(gpu_ns) AS timed, sum(gpu_ns)::BIGINT AS total_ns"
    sql = f"""SELECT 'kernel' AS kind, name_id, {sums} FROM kernels GROUP BY ALL
              UNION ALL SELECT 'memcopy', {COPY_LABEL}, {sums} FROM memcopies GROUP BY ALL
              UNION ALL SELECT 'memset', {MEMSET_LABEL}, {sums} FROM memsets HAVING calls > 0"""
    unfiltered = trace if trace.filter else trace.whole
    return unfiltered.memory.recall(_totals, lambda: trace.query(sql, progress))


@remembered
def device_times(trace: Trace, progress: Progress) -> DeviceTimes:
    kernels, copies = _read(trace, ("kernels",), progress), _read(trace, WORK_TABLES[1:], progress)
    used = kernels.keys() | copies.keys()
    span = _span(trace, [*kernels.values(), *copies.values()], progress)
    known = "SELECT device, name, major || '.' || minor AS compute_capability FROM devices ORDER BY device"
    devices = []
    for device in trace.query(known).to_pylist():
        own = kernels.pop(device["device"], ([], []))
        kernel_ns = _busy_ns(own, span)
        for parts, more in zip(own, copies.pop(device["device"], ([], [])), strict=True):
            parts += more
        busy_ns = _busy_ns(own, span)
        device |= {"kernel_ns": kernel_ns, "copy_ns": busy_ns - kernel_ns, "idle_ns": span.duration_ns - busy_ns}
        if trace.filter.device in (None, device["device"]):
            devices.append(DeviceUse(used=device["device"] in used, **device))
    return DeviceTimes(span, tuple(devices))


def _read(trace: Trace, tables: tuple[str, ...], progress: Progress) -> dict[int, _Intervals]:
    found: dict[int, _Intervals] = {}
    for table in tables:
        for batch in trace.batches(f"SELECT coalesce(device, -1), start_ns, end_ns FROM {table}", progress):
            timed = batch.drop_null()
            devices, *times = (column.to_numpy() for column in timed.columns)
            several = len(present := batch[0].unique().to_pylist()) > 1
            for device in present:
                found.setdefault(device, ([], []))
            for device, members in groups(devices) if several else [(present[0], slice(None))] * bool(len(timed)):
                for parts, values in zip(found[device], times, strict=True):
                    parts.append(values[members])
    return found


def _span(trace: Trace, intervals: list[_Intervals], progress: Progress) -> Span:
    if trace.filter:
        work = extent(trace.whole, WORK_TABLES, progress) or Span(0, 0)
    else:
        starts, ends = ([part for each in intervals for part in each[side]] for side in (0, 1))
        work = Span(min((int(p.min()) for p in starts), default=0), max((int(p.max()) for p in ends), default=0))
    wanted = trace.filter.span or Span(-LATEST_NS, LATEST_NS)
    start_ns = min(work.start_ns, wanted.end_ns) if wanted.start_ns == -LATEST_NS else wanted.start_ns
    return Span(start_ns, max(work.end_ns, start_ns) if wanted.end_ns == LATEST_NS else wanted.end_ns)


def _busy_ns(intervals: _Intervals, span: Span) -> int:
    """With starts and ends each sorted by itself, the gaps are where a start comes after the end before it."""
    for parts in intervals:
        parts[:] = [np.concatenate([*parts, np.zeros(0, np.int64)])]
        parts[0].sort(kind="stable")  # Quickest on what is nearly sorted.
        parts[0].clip(span.start_ns, span.end_ns, out=parts[0])
    (starts,), (ends,) = intervals
    gaps = sum(int(np.maximum(starts[1:][part] - ends[part], 0).sum()) for part in pieces(len(starts) - 1))
    return int(ends[-1] - starts[0]) - gaps if len(starts) else 0
