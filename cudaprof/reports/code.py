"""The code tables, the flame graph and a file with time in its margin, for a terminal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cudaprof.analysis.code.flame import WORK
from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.code.margin import SourceText
from cudaprof.analysis.code.rows import RATES
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results import columns as c
from cudaprof.results.shortening import WIDTH_IN_SENTENCE, in_sentence, shorten
from cudaprof.results.table import Record, Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, counted, one_line, show
from cudaprof.trace.arrays import stable_order

ROWS_FOR_READING = 20
TREE_ROWS_FOR_READING = 60
_INDENT = "  "
_TAB_SIZE = 4
_USUAL_WIDTH = 120
_BACKWARD = replace(c.BACKWARD_SHARE, title="Backward")
_TIME = (c.KERNEL_TIME, c.CODE_SHARE, c.CODE_KERNELS, _BACKWARD)
_BESIDE_KERNELS = (c.TRANSFER_TIME, c.WAITS, c.WAIT_TIME)
# In these short headers, a share is of the time to its left.
_WITH_CHILDREN = (
    c.INCLUSIVE_TIME,
    replace(c.INCLUSIVE_SHARE, title="Share"),
    replace(c.INCLUSIVE_BACKWARD_SHARE, title="Backward"),
)
_OWN = (c.OWN_TIME, c.OWN_KERNELS)
_COLUMNS = {
    CodeGrouping.LINE: (c.CODE_NAME, *_TIME, *_BESIDE_KERNELS, *RATES),
    CodeGrouping.FUNCTION: (c.CODE_NAME, *_WITH_CHILDREN, *_OWN, *_BESIDE_KERNELS, c.SITE),
    CodeGrouping.MODULE: (*_WITH_CHILDREN, *RATES, *_OWN, c.WAIT_TIME),
    CodeGrouping.OPERATOR: (c.CODE_NAME, *_TIME, *_BESIDE_KERNELS, *RATES, c.SITE),
    CodeGrouping.SHAPE: (c.KNOWN_CALLS, c.MEAN, *RATES, c.ARITHMETIC, c.OPERANDS, c.CODE_NAME, c.SITE),
}
# A row earns its place by the largest of these times, so that a line which only waits or only calls is not left out.
_WEIGHTS = (c.INCLUSIVE_TIME, c.KERNEL_TIME, c.TRANSFER_TIME, c.WAIT_TIME)


def code_text(table: Table, by: CodeGrouping, limit: int | None, width: int | None) -> str:
    """Lays out the rows with most time. `limit` is their number: None for as many as suit a screen, and 0 for all."""
    if isinstance(table, Tree):
        return _tree_text(table, _COLUMNS[by], limit, width)
    rows = _weightiest(table, ROWS_FOR_READING if limit is None else limit)
    records = _with_short_names(table, rows)
    header, *lines = _lines(records, _COLUMNS[by])

    shown = [header]
    for line, record in zip(lines, records, strict=True):
        shown.append(line)
        if by is CodeGrouping.LINE:
            shown += _notes_on_line(record, width or _USUAL_WIDTH)
    return cut_lines("\n".join([*shown, *_left_out(table, rows)]), width)


def flame_text(tree: Tree, limit: int | None, width: int | None) -> str:
    """Lays out the flame graph as an indented tree. `limit` is as for `code_text`."""
    return _tree_text(tree, (*_TIME, c.TRANSFER_TIME, c.WAIT_TIME), limit, width)


def margin_text(margin: Table, source: SourceText, width: int | None) -> str:
    """Lays out a file's lines, each after its costs."""
    records_by_line = {record["line"]: record for record in margin.records()}
    numbers = sorted(records_by_line.keys() | source.lines.keys())
    columns = [c.KERNEL_TIME, c.CODE_SHARE, *_BESIDE_KERNELS, c.LINE, c.SOURCE_TEXT]
    if any(record[c.INCLUSIVE_TIME.key] != record[c.KERNEL_TIME.key] for record in records_by_line.values()):
        columns.insert(0, c.INCLUSIVE_TIME)
    records = []
    for number in numbers:
        text = source.lines.get(number, "").expandtabs(_TAB_SIZE)
        records.append(records_by_line.get(number, {}) | {c.LINE.key: number, c.SOURCE_TEXT.key: text})
    return cut_lines("\n".join(_lines(records, columns)), width)


