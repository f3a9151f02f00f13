"""Where the steps of a run lie, for going from one to the next and for keeping only the steady ones.

A part of a run cannot tell its own steps, so of the filter only the device and the process count here. Only
in a run with more than `MOST_CALLS` calls, which would not fit into memory, are they sought in a part.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.events.work import count_calls
from cudaprof.analysis.gaps.nearby import without_hidden_work
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.phases import MOST_CALLS, find_phases, why_no_steps
from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.summary.leading_part import leading_part
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered_as_small
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.stretches import ALL_TIME, cut_into_stretches
from cudaprof.trace.trace import Trace

_STRETCHES_IN_MOST_CALLS = 6
# Two loops count as one if their steps' numbers of kernels differ by at most this share.
_ALIKE_SHARE = 0.05


class _NoSteps(CudaprofError):
    """The trace has no loop."""


@dataclass(frozen=True)
class Step:
    span: Span
    title: str


def steady_span(trace: Trace, progress: Progress) -> Span:
    """Returns the time from the first steady step of the main loop to its last. Raises if there are no steps.

    In a very long run, steps are sought in its beginning and in its end. If the end does not have the beginning's
    loop, only the steps of the beginning count.
    """
    run = without_hidden_work(trace, progress)
    beginning = leading_part(run, progress)
    main, *_ = _loops(beginning, progress)
    steady = np.flatnonzero(main.steady)
    if beginning is not run and len(steady) > 1:
        steady = steady[:-1]  # The part may end within it.
    end_ns = main.span(steady[-1]).end_ns
    if beginning is not run and (continued := _same_loop_at_end(run, main, progress)):
        end_ns = max(end_ns, continued.span(np.flatnonzero(continued.steady)[-1]).end_ns)
    return Span(main.span(steady[0]).start_ns, end_ns)


def _same_loop_at_end(run: Trace, loop: Steps, progress: Progress) -> Steps | None:
    """Returns the last loop in the run's end whose steps have about as many kernels as this loop's."""
    try:
        last_loops = _loops_in_part(run, _stretch_around(run, ALL_TIME.end_ns), progress)
    except _NoSteps:
        return None
    kernels = loop.mean(loop.kernels)
    alike = [last for last in last_loops if math.isclose(last.mean(last.kernels), kernels, rel_tol=_ALIKE_SHARE)]
    return max(alike, key=lambda last: int(last.starts[-1]), default=None)


def next_step(trace: Trace, from_ns: int, forwards: bool, progress: Progress) -> Step | None:
    """Returns the nearest step of any loop that starts after or before a time. Raises if there are no steps."""
    run = without_hidden_work(trace, progress)
    if count_calls(run, progress) <= MOST_CALLS:
        part = ALL_TIME
        loops = _loops(run, progress)
    else:
        part = _stretch_around(run, from_ns)
        loops = _loops_in_part(run, part, progress)
    candidates = []
    for loop in loops:
        if forwards:
            index = int(np.searchsorted(loop.starts, from_ns, "right"))
        else:
            index = int(np.searchsorted(loop.starts, from_ns, "left")) - 1
        # A part may begin or end within its outermost steps, and cannot tell their numbers.
        first = int(part.start_ns != ALL_TIME.start_ns)
        after = len(loop) - int(part.end_ns != ALL_TIME.end_ns)
        index = max(index, first) if forwards else min(index, after - 1)
        if first <= index < after:
            candidates.append(Step(loop.span(index), _title(loop, index) if part == ALL_TIME else "Step"))
    return min(candidates, key=lambda step: abs(step.span.start_ns - from_ns), default=None)


def _title(loop: Steps, index: int) -> str:
    title = f"Step {index + 1:,} of {len(loop):,}"
    return f"{title} (warm-up)" if loop.warm_up[index] else title


def _stretch_around(run: Trace, time_ns: int) -> Span:
    """Returns the stretch that holds this time, with the one before and the one after it."""
    stretches = cut_into_stretches(run, WORK_TABLES, max(MOST_CALLS // _STRETCHES_IN_MOST_CALLS, 1))
    number = max(bisect_right([stretch.start_ns for stretch in stretches], time_ns) - 1, 0)
    around = stretches[max(number - 1, 0) : number + 2]
    return Span(around[0].start_ns, around[-1].end_ns)


@remembered_as_small
def _loops_in_part(run: Trace, span: Span, progress: Progress) -> list[Steps]:
    return _loops(filtered(run, replace(run.filter, span=span), progress), progress)


def _loops(trace: Trace, progress: Progress) -> list[Steps]:
    """Returns the loops, the main one first."""
    phases = find_phases(trace, None, progress)
    if not phases or not phases.main:
        raise _NoSteps(why_no_steps(trace))
    return [phases.main, *(loop for loop in phases.loops if loop is not phases.main)]
