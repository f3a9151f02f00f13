"""Divides a run into its phases: set-up, compilation, autotuning, and each loop."""

from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cudaprof.analysis.events.work import count_calls, tidy_up_after
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.annotations import named_marks
from cudaprof.analysis.steps.focus import Focus, find_focus
from cudaprof.analysis.steps.loops import find_loops, is_autotuning
from cudaprof.analysis.steps.marks import Evidence, Marks
from cudaprof.analysis.steps.sequence import Region, Sequence
from cudaprof.analysis.steps.start_up import StartUp, start_up_of
from cudaprof.analysis.steps.steps import Steps, Timer, joined
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.needs import Need, first_unmet
from cudaprof.trace.remembering import remembered_as_small
from cudaprof.trace.trace import Trace

NOT_IN_FRAMES = "Steps and findings are for CUDA programs. Draws and States show where a frame's time goes."
NO_STEPS = "No repeating step was found. Mark each with an NVTX range, or run more of them."
# Steps and findings take about 50 bytes for each kernel, copy and memset. They are not sought in more at once.
MOST_CALLS = 12_000_000
# A time span keeps the run's steps if those within it hold at least this share of its GPU time.
_LEAST_SHARE_OF_SPAN = 0.5
# A loop beside the main one counts if it has at least this share of the main loop's kernel time or GPU time.
_LEAST_SHARE = 0.05
# A loop can be the main one if it has at least this share of the busiest loop's GPU time.
_LEAST_SHARE_FOR_MAIN = 0.2
# If only repeating kernels show the main loop, the loops need at least this share of the run's kernel time to count.
_LEAST_SHARE_OF_RUN = 0.25
# Warm-up counts as compilation if the GPU idles in it for more than this time, and for more than this share.
_LEAST_COMPILATION_NS = 10**8
_COMPILATION_IDLE_SHARE = 0.8


class PhaseKind(StrEnum):
    SET_UP = "set-up"
    COMPILATION = "compilation"
    AUTOTUNING = "autotuning"
    WARM_UP = "warm-up"
    LOOP = "loop"
    OTHER_WORK = "other work"
    # The rest of the step in which a time span begins.
    CUT_OFF = "cut off"


@dataclass(frozen=True, eq=False)
class Phase:
    """A part of a run: what was launched from `opens_ns` until the next phase opens. That work ran during `span`."""

    kind: PhaseKind
    opens_ns: int
    span: Span
    kernel_ns: int
    copy_ns: int
    steps: Steps | None = None

    @property
    def idle_ns(self) -> int:
        return self.span.duration_ns - self.kernel_ns - self.copy_ns

    @property
    def is_warm_up(self) -> bool:
        return self.kind not in (PhaseKind.LOOP, PhaseKind.OTHER_WORK)


@dataclass(frozen=True, eq=False)
class Phases:
    """All phases of the process and device that `find_focus` chose. `main` has the steps of the most important loop.

    `start_up_ns` is the idle time in which kernels were compiled or loaded. `unjudged_idle_ns` is all other idle time
    between and after the loops.
    """

    process: int
    device: int | None
    phases: tuple[Phase, ...]
    main: Steps | None
    start_up_ns: int
    unjudged_idle_ns: int

    @property
    def loops(self) -> list[Steps]:
        return [phase.steps for phase in self.phases if phase.steps]

    @property
    def span(self) -> Span:
        return Span(self.phases[0].span.start_ns, self.phases[-1].span.end_ns)

    @property
    def warm_up_ns(self) -> int:
        """The time that the steady state leaves out."""
        if not self.main:
            return self.start_up_ns
        total_ns = sum(phase.span.duration_ns for phase in self.phases if phase.is_warm_up)
        for loop in self.loops:
            # Warm-up steps after the first steady step lie within the loop's own phase.
            later = slice(_first_steady(loop), None)
            total_ns += int(loop.step_ns[later][loop.warm_up[later]].sum())
        return total_ns


def why_no_steps(trace: Trace) -> str:
    return why_not_analysed(trace, "Steps") or NO_STEPS


def why_not_analysed(trace: Trace, results: str) -> str:
    """Says why the trace can have no steps or findings, or returns "". `results` is the message's word for them."""
    reasons = {
        Need.CUDA_RUN: NOT_IN_FRAMES,
        Need.TIMESTAMPS: f"{Need.TIMESTAMPS.value} {results} need those.",
    }
    unmet = first_unmet(trace, reasons)
    return reasons[unmet] if unmet else ""


