"""Tables for a terminal."""

from itertools import islice

from cudaprof.reports.document import Grid
from cudaprof.reports.properties import Section
from cudaprof.results import columns
from cudaprof.results.shortening import cut, shorten
from cudaprof.results.table import Rows, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, one_line, show

BAR_WIDTH = 8
LEAST_NAME_WIDTH = 24
# The characters that are filled by 0 to 7 eighths.
_EIGHTHS = " ▏▎▍▌▋▊▉"
_GAP = "  "
# The cells of one column, from the top. Once they are padded to one width, they are a *block*.
Cells = list[str]


def table_text(table: Table, rows: Rows, width: int | None = None, only: tuple[str, ...] | None = None) -> str:
    """Lays out these rows, and `only` the columns with those keys if it is given.

    Names come last, so that the numbers line up. With a `width`, names are shortened so that the lines fit it.
    """
    blocks: list[Cells] = []
    names: Cells = []
    for column, values in zip(table.columns, table.cells(rows), strict=True):
        if only and column.key not in only:
            continue
        texts = [show(value, column.unit) for value in values]
        if isinstance(table, Tree):
            if column.key == columns.DEPTH.key:
                continue  # The indentation of the names shows it.
            if column in (columns.RANGE, columns.EVENT_NAME, columns.CODE_NAME):
                texts = ["  " * depth + text for depth, text in zip(table.depths[rows], texts, strict=True)]
        cells = [one_line(column.title), *texts]
        if column.unit is Unit.NAME:
            names = cells
            continue
        blocks.append(_aligned(cells, left=column.unit.is_text))
        if column in (columns.SHARE, columns.CODE_SHARE):
            blocks.append([" " * BAR_WIDTH, *map(_bar, values)])
    if names:
        blocks.append(_fitted(names, blocks, width))
    return "\n".join(_side_by_side(blocks))


def _fitted(cells: Cells, other_blocks: list[Cells], width: int | None) -> Cells:
    """Shortens the names to the room that the other columns leave. The first cell is the title, and stays."""
    if not width:
        return cells
    title, *names = cells
    room = width - sum(len(block[0]) + len(_GAP) for block in other_blocks)
    short_names = shorten(names, max(room, LEAST_NAME_WIDTH))
    return [title, *(short_names[name] for name in names)]


def records_text(records: list[dict[str, str]]) -> str:
    """Lays out a short list of texts, such as sessions. The keys are the columns' titles."""
    blocks = []
    for title in records[0]:
        texts = [one_line(record[title]) for record in records]
        blocks.append(_aligned([title, *texts], left=True))
    return "\n".join(_side_by_side(blocks))


def grid_text(grid: Grid) -> str:
    blocks = []
    for column, title in enumerate(grid.titles):
        texts = [one_line(row[column].text) for row in grid.rows]
        blocks.append(_aligned([title, *texts], left=column not in grid.numbers))
    return "\n".join(_side_by_side(blocks))


def cut_lines(text: str, width: int | None) -> str:
    """Cuts each line of the text to the width, if there is one."""
    if not width:
        return text
    return "\n".join(cut(line, width) for line in text.split("\n"))


def sections_text(sections: list[Section]) -> str:
    """Lays out sections of properties, whose columns line up across all of them."""
    rows = []
    for section in sections:
        rows += [[f"  {title}", *map(one_line, values)] for title, *values in section.rows]
    blocks = [_aligned(list(cells), left=True) for cells in zip(*rows, strict=True)]
    lines = iter(_side_by_side(blocks))
    texts = ["\n".join([section.title, *islice(lines, len(section.rows))]) for section in sections]
    return "\n\n".join(texts)


def _side_by_side(blocks: list[Cells]) -> list[str]:
    return [_GAP.join(cells).rstrip() for cells in zip(*blocks, strict=True)]


def _aligned(cells: list[str], left: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in cells]


def _bar(percent: float | None) -> str:
    eighths = round((percent or 0) / 100 * BAR_WIDTH * 8)
    full_characters, last_eighths = divmod(eighths, 8)
    bar = "█" * full_characters + _EIGHTHS[last_eighths]
    return bar[:BAR_WIDTH].ljust(BAR_WIDTH)
