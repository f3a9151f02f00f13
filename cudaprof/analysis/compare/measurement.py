"""One run, boiled down to what a comparison needs, so that many runs of any size fit in memory."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from cudaprof.analysis.compare.clock import clock_beside_steps, clock_of_run, clock_of_step
from cudaprof.analysis.compare.gpu_clocks import GpuClocks, gpu_clocks
from cudaprof.analysis.compare.line_idling import RunIdling, idling_of
from cudaprof.analysis.compare.peaks import Peak, peak_of
from cudaprof.analysis.compare.slots import slots_of
from cudaprof.analysis.compare.summing import RunSums
from cudaprof.analysis.compare.tallies import Tallies
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.findings.budget import Budget, main_budget
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.ranges.numbering import without_numbers
from cudaprof.analysis.ranks.clocks import work_span
from cudaprof.analysis.steps.focus import Focus, find_focus
from cudaprof.analysis.steps.phases import PhaseKind, find_phases
from cudaprof.analysis.steps.steps import Steps
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Filter
from cudaprof.trace.schema import GPU_METRICS
from cudaprof.trace.trace import Trace

_SAMPLED_LAUNCHES = 1 << 18


class Scope(Enum):
    """Which part of a run is compared."""

    # The main loop's mean steady step.
    STEP = auto()
    # That step, plus one step's share of the work *beside the steps*: other loops, and other work after the set-up.
    STEP_WITH_REST = auto()
    # All steps at the steady rate, plus all the work beside the steps.
    STEADY_RUN = auto()
    # Everything.
    WHOLE_RUN = auto()

    @property
    def is_per_step(self) -> bool:
        return self in (Scope.STEP, Scope.STEP_WITH_REST)


@dataclass(frozen=True, eq=False)
class Scoped:
    """A run's figures within a `Scope`. `totals` sums its calls, and `clock` splits its elapsed time."""

    totals: Totals
    clock: Tallies

    def scaled(self, factor: float) -> "Scoped":
        return Scoped(self.totals.scaled(factor), self.clock.scaled(factor))

    def plus(self, other: "Scoped") -> "Scoped":
        return Scoped(self.totals.plus(other.totals), self.clock.plus(other.clock))


@dataclass(frozen=True, eq=False)
class SteadyState:
    """The mean steady step of a run's main loop, and the work beside the steps.

    `launch_ns` is the mean time of a call that launches a kernel, which shows the host's speed in this run.
    `warm_up` has the work before the steady state. It is None if an autotuner ran, or the user named the step's range.
    """

    steps: Steps
    step: Scoped
    beside_steps: Scoped
    warm_up: Totals | None
    budget: Budget
    launch_ns: float


@dataclass(frozen=True, eq=False)
class Measurement:
    """All that a comparison knows of one run.

    A *clock* is elapsed time, split into kernels, copies and idle. It follows one process and device, and is 0 without
    timestamps.
    """

    filter: Filter
    whole: Scoped
    steady: SteadyState | None
    has_elapsed_time: bool
    # Whether no other process or device worked.
    clock_covers_all: bool
    warm_up_ns: int
    # Time that is neither warm-up nor on the clock: idle time between and after the loops, and time in which only other
    # processes or devices worked.
    unjudged_ns: int
    # The number of steps in each of its loops.
    steps_of_loops: tuple[int, ...]
    started_ns: int
    range_names: frozenset[str]
    programs: frozenset[str]
    # None if the run has no allocations.
    peak: Peak | None
    # Those of the device that is timed. None if they were not read.
    gpu_clocks: GpuClocks | None
    has_gpu_metrics: bool

    @property
    def steps(self) -> Steps | None:
        return self.steady.steps if self.steady else None

    def within(self, scope: Scope, counted: Mask | None = None) -> Scoped:
        """Returns the run's figures within a scope.

        The clock is that of the `counted` steps, or by default that of all steady steps.
        """
        steady = self.steady
        if scope is Scope.WHOLE_RUN or not steady:
            return self.whole
        step = steady.step
        if counted is not None:
            step = replace(step, clock=clock_of_step(steady.steps, counted))
        if scope is Scope.STEP:
            return step
        with_rest = step.plus(steady.beside_steps.scaled(1 / len(steady.steps)))
        if scope is Scope.STEP_WITH_REST:
            return with_rest
        return with_rest.scaled(len(steady.steps))


