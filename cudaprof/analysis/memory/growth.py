"""Finds the lines whose memory grows from step to step, and is not given back while the loop runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.memory import trend
from cudaprof.analysis.memory.blocks import Blocks
from cudaprof.analysis.memory.curve import NEVER, Curve
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.holdings import HeldByLine, Holding, lines_of
from cudaprof.analysis.memory.labels import grouped
from cudaprof.analysis.memory.turns import Turns, turns_of_allocations, turns_of_kernels
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.focus import find_focus
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import groups
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# Less than this in a step, such as a list of losses, is no leak, unless it has added up to the second figure.
LEAST_BYTES_PER_STEP = 64 << 10
_LEAST_BYTES_IN_ALL = 1 << 30
_LEAST_BLOCKS_OF_STACK = 3
_MANY_BLOCKS = 1 << 20
_GENERATING = re.compile(r"(^|\.)(generate|decode)\w*$")


@dataclass(frozen=True, eq=False)
class Growth:
    """What each step of a loop adds to a heap. In `lines`, the `bytes` are those of one step, and the most come first.

    It includes what a program under PyTorch allocates directly, as an extension may. `parts` has the same by stack.
    """

    turns: Turns
    lines: Sequence[HeldByLine]
    parts: Sequence[Holding]

    @property
    def bytes_per_step(self) -> int:
        return sum(line.bytes for line in self.lines)

    @property
    def bytes_in_all(self) -> int:
        return self.bytes_per_step * len(self.turns.ends_ns)

    @property
    def is_leak(self) -> bool:
        return self.bytes_per_step >= LEAST_BYTES_PER_STEP or self.bytes_in_all >= _LEAST_BYTES_IN_ALL


@remembered
def growth_of(trace: Trace, heap: Heap, range_name: str | None, progress: Progress) -> Growth | None:
    """Returns the growth in the loop that has most, or None if no loop has enough steps to tell."""
    progress.report("Looking for memory that grows")
    inferred = _largest(heap, turns_of_allocations(heap, trace.filter.span))
    # Finding the steps among the kernels of a large run takes long. Only a KV cache cannot be told without them.
    is_large = len(heap.allocated) > _MANY_BLOCKS and range_name is None
    if is_large and inferred and not any(_is_generating(heap, line.stack_id) for line in inferred.lines):
        return inferred
    focus = find_focus(trace, progress)
    if not focus:
        return inferred
    if focus.process != heap.process:
        # Each further process's steps would have to be found anew, which only a leak is worth.
        may_leak = inferred.is_leak if inferred else not heap.is_pinned
        if not may_leak or heap.pid is None:
            return inferred
        trace = filtered(trace, replace(trace.filter, pid=heap.pid), progress)
    return _largest(heap, turns_of_kernels(trace, range_name, progress)) or inferred


def growth_beside(trace: Trace, heap: Heap, shown: Heap, range_name: str | None, progress: Progress) -> Growth | None:
    """Returns a heap's growth as far as that is quick to tell, when the growth of the heap `shown` is known already."""
    if heap.process != shown.process:
        inferred = _largest(heap, turns_of_allocations(heap, trace.filter.span))
        return growth_of(trace, heap, None, progress) if inferred and inferred.is_leak else inferred
    growth = growth_of(trace, shown, range_name, progress)
    return _growth(heap, growth.turns) if growth and heap is not shown else growth


def _largest(heap: Heap, loops: Sequence[Turns]) -> Growth | None:
    growths = [_growth(heap, turns) for turns in loops]
    return max(growths, key=lambda growth: growth.bytes_in_all, default=None)


def _growth(heap: Heap, turns: Turns) -> Growth:
    parts = list(_growing(heap, turns))
    growth = Growth(turns, lines_of(heap, parts), parts)
    # One line may grow by what another frees, as when a model is converted layer by layer.
    levels = heap.allocated.curve.at(turns.ends_ns) + heap.direct.curve.at(turns.ends_ns)
    if levels[-1] <= levels[0] and growth.is_leak:
        return Growth(turns, lines=[], parts=[])
    return growth


def _growing(heap: Heap, turns: Turns) -> Iterator[Holding]:
    """Yields the stacks of each line that grows, with the bytes that each adds in a step."""
    lasting = Blocks.joined([blocks.live_at_any(turns.ends_ns) for blocks in (heap.allocated, heap.direct)])
    if turns.sequence_ns is not None:
        # What a language model holds for its last sequence, and frees afterwards, is bounded by the sequence's length.
        lasting = lasting[(lasting.starts < turns.sequence_ns) | (lasting.ends == NEVER)]
    # The turns of a run that ends in its first forward pass are its layers. Each of those has its own stacks.
    lasting = lasting[np.bincount(lasting.stacks)[lasting.stacks] >= _LEAST_BLOCKS_OF_STACK]
    for _line, members in groups(grouped(heap, lasting, MemoryGrouping.LINE).of_block):
        blocks = lasting[members]
        kept = blocks.live_at(int(turns.ends_ns[-1]))
        if not len(kept):
            continue
        stack_id = heap.stack_ids[int(np.bincount(kept.stacks, kept.sizes).argmax())]
        may_be_kv_cache = turns.chooses_tokens or _is_generating(heap, stack_id)
        if bytes_per_step := _bytes_per_step(blocks, turns, may_be_kv_cache):
            yield from _shared_out(heap, bytes_per_step, _added(kept, turns))


def _added(kept: Blocks, turns: Turns) -> Blocks:
    """Returns those of a line's last live blocks that the loop has piled up, or else all of them."""
    piled_up = kept[(kept.starts > turns.ends_ns[0]) & (kept.starts <= turns.ends_ns[-2])]
    return piled_up if len(piled_up) else kept


def _shared_out(heap: Heap, bytes_per_step: int, blocks: Blocks) -> Iterator[Holding]:
    """Divides a line's growth among its stacks, as these blocks are divided."""
    weights = np.bincount(blocks.stacks, blocks.sizes)
    numbers = np.flatnonzero(weights)
    # Rounding the running sum keeps the total exact.
    sums = np.rint(np.cumsum(weights[numbers]) / weights.sum() * bytes_per_step).astype(np.int64)
    for number, share_bytes in zip(numbers.tolist(), np.diff(sums, prepend=0).tolist(), strict=True):
        yield Holding(heap.stack_ids[number], category=None, bytes=share_bytes)


def _is_generating(heap: Heap, stack_id: int | None) -> bool:
    return any(_GENERATING.search(frame.name) for frame in heap.stacks.frames(stack_id))


def _bytes_per_step(blocks: Blocks, turns: Turns, may_be_kv_cache: bool) -> int:
    """Returns how fast one line's blocks grow. A KV cache is replaced by a larger one in each step, and is no leak."""
    levels = blocks.curve.at(turns.ends_ns)
    counts = Curve(blocks.starts, blocks.ends, np.ones_like(blocks.sizes)).at(turns.ends_ns)
    if steps := trend.accumulating_part(counts):
        return trend.rise_per_step(levels[steps])
    if not may_be_kv_cache and trend.rises_with_every_step(levels):
        return trend.rise_per_step(levels)
    return 0
