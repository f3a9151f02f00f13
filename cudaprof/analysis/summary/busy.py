"""How long each device was busy. The work is read stretch by stretch, so a run of any length fits in memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from cudaprof.analysis.ranks.clocks import covering
from cudaprof.system.progress import Progress
from cudaprof.system.threads import allowed_cores, map_ahead
from cudaprof.trace.arrays import Mask, Times
from cudaprof.trace.declaration import WORK
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.stretches import cut_into_stretches
from cudaprof.trace.trace import Trace

# Stands for the number of a device that is not known.
NO_DEVICE = -1
# Each stretch also reads the row groups at its edges, so smaller ones are slower.
CALLS_AT_ONCE = 1 << 21
# Each thread holds a stretch, and keeps some of DuckDB's threads busy.
_MOST_THREADS = 4
_CORES_PER_THREAD = 2
_SELECT = f"SELECT coalesce(device, {NO_DEVICE}) AS device, start_ns, end_ns, kind = 'kernel' AS is_kernel"


@dataclass
class Busy:
    """The time in which a device ran a kernel, and that in which it ran any work. Overlap counts once."""

    kernel_ns: int = 0
    any_ns: int = 0
    # From its first work to its last. It is None if the times of all its work were lost.
    span: Span | None = None


def busy_times(trace: Trace, within: Mapping[int, Span], progress: Progress) -> dict[int, Busy]:
    """Returns an entry for each device that has work. Only its time `within` its span there counts."""
    busy: dict[int, Busy] = defaultdict(Busy)
    stretches = cut_into_stretches(trace, WORK_TABLES, CALLS_AT_ONCE)
    threads = min(allowed_cores() // _CORES_PER_THREAD + 1, _MOST_THREADS, len(stretches))
    for in_stretch in map_ahead(partial(_busy_in, trace, within, progress), stretches, threads):
        for device, part in in_stretch.items():
            whole = busy[device]
            whole.kernel_ns += part.kernel_ns
            whole.any_ns += part.any_ns
            whole.span = covering([span for span in (whole.span, part.span) if span])

    untimed = trace.query(f"SELECT DISTINCT coalesce(device, {NO_DEVICE}) FROM work WHERE end_ns IS NULL", progress)
    return {device: busy[device] for device in [*busy, *untimed[0].to_pylist()]}


def _busy_in(trace: Trace, within: Mapping[int, Span], progress: Progress, stretch: Span) -> dict[int, Busy]:
    # One query for all kinds of work makes a filter's join only once.
    work = trace.query(f"{_SELECT} FROM {trace.rows_during(WORK, stretch)}", progress)
    busy = {}
    for device, starts_ns, ends_ns, is_kernel in _by_device(work):
        starts_ns, ends_ns = (_cut(times_ns, stretch, within[device]) for times_ns in (starts_ns, ends_ns))
        kernel_ns = _covered_ns(starts_ns[is_kernel], ends_ns[is_kernel]) if is_kernel.any() else 0
        any_ns = _covered_ns(starts_ns, ends_ns)
        busy[device] = Busy(kernel_ns, any_ns, Span(int(starts_ns[0]), int(ends_ns[-1])))
    return busy


def _by_device(work: pa.Table) -> Iterator[tuple[int, Times, Times, Mask]]:
    """Yields each device with the starts and the ends of its work, and with which of that is kernels."""
    starts_ns, ends_ns, is_kernel = (work[name].to_numpy() for name in ("start_ns", "end_ns", "is_kernel"))
    devices = work["device"].unique().to_pylist()
    for device in devices:
        rows = slice(None) if len(devices) == 1 else work["device"].to_numpy() == device
        yield device, starts_ns[rows], ends_ns[rows], is_kernel[rows]


def _cut(times_ns: Times, first: Span, second: Span) -> Times:
    """Returns a copy of the times, moved into one span and then into the other."""
    least_ns, most_ns = np.clip([first.start_ns, first.end_ns], second.start_ns, second.end_ns)
    return times_ns.clip(least_ns, most_ns)


def _covered_ns(starts_ns: Times, ends_ns: Times) -> int:
    """Returns the time that any interval covers, and leaves both arrays sorted."""
    # Which start goes with which end changes nothing that is covered, so both may be sorted in place.
    starts_ns.sort(kind="stable")  # Quickest on what is nearly sorted.
    ends_ns.sort(kind="stable")
    # The gaps are then where a start comes after the end before it.
    gaps_ns = np.maximum(starts_ns[1:] - ends_ns[:-1], 0).sum()
    return int(ends_ns[-1] - starts_ns[0] - gaps_ns)
