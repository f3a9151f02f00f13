"""How much a heap may hold, and in which step its growth reaches that."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from cudaprof.analysis.memory.failures import Failure, errors_of, refusals_of
from cudaprof.analysis.memory.growth import Growth
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.turns import Turns
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

# CUDA may refuse a request although this much more is free.
_UNUSABLE_BYTES = 512 << 20


@dataclass(frozen=True)
class Limit:
    """The most that a heap can hold. If it `is_imposed`, a failure has shown it to be below what the GPU has."""

    bytes: int
    is_imposed: bool


@dataclass(frozen=True)
class RunningOut:
    """The step in which memory ran out or, with a `limit`, in which it will."""

    step: int
    limit: Limit | None


def free_bytes(failure: Failure, usage: Usage) -> int | None:
    """Returns what the device had free at a failure, by the failure's own word or else by the driver's readings."""
    if failure.free_bytes is not None:
        return failure.free_bytes
    if usage.total_bytes is None or usage.outside_bytes is None:
        return None
    return max(usage.total_bytes - usage.outside_bytes - usage.held_bytes, 0)


def shows_imposed_limit(failure: Failure, usage: Usage) -> bool:
    """Tells whether a request failed although the device had room for it."""
    free = free_bytes(failure, usage)
    if free is None or failure.requested_bytes is None:
        return False
    return free > failure.requested_bytes + _UNUSABLE_BYTES


def limit_of(trace: Trace, heap: Heap, time_ns: int, progress: Progress) -> Limit | None:
    """Returns the most that the heap could hold at this time, or None if not even the device's size is known."""
    refused = []
    for failure in refusals_of(trace.whole, heap, progress):
        usage = usage_at(trace, heap, failure.time_ns, progress)
        if shows_imposed_limit(failure, usage):
            refused.append(usage.held_bytes + (failure.requested_bytes or 0))
    # A limit that the heap has exceeded at some other time was none.
    most_held = heap.held.curve.peak()[1] if refused else 0
    if limits := [refused_bytes for refused_bytes in refused if refused_bytes > most_held]:
        return Limit(min(limits), is_imposed=True)
    usage = usage_at(trace, heap, time_ns, progress)
    if usage.total_bytes is None:
        return None
    return Limit(usage.total_bytes - (usage.outside_bytes or 0), is_imposed=False)


def running_out(trace: Trace, heap: Heap, growth: Growth, progress: Progress) -> RunningOut | None:
    """Returns the step in which a growing heap ran out of memory or will do so, or None if its limit is not known."""
    turns = growth.turns
    ends_ns = turns.ends_ns
    if error := error_of_loop(trace, heap, growth, progress):
        return RunningOut(_step_at(heap, turns, error.time_ns), limit=None)
    limit = limit_of(trace, heap, int(ends_ns[-1]), progress)
    if limit is None or not growth.bytes_per_step:
        return None
    _, last_peak_bytes = heap.peak(Span(int(ends_ns[-2]), int(ends_ns[-1]) + 1))
    steps_left = max(limit.bytes - last_peak_bytes, 0) // growth.bytes_per_step
    return RunningOut(turns.last_number + steps_left + 1, limit)


def _step_at(heap: Heap, turns: Turns, time_ns: int) -> int:
    """Returns the number of the step that ran at this time.

    A program that dies may lose the kernels of its last steps. Those steps are counted by their allocations.
    """
    if time_ns <= turns.ends_ns[-1]:
        return turns.first_number + int(np.searchsorted(turns.ends_ns, time_ns))
    allocations = np.searchsorted(heap.allocated.starts, [*turns.ends_ns, time_ns], "right")
    *in_steps, afterwards = np.diff(allocations).tolist()
    return turns.last_number + 1 + int(afterwards // max(median(in_steps), 1))


def error_of_loop(trace: Trace, heap: Heap, growth: Growth, progress: Progress) -> Failure | None:
    """Returns the first out-of-memory error that came while the heap held most of what it had grown by."""
    first_ns = growth.turns.span.start_ns
    curves = (heap.allocated.curve, heap.direct.curve)
    for error in errors_of(trace, heap, progress):
        grown_bytes = sum(curve.level(error.time_ns) - curve.level(first_ns) for curve in curves)
        is_within_reach = (error.requested_bytes or 0) <= sum(curve.level(error.time_ns) for curve in curves)
        if error.time_ns > first_ns and 2 * grown_bytes >= growth.bytes_in_all and is_within_reach:
            return error
    return None
