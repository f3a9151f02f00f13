"""When the steps of a heap's process end, which is where its memory is compared from one step to the next."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.memory.blocks import NO_STACK_NUMBER, Blocks
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.trend import PARTS
from cudaprof.analysis.steps.marks import Evidence
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.analysis.steps.steps import Steps
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.filter import Span
from cudaprof.trace.spilling import drop_spilled_pages, scanned
from cudaprof.trace.stacks import FrameKind
from cudaprof.trace.trace import Trace

# A stack can mark steps if at least this share of all allocations lie between its first and its last.
_LEAST_COVERED_SHARE = 0.5
# More than this share of such stacks must agree on the number of steps.
_LEAST_VOTES_SHARE = 0.03
# Distances have a period if at least this share of them repeat after it.
_REPEATING_SHARE = 0.8
_MOST_MARKS_IN_STEP = 8


@dataclass(frozen=True, eq=False)
class Turns:
    """The host's times at which a loop's steps end. The first of them is step `first_number`, counting from 1."""

    ends_ns: Times
    first_number: int = 1
    # Whether each step chooses a token. If a prompt was read, `sequence_ns` is when the last began to be.
    chooses_tokens: bool = False
    sequence_ns: int | None = None
    # Whether the steps were told from the allocations, since no kernels show them.
    is_inferred: bool = False

    @property
    def span(self) -> Span:
        return Span(int(self.ends_ns[0]), int(self.ends_ns[-1]) + 1)

    @property
    def last_number(self) -> int:
        return self.first_number + len(self.ends_ns) - 1


def turns_of_kernels(trace: Trace, range_name: str | None, progress: Progress) -> list[Turns]:
    """Returns the main loop and the last, if they have enough steps to tell a trend.

    What any other loop has built up, such as a table of features, is meant for a later one.
    """
    phases = find_phases(trace, range_name, progress)
    if not phases:
        return []
    loops = [_turns(steps) for steps in phases.loops if steps in (phases.main, phases.loops[-1])]
    return [turns for turns in loops if len(turns.ends_ns) >= PARTS]


def _turns(steps: Steps) -> Turns:
    # Warm-up builds what lasts, such as an optimiser's state. It is left out if enough steps remain.
    count = len(steps) - steps.is_cut_off
    first = max(min(int(steps.steady.argmax()) - 1, count - PARTS), 0)
    prefills = steps.marks.opens[steps.prefill]
    return Turns(
        ends_ns=steps.marks.closes[first:count],
        first_number=steps.first_number + first,
        chooses_tokens=steps.marks.evidence is Evidence.TOKEN,
        sequence_ns=int(prefills[-1]) if len(prefills) else None,
    )


def _marker(blocks: Blocks, stack_count: int) -> int | None:
    """Returns the number of a stack that allocates only a few times in each step, or None if nothing repeats.

    Among the stacks that allocate all through the run, those of layers do so more often. Those of an evaluation may
    do so less often, but are few.
    """
    firsts = np.full(stack_count, len(blocks), np.int32)
    lasts = np.zeros(stack_count, np.int32)
    for part in scanned(len(blocks)):
        places = np.arange(part.start, part.stop, dtype=np.int32)
        np.minimum.at(firsts, blocks.stacks[part], places)
        np.maximum.at(lasts, blocks.stacks[part], places)
    counts = blocks.count_by_stack(stack_count)
    can_mark = (counts > 1) & (lasts - firsts >= _LEAST_COVERED_SHARE * len(blocks))
    can_mark[NO_STACK_NUMBER] = False
    if not can_mark.any():
        return None
    step_counts, votes = np.unique(counts[can_mark], return_counts=True)
    step_count = step_counts[np.argmax(votes > max(1, _LEAST_VOTES_SHARE * votes.sum()))]
    markers = np.flatnonzero(can_mark & (counts == step_count))
    return int(markers[np.argmin(firsts[markers])])


def _marks_in_step(places: Integers) -> int:
    """Tells how often the marker allocates in a step, by the period of the distances between its allocations."""
    distances = np.diff(places)
    for period in range(1, min(len(distances) // PARTS, _MOST_MARKS_IN_STEP) + 1):
        if np.mean(distances[period:] == distances[:-period]) >= _REPEATING_SHARE:
            return period
    return 1


def turns_of_allocations(heap: Heap, span: Span | None) -> list[Turns]:
    """Infers a loop from the allocations alone. There is none if it has too few steps to tell a trend."""
    # What is older than the source has no times.
    blocks = heap.allocated[np.searchsorted(heap.allocated.starts, heap.before_ns, "right") :]
    marker = _marker(blocks, len(heap.stack_ids))
    if marker is None:
        return []
    # A step ends just before the marker allocates for the next.
    places = np.flatnonzero(blocks.stacks == marker)
    drop_spilled_pages()
    ends_ns = blocks.starts[places[:: _marks_in_step(places)][1:]] - 1
    first, after = np.searchsorted(ends_ns, [span.start_ns, span.end_ns]).tolist() if span else (0, len(ends_ns))
    if after - first < PARTS:
        return []
    turns = Turns(ends_ns[first:after], first_number=first + 1, is_inferred=True)
    # Loading a model repeats too, but has no temporaries.
    _, frees = heap.allocated.curve.changes(turns.span)
    if len(frees) < len(turns.ends_ns) - 1 or _are_layers(heap, turns):
        return []
    return [turns]


def _are_layers(heap: Heap, turns: Turns) -> bool:
    """Tells whether all is allocated beneath one line of a model's `forward`, which then loops over its layers.

    Stacks that name their modules need no such guess, since each layer has its own.
    """
    first, after = np.searchsorted(heap.allocated.starts, [turns.span.start_ns, turns.span.end_ns])
    forward_lines = set()
    for number in np.flatnonzero(heap.allocated[first:after].count_by_stack(len(heap.stack_ids))).tolist():
        frames = heap.stacks.frames(heap.stack_ids[number])
        forward = next((frame for frame in frames if frame.name.rpartition(".")[2] == "forward"), None)
        if forward is None or any(frame.kind is FrameKind.MODULE for frame in frames):
            return False
        forward_lines.add(forward)
    return len(forward_lines) == 1
