"""All that is told about one heap at first sight: its peak, what holds that, its growth, and why it ran out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudaprof.analysis.memory.endings import last_seen_ns
from cudaprof.analysis.memory.failures import errors_of
from cudaprof.analysis.memory.growth import Growth, growth_beside, growth_of
from cudaprof.analysis.memory.heaps import Heap, fullest, heaps_of
from cudaprof.analysis.memory.holdings import Holdings, holdings_at
from cudaprof.analysis.memory.out_of_memory import OutOfMemory, out_of_memory
from cudaprof.analysis.memory.room import RunningOut, running_out
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need, UnmetNeed, needs
from cudaprof.trace.trace import Trace


@dataclass(frozen=True, eq=False)
class MemoryOverview:
    """One heap at its peak, within the filter's `span`. `heaps` has all that the filter keeps, this one included."""

    heap: Heap
    heaps: Sequence[Heap]
    span: Span | None
    peak: Holdings
    usage: Usage
    # None if no loop has enough steps to tell.
    growth: Growth | None
    running_out: RunningOut | None
    out_of_memory: OutOfMemory | None
    # What a step adds to each of the `heaps`, or None where that is not known.
    bytes_per_step: Mapping[Heap, int | None]


@needs(Need.MEMORY)
def main_heap(trace: Trace, progress: Progress, *, pinned: bool = False) -> Heap:
    """Returns the heap that ran out of memory last or, if none did, the fullest. With `pinned`, only such count."""
    heaps = [heap for heap in heaps_of(trace, progress) if heap.is_pinned or not pinned]
    if span := trace.filter.span:
        heaps = [heap for heap in heaps if span.start_ns <= last_seen_ns(trace, heap, progress)]
    if not heaps:
        memory = "pinned memory" if pinned else "memory"
        condition = f" with {trace.filter}" if trace.filter else ""
        raise CudaprofError(f"No {memory} was allocated{condition}.")
    last_errors_ns = {}
    for heap in heaps:
        if errors := errors_of(trace, heap, progress):
            last_errors_ns[heap] = errors[-1].time_ns
    if last_errors_ns:
        return max(last_errors_ns, key=last_errors_ns.__getitem__)
    return fullest(heaps, trace.filter.span)


def checked_moment(trace: Trace, heap: Heap, text: str, progress: Progress) -> int:
    """Returns the time that the user wrote, such as 2.5s, or the end of the heap's process if that came first."""
    if Need.TIMESTAMPS not in trace.offers:
        raise UnmetNeed(trace, Need.TIMESTAMPS, "Only its peak can be shown.")
    try:
        moment_ns = Span.parse(f"{text}..").start_ns
    except CudaprofError as error:
        raise CudaprofError(f'"{text}" is no time. Write it as 2.5s or 300ms.') from error
    return min(moment_ns, last_seen_ns(trace, heap, progress))


def memory_overview(trace: Trace, heap: Heap, range_name: str | None, progress: Progress) -> MemoryOverview:
    """Returns the overview of a heap. `range_name` names the NVTX range that is a step. Without it, that is found."""
    peak = holdings_at(trace, heap, None, progress)
    growth = growth_of(trace, heap, range_name, progress)
    heaps = heaps_of(trace, progress)
    growths = {other: growth_beside(trace, other, heap, range_name, progress) for other in heaps}
    return MemoryOverview(
        heap=heap,
        heaps=heaps,
        span=trace.filter.span,
        peak=peak,
        usage=usage_at(trace, heap, peak.time_ns, progress),
        growth=growth,
        running_out=running_out(trace, heap, growth, progress) if growth and growth.is_leak else None,
        out_of_memory=out_of_memory(trace, heap, range_name, progress),
        bytes_per_step={other: found.bytes_per_step if found else None for other, found in growths.items()},
    )
