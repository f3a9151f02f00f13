"""Finds the backward work of a forward operator's call, and the other way round.

Backward work has its forward operator's stack, with an autograd node beneath that. So the stacks tell which work
belongs together, and the order tells which call: the backward pass undoes the last forward call first.
"""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.details.lookup import Lookup, WorkRow
from cudaprof.analysis.gaps.nearby import usual_time_ns
from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.stacks import FrameKind

# At most this much work of one operator is read from each pass.
_MOST_IN_PASS = 2000
# The other pass is looked for within about this many kernels, copies and memsets.
_CALLS_IN_REACH = 500_000


@dataclass(frozen=True)
class Twins:
    are_backward: bool
    work: list[WorkRow]


def twins_of(work: WorkRow, stacks: Stacks, lookup: Lookup) -> Twins | None:
    """Returns the work that the same call of an operator launched in the other pass, or None if there is none."""
    operator_id = _differentiated_operator(stacks, work.stack_id)
    if operator_id is None or not work.launch:
        return None
    forward_ids = _beneath(stacks, operator_id)
    backward_ids = [stack_id for node in _nodes(stacks, operator_id) for stack_id in _beneath(stacks, node)]
    is_forward = work.stack_id in forward_ids
    launched_ns = work.launch.span.start_ns
    reach_ns = usual_time_ns(lookup.trace, _CALLS_IN_REACH, lookup.progress)
    passes = _Passes(lookup, work.launch.process, Span(launched_ns - reach_ns, launched_ns + reach_ns))

    # The *turn* is the launch of the first backward work after the forward calls.
    after_ns = launched_ns if is_forward else passes.last_launch_ns(forward_ids, launched_ns)
    turn_ns = passes.first_launch_ns(backward_ids, after_ns)
    forward = passes.work(forward_ids, passes.last_launch_ns(backward_ids, turn_ns), turn_ns, "DESC", _MOST_IN_PASS)
    next_forward_ns = passes.first_launch_ns(forward_ids, turn_ns)
    backward = passes.work(backward_ids, turn_ns - 1, next_forward_ns, "ASC", _MOST_IN_PASS)

    own_pass, other_pass = (forward, backward) if is_forward else (backward, forward)
    calls_from_turn = next((repeats.index(work) for repeats in _repeats(own_pass) if work in repeats), None)
    if calls_from_turn is None:
        return None
    twins = [repeats[calls_from_turn] for repeats in _repeats(other_pass) if calls_from_turn < len(repeats)]
    return Twins(is_forward, sorted(twins, key=lambda twin: twin.event.span.start_ns))


@dataclass(frozen=True)
class _Passes:
    """Looks up the launches of some stacks in one process. All bounds of time are exclusive."""

    lookup: Lookup
    process: int
    reach: Span

    def work(self, stack_ids: list[int], after_ns: int, before_ns: int, direction: str, most: int) -> list[WorkRow]:
        condition = f"""process = {self.process} AND stack_id IN (FROM wanted)
                        AND launch_start_ns > {after_ns} AND launch_start_ns < {before_ns}"""
        wanted = pa.table({"stack_id": pa.array(stack_ids, pa.int64())})
        order = f"launch_start_ns {direction}, start_ns {direction}"
        return self.lookup.work(self.lookup.launched(self.reach), condition, order, most, wanted=wanted)

    def first_launch_ns(self, stack_ids: list[int], after_ns: int) -> int:
        return _launch_ns(self.work(stack_ids, after_ns, LATEST_NS, "ASC", 1), LATEST_NS)

    def last_launch_ns(self, stack_ids: list[int], before_ns: int) -> int:
        return _launch_ns(self.work(stack_ids, -LATEST_NS, before_ns, "DESC", 1), -LATEST_NS)


def _launch_ns(work: list[WorkRow], without_any_ns: int) -> int:
    return next((row.launch.span.start_ns for row in work if row.launch), without_any_ns)


def _repeats(work: list[WorkRow]) -> list[list[WorkRow]]:
    """Groups the work by stack and name. Each group keeps its order, and has an entry for each call."""
    groups = defaultdict(list)
    for row in work:
        groups[row.stack_id, row.name].append(row)
    return list(groups.values())


def _differentiated_operator(stacks: Stacks, stack_id: int | None) -> int | None:
    """Returns the stack up to its innermost operator that has an autograd node, or None if it has no such operator."""
    for outer_id in reversed(stacks.path(stack_id)):
        if stacks.last_frame(outer_id).kind is FrameKind.OPERATOR and _nodes(stacks, outer_id):
            return outer_id
    return None


def _nodes(stacks: Stacks, stack_id: int) -> list[int]:
    return [child for child in stacks.children(stack_id) if stacks.last_frame(child).kind is FrameKind.BACKWARD]


def _beneath(stacks: Stacks, stack_id: int) -> list[int]:
    """Returns a stack and all that continue it, short of any further autograd node."""
    stack_ids = {stack_id}
    unvisited = [stack_id]
    while unvisited:
        parent = unvisited.pop()
        children = set(stacks.children(parent)) - set(_nodes(stacks, parent)) - stack_ids
        stack_ids |= children
        unvisited += children
    return list(stack_ids)
