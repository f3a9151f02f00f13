"""Where each device's time went: into kernels, into copies, or into nothing."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.ranks.clocks import covering, group_spans, tied_clocks, work_span
from cudaprof.analysis.summary.busy import Busy, busy_times
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import LATEST_NS, Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.stretches import ALL_TIME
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
    kept = busy_times(trace, defaultdict(lambda: wanted.span or ALL_TIME), progress)
    span = _span(trace, kept.values(), progress)
    own_spans = _spans_by_own_clock(trace, progress)

    # By device: the time in any work, since what the filter hides is no idle time.
    busy_ns = {device: busy.any_ns for device, busy in kept.items()}
    hides_work_in_span = wanted != Filter(span=wanted.span, device=wanted.device)
    if hides_work_in_span and wanted.span:
        within = defaultdict(lambda: span, own_spans)
        in_span = filtered(trace, Filter(span=wanted.span), progress)
        busy_ns = {device: busy.any_ns for device, busy in busy_times(in_span, within, progress).items()}
    elif hides_work_in_span:
        busy_ns = {use.device: use.kernel_ns + use.copy_ns for use in device_times(trace.whole, progress).devices}

    uses = []
    sql = "SELECT device, name, major || '.' || minor AS compute_capability FROM devices ORDER BY device"
    for row in trace.query(sql).to_pylist():
        device = row["device"]
        if wanted.device not in (None, device):
            continue
        idle_ns = None
        if Need.TIMESTAMPS in trace.offers:
            idle_ns = own_spans.get(device, span).duration_ns - busy_ns.get(device, 0)
        busy = kept.get(device, Busy())
        use = DeviceUse(
            **row,
            used=device in kept,
            kernel_ns=busy.kernel_ns,
            copy_ns=busy.any_ns - busy.kernel_ns,
            idle_ns=idle_ns,
            hidden_ns=busy_ns.get(device, 0) - busy.any_ns,
        )
        uses.append(use)
    return DeviceTimes(span, tuple(uses))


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


def _span(trace: Trace, kept_work: Iterable[Busy], progress: Progress) -> Span:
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


def _whole_work_span(trace: Trace, kept_work: Iterable[Busy], progress: Progress) -> Span | None:
    """Returns the span of the whole trace's GPU work. With one clock and no filter, that needs no further query."""
    if trace.filter or len(tied_clocks(trace, progress)) > 1:
        return work_span(trace.whole, progress)
    spans = [busy.span for busy in kept_work if busy.span]
    return covering(spans) if spans else None
