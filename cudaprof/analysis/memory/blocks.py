"""Allocations as arrays, which take 28 bytes for each block. Millions of them are spilled to disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.memory.curve import Curve, Sizes
from cudaprof.system.threads import map_ahead
from cudaprof.trace.arrays import Indices, Integers, Mask, Times, gather, is_sorted, stable_order
from cudaprof.trace.spilling import scanned, spilled

# The number of the stack of a block that has none. Other stacks are numbered from 1.
NO_STACK_NUMBER = 0


@dataclass(frozen=True, eq=False)
class Blocks:
    """Blocks in the order of their allocation. `stacks` has numbers, which `Heap.stack_ids` turns into ids."""

    starts: Times
    ends: Times
    sizes: Sizes
    stacks: Indices

    @classmethod
    def unfilled(cls, count: int) -> "Blocks":
        starts, ends, sizes = (np.empty(count, np.int64) for _ in range(3))
        return cls(starts, ends, sizes, np.empty(count, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Blocks"]) -> "Blocks":
        parts = [part for part in parts if len(part)] or [cls.unfilled(0)]
        if len(parts) == 1:
            return parts[0]
        joined = cls(*map(np.concatenate, zip(*(part.arrays for part in parts), strict=True)))
        joined.sort()
        return joined

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Integers | Mask | slice) -> "Blocks":
        return Blocks(*(array[chosen] for array in self.arrays))

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.starts, self.ends, self.sizes, self.stacks

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.starts, self.ends, self.sizes)

    def sort(self) -> None:
        """Puts blocks that were filled in another order into that of their allocation."""
        if is_sorted(self.starts):
            return
        order = stable_order(self.starts)
        for array in self.arrays:
            array[:] = gather(array, order)

    def to_keep(self) -> "Blocks":
        """Returns the blocks in the order of their allocation and, if they are many, spilled."""
        order = None if is_sorted(self.starts) else stable_order(self.starts)

        def kept(array: NDArray[Any]) -> NDArray[Any]:
            return spilled(array if order is None else gather(array, order))

        return Blocks(*map_ahead(kept, self.arrays, threads=2))

    def in_pieces(self) -> Iterator["Blocks"]:
        """Yields the blocks piece by piece, so that a pass over all takes little memory."""
        for part in scanned(len(self)):
            yield self[part]

    def count_by_stack(self, stack_count: int) -> Integers:
        counts = np.zeros(stack_count, np.int64)
        for piece in self.in_pieces():
            counts += np.bincount(piece.stacks, minlength=stack_count)
        return counts

    def live_at(self, time_ns: int) -> "Blocks":
        allocated = self[: np.searchsorted(self.starts, time_ns, "right")]
        return Blocks.joined([piece[time_ns < piece.ends] for piece in allocated.in_pieces()])

    def live_at_any(self, times_ns: Times) -> "Blocks":
        """Returns the blocks that are live at one or more of these rising times."""
        # After the last time there is none, and no block ends later than the largest number.
        padded = np.append(times_ns, np.iinfo(np.int64).max)
        live = []
        for piece in self.in_pieces():
            allocated_by = np.searchsorted(piece.starts, padded, "right")
            next_times = np.repeat(padded, np.diff(allocated_by, prepend=0))
            live.append(piece[next_times < piece.ends])
        return Blocks.joined(live)

    def levels(self, times_ns: Times, groups: Integers, group_count: int) -> Sizes:
        """Returns a row for each group, with its level at each of the rising times. `groups` has each block's."""
        changes = np.zeros((group_count, len(times_ns) + 1), np.int64)
        np.add.at(changes, (groups, np.searchsorted(times_ns, self.starts)), self.sizes)
        np.subtract.at(changes, (groups, np.searchsorted(times_ns, self.ends)), self.sizes)
        return np.cumsum(changes[:, :-1], axis=1)
