"""What a row of the collectives, or its dot, leads to in other views."""

from cudaprof.analysis.communication.table import CollectivesTable
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.plots.figure import stretch_target
from cudaprof.gui.views.code.targets import with_code_of
from cudaprof.results import columns as c
from cudaprof.results.table import Record
from cudaprof.results.units import size
from cudaprof.trace.filter import Span


def row_title(record: Record) -> str:
    """Returns a text such as "all-reduce of 2.00 MiB"."""
    kind = record[c.COLLECTIVE_KIND.key] or "NCCL"
    size_bytes = record[c.MESSAGE_BYTES.key]
    return kind if size_bytes is None else f"{kind} of {size(size_bytes)}"


def row_target(table: CollectivesTable, row: int) -> Target:
    """Returns a target that leads to the row's longest call on the timeline, and to its line."""
    (example,) = table.examples.slice(row, 1).to_pylist()
    return with_code_of(stretch_target(row_title(table.record(row)), Span(**example)), table, row)
