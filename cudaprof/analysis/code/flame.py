"""The tree behind a flame graph: functions, modules and operators as they call each other, with the work as leaves."""

from typing import Any

from cudaprof.analysis.code.charges import Origin, charges_of, is_function
from cudaprof.analysis.code.rows import COSTS, NO_STACK, CodeTree, Row, code_tree
from cudaprof.analysis.code.stacks import Stacks
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.results.table import Order
from cudaprof.results.tree import NO_PARENT
from cudaprof.system.progress import Progress
from cudaprof.trace.stacks import Frame
from cudaprof.trace.trace import Trace

# The `kind` of a leaf, which is a kernel or a copy.
WORK = "work"
_LIBRARIES_ONLY = "(libraries)"
_COLUMNS = (c.CODE_NAME, c.SITE, *COSTS, c.CODE_KIND, c.OWNER, c.MODULE_CLASS, c.SOURCE_TEXT, c.FILE, c.LINE)
# One step on the path from a root to a leaf: a frame, the name of some work, or a name that stands in for frames.
PathStep = Frame | str


def flame_tree(trace: Trace, style: NameStyle, progress: Progress, with_libraries: bool = False) -> CodeTree:
    """Returns the tree. A row's costs include its children's, and a function has a row for each of its lines."""
    charges = charges_of(trace, progress)
    work_names = styled(filter(None, charges.work_names), style)
    rows: list[Row] = []
    # The index in `rows`, by the row's parent and its step.
    row_indices: dict[tuple[int, PathStep], int] = {}
    for charge, origin in enumerate(charges.origins):
        path = frames_shown(origin, with_libraries)
        if work_name := charges.work_names[charge]:
            path.append(work_names[work_name])

        parent = NO_PARENT
        for step in path:
            if (parent, step) not in row_indices:
                row_indices[parent, step] = len(rows)
                rows.append(Row(step_values(charges.stacks, step, parent), parent=parent))
            index = row_indices[parent, step]
            rows[index].members.append(charge)
            parent = index
    return code_tree(charges, rows, _COLUMNS, Order(c.KERNEL_TIME.key, descending=True))


def frames_shown(origin: Origin, with_libraries: bool) -> list[PathStep]:
    """Returns the origin's frames or, if none is left to show, a name that says why."""
    frames = origin.frames if with_libraries else origin.own_frames
    if frames:
        return list(frames)
    return [_LIBRARIES_ONLY if origin.frames else NO_STACK]


def step_values(stacks: Stacks, step: PathStep, parent: int) -> dict[c.Column, Any]:
    """Returns what a step's row shows besides its costs."""
    if isinstance(step, str):
        stands_for_frames = parent == NO_PARENT
        return {c.CODE_NAME: step, c.CODE_KIND: None if stands_for_frames else WORK}
    values: dict[c.Column, Any] = {c.CODE_NAME: step.name, c.CODE_KIND: step.kind.value}
    if not is_function(step):
        return values | {c.MODULE_CLASS: step.detail}
    return values | {
        c.SITE: stacks.place(step.file, step.line),
        c.OWNER: step.owner.value,
        c.SOURCE_TEXT: stacks.stripped_text(step.file, step.line),
        c.FILE: step.file,
        c.LINE: step.line,
    }
