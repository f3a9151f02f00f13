"""Gives chosen gaps their causes and lines.

A *call* is a kernel, copy or memset. A gap is explained in a sample that holds just the calls around the chosen gaps.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.budget import Cause, idle_by_cause
from cudaprof.analysis.findings.culprits import FAIR_SHARE, Suspect, blamed_lines
from cudaprof.analysis.findings.finding import Blame, Blamed, Culprit
from cudaprof.analysis.findings.gaps import Gaps, explain_gaps, long_host_time_ns
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.findings.suspects import Inquiry
from cudaprof.analysis.gaps.search import Gap
from cudaprof.analysis.steps.focus import Focus
from cudaprof.analysis.steps.phases import PhaseKind, Phases
from cudaprof.analysis.steps.stalls import stalls_ns
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# A step *stalls* for as long as it idles beyond the usual. A gap of at least this share of that time is the stall.
_LEAST_SHARE_OF_STALL = 0.5


@dataclass(frozen=True)
class Explanation:
    """Why the GPU idled in one gap. `cause` has the largest of the `parts_ns`, unless the gap is a periodic stall."""

    cause: Cause
    parts_ns: dict[Cause, int]
    culprit: Culprit | None


def explain(
    trace: Trace, focus: Focus, phases: Phases | None, gaps: Sequence[Gap], progress: Progress
) -> list[Explanation]:
    """Explains each gap. Without `phases`, none is known to be periodic."""
    sample = Sample(trace, focus, None, progress, _surroundings(focus, gaps))
    usual = _usual_launching(trace, focus, phases, progress)
    explained = explain_gaps(sample, usual.lacks_kernels, usual.long_ns)
    # For each gap, the index in the sample of the call that ends it.
    calls = np.searchsorted(sample.calls, [gap.next_call for gap in gaps])
    stalls = set()
    if phases and not usual.lacks_kernels:
        stalls = set(_periodic_stalls(gaps, phases))

    culprits = _culprits(sample, explained, calls, progress)
    explanations = []
    for index, parts_ns in enumerate(_parts_ns(explained, calls)):
        cause = max(parts_ns, key=parts_ns.__getitem__, default=Cause.UNKNOWN)
        if index in stalls:
            cause = Cause.PERIODIC
        explanations.append(Explanation(cause, parts_ns, culprits[index]))
    return explanations


@dataclass(frozen=True)
class _Launching:
    """How the program launches its work. `Gaps` explains both fields."""

    lacks_kernels: bool
    long_ns: int


def _usual_launching(trace: Trace, focus: Focus, phases: Phases | None, progress: Progress) -> _Launching:
    """Judges by the main loop, so that a gap's cause does not depend on which other gaps are explained with it.

    Around long gaps, launches also often lack kernels for a good reason: they are captured into a graph.
    """
    loop = phases.main if phases else None

    def judge() -> _Launching:
        sample = Sample(trace, focus, loop, progress)
        return _Launching(sample.lacks_kernels(), long_host_time_ns(sample))

    return trace.results.recall((_usual_launching, loop), judge)


def _surroundings(focus: Focus, gaps: Sequence[Gap]) -> Intervals:
    """Returns stretches that hold the calls on both sides of each gap.

    The run's first call is among them, so that a wait which began long before the first gap is within their span.
    """
    starts = focus.events.starts
    first = focus.members[0]
    opening_calls = [first, *(gap.previous_call for gap in gaps)]
    closing_calls = [first, *(gap.next_call for gap in gaps)]
    return Intervals(starts[opening_calls], starts[closing_calls] + 1).merged()


def _parts_ns(explained: Gaps, calls: Integers) -> list[dict[Cause, int]]:
    """Returns the part that each cause has of the gap before each call."""
    parts = idle_by_cause(explained)
    parts[Cause.HOST_GAPS] = parts[Cause.HOST_GAPS] + explained.start_up_ns
    return [{cause: int(part_ns[call]) for cause, part_ns in parts.items() if part_ns[call]} for call in calls]


def _periodic_stalls(gaps: Sequence[Gap], phases: Phases) -> Iterator[int]:
    """Yields the indices of the gaps that make their step stall, as a checkpoint does."""
    for loop in phases.loops:
        stall_of_step_ns = stalls_ns(loop)
        for index, gap in enumerate(gaps):
            step = np.searchsorted(loop.starts, gap.span.end_ns, "right") - 1
            if gap.phase is not PhaseKind.LOOP or step < 0 or gap.span.end_ns > loop.ends[step]:
                continue
            stall_ns = stall_of_step_ns[step]
            if stall_ns > 0 and gap.span.duration_ns >= _LEAST_SHARE_OF_STALL * stall_ns:
                yield index


def _culprits(sample: Sample, explained: Gaps, calls: Integers, progress: Progress) -> list[Culprit | None]:
    """Returns the line of the gap before each call, where one holds a fair part of it."""
    if Need.STACKS not in sample.trace.offers:
        return [None for _ in calls]
    # Each listed gap gets the amount 1, and all others in the sample 0.
    blame = Blame(Blamed.IDLE_TIME, np.bincount(calls, minlength=len(sample)))
    suspects_of_call = defaultdict(list)
    for row in Inquiry(sample, explained, progress).suspects(blame).to_pylist():
        call = row.pop("call")
        suspects_of_call[call].append(Suspect(**row, count=1))

    stacks = stacks_of(sample.trace, progress)
    culprits: list[Culprit | None] = []
    for call in calls:
        lines = blamed_lines(suspects_of_call[call], stacks)
        culprits.append(lines[0].culprit(stacks) if lines and lines[0].share >= FAIR_SHARE else None)
    return culprits
