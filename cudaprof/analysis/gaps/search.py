"""Finds the longest gaps in all work of one process on one device, and tells those of start-up from the others.

A *call* is a kernel, copy or memset, and is known by its index among the events of the `Focus`, which is that process
and device. *Start-up* is every phase of a run but its loops and its other work: set-up, compilation, warm-up and so on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.steps.focus import Focus
from cudaprof.analysis.steps.phases import PhaseKind, Phases
from cudaprof.analysis.steps.start_up import StartUp
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times, pieces
from cudaprof.trace.filter import Span

# A GPU pauses for a few microseconds between any two kernels.
LEAST_GAP_NS = 10_000
MOST_GAPS = 1000
# In an array, a kind of phase is held as its index in this list.
_KINDS = list(PhaseKind)
_LOOP = _KINDS.index(PhaseKind.LOOP)
_OTHER_WORK = _KINDS.index(PhaseKind.OTHER_WORK)


@dataclass(frozen=True)
class Tally:
    """The number of some gaps, their total time, and the longest one's."""

    count: int = 0
    total_ns: int = 0
    longest_ns: int = 0

    def including(self, lengths_ns: Times) -> "Tally":
        longest_ns = int(lengths_ns.max(initial=self.longest_ns))
        return Tally(self.count + len(lengths_ns), self.total_ns + int(lengths_ns.sum()), longest_ns)


@dataclass(frozen=True)
class Gap:
    """The idle time between the end of one call and the start of the next. Its phase may not be known."""

    previous_call: int
    next_call: int
    span: Span
    phase: PhaseKind | None


@dataclass(frozen=True)
class Found:
    """The longest gaps, the longest first. The tallies are of all gaps that were searched, and of those left out."""

    gaps: list[Gap]
    searched: Tally
    left_out: Tally


def search(
    focus: Focus, phases: Phases, start_up: StartUp, span: Span | None, with_start_up: bool, progress: Progress
) -> Found:
    """Finds the longest gaps that overlap the `span`, if one is given."""
    searched = Tally()
    left_out = Tally()
    candidates = []
    for gaps in _all_gaps(focus):
        progress.check()
        starts = gaps["start_ns"].to_numpy()
        ends = gaps["end_ns"].to_numpy()
        lengths_ns = ends - starts
        kinds = _phase_kinds(focus, phases, start_up, gaps["next_call"].to_numpy(), lengths_ns)
        in_span = np.ones(len(gaps), bool)
        if span:
            in_span = (ends > span.start_ns) & (starts < span.end_ns)
        is_wanted = with_start_up | np.isin(kinds, [_LOOP, _OTHER_WORK])
        left_out = left_out.including(lengths_ns[in_span & ~is_wanted])
        rows = np.flatnonzero(in_span & is_wanted)
        searched = searched.including(lengths_ns[rows])

        if len(rows) > MOST_GAPS:  # Only a piece's longest gaps can be among the longest of all.
            rows = rows[np.argpartition(-lengths_ns[rows], MOST_GAPS)[:MOST_GAPS]]
        for row, kind in zip(gaps.take(rows).to_pylist(), kinds[rows], strict=True):
            its_span = Span(row["start_ns"], row["end_ns"])
            candidates.append(Gap(row["previous_call"], row["next_call"], its_span, _KINDS[kind]))
    candidates.sort(key=lambda gap: (-gap.span.duration_ns, gap.span.start_ns))
    return Found(candidates[:MOST_GAPS], searched, left_out)


def _all_gaps(focus: Focus) -> Iterator[pa.Table]:
    """Yields the gaps piece by piece, so that ten million calls need little memory."""
    events = focus.events
    # Each piece begins with the call that has ended last so far.
    ended_last = focus.members[0]
    for part in pieces(len(focus.members)):
        calls = np.append(ended_last, focus.members[part])
        starts = events.starts[calls]
        ends = starts + events.durations[calls]
        # Calls may overlap. For each, these are the latest end so far, and the place in `calls` of the call with it.
        busy_until = np.maximum.accumulate(ends)
        last_ending = np.maximum.accumulate(np.where(ends == busy_until, np.arange(len(calls)), 0))
        ended_last = calls[last_ending[-1]]

        # These are the places in `calls` that a gap follows.
        places = np.flatnonzero(starts[1:] - busy_until[:-1] >= LEAST_GAP_NS)
        yield pa.table(
            {
                "previous_call": calls[last_ending[places]],
                "next_call": calls[places + 1],
                "start_ns": busy_until[places],
                "end_ns": starts[places + 1],
            }
        )


def phase_of(focus: Focus, phases: Phases, start_up: StartUp, next_call: int, span: Span) -> PhaseKind:
    """Returns the phase of the gap before one call."""
    (kind,) = _phase_kinds(focus, phases, start_up, np.array([next_call]), np.array([span.duration_ns]))
    return _KINDS[int(kind)]


def _phase_kinds(focus: Focus, phases: Phases, start_up: StartUp, calls: Integers, gaps_ns: Times) -> Integers:
    """Returns the phase of the gap before each call, as an index into `_KINDS`. It is that of the call's launch."""
    launches = focus.launches[calls]
    opens = [phase.opens_ns for phase in phases.phases]
    kinds_of_phases = np.array([_KINDS.index(phase.kind) for phase in phases.phases])
    phase_of_launch = np.maximum(np.searchsorted(opens, launches, "right") - 1, 0)
    kinds = kinds_of_phases[phase_of_launch]

    # A step that compiles or tunes kernels is warm-up, even in the middle of its loop.
    in_loop = kinds == _LOOP
    for loop in phases.loops:
        steps = np.searchsorted(loop.marks.opens, launches, "right") - 1
        warms_up = in_loop & (steps >= 0) & (launches < loop.marks.closes[steps]) & loop.warm_up[steps]
        kinds[warms_up] = _KINDS.index(PhaseKind.WARM_UP)

    # Outside the loops, a gap is start-up if it mostly went into building or loading the kernel that follows.
    # Such a gap lies before a kernel's first launch. Those are found by their indices in both arrays.
    _, in_calls, in_firsts = np.intersect1d(calls, focus.first_launches, assume_unique=True, return_indices=True)
    is_mostly_loading = np.zeros(len(calls), bool)
    is_mostly_loading[in_calls] = 2 * start_up.idle_ns[in_firsts] > gaps_ns[in_calls]
    kinds[is_mostly_loading & (kinds == _OTHER_WORK)] = _KINDS.index(PhaseKind.COMPILATION)
    return np.asarray(kinds)