def measure(trace: Trace, wanted: Filter, style: NameStyle, range_name: str | None, progress: Progress) -> Measurement:
    """Measures a run, and reuses what `trace` has already worked out.

    Steps are sought under the *coarse* filter: only its time, process and device. The whole filter applies afterwards.
    With a `range_name`, the steps are the NVTX ranges of that name, and no work beside them counts.
    """

    def with_filter(needed: Filter) -> Trace:
        if trace.filter == needed and trace is not trace.whole:
            return trace
        return filtered(trace.whole, needed, progress)

    coarse = with_filter(wanted.coarse)
    phases = find_phases(coarse, range_name, progress)
    focus = find_focus(coarse, progress) if phases else None
    budget = main_budget(coarse, range_name, progress)
    launch_ns = _launch_ns(focus, phases.main) if focus and phases and phases.main else 0
    clocks = gpu_clocks(coarse, focus.device if focus else None, phases, progress)
    clock_covers_all = not focus or focus.is_all
    unjudged_ns = phases.unjudged_idle_ns if phases else 0
    if phases and not clock_covers_all:
        span = work_span(coarse, progress)
        if span:
            unjudged_ns += max(span.duration_ns - phases.span.duration_ns, 0)
    # A finer filter keeps some of the work, and no idle time is that work's alone.
    idling = idling_of(coarse, range_name, progress) if wanted == wanted.coarse else RunIdling()
    kept = coarse if wanted == wanted.coarse else with_filter(wanted)
    del coarse, focus  # Their events are freed before those of `kept` are loaded.

    only_steps = range_name is not None
    sums = RunSums(kept, style, slots_of(phases, only_steps), idling, progress)
    steady = None
    if phases and phases.main:
        steps = phases.main
        is_tuning = any(phase.kind is PhaseKind.AUTOTUNING for phase in phases.phases)
        steady = SteadyState(
            steps=steps,
            step=Scoped(sums.step(), clock_of_step(steps, steps.steady)),
            beside_steps=Scoped(sums.beside_steps(), clock_beside_steps(phases, only_steps)),
            warm_up=None if only_steps or is_tuning else sums.before_steady_state(),
            budget=budget,
            launch_ns=launch_ns,
        )
    return Measurement(
        filter=wanted,
        whole=Scoped(sums.whole(), clock_of_run(phases)),
        steady=steady,
        has_elapsed_time=phases is not None,
        clock_covers_all=clock_covers_all,
        warm_up_ns=phases.warm_up_ns if phases else 0,
        unjudged_ns=unjudged_ns,
        steps_of_loops=tuple(len(loop) for loop in phases.loops) if phases else (),
        started_ns=kept.query("SELECT coalesce(min(origin_ns), 0) FROM processes")[0][0].as_py(),
        range_names=_range_names(kept, progress),
        programs=_programs(kept, progress),
        peak=peak_of(kept, progress),
        gpu_clocks=clocks,
        has_gpu_metrics=kept.has(GPU_METRICS.name),
    )


def _launch_ns(focus: Focus, steps: Steps) -> float:
    """Returns the mean time of a kernel's launch call in the steady steps, from a sample of them."""
    first, last = np.flatnonzero(steps.steady)[[0, -1]]
    start, stop = np.searchsorted(focus.events.starts, [steps.starts[first], steps.ends[last]])
    stride = (stop - start) // _SAMPLED_LAUNCHES
    if stride % 2 == 0:
        stride += 1  # An odd stride is less likely to meet the same call of every step.
    sampled = slice(start, stop, stride)
    is_kernel = focus.shapes_of("kernel")[focus.events.keys[sampled]]
    call_ns = focus.work.timed("call_ns")[sampled][is_kernel]
    return float(call_ns[call_ns > 0].mean()) if call_ns.any() else 0


def _range_names(trace: Trace, progress: Progress) -> frozenset[str]:
    sql = "SELECT name FROM names WHERE kind = 'range' AND name_id IN (SELECT name_id FROM ranges)"
    return frozenset(map(without_numbers, trace.query(sql, progress)["name"].to_pylist()))


def _programs(trace: Trace, progress: Progress) -> frozenset[str]:
    sql = """SELECT program FROM processes
             WHERE program IS NOT NULL AND process IN (FROM working UNION SELECT process FROM totals)"""
    working = pa.table(load_work(trace, progress).shapes.select(["process"]))
    return frozenset(trace.query(sql, given={"working": working})["program"].to_pylist())
