"""Gives scopes the ids of their stacks."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from cudaprof.readers.scopes.backward import backward_pass
from cudaprof.readers.scopes.nesting import NONE, Scopes, mark_with_ancestors
from cudaprof.trace.arrays import Indices, Integers, groups
from cudaprof.trace.stacks import FrameKind, StackWriter

_HALF_BITS = 32


class ScopeStacks:
    """Stores the stacks of those scopes that it is asked for. Most scopes hold no API call, and need none.

    Each distinct stack has a small *number* here, which takes less memory than its id.
    """

    def __init__(self, scopes: Scopes, writer: StackWriter) -> None:
        self._scopes = scopes
        self._writer = writer
        self._backward = backward_pass(scopes)
        self._is_known = np.zeros(len(scopes), bool)
        # The number of each known scope's stack. `NONE` indexes the extra entry at the end, which has the empty stack.
        self._numbers = np.zeros(len(scopes) + 1, np.int32)
        # The id of each stack by its number, and its number by its key (see `_keys`).
        self._ids: list[int | None] = [None]
        self._number_of_key: dict[int, int] = {}

    def ids_of(self, scopes: Indices) -> pa.Array:
        """Returns the `stack_id` of each scope, and null for `NONE`."""
        new = mark_with_ancestors(scopes, self._backward.parents, self._is_known)
        new.sort()
        # A stack is made from its parent's, so the outermost scopes come first.
        for _depth, level in groups(_depths(new, self._backward.parents)):
            self._add(new[level])
        return pa.array(self._ids, pa.int64()).take(self._numbers[scopes])

    def _add(self, scopes: Indices) -> None:
        """Numbers the stacks of scopes whose parents have theirs."""
        # A scope that only repeats its parent shares that one's stack.
        is_repetition = self._backward.is_repetition[scopes]
        repetitions = scopes[is_repetition]
        self._numbers[repetitions] = self._parent_numbers(repetitions)

        scopes = scopes[~is_repetition]
        keys, first_with_key, key_of_scope = np.unique(self._keys(scopes), return_index=True, return_inverse=True)
        numbers = []
        for key, scope in zip(keys.tolist(), scopes[first_with_key].tolist(), strict=True):
            if key not in self._number_of_key:
                self._number_of_key[key] = len(self._ids)
                self._ids.append(self._new_id(scope))
            numbers.append(self._number_of_key[key])
        self._numbers[scopes] = np.array(numbers, np.int32)[key_of_scope]

    def _parent_numbers(self, scopes: Indices) -> Indices:
        return self._numbers[self._backward.parents[scopes]]

    def _keys(self, scopes: Indices) -> Integers:
        """Packs all that decides a stack into one integer: the parent's stack, the frame, and whether it is a node."""
        parent_numbers = self._parent_numbers(scopes).astype(np.int64)
        frame_numbers = self._scopes.frame_numbers[scopes].astype(np.int64)
        return np.asarray(parent_numbers << _HALF_BITS | frame_numbers << 1 | self._backward.is_node[scopes])

    def _new_id(self, scope: int) -> int:
        frame = self._scopes.frame(scope)
        if self._backward.is_node[scope]:
            frame = replace(frame, kind=FrameKind.BACKWARD)
        parent_number = self._numbers[self._backward.parents[scope]]
        return self._writer.below(self._ids[parent_number], frame)


def _depths(scopes: Indices, parents: Indices) -> Integers:
    """Returns for each of these sorted scopes how many of them lie around it."""
    if not len(scopes):
        return scopes
    # At first, `ancestors` has the place of each scope's parent among these scopes, or `NONE` if it is not among them.
    places = np.minimum(np.searchsorted(scopes, parents[scopes]), len(scopes) - 1).astype(np.int32)
    ancestors = np.where(scopes[places] == parents[scopes], places, NONE)
    # Each entry is the distance to the scope in `ancestors`, and each round doubles that distance.
    depths: Indices = (ancestors != NONE).astype(np.int32)
    climbing = np.flatnonzero(depths)
    while len(climbing):
        depths[climbing] += depths[ancestors[climbing]]
        ancestors[climbing] = ancestors[ancestors[climbing]]
        climbing = climbing[ancestors[climbing] != NONE]
    return depths
