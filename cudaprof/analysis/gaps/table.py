"""The table of the longest gaps, each with its cause and its line."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.gaps.explaining import explain
from cudaprof.analysis.gaps.nearby import without_hidden_work
from cudaprof.analysis.gaps.search import LEAST_GAP_NS, Found, Tally, search
from cudaprof.analysis.steps.focus import Focus, find_focus
from cudaprof.analysis.steps.phases import Phases, find_phases
from cudaprof.analysis.steps.start_up import start_up_of
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Record, Table
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

# Stands before the place of a gap in which the host was not sampled.
INFERRED = "inferred: "
NO_GAPS = f"The GPU has no gap of {duration(LEAST_GAP_NS)} or more between its work, outside start-up."
_COLUMNS = {
    c.GAP_START: pa.int64(),
    c.GAP_TIME: pa.int64(),
    c.GAP_PHASE: pa.string(),
    c.CAUSE: pa.string(),
    c.GAP_SITE: pa.string(),
    c.WITHIN: pa.string(),
    c.SOURCE_TEXT: pa.string(),
    c.NEXT_WORK: pa.string(),
    c.FILE: pa.string(),
    c.LINE: pa.int64(),
    c.IS_INFERRED: pa.bool_(),
}


@dataclass(frozen=True, eq=False)
class LongestGaps:
    """The longest gaps of one process on one device, which `where` names unless the trace has no other.

    `searched` tallies all gaps that the table was chosen from, and `left_out` those of start-up that it leaves out.
    """

    table: CodeTable
    where: str
    searched: Tally
    left_out: Tally


def gaps_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns the longest gaps outside start-up. The table's `stack_ids` have the stack of each row's line."""
    return longest_gaps(trace, style, progress).table


def longest_gaps(trace: Trace, style: NameStyle, progress: Progress, with_start_up: bool = False) -> LongestGaps:
    """Finds and explains the longest gaps. A trace without timestamps has none.

    The filter's span only picks gaps, since a part of a run cannot tell its own phases. Conditions that hide some of
    a device's work are ignored.
    """
    span = trace.filter.span
    trace = without_hidden_work(trace, progress)
    phases = find_phases(trace, None, progress)
    focus = phases and find_focus(trace, progress)
    if not phases or not focus:
        return LongestGaps(_table([], []), "", Tally(), Tally())
    progress.report("Finding the gaps")
    found = search(focus, phases, start_up_of(trace, focus), span, with_start_up, progress)
    table = _explained(trace, focus, phases, found, style, progress) if found.gaps else _table([], [])
    return LongestGaps(table, focus.where, found.searched, found.left_out)


def _explained(
    trace: Trace, focus: Focus, phases: Phases, found: Found, style: NameStyle, progress: Progress
) -> CodeTable:
    """Returns a row for each gap that was found, with its cause and its line."""
    explanations = explain(trace, focus, phases, found.gaps, progress)
    names = shown_names(trace, style)
    records = []
    for gap, explanation in zip(found.gaps, explanations, strict=True):
        name = focus.names[focus.label_of_shape[focus.events.keys[gap.next_call]]].as_py()
        record = {
            c.GAP_START.key: gap.span.start_ns,
            c.GAP_TIME.key: gap.span.duration_ns,
            c.GAP_PHASE.key: gap.phase,
            c.CAUSE.key: explanation.cause.value,
            c.NEXT_WORK.key: names.get(name, name),
        }
        records.append(record | _line_of(explanation.culprit))
    return _table(records, [explanation.culprit for explanation in explanations])


def _line_of(culprit: Culprit | None) -> Record:
    if not culprit:
        return {}
    record = {c.FILE.key: culprit.file, c.LINE.key: culprit.line, c.IS_INFERRED.key: culprit.is_inferred}
    if not culprit.is_inferred:
        return record | {c.GAP_SITE.key: culprit.place, c.WITHIN.key: culprit.within, c.SOURCE_TEXT.key: culprit.text}
    # What the next CUDA call was in, and its text, would pass for the gap's own.
    return record | {c.GAP_SITE.key: INFERRED + culprit.whereabouts}


def _table(records: list[Record], culprits: Sequence[Culprit | None]) -> CodeTable:
    schema = pa.schema({column.key: kind for column, kind in _COLUMNS.items()})
    table = Table.of(tuple(_COLUMNS), pa.Table.from_pylist(records, schema), Order(c.GAP_TIME.key, descending=True))
    stack_ids = [frozenset[int | None]([culprit.stack_id] if culprit else []) for culprit in culprits]
    return CodeTable(table.columns, table.data, table.order, stack_ids)
