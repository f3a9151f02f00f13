"""Tables for a terminal."""

from itertools import islice

from cudaprof.reports.document import Grid
from cudaprof.reports.properties import Section
from cudaprof.results import columns
from cudaprof.results.shortening import shorten
from cudaprof.results.table import Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, one_line, show

BAR_WIDTH = 8
LEAST_NAME_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


def table_text(table: Table, rows: Rows, width: int | None = None, only: tuple[str, ...] | None = None) -> str:
    """Names come last, so that the numbers line up. With a `width`, they are shortened to fit it."""
    blocks: list[list[str]] = []
    names: list[str] | None = None
    for column, values in zip(table.columns, table.cells(rows), strict=True):
        if only and column.key not in only:
            continue
        cells = [one_line(column.title), *(show(value, column.unit) for value in values)]
        if isinstance(table, Tree) and column is columns.DEPTH:
            continue
        if isinstance(table, Tree) and column in (columns.RANGE, columns.EVENT_NAME):
            cells[1:] = ("  " * depth + name for depth, name in zip(table.depths[rows], cells[1:], strict=True))
        if column.unit is Unit.NAME:
            names = cells
            continue
        blocks.append(_aligned(cells, left=column.unit.is_text))
        if column is columns.SHARE:
            blocks.append([" " * BAR_WIDTH, *map(_bar, values)])
    if names and width:
        room = width - sum(len(block[0]) + 2 for block in blocks)
        short = shorten(names[1:], max(room, LEAST_NAME_WIDTH))
        names = [names[0], *(short[name] for name in names[1:])]
    return "\n".join("  ".join(line).rstrip() for line in zip(*blocks, *([names] if names else []), strict=True))


def records_text(records: list[dict[str, str]]) -> str:
    """For short lists of text, such as sessions."""
    blocks = [_aligned([key, *(one_line(record[key]) for record in records)], left=True) for key in records[0]]
    return "\n".join("  ".join(line).rstrip() for line in zip(*blocks, strict=True))


def grid_text(grid: Grid) -> str:
    rows = [grid.titles, *([one_line(cell.text) for cell in row] for row in grid.rows)]
    blocks = [_aligned(list(cells), left=at not in grid.numbers) for at, cells in enumerate(zip(*rows, strict=True))]
    return "\n".join("  ".join(line).rstrip() for line in zip(*blocks, strict=True))


def sections_text(sections: list[Section]) -> str:
    rows = [[f"  {title}", *map(one_line, values)] for section in sections for title, *values in section.rows]
    blocks = [_aligned(list(cells), left=True) for cells in zip(*rows, strict=True)]
    lines = ("  ".join(line).rstrip() for line in zip(*blocks, strict=True))
    return "\n\n".join("\n".join([section.title, *islice(lines, len(section.rows))]) for section in sections)


def _aligned(cells: list[str], left: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in cells]


def _bar(percent: float | None) -> str:
    whole, part = divmod(round((percent or 0) / 100 * BAR_WIDTH * 8), 8)
    return ("█" * whole + _EIGHTHS[part])[:BAR_WIDTH].ljust(BAR_WIDTH)
