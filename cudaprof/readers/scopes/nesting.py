"""Tells from their times which scopes lie within which."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.trace.arrays import CACHED, Indices, Integers, Mask, Times, distinct, gather, groups, pieces, stable_order
from cudaprof.trace.stacks import Frame, FrameKind

# Stands for a scope, a sequence number or arguments, where there are none.
NONE = -1
# A table of scopes has the columns `thread`, `start_ns` and `end_ns`, and this one, with the index of a frame.
FRAME = "frame"
# The next three columns may be missing or null. This one has a number that operators with equal arguments share.
ARGUMENTS = "arguments"
# The number of an autograd node. A forward operator has the number that the next node of its thread will get.
SEQUENCE = "sequence"
# For an autograd node, PyTorch's own number for the thread that made it. It counts from 1.
FORWARD_THREAD = "forward_thread"
_OPTIONAL_COLUMNS = (ARGUMENTS, SEQUENCE, FORWARD_THREAD)


class Scopes:
    """The scopes of one process. The arrays have an entry for each, by thread and start, enclosing scopes first.

    A scope is known by its index in those arrays, which `parents` and the methods give and take.
    Of two scopes with the same start and end, the one that comes first in the table encloses the other.
    """

    def __init__(self, table: pa.Table, frames: Sequence[Frame]) -> None:
        self.frames = frames
        # `rows` has each scope's row in the table, and `by_thread` the scopes that each thread has.
        rows, self.by_thread = _by_thread_and_start(table)
        self.starts: Times = gather(_joined(table["start_ns"]), rows)
        self.ends: Times = gather(_joined(table["end_ns"]), rows)
        self._put_longer_first(rows)
        self.frame_numbers: Indices = gather(_joined(table[FRAME]), rows)
        given = [name for name in _OPTIONAL_COLUMNS if name in table.column_names]
        self._optional = {name: gather(_joined(table[name]), rows) for name in given}
        self.parents = self._find_parents()

    def __len__(self) -> int:
        return len(self.starts)

    def has(self, column: str) -> bool:
        return column in self._optional

    def take_column(self, name: str) -> NDArray[Any]:
        """Takes out an optional column, which has `NONE` for unknown values. Its memory is freed once it is used."""
        if not self.has(name):
            return np.full(len(self), NONE, np.int32)
        return self._optional.pop(name)

    def threads(self, scopes: Integers) -> Integers:
        """Returns the thread of each of these scopes."""
        places = np.searchsorted([of_thread.stop for of_thread in self.by_thread.values()], scopes, "right")
        return np.array(list(self.by_thread), np.int64)[places]

    def whose_frame(self, is_wanted: Callable[[Frame], bool]) -> Mask:
        """Tells which scopes have a frame that is wanted."""
        return np.array([is_wanted(frame) for frame in self.frames], bool)[self.frame_numbers]

    def of_kind(self, *kinds: FrameKind) -> Mask:
        return self.whose_frame(lambda frame: frame.kind in kinds)

    def frame(self, scope: int) -> Frame:
        return self.frames[int(self.frame_numbers[scope])]

    def innermost(self, threads: Integers, starts: Times, ends: Times) -> Indices:
        """Returns for each of these spans the innermost scope that encloses it on its thread, or `NONE`."""
        found = np.full(len(starts), NONE, np.int32)
        for thread, spans in groups(threads):
            if of_thread := self.by_thread.get(thread):
                begun_counts = np.searchsorted(self.starts[of_thread], starts[spans], "right")
                found[spans] = np.where(begun_counts > 0, of_thread.start + begun_counts - 1, NONE)
        # The scope that began last before a span may have ended. Then only a scope around that one can hold the span.
        climbing = np.flatnonzero(found != NONE)
        while len(climbing):
            climbing = climbing[self.ends[found[climbing]] < ends[climbing]]
            found[climbing] = self.parents[found[climbing]]
            climbing = climbing[found[climbing] != NONE]
        return found

    def nearest(self, scopes: Indices, is_wanted: Mask) -> Indices:
        """Returns for each of these scopes itself if it is wanted, or else the innermost wanted scope around it."""
        found = scopes.copy()
        climbing = np.flatnonzero(found != NONE)
        while len(climbing):
            climbing = climbing[~is_wanted[found[climbing]]]
            found[climbing] = self.parents[found[climbing]]
            climbing = climbing[found[climbing] != NONE]
        return found

    def _put_longer_first(self, rows: Indices) -> None:
        """Orders the scopes that start together. Sorting all by two keys would take much time and memory."""
        for of_thread in self.by_thread.values():
            starts = self.starts[of_thread]
            repeated = of_thread.start + np.flatnonzero(starts[1:] == starts[:-1])
            tied = distinct(np.concatenate([repeated, repeated + 1]))
            ordered = tied[np.lexsort((-self.ends[tied], self.starts[tied]))]
            rows[tied] = rows[ordered]
            self.ends[tied] = self.ends[ordered]

    def _find_parents(self) -> Indices:
        """Returns for each scope the nearest earlier one that encloses it.

        Each scope first guesses the one before it. A guess that ends too early is replaced by that scope's own
        guess, since all scopes between the two end earlier still. That doubles the distance in each round.
        """
        parents = np.arange(-1, len(self) - 1, dtype=np.int32)
        for of_thread in self.by_thread.values():
            parents[of_thread.start] = NONE
        for piece in pieces(len(self), CACHED):
            guessing = piece.start + np.flatnonzero(parents[piece] != NONE).astype(np.int32)
            while len(guessing):
                guessed_ends = self.ends[parents[guessing]]
                ends_too_early = (guessed_ends < self.ends[guessing]) | (guessed_ends <= self.starts[guessing])
                guessing = guessing[ends_too_early]
                parents[guessing] = parents[parents[guessing]]
                guessing = guessing[parents[guessing] != NONE]
        return parents


def mark_with_ancestors(scopes: Indices, parents: Indices, is_marked: Mask) -> Indices:
    """Marks these scopes and all around them, and returns those that were not marked before."""
    newly_marked = [np.zeros(0, np.int32)]
    while len(scopes):
        scopes = scopes[scopes != NONE]
        scopes = distinct(scopes[~is_marked[scopes]].astype(np.int64)).astype(np.int32)
        is_marked[scopes] = True
        newly_marked.append(scopes)
        scopes = parents[scopes]
    return np.concatenate(newly_marked)


def _by_thread_and_start(table: pa.Table) -> tuple[Indices, dict[int, slice]]:
    """Returns the table's rows in that order, and the part of the order which each thread has."""
    rows_by_thread = dict(groups(_joined(table["thread"])))
    starts = _joined(table["start_ns"])
    ordered = np.empty(len(table), np.int32)
    by_thread = {}
    filled = 0
    for thread, rows in rows_by_thread.items():
        by_thread[thread] = slice(filled, filled + len(rows))
        ordered[by_thread[thread]] = gather(rows, stable_order(gather(starts, rows)))
        filled += len(rows)
    return ordered, by_thread


def _joined(column: pa.ChunkedArray) -> NDArray[Any]:
    """Returns a column as one array, with `NONE` for null. If Arrow joined it, it would keep the memory afterwards."""
    joined = np.empty(len(column), pa.array([], column.type).to_numpy(zero_copy_only=False).dtype)
    filled = 0
    for chunk in column.chunks:
        values = chunk.fill_null(NONE) if chunk.null_count else chunk
        joined[filled : filled + len(chunk)] = values.to_numpy()
        filled += len(chunk)
    return joined
