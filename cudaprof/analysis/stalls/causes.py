"""Finds the instructions that a waiting warp waits for.

An instruction of unknown latency, such as a load, holds one of six *scoreboards* until it is done. An instruction that
needs its result names that scoreboard, and waits. Both are in the instructions' control bits, from Volta on.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from cudaprof.analysis.stalls import reasons
from cudaprof.analysis.stalls.operands import is_guarded, operation, target

_SCOREBOARDS = range(6)
# The control bits name the scoreboard that is held until the result is written, and that held until the operands are
# read, in three bits each. Then comes a bit for each scoreboard that the instruction waits for.
_WRITE_SHIFT = 5
_READ_SHIFT = 8
_WAIT_SHIFT = 11
_SCOREBOARD_MASK = 0b111
# DEPBAR waits for a scoreboard that its text names.
_NAMED_SCOREBOARD = re.compile(r"DEPBAR\S* SB(\d)")

_ATOMIC_STORES = frozenset(("RED", "REDG", "SURED"))
_STORES = _ATOMIC_STORES | {"STG", "ST", "STL", "SUST"}
_ASYNC_COPY = "LDGSTS"
_ASYNC_COMMIT = "LDGDEPBAR"
_LOADS = frozenset(("LDG", "LD", "LDL", "ATOM", "ATOMG", "TEX", "TLD", "TLD4", "TXD", "SULD", "SUATOM"))
# A wait for these is a long scoreboard, and a wait for any other a short one.
_LONG_OPERATIONS = _STORES | _LOADS | {_ASYNC_COPY, _ASYNC_COMMIT}
_ENDS_OF_FLOW = frozenset(("BRA", "JMP", "EXIT", "RET"))
_JUMPS = frozenset(("BRA", "JMP", "CALL"))
# BRA.DIV, BRA.U UP0 and BRA P0 have conditions of their own.
_HAS_CONDITION = re.compile(r"\.DIV|\.CONV|\bU?P\d")


class Step(NamedTuple):
    """What the search needs of an instruction."""

    text: str
    label: str | None
    control: int


class Causes:
    """Follows one function's control flow backwards. An instruction is known by its index."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._operations = [operation(step.text) for step in steps]

    def of(self, index: int, reason: str) -> list[int]:
        """Returns the instructions that can cause this wait. It is empty if the waiting one is itself the cause."""
        if reason in (reasons.LONG_SCOREBOARD, reasons.SHORT_SCOREBOARD):
            is_long = reason == reasons.LONG_SCOREBOARD
            holders = {holder for board in self._awaited(index) for holder in self._holders(index, board)}
            fitting = [holder for holder in holders if (self._operations[holder] in _LONG_OPERATIONS) == is_long]
            return sorted({cause for holder in fitting for cause in self._behind(holder)})
        if reason == reasons.BARRIER and not self._is_barrier(index):
            before = self._earlier(index, is_last=self._is_barrier)
            return sorted(filter(self._is_barrier, before))
        # A warp that has ended is sampled at the next instruction, which may belong to any line.
        if reason == reasons.DRAIN and index > 0 and self._operations[index - 1] == "EXIT":
            return self._only_atomics_before(index - 1) or [index - 1]
        return []

    def _only_atomics_before(self, index: int) -> list[int]:
        """Returns the stores that may run before an instruction if all are atomics, and otherwise none.

        No warp waits for an atomic whose result is unused, until it ends.
        """
        before = self._earlier(index, is_last=lambda _: False)
        stores = sorted(earlier for earlier in before if self._operations[earlier] in _STORES)
        return stores if all(self._operations[store] in _ATOMIC_STORES for store in stores) else []

    def _awaited(self, index: int) -> list[int]:
        boards = [board for board in _SCOREBOARDS if self._waits_for(index, board)]
        if named := _NAMED_SCOREBOARD.search(self._steps[index].text):
            boards.append(int(named[1]))
        return boards

    def _waits_for(self, index: int, board: int) -> bool:
        return bool(self._steps[index].control >> (_WAIT_SHIFT + board) & 1)

    def _holds(self, index: int, board: int) -> bool:
        control = self._steps[index].control
        return board in (control >> _WRITE_SHIFT & _SCOREBOARD_MASK, control >> _READ_SHIFT & _SCOREBOARD_MASK)

    def _holders(self, index: int, board: int) -> Iterator[int]:
        """Gives what can hold the scoreboard here: all that took it since the last wait for it, on any path."""
        since_wait = self._earlier(index, is_last=lambda earlier: self._waits_for(earlier, board))
        return (earlier for earlier in since_wait if self._holds(earlier, board))

    def _is_barrier(self, index: int) -> bool:
        return self._operations[index] == "BAR"

    def _earlier(self, index: int, is_last: Callable[[int], bool]) -> set[int]:
        """Returns what may run before an instruction. Each path is followed back as far as one that `is_last`."""
        seen = set(self._predecessors[index])
        pending = list(seen)
        while pending:
            earlier = pending.pop()
            if not is_last(earlier):
                unseen = set(self._predecessors[earlier]) - seen
                seen |= unseen
                pending += unseen
        return seen

    def _behind(self, holder: int) -> list[int]:
        """Returns the holder or, if it only commits asynchronous copies, those copies."""
        if self._operations[holder] != _ASYNC_COMMIT:
            return [holder]
        copies = []
        for earlier in reversed(range(holder)):
            if self._operations[earlier] == _ASYNC_COMMIT:
                break
            if self._operations[earlier] == _ASYNC_COPY:
                copies.append(earlier)
        return copies or [holder]

    @cached_property
    def _predecessors(self) -> dict[int, list[int]]:
        """The instructions that may run directly before each."""
        labelled = {step.label: index for index, step in enumerate(self._steps) if step.label}
        predecessors = defaultdict(list)
        for index, (step, name) in enumerate(zip(self._steps, self._operations, strict=True)):
            if name not in _ENDS_OF_FLOW or is_guarded(step.text) or _HAS_CONDITION.search(step.text):
                predecessors[index + 1].append(index)
            if name in _JUMPS and (label := target(step.text)) in labelled:
                assert label
                predecessors[labelled[label]].append(index)
        return predecessors