def _tree_text(tree: Tree, columns: Sequence[c.Column], limit: int | None, width: int | None) -> str:
    rows = _weightiest(tree, TREE_ROWS_FOR_READING if limit is None else limit)
    is_flame = c.CODE_KIND in tree.columns
    records = [record | {"name": tree_label(record, is_flame)} for record in _with_short_names(tree, rows)]
    lines = _lines(records, (*columns, c.CODE_NAME))
    return cut_lines("\n".join([*lines, *_left_out(tree, rows)]), width)


def tree_label(record: Record, is_flame: bool) -> str:
    """Returns a row's indented name, followed by its module's class and, in a flame graph, by its line."""
    name = record["name"]
    if is_flame and record[c.CODE_KIND.key] == WORK:
        name = f"· {name}"
    parts = [name]
    if record[c.MODULE_CLASS.key] != name:  # An outermost module's name is its class already.
        parts.append(record[c.MODULE_CLASS.key])
    if is_flame:
        parts += [record[c.SITE.key], record[c.SOURCE_TEXT.key]]
    indentation: str = _INDENT * record["depth"]
    return indentation + "  ".join(part for part in parts if part)


def _with_short_names(table: Table, rows: Rows) -> list[Record]:
    records = table.take(rows).to_pylist()
    short_names = shorten([record["name"] for record in records], WIDTH_IN_SENTENCE)
    return [record | {"name": short_names[record["name"]]} for record in records]


def _weightiest(table: Table, limit: int) -> Rows:
    """Returns the `limit` rows with most time, and in a tree their ancestors, in the table's order. 0 is for all."""
    rows = table.rows()
    if not limit:
        return rows
    times_ns = [table.data[column.key].fill_null(0).to_numpy() for column in _WEIGHTS if column in table.columns]
    weights_ns = np.max(times_ns, axis=0)
    heaviest_first = rows[stable_order(weights_ns[rows], descending=True)]
    is_kept = np.isin(np.arange(len(table)), heaviest_first[:limit])
    if isinstance(table, Tree):
        is_kept = table.with_ancestors(is_kept)
    return rows[is_kept[rows]]


def _lines(records: list[Record], columns: Sequence[c.Column]) -> list[str]:
    """Returns a header and a line for each record. Cells of zero stay blank, and columns that are all blank go."""
    shown = [column for column in columns if any(record.get(column.key) for record in records)]
    rows = [[Cell(_cell_text(record, column)) for column in shown] for record in records]
    numbers = [place for place, column in enumerate(shown) if not column.unit.is_text]
    return grid_text(Grid([column.title for column in shown], rows, numbers)).split("\n")


def _cell_text(record: Record, column: c.Column) -> str:
    value = record.get(column.key)
    return show(value, column.unit) if value else ""


def _notes_on_line(record: Record, width: int) -> list[str]:
    """Returns what stands beneath a line's row: its text, and what holds most of its time, side by side if they fit."""
    notes = []
    if text := record[c.SOURCE_TEXT.key]:
        notes.append(text)
    if work := record[c.MAIN_WORK.key]:
        note = f"↳ {in_sentence(work)} {show(record[c.MAIN_SHARE.key], Unit.PERCENT)}"
        if module := record[c.MAIN_MODULE.key]:
            note += f", mostly in {module}"
        notes.append(note)
    indented = [_INDENT + one_line(note) for note in notes]
    if notes and sum(map(len, indented)) <= width:
        return ["".join(indented)]
    return indented


def _left_out(table: Table, shown: Rows) -> list[str]:
    if len(shown) == len(table):
        return []
    return [f"… and {counted(len(table) - len(shown), 'more row')} with less time. --limit 0 prints all."]
