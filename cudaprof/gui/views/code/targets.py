"""What a row or a flame of code leads to in other views, and what such a view says when it is empty."""

from dataclasses import replace

from cudaprof.analysis.code.charges import knows_code
from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.pane import Pane
from cudaprof.results import columns as c
from cudaprof.trace.needs import Need

NO_CODE = "No line of code was recorded."


def code_target(table: CodeTable, row: int) -> Target:
    """Returns the target that stands for all the work of a row's stacks."""
    name = table.data[c.CODE_NAME.key][row].as_py()
    return with_code_of(Target(EventKind.CODE, {"name": name}), table, row)


def with_code_of(target: Target, table: CodeTable, row: int) -> Target:
    """Returns the target with the stacks and the line of a row."""
    record = table.record(row)
    return replace(target, stack_ids=table.stack_ids[row], file=record[c.FILE.key], line=record[c.LINE.key])


def say_if_without_code(pane: Pane) -> bool:
    """Has the pane say so if its session knows no code, and returns whether it did. No filter is to blame then."""
    if not pane.subject or knows_code(pane.subject.trace):
        return False
    pane.say(NO_CODE, Need.STACKS.value)
    return True
