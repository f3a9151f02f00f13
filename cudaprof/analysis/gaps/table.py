"""The table of the longest gaps, each with its cause and its line.

A *call* is a kernel, copy or memset. A gap is explained in a sample that holds just the calls around the listed gaps.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.findings.budget import Cause, idle_by_cause
from cudaprof.analysis.findings.culprits import FAIR_SHARE, Suspect, blamed_lines
from cudaprof.analysis.findings.finding import Blame, Blamed, Culprit
from cudaprof.analysis.findings.gaps import Gaps, explain_gaps
from cudaprof.analysis.findings.intervals import Intervals
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.findings.suspects import Inquiry
from cudaprof.analysis.gaps.search import LEAST_GAP_NS, Found, Gap, Tally, search
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.focus import Focus, find_focus
from cudaprof.analysis.steps.phases import PhaseKind, Phases, find_phases
from cudaprof.analysis.steps.stalls import stalls_ns
from cudaprof.analysis.steps.start_up import start_up_of
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Record, Table
from cudaprof.results.units import duration
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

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
# A step *stalls* for as long as it idles beyond the usual. A gap of at least this share of that time is the stall.
_LEAST_SHARE_OF_STALL = 0.5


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
    trace = _without_hidden_work(trace, progress)
    phases = find_phases(trace, None, progress)
    focus = phases and find_focus(trace, progress)
    if not phases or not focus:
        return LongestGaps(_table([], []), "", Tally(), Tally())
    progress.report("Finding the gaps")
    found = search(focus, phases, start_up_of(trace, focus), span, with_start_up, progress)
    table = _explained(trace, focus, phases, found, style, progress) if found.gaps else _table([], [])
    return LongestGaps(table, focus.where, found.searched, found.left_out)


def _without_hidden_work(trace: Trace, progress: Progress) -> Trace:
    """Returns the trace filtered only by device and process. Work that a filter hid would look like a gap."""
    wanted = replace(trace.filter.coarse, span=None)
    if wanted == trace.filter:
        return trace
    return filtered(trace, wanted, progress) if wanted else trace.whole


def _explained(
    trace: Trace, focus: Focus, phases: Phases, found: Found, style: NameStyle, progress: Progress
) -> CodeTable:
    """Returns a row for each gap that was found, with its cause and its line."""
    sample = Sample(trace, focus, None, progress, _surroundings(focus, found.gaps))
    # Around long gaps, launches often lack kernels for a good reason: they are captured into a graph.
    lacks_kernels = Sample(trace, focus, phases.main, progress).lacks_kernels()
    explained = explain_gaps(sample, lacks_kernels)
    # For each gap, the index in the sample of the call that ends it.
    calls = np.searchsorted(sample.calls, [gap.next_call for gap in found.gaps])

    causes = _causes(explained, calls, found.gaps, phases)
    culprits = _culprits(sample, explained, calls, progress)
    names = shown_names(trace, style)
    records = []
    for gap, call, cause, culprit in zip(found.gaps, calls, causes, culprits, strict=True):
        name = focus.names[sample.labels[call]].as_py()
        record = {
            c.GAP_START.key: gap.span.start_ns,
            c.GAP_TIME.key: gap.span.duration_ns,
            c.GAP_PHASE.key: gap.phase.value,
            c.CAUSE.key: cause.value,
            c.NEXT_WORK.key: names.get(name, name),
        }
        records.append(record | _line_of(culprit))
    return _table(records, culprits)


def _surroundings(focus: Focus, gaps: Sequence[Gap]) -> Intervals:
    """Returns stretches that hold the calls on both sides of each gap.

    The run's first call is among them, so that a wait which began long before the first gap is within their span.
    """
    starts = focus.events.starts
    first = focus.members[0]
    opening_calls = [first, *(gap.previous_call for gap in gaps)]
    closing_calls = [first, *(gap.next_call for gap in gaps)]
    return Intervals(starts[opening_calls], starts[closing_calls] + 1).merged()


def _causes(explained: Gaps, calls: Integers, gaps: Sequence[Gap], phases: Phases) -> list[Cause]:
    """Returns the cause that has the largest part of each gap."""
    parts = idle_by_cause(explained)
    parts[Cause.HOST_GAPS] = parts[Cause.HOST_GAPS] + explained.start_up_ns
    largest = np.argmax([part_ns[calls] for part_ns in parts.values()], axis=0)
    causes = [list(parts)[index] for index in largest]
    if not explained.lacks_kernels:
        for row in _periodic_stalls(gaps, phases):
            causes[row] = Cause.PERIODIC
    return causes


def _periodic_stalls(gaps: Sequence[Gap], phases: Phases) -> Iterator[int]:
    """Yields the indices of the gaps that make their step stall, as a checkpoint does."""
    for loop in phases.loops:
        stall_of_step_ns = stalls_ns(loop)
        for index, gap in enumerate(gaps):
            step = np.searchsorted(loop.starts, gap.span.end_ns, "right") - 1
            if gap.phase is not PhaseKind.LOOP or step < 0 or gap.span.end_ns > loop.ends[step]:
                continue
            stall_ns = stall_of_step_ns[step]
            if stall_ns > 0 and gap.span.duration_ns >= _LEAST_SHARE_OF_STALL * stall_ns:
                yield index


def _culprits(sample: Sample, explained: Gaps, calls: Integers, progress: Progress) -> list[Culprit | None]:
    """Returns the line of the gap before each call, where one holds a fair part of it."""
    if Need.STACKS not in sample.trace.offers:
        return [None for _ in calls]
    # Each listed gap gets the amount 1, and all others in the sample 0.
    blame = Blame(Blamed.IDLE_TIME, np.bincount(calls, minlength=len(sample)))
    suspects_of_call = defaultdict(list)
    for row in Inquiry(sample, explained, progress).suspects(blame).to_pylist():
        call = row.pop("call")
        suspects_of_call[call].append(Suspect(**row, count=1))

    stacks = stacks_of(sample.trace, progress)
    culprits: list[Culprit | None] = []
    for call in calls:
        lines = blamed_lines(suspects_of_call[call], stacks)
        culprits.append(lines[0].culprit(stacks) if lines and lines[0].share >= FAIR_SHARE else None)
    return culprits


def _line_of(culprit: Culprit | None) -> Record:
    if not culprit:
        return {}
    record = {c.FILE.key: culprit.file, c.LINE.key: culprit.line, c.IS_INFERRED.key: culprit.is_inferred}
    if not culprit.is_inferred:
        return record | {c.GAP_SITE.key: culprit.place, c.WITHIN.key: culprit.within, c.SOURCE_TEXT.key: culprit.text}
    # What the next CUDA call was in, and its text, would pass for the gap's own.
    return record | {c.GAP_SITE.key: f"inferred: {culprit.whereabouts}"}


def _table(records: list[Record], culprits: Sequence[Culprit | None]) -> CodeTable:
    schema = pa.schema({column.key: kind for column, kind in _COLUMNS.items()})
    table = Table.of(tuple(_COLUMNS), pa.Table.from_pylist(records, schema), Order(c.GAP_TIME.key, descending=True))
    stack_ids = [frozenset[int | None]([culprit.stack_id] if culprit else []) for culprit in culprits]
    return CodeTable(table.columns, table.data, table.order, stack_ids)