def find_steps(trace: Trace, range_name: str | None, progress: Progress) -> Steps | None:
    phases = find_phases(trace, range_name, progress)
    return phases.main if phases else None


@remembered_as_small
def find_phases(trace: Trace, range_name: str | None, progress: Progress) -> Phases | None:
    """Splits a run into phases, or returns None if it has no timed GPU work.

    With a `range_name`, that range is the step and nothing else counts. A time span keeps the steps of the whole
    run that lie within it. Only if it mostly holds other work are steps sought in the span alone.
    """
    if Need.CUDA_RUN not in trace.offers and range_name is None:
        return None
    of_run = _phases_without_span(trace, range_name, progress)
    focus = find_focus(trace, progress)
    if not focus:
        return None
    progress.report("Finding the steps")
    sequence = Sequence(trace, focus, progress)
    start_up = start_up_of(trace, focus)
    span = trace.filter.span
    timer = Timer(focus, start_up, begins_mid_run=span is not None and span.start_ns > 0)
    loops = _loops_within(span, of_run, focus, timer) if span and of_run else []
    if not loops:
        loops = [timer.steps(marks) for marks in _find_marks(trace, sequence, range_name, progress)]
    main = _main_loop(loops)
    if main:
        loops = [loop for loop in loops if _matters_beside(main, loop)]
    phases = _phases(sequence, timer, loops)
    if main and main.marks.evidence is Evidence.KERNELS and _is_mostly_outside(loops, phases):
        main = None
        phases = _phases(sequence, timer, [])
    unjudged_idle_ns = _idle_outside_loops_ns(phases, start_up) if main else 0
    del sequence, timer  # They hold an entry for each call.
    tidy_up_after(trace, progress)
    return Phases(focus.process, focus.device, phases, main, int(start_up.idle_ns.sum()), unjudged_idle_ns)


def _find_marks(trace: Trace, sequence: Sequence, range_name: str | None, progress: Progress) -> list[Marks]:
    if range_name is None:
        marks = [joined(loop) for loop in find_loops(trace, sequence, progress)]
    else:
        marks = [named_marks(trace, sequence.focus, range_name, progress)]
    tidy_up_after(trace, progress)
    return marks


def _phases_without_span(trace: Trace, range_name: str | None, progress: Progress) -> Phases | None:
    """Returns the phases that the trace has without its time span. None if it has none, or that takes too long."""
    wanted = replace(trace.filter, span=None)
    if wanted == trace.filter or trace.is_excerpt:
        return None
    run = filtered(trace, wanted, progress)
    if count_calls(run, progress) > MOST_CALLS:
        return None
    return find_phases(run, range_name, progress)


def _loops_within(span: Span, of_run: Phases, focus: Focus, timer: Timer) -> list[Steps]:
    """Returns the run's loops, cut to their steps within a span. Returns none if those are not what the span shows."""
    if (of_run.process, of_run.device) != (focus.process, focus.device):
        return []
    parts = [loop.within(span) for loop in of_run.loops]
    loops = [part for part in parts if part.steady_count]
    in_steps_ns = sum(int((loop.kernel_ns + loop.copy_ns).sum()) for loop in loops)
    (kernel_ns,), (copy_ns,) = timer.busy_between(np.array([span.start_ns, span.end_ns]))
    if in_steps_ns < _LEAST_SHARE_OF_SPAN * (kernel_ns + copy_ns):
        return []
    return loops


def _idle_outside_loops_ns(phases: tuple[Phase, ...], start_up: StartUp) -> int:
    """Returns the idle time between and after the loops, without that in which kernels were compiled or loaded."""
    idle_ns = 0
    for phase in phases:
        if phase.kind is PhaseKind.OTHER_WORK:
            start_up_ns, _ = start_up.between(np.array([phase.span.start_ns, phase.span.end_ns + 1]))
            idle_ns += max(phase.idle_ns - int(start_up_ns[0]), 0)
    return idle_ns


