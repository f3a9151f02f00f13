"""What `memory` prints, and what `record` says of memory. A *heap* is what one process holds on one device."""

import textwrap
from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from cudaprof.analysis.memory.blocks import NO_STACK_NUMBER
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.growth import LEAST_BYTES_PER_STEP
from cudaprof.analysis.memory.heaps import Heap, heaps_of
from cudaprof.analysis.memory.holdings import Holdings
from cudaprof.analysis.memory.out_of_memory import Cause, OutOfMemory, out_of_memory
from cudaprof.analysis.memory.overview import MemoryOverview, main_heap
from cudaprof.analysis.memory.tables import holdings_table
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.analysis.memory.wording import (
    categories_text,
    growth_text,
    kept_text,
    request_text,
    state_parts,
    usage_text,
)
from cudaprof.reports.code import tree_label
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.steps import paragraph
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results import columns as c
from cudaprof.results.table import Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, counted, one_line, show, size
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import stable_order
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

ROWS_FOR_READING = 15
TREE_ROWS_FOR_READING = 50
_MOST_HOLDERS = 5
# Two moments are alike if their lines differ by no more than this share of all bytes.
_ALIKE_SHARE = 0.1
# PyTorch pins a few bytes for every `.item()`.
_LEAST_LISTED_BYTES = 1 << 20
_WIDEST_PARAGRAPH = 110
_INDENT = "   "
_SHOWN_COLUMNS = (
    c.LIVE_BYTES,
    c.LIVE_SHARE,
    c.LIVE_BLOCKS,
    c.GROWTH,
    c.CATEGORY,
    c.HOLDER,
    c.HOLDER_SITE,
    c.SOURCE_TEXT,
)


def memory_json(overview: MemoryOverview, has_times: bool) -> dict[str, Any]:
    """Returns what `memory --format json` prints, but for its rows. Times are null unless the source `has_times`."""
    heap = overview.heap
    growth = overview.growth
    return {
        **_heap_json(heap, overview),
        "peak_ns": overview.peak.time_ns if has_times else None,
        "counts_tensors": heap.counts_tensors,
        "pools": list(heap.pools),
        "usage": asdict(overview.usage),
        "inferred_categories": _categories_json(overview.peak),
        "runs_out_in_step": overview.running_out.step if overview.running_out else None,
        "sites": holdings_table(overview.peak, MemoryGrouping.LINE, growth).records(),
        "out_of_memory": _error_json(overview.out_of_memory, has_times) if overview.out_of_memory else None,
        "heaps": [_heap_json(other, overview) for other in overview.heaps],
    }


def _heap_json(heap: Heap, overview: MemoryOverview) -> dict[str, Any]:
    return {
        "peak_bytes": heap.peak(overview.span)[1],
        "peak_reserved_bytes": None if heap.reserved is None else heap.reserved_peak(overview.span)[1],
        "pid": heap.pid,
        "rank": heap.rank,
        "device": heap.device,
        "pinned": heap.is_pinned,
        "growth_bytes_per_step": overview.bytes_per_step[heap],
    }


def _categories_json(holdings: Holdings) -> dict[str, int] | None:
    return {category.name.lower(): held for category, held in holdings.by_category.items()} or None


def _error_json(error: OutOfMemory, has_times: bool) -> dict[str, Any]:
    return {
        "requested_bytes": error.failure.requested_bytes,
        "file": error.asker.file,
        "line": error.asker.line,
        "text": error.asker.text,
        "time_ns": error.failure.time_ns if has_times else None,
        "count": error.count,
        "caught": error.is_caught,
        **asdict(error.usage),
        "free_bytes": error.free_bytes,
        "cause": str(error.cause),
        "remedy": error.remedy,
    }


def peak_text(heap: Heap, peak_bytes: int, usage: Usage) -> str:
    """Says how high the peak is, what it counts, and where."""
    what = " of tensors" if heap.counts_tensors else ""
    if heap.pools:
        what = f", with the pool of {' and '.join(heap.pools)},"
    if heap.is_pinned:
        return f"Memory peaks at {size(peak_bytes)}{what} in the {heap.title}."
    share = ""
    if usage.total_bytes:
        share = f", {show(100 * peak_bytes / usage.total_bytes, Unit.PERCENT)} of its {size(usage.total_bytes)}"
    return f"Memory peaks at {size(peak_bytes)}{what} on {heap.title}{share}."


