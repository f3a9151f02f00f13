"""Passes on the samples whose cause is no single instruction that a warp waits for.

Both functions change `charged`, which has each instruction's percentage of the kernel's samples by stall reason.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from cudaprof.analysis.stalls.causes import Step
from cudaprof.analysis.stalls.operands import operation, target
from cudaprof.analysis.stalls.reasons import NOT_SELECTED, SELECTED

Shares = dict[str, float]
# The compiler adds routines such as $__internal_0_$__cuda_sm20_rem_u64 behind a function's own code.
_ROUTINE = re.compile(r"\$__cuda_")
_FUNCTION_PREFIX = "$"


def charge_turns(charged: Sequence[Shares]) -> None:
    """Charges the waits for a turn to the instructions that ran instead, as often as each ran.

    The scheduler prefers older warps. So in a busy kernel, new warps stand at its first instruction, which is innocent.
    """
    running_percent = sum(shares.get(SELECTED, 0) for shares in charged)
    if not running_percent:
        return
    waiting_percent = sum(shares.pop(NOT_SELECTED, 0) for shares in charged)
    for shares in charged:
        if waiting_percent and SELECTED in shares:
            shares[NOT_SELECTED] = waiting_percent * shares[SELECTED] / running_percent


def charge_routines(steps: Sequence[Step], waiting: Sequence[Mapping[str, float]], charged: Sequence[Shares]) -> None:
    """Charges the compiler's routines in one function, as for a 64-bit division, to their calls.

    A routine has no lines of its own, and seems to be part of the line before it, which is usually the closing brace.
    """
    routines = _routines(steps)
    calls = defaultdict(list)
    for index, step in enumerate(steps):
        if operation(step.text) == "CALL" and (label := target(step.text)) in routines:
            calls[label].append(index)
    # A routine may call another, so a share may have to move once for each.
    for label in [*calls] * len(calls):
        # An instruction is sampled as running in proportion to how often it runs.
        turns = [waiting[call].get(SELECTED, 0) for call in calls[label]]
        if not any(turns):
            turns = [1] * len(turns)
        for reason, percent in _taken(charged, routines[label]).items():
            for call, turn in zip(calls[label], turns, strict=True):
                if turn:
                    charged[call][reason] = charged[call].get(reason, 0) + percent * turn / sum(turns)


def _routines(steps: Sequence[Step]) -> dict[str | None, list[int]]:
    """Returns the indices of each routine's instructions, by its label."""
    routines: dict[str | None, list[int]] = defaultdict(list)
    function = ""
    for index, step in enumerate(steps):
        if step.label and step.label.startswith(_FUNCTION_PREFIX):
            function = step.label
        if _ROUTINE.search(function):
            routines[function].append(index)
    return routines


def _taken(charged: Sequence[Shares], indices: Sequence[int]) -> Shares:
    """Takes all shares from these instructions, and returns their sums."""
    sums: Shares = defaultdict(float)
    for index in indices:
        for reason, percent in charged[index].items():
            sums[reason] += percent
        charged[index].clear()
    return sums