def _main_loop(loops: list[Steps]) -> Steps | None:
    """Chooses the loop whose step is reported.

    Among the loops with enough GPU time, it prefers one marked by a range, then one that trains, then the busiest.
    The host's time plays no part, so that a slower host does not make another loop the main one.
    """

    def rank(loop: Steps) -> tuple[bool, bool, int]:
        evidence = loop.marks.evidence
        return evidence is Evidence.RANGE, evidence is Evidence.OPTIMIZER, _steady_busy_ns(loop)

    busiest_ns = max((_steady_busy_ns(loop) for loop in loops), default=0)
    candidates = [loop for loop in loops if _steady_busy_ns(loop) >= _LEAST_SHARE_FOR_MAIN * busiest_ns]
    return max(candidates, key=rank, default=None)


def _steady_busy_ns(loop: Steps) -> int:
    return int((loop.kernel_ns + loop.copy_ns)[loop.steady].sum())


def _matters_beside(main: Steps, loop: Steps) -> bool:
    main_kernel_ns = main.kernel_ns[main.steady].sum()
    by_kernels = main_kernel_ns > 0 and loop.kernel_ns[loop.steady].sum() >= _LEAST_SHARE * main_kernel_ns
    return bool(loop is main or by_kernels or _steady_busy_ns(loop) >= _LEAST_SHARE * _steady_busy_ns(main))


def _is_mostly_outside(loops: list[Steps], phases: tuple[Phase, ...]) -> bool:
    in_loops_ns = sum(int(loop.kernel_ns.sum()) for loop in loops)
    outside_autotuning_ns = sum(phase.kernel_ns for phase in phases if phase.kind is not PhaseKind.AUTOTUNING)
    return in_loops_ns < _LEAST_SHARE_OF_RUN * outside_autotuning_ns


def _first_steady(loop: Steps) -> int:
    return int(loop.steady.argmax())


class _Beginning(NamedTuple):
    """Where a phase begins: at `opens_ns` among the launches, and at `start_ns` on the GPU."""

    kind: PhaseKind
    opens_ns: int
    start_ns: int
    steps: Steps | None = None


def _beginnings(sequence: Sequence, timer: Timer, loops: list[Steps]) -> list[_Beginning]:
    """Lists where the phases around these loops may begin. The last entry is only the run's end."""
    focus = sequence.focus
    first_kind = PhaseKind.SET_UP if loops else PhaseKind.OTHER_WORK
    if loops and loops[0].first_number > 1:
        first_kind = PhaseKind.CUT_OFF
    beginnings = [_Beginning(first_kind, -LATEST_NS, focus.events.starts[focus.members[0]])]
    for loop in loops:
        steady = _first_steady(loop)
        beginnings.append(_Beginning(PhaseKind.WARM_UP, loop.marks.opens[0], loop.starts[0]))
        beginnings.append(_Beginning(PhaseKind.LOOP, loop.marks.opens[steady], loop.starts[steady], loop))
        beginnings.append(_Beginning(PhaseKind.OTHER_WORK, loop.marks.closes[-1], loop.ends[-1]))
    beginnings.append(_Beginning(PhaseKind.OTHER_WORK, LATEST_NS, timer.last_end_ns))
    return beginnings


def _phases(sequence: Sequence, timer: Timer, loops: list[Steps]) -> tuple[Phase, ...]:
    phases = []
    for beginning, following in pairwise(_beginnings(sequence, timer, loops)):
        region = sequence.region_between(beginning.opens_ns, following.opens_ns)
        if not len(region) and not beginning.steps:
            continue
        edges = np.array([min(beginning.start_ns, following.start_ns), following.start_ns])
        span = Span(*edges.tolist())
        (kernel_ns,), (copy_ns,) = timer.busy_between(edges)
        kind = beginning.kind
        if loops and not beginning.steps:
            kind = _refined_kind(kind, sequence, region, span.duration_ns - int(kernel_ns + copy_ns), span)
        phases.append(Phase(kind, int(beginning.opens_ns), span, int(kernel_ns), int(copy_ns), beginning.steps))
    return tuple(phases)


def _refined_kind(kind: PhaseKind, sequence: Sequence, region: Region, idle_ns: int, span: Span) -> PhaseKind:
    """Returns the kind of a phase outside the loops, which may turn out to be autotuning or compilation."""
    if is_autotuning(sequence, region):
        return PhaseKind.AUTOTUNING
    if kind is PhaseKind.WARM_UP and idle_ns > max(_LEAST_COMPILATION_NS, _COMPILATION_IDLE_SHARE * span.duration_ns):
        return PhaseKind.COMPILATION
    return kind
