"""Where each device's time went: into kernels, into copies, or into nothing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.ranks.clocks import covering, group_spans, tied_clocks, work_span
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import CACHED, Times, pieces
from cudaprof.trace.filter import LATEST_NS, Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import EVENT_TABLES, KERNELS, WORK_TABLES
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class DeviceUse:
    """How one device spent the span. The times add up to the span. Overlap counts once, as a kernel if one ran.

    The span is that of `DeviceTimes`. But if the processes' clocks are not aligned, each device has its own span.
    """

    device: int
    name: str | None
    compute_capability: str | None
    used: bool
    kernel_ns: int
    copy_ns: int
    # Without timestamps, this is not known.
    idle_ns: int | None
    # The time of the work that the filter hides.
    hidden_ns: int = 0

    @property
    def whole_ns(self) -> int:
        return self.kernel_ns + self.copy_ns + self.hidden_ns + (self.idle_ns or 0)


@dataclass(frozen=True)
class DeviceTimes:
    """How all devices spent a span."""

    # From the first GPU work of the whole trace to the last, unless the filter has a span.
    span: Span
    devices: tuple[DeviceUse, ...]


class _Intervals:
    """The times of one device's work, cut to `within` if that is given.

    `room` is the most intervals that may be added. It can be generous, since unfilled room takes no memory.
    """

    def __init__(self, room: int, within: Span | None) -> None:
        self._starts = np.empty(room, np.int64)
        self._ends = np.empty(room, np.int64)
        self._within = within
        self.count = 0

    def add(self, starts: Times, ends: Times) -> None:
        if self._within:
            starts = starts.clip(self._within.start_ns, self._within.end_ns)
            ends = ends.clip(self._within.start_ns, self._within.end_ns)
        part = slice(self.count, self.count + len(starts))
        self._starts[part] = starts
        self._ends[part] = ends
        self.count = part.stop

    def span(self) -> Span:
        """Returns the time from the first start to the last end. There must be an interval."""
        return Span(int(self._starts[: self.count].min()), int(self._ends[: self.count].max()))

    def busy_ns(self) -> int:
        """Returns the time that any interval covers."""
        if not self.count:
            return 0
        starts = self._starts[: self.count]
        ends = self._ends[: self.count]
        # Which start goes with which end changes nothing that is covered, so both may be sorted in place.
        starts.sort(kind="stable")  # Quickest on what is nearly sorted.
        ends.sort(kind="stable")

        # The gaps are then where a start comes after the end before it.
        next_starts = starts[1:]
        gaps_ns = 0
        for part in pieces(len(next_starts), CACHED):
            gaps_ns += int(np.maximum(next_starts[part] - ends[part], 0).sum())
        return int(ends[-1] - starts[0]) - gaps_ns


def device_times(trace: Trace, progress: Progress) -> DeviceTimes:
    return trace.small_results.recall(device_times, lambda: _device_times(trace, progress))


def digest(trace: Trace, progress: Progress) -> dict[str, Any]:
    """Returns what this module works out from the events of a whole trace, to be stored as JSON."""
    return {"times": asdict(device_times(trace, progress))}


def adopt_digest(trace: Trace, stored: dict[str, Any]) -> None:
    """Takes over what `digest` returned, so that the events need not be read."""
    devices = tuple(DeviceUse(**use) for use in stored["times"]["devices"])
    times = DeviceTimes(Span(**stored["times"]["span"]), devices)
    trace.results.recall(device_times, lambda: times)


def _device_times(trace: Trace, progress: Progress) -> DeviceTimes:
    wanted = trace.filter
    work_count = trace.whole.query("SELECT count(*) FROM work", progress)[0][0].as_py()
    work: dict[int, _Intervals] = defaultdict(lambda: _Intervals(work_count, within=wanted.span))

    # By device: the time in the kernels that the filter keeps, and then in all the work that it keeps.
    _add_work(trace, [KERNELS.name], work, progress)
    kernel_ns = _busy_by_device(work)
    _add_work(trace, [table for table in WORK_TABLES if table != KERNELS.name], work, progress)
    kept_ns = _busy_by_device(work)
    span = _span(trace, work.values(), progress)
    own_spans = _spans_by_own_clock(trace, progress)

    # By device: the time in any work, since what the filter hides is no idle time.
    busy_ns = kept_ns
    hides_work_in_span = wanted != Filter(span=wanted.span, device=wanted.device)
    if hides_work_in_span:
        work = defaultdict(lambda: _Intervals(work_count, within=span))
        for device, own_span in own_spans.items():
            work[device] = _Intervals(work_count, within=own_span)
        _add_work(trace.whole, WORK_TABLES, work, progress)
        busy_ns = _busy_by_device(work)

    uses = []
    sql = "SELECT device, name, major || '.' || minor AS compute_capability FROM devices ORDER BY device"
    for row in trace.query(sql).to_pylist():
        device = row["device"]
        if wanted.device not in (None, device):
            continue
        idle_ns = None
        if Need.TIMESTAMPS in trace.offers:
            idle_ns = own_spans.get(device, span).duration_ns - busy_ns.get(device, 0)
        use = DeviceUse(
            **row,
            used=device in kept_ns,
            kernel_ns=kernel_ns.get(device, 0),
            copy_ns=kept_ns.get(device, 0) - kernel_ns.get(device, 0),
            idle_ns=idle_ns,
            hidden_ns=busy_ns.get(device, 0) - kept_ns.get(device, 0),
        )
        uses.append(use)
    return DeviceTimes(span, tuple(uses))


def _busy_by_device(work: dict[int, _Intervals]) -> dict[int, int]:
    return {device: intervals.busy_ns() for device, intervals in work.items()}


def _add_work(trace: Trace, tables: Iterable[str], work: dict[int, _Intervals], progress: Progress) -> None:
    """Adds the rows of these tables to `work`, by device. A device whose work has no times gets an empty entry.

    Work whose device is not known goes under -1.
    """
    for table in tables:
        for batch in trace.batches(f"SELECT coalesce(device, -1) AS device, start_ns, end_ns FROM {table}", progress):
            batch_devices = batch["device"].unique().to_pylist()
            timed = batch
            if any(column.null_count for column in batch.columns):
                timed = batch.drop_null()
            devices, starts, ends = (column.to_numpy() for column in timed.columns)
            if len(batch_devices) == 1:
                work[batch_devices[0]].add(starts, ends)
                continue
            for device in batch_devices:
                is_on_device = devices == device
                work[device].add(starts[is_on_device], ends[is_on_device])


def _spans_by_own_clock(trace: Trace, progress: Progress) -> dict[int, Span]:
    """Returns each device's span, or an empty dict if all processes' clocks are aligned.

    Clocks are *tied* if their times can be compared. The span of each group of tied clocks begins with that group's
    first work, and is as long as the longest group worked.
    """
    if len(tied_clocks(trace, progress)) < 2:
        return {}
    groups = group_spans(trace.whole, progress)
    longest_ns = max((span.duration_ns for _, span in groups), default=0)
    wanted = trace.filter.span or Span(-LATEST_NS, LATEST_NS)
    span_of_process = {}
    for group, span in groups:
        start_ns = max(span.start_ns, wanted.start_ns)
        end_ns = min(span.start_ns + longest_ns, wanted.end_ns)
        span_of_process.update(dict.fromkeys(group.processes, Span(start_ns, max(start_ns, end_ns))))

    pairs = trace.whole.query("SELECT DISTINCT device, process FROM work WHERE end_ns IS NOT NULL", progress)
    spans_of_device = defaultdict(set)
    for pair in pairs.to_pylist():
        spans_of_device[pair["device"]].add(span_of_process[pair["process"]])
    # Files that do not name their hosts may give one device to several clocks.
    return {device: covering(spans) for device, spans in spans_of_device.items()}


def _span(trace: Trace, kept_work: Iterable[_Intervals], progress: Progress) -> Span:
    """Returns the span that the devices' times add up to."""
    work = _whole_work_span(trace, kept_work, progress) or Span(0, 0)
    wanted = trace.filter.span
    if not wanted:
        return work

    # Where the filter's span is open, the GPU work bounds it. A bound that is given is cut to the recording.
    recorded = extent(trace.whole, EVENT_TABLES, progress) or work
    start_ns = work.start_ns
    if wanted.start_ns != -LATEST_NS:
        recording_start_ns = min(recorded.start_ns, 0)  # It begins at 0, unless some event is earlier.
        start_ns = max(wanted.start_ns, recording_start_ns)
    end_ns = work.end_ns
    if wanted.end_ns != LATEST_NS:
        end_ns = min(wanted.end_ns, recorded.end_ns)
    return Span(start_ns, max(start_ns, end_ns))


def _whole_work_span(trace: Trace, kept_work: Iterable[_Intervals], progress: Progress) -> Span | None:
    """Returns the span of the whole trace's GPU work. With one clock and no filter, that needs no further query."""
    if trace.filter or len(tied_clocks(trace, progress)) > 1:
        return work_span(trace.whole, progress)
    spans = [intervals.span() for intervals in kept_work if intervals.count]
    return covering(spans) if spans else None