def overview_text(overview: MemoryOverview, has_times: bool, width: int | None) -> str:
    """Returns what `memory` prints above its table."""
    heap = overview.heap
    when = f"At {show(overview.peak.time_ns, Unit.TIMESTAMP)}" if has_times else "Then"
    lines = [
        peak_text(heap, overview.peak.bytes, overview.usage),
        f"{when}: {usage_text(overview.usage)}.",
        heap.pool_note,
        categories_text(overview.peak),
        _unknown_text(overview.peak),
        _growth_text(overview),
        _other_leak_text(overview),
    ]
    return _wrapped(lines, width)


def moment_text(holdings: Holdings, usage: Usage, width: int | None) -> str:
    """Returns what `memory --at` prints above its table."""
    heap = holdings.heap
    first = f"At {show(holdings.time_ns, Unit.TIMESTAMP)}, {heap.title} has {usage_text(usage)}."
    return _wrapped([first, heap.pool_note, categories_text(holdings)], width)


def _unknown_text(holdings: Holdings) -> str:
    """Says why much of what is held has no stack, or is empty."""
    heap = holdings.heap
    if holdings.parts and not heap.allocated.stacks.any():
        return (
            "These allocations have no stacks. `cudaprof record` keeps them unless it is given `--no-stacks`, and "
            "nsys with `--cudabacktrace=memory`."
        )
    early = heap.allocated[: np.searchsorted(heap.allocated.starts, heap.before_ns, "right")].live_at(holdings.time_ns)
    if early_bytes := int(early.sizes[early.stacks == NO_STACK_NUMBER].sum()):
        return f"{size(early_bytes)} was allocated before the recording began, and nothing more is known of it."
    return ""


def telling_grouping(holdings: Holdings) -> MemoryGrouping:
    """Returns the grouping for a reader who chose none: by line, unless the source tells only operators."""
    sites = [holdings.heap.stacks.site(part.stack_id) for part in holdings.parts]
    if any(site.operator for site in sites) and not any(line.is_users for line in holdings.by_line):
        return MemoryGrouping.OPERATOR
    return MemoryGrouping.LINE


def _growth_text(overview: MemoryOverview) -> str:
    growth = overview.growth
    if not growth:
        return "Too few steps were found to tell whether it grows."
    if not growth.bytes_per_step and overview.heap.pools:
        return "The pool does not keep growing, but a leak within it shows only once it is full."
    if not growth.bytes_per_step:
        return "Nothing in it keeps growing from step to step."
    text = growth_text(growth, overview.running_out)
    if not growth.is_leak:
        return f"{text} That is too little to matter."
    return f"{text} {kept_text(overview.heap, growth)}"


def _other_leak_text(overview: MemoryOverview) -> str:
    """Points to the other heap that grows fastest, or is empty if none leaks."""
    rates = {heap: rate or 0 for heap, rate in overview.bytes_per_step.items() if heap is not overview.heap}
    fastest = max(rates, key=rates.__getitem__, default=None)
    if not fastest or rates[fastest] < LEAST_BYTES_PER_STEP:
        return ""
    return f"Elsewhere, {fastest.title} grows by {size(rates[fastest])} a step."


def _wrapped(lines: list[str], width: int | None) -> str:
    line_width = min(width or _WIDEST_PARAGRAPH, _WIDEST_PARAGRAPH)
    return "\n".join(textwrap.fill(one_line(line), line_width) for line in lines if line)


def largest_rows(table: Table, limit: int | None) -> Rows:
    """Returns the `limit` rows with most bytes, or else all, in the table's order. A parent is as large as a child."""
    rows = table.rows()
    if not limit:
        return rows
    largest = stable_order(table.data[c.LIVE_BYTES.key].to_numpy()[rows], descending=True)[:limit]
    return rows[np.sort(largest)]


def holdings_text(table: Table, rows: Rows, width: int | None) -> str:
    """Lays out these rows of a table or a tree of what is live. Columns that would be empty are left out."""
    text = grid_text(holdings_grid(table, rows))
    if len(rows) < len(table):
        text += f"\n… and {counted(len(table) - len(rows), 'smaller row')}."
    return cut_lines(text, width)


