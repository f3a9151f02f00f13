"""The tree behind a flame graph: functions, modules and operators as they call each other, with the work as leaves."""

from typing import Any

from cudaprof.analysis.code.charges import Charges, charges_of, is_function
from cudaprof.analysis.code.rows import COSTS, NO_STACK, CodeTree, Row, code_tree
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


def flame_tree(trace: Trace, style: NameStyle, progress: Progress, with_libraries: bool = False) -> CodeTree:
    """Returns the tree. A row's costs include its children's, and a function has a row for each of its lines."""
    charges = charges_of(trace, progress)
    work_names = styled(filter(None, charges.work_names), style)
    rows: list[Row] = []
    # The number of each row, by its parent and its frame or name.
    numbers: dict[tuple[int, Frame | str], int] = {}
    for charge, origin in enumerate(charges.origins):
        path: list[Frame | str] = list(origin.frames if with_libraries else origin.own_frames)
        if not path:
            path.append(_LIBRARIES_ONLY if origin.frames else NO_STACK)
        if work_name := charges.work_names[charge]:
            path.append(work_names[work_name])

        parent = NO_PARENT
        for step in path:
            number = numbers.setdefault((parent, step), len(rows))
            if number == len(rows):
                rows.append(Row(_values(charges, step, parent), parent=parent))
            rows[number].members.append(charge)
            parent = number
    return code_tree(charges, rows, _COLUMNS, Order(c.KERNEL_TIME.key, descending=True))


def _values(charges: Charges, step: Frame | str, parent: int) -> dict[c.Column, Any]:
    if isinstance(step, str):
        return {c.CODE_NAME: step, c.CODE_KIND: None if parent == NO_PARENT else WORK}
    values: dict[c.Column, Any] = {c.CODE_NAME: step.name, c.CODE_KIND: step.kind.value}
    if not is_function(step):
        return values | {c.MODULE_CLASS: step.detail}
    text = charges.stacks.text(step.file, step.line)
    return values | {
        c.SITE: charges.stacks.place(step.file, step.line),
        c.OWNER: step.owner.value,
        c.SOURCE_TEXT: text and text.strip(),
        c.FILE: step.file,
        c.LINE: step.line,
    }
