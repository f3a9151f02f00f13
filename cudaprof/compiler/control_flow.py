"""Which branches of a PTX function decide whether an instruction runs.

An instruction is known by its index, and the index after the last stands for the function's end.
A set of instructions is an integer with a bit for each, since a function may have many thousands.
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

    Those are the ones with a way that always leads to it, and another that may avoid it.
    """
    successors = [_successors(index, instructions, labels) for index in range(len(instructions))]
    post_dominators = _post_dominators(successors)
    branches = defaultdict(list)
    for branch, ways in enumerate(successors):
        if len(ways) < 2:
            continue
        sure_on_some_way = 0
        for way in ways:
            sure_on_some_way |= post_dominators[way]
        sure_on_every_way = post_dominators[branch] & ~_only(branch)
        for decided in _members(sure_on_some_way & ~sure_on_every_way):
            branches[decided].append(branch)
    return branches


def _successors(index: int, instructions: Sequence[Instruction], labels: Mapping[str, int]) -> list[int]:
    """Returns the instructions that may run directly after this one."""
    instruction = instructions[index]
    end = len(instructions)
    if instruction.operation == "brx":  # It jumps by a table.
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
    """Returns, for each instruction, the set that lies on every way from it to the end."""
    end = len(successors)
    everything = _only(end + 1) - 1
    post_dominators = [everything] * end + [_only(end)]
    has_changed = True
    while has_changed:
        has_changed = False
        for index in reversed(range(end)):
            common = post_dominators[index]
            for successor in successors[index]:
                common &= post_dominators[successor] | _only(index)
            if common != post_dominators[index]:
                post_dominators[index] = common
                has_changed = True
    return post_dominators


def _only(index: int) -> int:
    """Returns the set of this one instruction."""
    return 1 << index


def _members(bits: int) -> Iterator[int]:
    digits = f"{bits:b}"[::-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)
