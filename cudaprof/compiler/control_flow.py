"""Which branches of a PTX function decide whether an instruction runs.

An instruction is known by its index, and the index after the last stands for the function's end.
An instruction's successors are those that may run directly after it. Its post-dominators lie on
every path from it to the end, and include the instruction itself.

A set of instructions is an integer with a bit for each, since a function may have many thousands.
So `a | b` is a union, `a & b` an intersection, and `a & ~b` is `a` without `b`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cudaprof.compiler.instructions import Instruction

_ENDING_OPERATIONS = ("ret", "exit", "trap")


def deciding_branches(
    instructions: Sequence[Instruction],
    labels: Mapping[str, int],
) -> defaultdict[int, list[int]]:
    """Returns, for each instruction, the branches on which it is control-dependent.

    Such a branch has one successor after which the instruction is sure to run, and another that may avoid it.
    """
    successors = [_successors(index, instructions, labels) for index in range(len(instructions))]
    post_dominators = _post_dominators(successors)
    branches = defaultdict(list)
    for branch, choices in enumerate(successors):
        if len(choices) < 2:
            continue
        sure_after_some_choice = 0
        for successor in choices:
            sure_after_some_choice |= post_dominators[successor]
        # The branch itself is left out, since a loop's branch decides whether that same branch runs again.
        sure_after_every_choice = post_dominators[branch] & ~_set_of(branch)
        for decided in _members(sure_after_some_choice & ~sure_after_every_choice):
            branches[decided].append(branch)
    return branches


def _successors(index: int, instructions: Sequence[Instruction], labels: Mapping[str, int]) -> list[int]:
    """Returns the instructions that may run directly after this one."""
    instruction = instructions[index]
    end = len(instructions)
    if instruction.operation == "brx":  # It jumps by a table, so any label may be its target.
        return list(labels.values())
    if instruction.operation == "bra":
        target = labels.get(instruction.target, end)
    elif instruction.operation in _ENDING_OPERATIONS:
        target = end
    else:
        return [index + 1]
    if instruction.is_conditional:
        return [target, index + 1]
    return [target]


def _post_dominators(successors: Sequence[Sequence[int]]) -> list[int]:
    """Returns, for each instruction, the set of its post-dominators.

    Each set starts full, and shrinks to the instruction and what all its successors' sets share.
    """
    end = len(successors)
    everything = _set_up_to(end)
    post_dominators = [everything] * end + [_set_of(end)]
    has_changed = True
    while has_changed:
        has_changed = False
        for index in reversed(range(end)):
            common = post_dominators[index]
            for successor in successors[index]:
                common &= post_dominators[successor] | _set_of(index)
            if common != post_dominators[index]:
                post_dominators[index] = common
                has_changed = True
    return post_dominators


def _set_of(index: int) -> int:
    """Returns the set of this one instruction."""
    return 1 << index


def _set_up_to(last: int) -> int:
    """Returns the set of the instructions from 0 to `last`, inclusive."""
    return (1 << (last + 1)) - 1


def _members(bits: int) -> Iterator[int]:
    """Yields the indices in a set. The bits are searched as text, since each shift would copy the integer."""
    digits = f"{bits:b}"[::-1]  # Reversed, so that digit i stands for instruction i.
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)
