"""Names the groups into which blocks are summed up: their lines, modules, operators or categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.code.doings import called_operator
from cudaprof.analysis.code.rows import NO_STACK
from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.memory.blocks import Blocks
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.trace.arrays import Integers, gather

_LEFTOVERS = {
    MemoryGrouping.LINE: "(libraries)",
    MemoryGrouping.MODULE: "(no module)",
    MemoryGrouping.OPERATOR: "(no operator)",
}


@dataclass(frozen=True, eq=False)
class Groups:
    """The names of some groups, and the index of each block's group."""

    names: Sequence[str]
    of_block: Integers


def label_of(stacks: Stacks, stack_id: int | None, by: MemoryGrouping) -> str:
    """Names the line, module or operator of a stack."""
    if stack_id is None:
        return NO_STACK
    site = stacks.site(stack_id)
    if by is MemoryGrouping.LINE:
        label = stacks.site_text(site)
    elif by is MemoryGrouping.MODULE:
        label = site.module
    else:
        label = called_operator(stacks.frames(stack_id)) or site.operator
    return label or _LEFTOVERS[by]


def grouped(heap: Heap, blocks: Blocks, by: MemoryGrouping) -> Groups:
    """Groups blocks of the heap by their line, module or operator."""
    indices: dict[str, int] = {}
    group_of_stack = np.zeros(len(heap.stack_ids), np.int32)
    for number in np.flatnonzero(np.bincount(blocks.stacks)).tolist():
        label = label_of(heap.stacks, heap.stack_ids[number], by)
        group_of_stack[number] = indices.setdefault(label, len(indices))
    return Groups(list(indices), gather(group_of_stack, blocks.stacks))