def holdings_grid(table: Table, rows: Rows) -> Grid:
    records = table.take(rows).to_pylist()
    if isinstance(table, Tree):
        records = [
            record | {"name": tree_label(record, is_flame=True), "site": None, "text": None} for record in records
        ]
    columns = [column for column in _SHOWN_COLUMNS if any(record.get(column.key) for record in records)]
    if c.CATEGORY in columns and all(record[c.CATEGORY.key] == record[c.HOLDER.key] for record in records):
        columns.remove(c.CATEGORY)
    if c.HOLDER_SITE in columns and not any(record[c.FILE.key] for record in records):
        columns.remove(c.HOLDER_SITE)
    cells = [[_cell(record[column.key], column) for column in columns] for record in records]
    numbers = [place for place, column in enumerate(columns) if not column.unit.is_text]
    return Grid([column.title for column in columns], cells, numbers)


def _cell(value: Any, column: c.Column) -> Cell:
    if not value:
        return Cell("")
    return Cell(show(value, column.unit), is_code=column is c.SOURCE_TEXT)


def heaps_text(overview: MemoryOverview) -> str:
    """Lists the peaks of all heaps, or is empty if no other than the one shown holds much."""
    peaks = {heap: heap.peak(overview.span)[1] for heap in overview.heaps}
    listed = [heap for heap in peaks if heap is overview.heap or peaks[heap] >= _LEAST_LISTED_BYTES]
    if len(listed) < 2:
        return ""
    rows = [[Cell(size(peaks[heap])), Cell(heap.title)] for heap in listed]
    return grid_text(Grid(("Peak", "Of (choose with --device, --process or --pinned)"), rows, numbers=(0,)))


def _error_heading(error: OutOfMemory, width: int | None) -> str:
    """Says what was asked for, and where."""
    lines = [_wrapped([f"Out of memory on {error.holdings.heap.title}. {request_text(error)}"], width)]
    if error.asker.text:
        lines.append(cut_lines(f"{_INDENT}> {one_line(error.asker.text)}", width))
    return "\n".join(lines)


def out_of_memory_text(error: OutOfMemory, width: int | None, shown: Holdings | None = None) -> str:
    """Says what was asked for, what held the memory unless that is much as `shown`, and the likeliest remedy."""
    holdings = error.holdings
    parts = state_parts(error)
    size_width = max(len(size(part)) for part in parts.values())
    state = "\n".join(f"{_INDENT}{size(part):>{size_width}}  {words}" for words, part in parts.items())
    sections = [_error_heading(error, width), state]
    if not (shown and _are_alike(holdings, shown)):
        sections.append(_holders_text(holdings, width))
    sections.append(paragraph(f"Remedy: {error.remedy}", width))
    return "\n\n".join(filter(None, sections))


def _are_alike(first: Holdings, second: Holdings) -> bool:
    """Tells whether each line holds about as much at both moments."""
    differences = Counter({line.name: line.bytes for line in first.by_line})
    differences.subtract({line.name: line.bytes for line in second.by_line})
    return sum(map(abs, differences.values())) <= _ALIKE_SHARE * first.bytes


def _holders_text(holdings: Holdings, width: int | None) -> str:
    lines = [paragraph(holdings.heap.pool_note or categories_text(holdings), width)]
    if any(line.is_users for line in holdings.by_line):
        table = holdings_table(holdings, MemoryGrouping.LINE)
        holders = grid_text(holdings_grid(table, table.rows()[:_MOST_HOLDERS]))
        lines.append(cut_lines(textwrap.indent(holders, _INDENT), width))
    return "\n".join(filter(None, lines))


def closing_memory_text(trace: Trace, width: int | None, progress: Progress) -> str:
    """Returns what `record` says last: the peak of memory, and why it ran out. It is empty without allocations."""
    if Need.MEMORY not in trace.offers or not heaps_of(trace, progress):
        return ""
    heap = main_heap(trace, progress)
    time_ns, peak_bytes = heap.peak(trace.filter.span)
    text = one_line(peak_text(heap, peak_bytes, usage_at(trace, heap, time_ns, progress)))
    error = out_of_memory(trace, heap, None, progress)
    if error and error.cause is not Cause.WORKSPACE:
        text += f"\n\n{out_of_memory_text(error, width)}"
    return text
