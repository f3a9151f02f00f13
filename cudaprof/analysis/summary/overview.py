"""Where the time went: each device's kernels, copies and idle time, and the total of each name."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, STATED_WORK, labels
from cudaprof.analysis.ranks.clocks import covering, group_spans, tied_clocks, work_span
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times, pieces
from cudaprof.trace.filter import LATEST_NS, Filter, Span
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import EVENT_TABLES, WORK_TABLES
from cudaprof.trace.trace import Trace

_CACHED = 1 << 15
_TOTALS = pa.schema([("kind", pa.string()), *((key, pa.int64()) for key in ("name_id", "calls", "timed", "total_ns"))])


class _Intervals:
    """Has room for `most`. What is never filled takes no memory."""

    def __init__(self, most: int) -> None:
        self.starts, self.ends, self.count = np.empty(most, np.int64), np.empty(most, np.int64), 0

    def add(self, starts: Times, ends: Times) -> None:
        part = slice(self.count, self.count + len(starts))
        self.starts[part], self.ends[part], self.count = starts, ends, part.stop

    def busy_ns(self, within: Span | None) -> int:
        """With starts and ends each sorted by itself, the gaps are where a start comes after the end before it."""
        starts, ends = self.starts[: self.count], self.ends[: self.count]
        for times in (starts, ends):
            times.sort(kind="stable")  # Quickest on what is nearly sorted.
            if within:
                times.clip(within.start_ns, within.end_ns, out=times)
        parts = pieces(self.count - 1, _CACHED)
        gaps = sum(int(np.maximum(starts[1:][part] - ends[part], 0).sum()) for part in parts)
        return int(ends[-1] - starts[0]) - gaps if self.count else 0


@dataclass(frozen=True)
class DeviceUse:
    """The times add up to the span. Overlap counts once, as a kernel if one ran. `hidden_ns` is what a filter hides.

    Without a clock, idle time is not known. Where clocks are not aligned, each device has the span by its own.
    """

    device: int
    name: str | None
    compute_capability: str | None
    used: bool
    kernel_ns: int
    copy_ns: int
    idle_ns: int | None
    hidden_ns: int = 0

    @property
    def whole_ns(self) -> int:
        return self.kernel_ns + self.copy_ns + self.hidden_ns + (self.idle_ns or 0)


@dataclass(frozen=True)
class DeviceTimes:
    """The span runs from the first GPU work of the whole trace to the last, unless the filter names another."""

    span: Span
    devices: tuple[DeviceUse, ...]


@remembered
def totals_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """The summary's first columns, which are much quicker to have than its medians."""
    data = trace.query(
        f"""WITH labelled AS (
                SELECT label, calls, timed, total_ns FROM grouped JOIN kernel_labels USING (name_id)
                UNION ALL SELECT name_id, calls, timed, total_ns FROM grouped WHERE kind != 'kernel'
                UNION ALL SELECT label, calls, calls * (total_ns IS NOT NULL)::INTEGER, total_ns FROM {STATED_WORK})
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
    return trace.small_results.recall(_totals, lambda: trace.query(sql, progress))


def digest(trace: Trace, progress: Progress) -> dict[str, Any]:
    """What this module works out from the events of a whole trace, for JSON."""
    return {"totals": _totals(trace, progress).to_pylist(), "times": asdict(device_times(trace, progress))}


def adopt_digest(trace: Trace, known: dict[str, Any]) -> None:
    totals = pa.Table.from_pylist(known["totals"], _TOTALS)
    times = DeviceTimes(Span(**known["times"]["span"]), tuple(DeviceUse(**use) for use in known["times"]["devices"]))
    trace.results.recall(_totals, lambda: totals)
    trace.results.recall(device_times, lambda: times)


def device_times(trace: Trace, progress: Progress) -> DeviceTimes:
    return trace.small_results.recall(device_times, lambda: _device_times(trace, progress))


def _device_times(trace: Trace, progress: Progress) -> DeviceTimes:
    most = trace.whole.query("SELECT count(*) FROM work", progress)[0][0].as_py()
    found: dict[int, _Intervals] = defaultdict(lambda: _Intervals(most))
    _read(trace, WORK_TABLES[:1], found, progress)
    kernel_ns = {device: own.busy_ns(trace.filter.span) for device, own in found.items()}
    _read(trace, WORK_TABLES[1:], found, progress)
    busy_ns = {device: own.busy_ns(trace.filter.span) for device, own in found.items()}
    span = _span(trace, [own for own in found.values() if own.count], progress)
    spans = _spans_by_own_clock(trace, progress)
    used = set(found)
    all_ns = busy_ns
    if trace.filter != Filter(trace.filter.span, trace.filter.device):
        found.clear()
        _read(trace.whole, WORK_TABLES, found, progress)
        all_ns = {device: intervals.busy_ns(spans.get(device, span)) for device, intervals in found.items()}
    known = "SELECT device, name, major || '.' || minor AS compute_capability FROM devices ORDER BY device"
    devices = []
    for device in trace.query(known).to_pylist():
        kernels, busy, every = (times.get(device["device"], 0) for times in (kernel_ns, busy_ns, all_ns))
        device |= {"kernel_ns": kernels, "copy_ns": busy - kernels, "hidden_ns": every - busy}
        device["idle_ns"] = spans.get(device["device"], span).duration_ns - every if trace.has_clock else None
        if trace.filter.device in (None, device["device"]):
            devices.append(DeviceUse(used=device["device"] in used, **device))
    return DeviceTimes(span, tuple(devices))


def _read(trace: Trace, tables: tuple[str, ...], found: dict[int, _Intervals], progress: Progress) -> None:
    for table in tables:
        for batch in trace.batches(f"SELECT coalesce(device, -1), start_ns, end_ns FROM {table}", progress):
            present = batch[0].unique().to_pylist()
            timed = batch.drop_null() if any(column.null_count for column in batch.columns) else batch
            devices, starts, ends = (column.to_numpy() for column in timed.columns)
            for device in present:
                own = devices == device if len(present) > 1 else slice(None)
                found[device].add(starts[own], ends[own])


def _spans_by_own_clock(trace: Trace, progress: Progress) -> dict[int, Span]:
    """Returns each device's span if the clocks are not all aligned, and otherwise nothing.

    Each group of tied clocks counts from its own first work, for as long as the longest group worked.
    """
    if len(tied_clocks(trace, progress)) < 2:
        return {}
    groups = group_spans(trace.whole, progress)
    longest_ns = max((span.duration_ns for _, span in groups), default=0)
    wanted = trace.filter.span or Span(-LATEST_NS, LATEST_NS)
    of_process = {}
    for group, span in groups:
        start_ns = max(span.start_ns, wanted.start_ns)
        end_ns = min(span.start_ns + longest_ns, wanted.end_ns)
        of_process.update(dict.fromkeys(group.processes, Span(start_ns, max(start_ns, end_ns))))
    users = trace.whole.query("SELECT DISTINCT device, process FROM work WHERE end_ns IS NOT NULL", progress)
    of_device = defaultdict(set)
    for user in users.to_pylist():
        of_device[user["device"]].add(of_process[user["process"]])
    # Files that do not name their hosts may give one device to several clocks.
    return {device: covering(spans) for device, spans in of_device.items()}


def _span(trace: Trace, intervals: list[_Intervals], progress: Progress) -> Span:
    if trace.filter or len(tied_clocks(trace, progress)) > 1:
        work = work_span(trace.whole, progress) or Span(0, 0)
    else:
        firsts, lasts = [int(own.starts[0]) for own in intervals], [int(own.ends[own.count - 1]) for own in intervals]
        work = Span(min(firsts, default=0), max(lasts, default=0))
    if not (wanted := trace.filter.span):
        return work
    # An open end reaches as far as the GPU work, and no end further than the recording.
    recorded = extent(trace.whole, EVENT_TABLES, progress) or work
    start_ns = work.start_ns if wanted.start_ns == -LATEST_NS else max(wanted.start_ns, min(recorded.start_ns, 0))
    end_ns = work.end_ns if wanted.end_ns == LATEST_NS else min(wanted.end_ns, recorded.end_ns)
    return Span(start_ns, max(start_ns, end_ns))
