"""Where the steps of a run lie, for going from one to the next and for keeping only the steady ones.

A part of a run cannot tell its own steps, so of the filter only the device and the process count here.
"""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.gaps.nearby import without_hidden_work
from cudaprof.analysis.steps.phases import find_phases, why_no_steps
from cudaprof.analysis.steps.steps import Steps
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class Step:
    span: Span
    title: str


def steady_span(trace: Trace, progress: Progress) -> Span:
    """Returns the time from the first steady step of the main loop to its last. Raises if there are no steps."""
    main, *_ = _loops(trace, progress)
    steady = np.flatnonzero(main.steady)
    return Span(main.span(steady[0]).start_ns, main.span(steady[-1]).end_ns)


def next_step(trace: Trace, from_ns: int, forwards: bool, progress: Progress) -> Step | None:
    """Returns the nearest step of any loop that starts after or before a time. Raises if there are no steps."""
    candidates = []
    for loop in _loops(trace, progress):
        if forwards:
            index = int(np.searchsorted(loop.starts, from_ns, "right"))
        else:
            index = int(np.searchsorted(loop.starts, from_ns, "left")) - 1
        if 0 <= index < len(loop):
            candidates.append(Step(loop.span(index), _title(loop, index)))
    return min(candidates, key=lambda step: abs(step.span.start_ns - from_ns), default=None)


def _title(loop: Steps, index: int) -> str:
    title = f"Step {index + 1:,} of {len(loop):,}"
    return f"{title} (warm-up)" if loop.warm_up[index] else title


def _loops(trace: Trace, progress: Progress) -> list[Steps]:
    """Returns the loops, the main one first."""
    phases = find_phases(without_hidden_work(trace, progress), None, progress)
    if not phases or not phases.main:
        raise CudaprofError(why_no_steps(trace))
    return [phases.main, *(loop for loop in phases.loops if loop is not phases.main)]
