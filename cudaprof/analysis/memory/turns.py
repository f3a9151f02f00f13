"""When the steps of a heap's process end, which is where its memory is compared from one step to the next."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.memory.blocks import NO_STACK_NUMBER
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.trend import PARTS
from cudaprof.analysis.steps.marks import Evidence
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.analysis.steps.steps import Steps
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times, every
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

# A stack can mark steps if at least this share of all allocations lie between its first and its last.
_LEAST_COVERED_SHARE = 0.5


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
        first_number=first + 1,
        chooses_tokens=steps.marks.evidence is Evidence.TOKEN,
        sequence_ns=int(prefills[-1]) if len(prefills) else None,
    )


def turns_of_allocations(heap: Heap, span: Span | None) -> list[Turns]:
    """Infers a loop from the stack that allocates least often among those that do so all through the run."""
    blocks = heap.allocated
    count = len(heap.stack_ids)
    firsts = np.full(count, len(blocks), np.int32)
    lasts = np.zeros(count, np.int32)
    np.minimum.at(firsts, blocks.stacks, every(len(blocks)))
    np.maximum.at(lasts, blocks.stacks, every(len(blocks)))
    counts = np.bincount(blocks.stacks, minlength=count)
    can_mark = (counts > PARTS) & (lasts - firsts >= _LEAST_COVERED_SHARE * len(blocks))
    can_mark[NO_STACK_NUMBER] = False
    if not can_mark.any():
        return []
    # A step is what several stacks agree on. One stack alone may be an evaluation that runs now and then.
    step_counts, votes = np.unique(counts[can_mark], return_counts=True)
    step_count = step_counts[np.argmax(votes > 1)]
    markers = np.flatnonzero(can_mark & (counts == step_count))
    marker = markers[np.argmin(firsts[markers])]
    # A step ends just before the marker allocates for the next.
    ends_ns = blocks.starts[blocks.stacks == marker][1:] - 1
    first, after = np.searchsorted(ends_ns, [span.start_ns, span.end_ns]).tolist() if span else (0, len(ends_ns))
    if after - first < PARTS:
        return []
    turns = Turns(ends_ns[first:after], first_number=first + 1, is_inferred=True)
    # Loading a model repeats too, but has no temporaries.
    _, frees = blocks.curve.changes(turns.span)
    return [turns] if len(frees) >= len(turns.ends_ns) - 1 else []
