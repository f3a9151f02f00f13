"""What `gaps` prints. A *gap* is a stretch in which the GPU runs nothing, between two pieces of work."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.findings.majority import majority
from cudaprof.analysis.gaps.search import LEAST_GAP_NS, Tally
from cudaprof.analysis.gaps.table import LongestGaps
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.text import cut_lines, grid_text, table_text
from cudaprof.results import columns as c
from cudaprof.results.table import Record, Rows, Table
from cudaprof.results.units import Unit, counted, duration, one_line, show

_MOST_GROUPS = 5
_BEFORE_QUOTATION = "      > "
_SHOWN_COLUMNS = (c.GAP_START, c.GAP_TIME, c.GAP_PHASE, c.CAUSE, c.GAP_SITE, c.NEXT_WORK)


def gaps_json(gaps: LongestGaps, rows: Rows) -> dict[str, Any]:
    return {
        "gaps": gaps.table.take(rows).to_pylist(),
        "searched": asdict(gaps.searched),
        "start_up_left_out": asdict(gaps.left_out),
    }


def gaps_text(gaps: LongestGaps, rows: Rows, width: int | None) -> str:
    """Returns the gaps summed up by cause and line, and then these rows. A loop repeats each of its gaps."""
    table = gaps.table
    searched = gaps.searched
    heading = (
        f"The GPU is idle for {duration(searched.total_ns)}{gaps.where}, in {counted(searched.count, 'gap')}"
        f" of {duration(LEAST_GAP_NS)} or more."
    )
    if len(table) < searched.count:
        heading += f" Of the {len(table):,} longest:"
    shown = tuple(column.key for column in _SHOWN_COLUMNS if _has_values(table, column))
    groups = cut_lines(_groups_text(table), width)
    return "\n\n".join([heading, groups, table_text(table, rows, width, shown)])


def start_up_note(left_out: Tally) -> str:
    """Tells of the gaps of start-up that are not listed."""
    return (
        f"Left out as start-up: {counted(left_out.count, 'gap')}, of {duration(left_out.total_ns)} in all and"
        f" {duration(left_out.longest_ns)} at most. --start-up lists those too."
    )


def _has_values(table: Table, column: c.Column) -> bool:
    return bool(table.data[column.key].null_count < len(table))


def _groups_text(table: Table) -> str:
    """Lays out the causes and lines with most time, each above the line's text."""
    by_cause_and_line: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in table.records():
        by_cause_and_line[record[c.CAUSE.key], record[c.GAP_SITE.key]].append(record)
    groups = sorted(by_cause_and_line.values(), key=_total_ns, reverse=True)[:_MOST_GROUPS]

    described = [column for column in (c.CAUSE, c.GAP_SITE, c.WITHIN) if _has_values(table, column)]
    titles = ("Gaps", "Total", "Longest", *(column.title for column in described))
    grid = Grid(titles, [_group_cells(group, described) for group in groups], numbers=(0, 1, 2))
    header, *rows = grid_text(grid).split("\n")
    lines = [header]
    for row, group in zip(rows, groups, strict=True):
        lines.append(row)
        if text := _commonest(group, c.SOURCE_TEXT):
            lines.append(f"{_BEFORE_QUOTATION}{one_line(text)}")
    return "\n".join(lines)


def _group_cells(records: list[Record], described: list[c.Column]) -> list[Cell]:
    longest_ns = max(record[c.GAP_TIME.key] for record in records)
    numbers = [f"{len(records):,}", duration(_total_ns(records)), duration(longest_ns)]
    texts = [show(_commonest(records, column), Unit.TEXT) for column in described]
    return [Cell(text) for text in (*numbers, *texts)]


def _total_ns(records: list[Record]) -> int:
    return sum(record[c.GAP_TIME.key] for record in records)


def _commonest(records: list[Record], column: c.Column) -> str | None:
    """Returns the column's value in the gaps that have more than half of the time, if they share one."""
    return majority((record[column.key], record[c.GAP_TIME.key]) for record in records)
