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
from cudaprof.analysis.memory.holdings import HeldByLine, Holding, lines_of, total_bytes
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
# The work itself grows if most steps allocate more than the last, by this many times what its results grow.
_WORK_FACTOR = 3
# Growth is even if this share of the steps add exactly the average.
_EVEN_SHARE = 0.8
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
    # Whether every step adds the same. Otherwise the figures are averages.
    is_even: bool = True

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
    parts = _growing(heap, turns)
    levels = heap.allocated.curve.at(turns.ends_ns) + heap.direct.curve.at(turns.ends_ns)
    is_even = bool(np.mean(np.diff(levels) == total_bytes(parts)) >= _EVEN_SHARE)
    growth = Growth(turns, lines_of(heap, parts), parts, is_even)
    # One line may grow by what another frees, as when a model is converted layer by layer.
    if levels[-1] <= levels[0] and growth.is_leak:
        return Growth(turns, lines=[], parts=[])
    return growth


def _growing(heap: Heap, turns: Turns) -> list[Holding]:
    """Returns the stacks of each line that grows, with the bytes that each adds in a step."""
    lasting = Blocks.joined([blocks.live_at_any(turns.ends_ns) for blocks in (heap.allocated, heap.direct)])
    if turns.sequence_ns is not None:
        # What a language model holds for its last sequence, and frees afterwards, is bounded by the sequence's length.
        lasting = lasting[(lasting.starts < turns.sequence_ns) | (lasting.ends == NEVER)]
    # The turns of a run that ends in its first forward pass are its layers. Each of those has its own stacks.
    lasting = lasting[np.bincount(lasting.stacks)[lasting.stacks] >= _LEAST_BLOCKS_OF_STACK]
    piling_up: list[Holding] = []
    enlarging: list[Holding] = []
    for _line, members in groups(grouped(heap, lasting, MemoryGrouping.LINE).of_block):
        blocks = lasting[members]
        kept = blocks.live_at(int(turns.ends_ns[-1]))
        if not len(kept):
            continue
        stack_id = heap.stack_ids[int(np.bincount(kept.stacks, kept.sizes).argmax())]
        may_be_kv_cache = turns.chooses_tokens or _is_generating(heap, stack_id)
        if bytes_per_step := _rate_of_piling_up(heap, blocks, turns):
            piling_up += _shared_out(heap, bytes_per_step, _added(kept, turns))
        elif not may_be_kv_cache and (bytes_per_step := _rate_of_enlarging(blocks, turns)):
            enlarging += _shared_out(heap, bytes_per_step, _added(kept, turns))
    if enlarging and _work_grows(heap, turns, total_bytes(enlarging)):
        return piling_up
    return piling_up + enlarging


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


def _rate_of_piling_up(heap: Heap, blocks: Blocks, turns: Turns) -> int:
    """Returns the bytes that a step adds to one line's blocks, if ever more of them are live, and else 0."""
    levels = blocks.curve.at(turns.ends_ns)
    counts = Curve(blocks.starts, blocks.ends, np.ones_like(blocks.sizes)).at(turns.ends_ns)
    if steps := trend.accumulating_part(counts):
        return trend.rise_per_step(levels[steps])
    return trend.rise_within_pool(levels) if heap.pools else 0


def _rate_of_enlarging(blocks: Blocks, turns: Turns) -> int:
    """Returns the bytes that a step adds, if each copies the line's block into a larger one, and else 0."""
    levels = blocks.curve.at(turns.ends_ns)
    if not trend.rises_with_every_step(levels):
        return 0
    # A block that is freed before the next is allocated passes nothing on.
    allocations_ns, _ = blocks.curve.changes(turns.span)
    is_passed_on = trend.rise_per_step(blocks.curve.at(allocations_ns - 1)) > 0
    return trend.rise_per_step(levels) if is_passed_on else 0


def _work_grows(heap: Heap, turns: Turns, result_bytes_per_step: int) -> bool:
    """Tells whether results get larger only because all the work does, as with batches that are sorted by length."""
    allocated_in_steps = np.diff(heap.allocated.curve.allocated_by(turns.ends_ns))
    return bool(np.quantile(np.diff(allocated_in_steps), 0.25) > _WORK_FACTOR * result_bytes_per_step)
