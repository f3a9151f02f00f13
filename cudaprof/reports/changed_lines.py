"""Lays out the lines that changed most in a comparison, for a terminal and for a report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cudaprof.analysis.compare.lines import is_gone
from cudaprof.reports.changes import after_name_and_verdict
from cudaprof.reports.document import Cell, Grid, Paragraph
from cudaprof.results import columns as c
from cudaprof.results.table import Record, Table
from cudaprof.results.units import show

_GPU_COLUMNS = (replace(c.BASE_TIME, title="Base GPU"), replace(c.NEW_TIME, title="New GPU"), c.DIFFERENCE)
_IDLE_COLUMNS = (c.BASE_IDLE, c.NEW_IDLE, replace(c.IDLE_DIFFERENCE, title="Difference"))
_INFERRED_MARK = "~"
_ABOUT_INFERRED = f"{_INFERRED_MARK} Inferred: the CPU was not sampled there, so the cause may be before the line."
_IDLE_UNKNOWN = "Only GPU time is compared, since the lines' idle time is not known for this part of both sessions."
_NONE_CHANGED = "No line changed notably."


def line_blocks(table: Table, most_rows: int | None) -> Iterator[Grid | Paragraph]:
    """Yields the first lines with a notable change or, without `most_rows`, all lines. Remarks follow them."""
    records = table.records()
    knows_idle_time = all(record[c.NEW_IDLE.key] is not None for record in records)
    notable = [record for record in records if record[c.NOTABLE_CHANGE.key]]
    shown = records if most_rows is None else notable[:most_rows]
    if shown:
        yield _grid(shown, (*_GPU_COLUMNS, *_IDLE_COLUMNS) if knows_idle_time else (*_GPU_COLUMNS, c.CHANGE))
    if len(shown) < len(notable):
        yield Paragraph(f"… and {len(notable) - len(shown):,} more, with smaller differences.")
    if not notable:
        yield Paragraph(_NONE_CHANGED)
    if any(record[c.IS_INFERRED.key] for record in shown):
        yield Paragraph(_ABOUT_INFERRED)
    if not knows_idle_time:
        yield Paragraph(_IDLE_UNKNOWN)


def _grid(records: list[Record], columns: Sequence[c.Column]) -> Grid:
    """Lays out rows of the table of lines. `columns` are those that hold numbers."""
    rows = []
    for record in records:
        times = [_number_cell(record, column) for column in columns]
        source = Cell(record["text"] or "", is_code=bool(record["text"]), tooltip=record["base_text"] or "")
        rows.append([Cell(record["name"], tooltip=record["file"]), Cell(_edit_of(record)), *times, source])
    number_titles = [column.title for column in columns]
    return Grid(("Line", "Edit", *number_titles, "Source"), rows, numbers=after_name_and_verdict(number_titles))


def _number_cell(record: Record, column: c.Column) -> Cell:
    text = show(record[column.key], column.unit)
    if column.key == c.IDLE_DIFFERENCE.key and record[c.IS_INFERRED.key]:
        return Cell(f"{_INFERRED_MARK} {text}")
    return Cell(text)


def _edit_of(record: Record) -> str:
    """Says in a few words how a line differs from its old self."""
    if record["base_site"] is None:
        return "new"
    if is_gone(record):
        return "gone"
    words = []
    if record["text"] and record["base_text"] and record["text"] != record["base_text"]:
        words.append("edited")
    if record["base_site"] != record["name"]:
        words.append(f"was {record['base_site']}")
    return ", ".join(words)
