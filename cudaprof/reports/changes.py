"""Lays out the tables of a comparison, for a terminal and for a report.

A *group* is a row that sums up several kernels, its *members*.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.noise import CHANGED, CONFIDENCE
from cudaprof.reports.document import Block, Cell, Grid, Paragraph
from cudaprof.reports.text import table_text
from cudaprof.results.columns import NAME
from cudaprof.results.shortening import shorten
from cudaprof.results.table import Record, Table
from cudaprof.results.units import ABSENT, Unit, one_line, show

INTERVAL = f"{CONFIDENCE:.0%} interval"
_IN_TERMINAL = ("name", "verdict", "base_ns", "new_ns", "change_ns", "change_percent", "contribution_percent")
_TIME_KEYS = ("base_ns", "new_ns")
_NUMBER_TITLES = ("Base", "New", "Difference", "Change", INTERVAL, "Of the change")
_NAME_CHARACTERS = 70
_MEMBERS_FOR_READING = 6


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return ABSENT
    return f"{show(low, Unit.CHANGE)} to {show(high, Unit.CHANGE)}"


def _first_rows(table: Table, most_rows: int | None) -> tuple[list[Record], str]:
    """Returns the rows to show, and a line about the rows left out, which is empty if there are none."""
    rows = table.rows()
    shown = table.take(rows[:most_rows]).to_pylist()
    if len(shown) == len(rows):
        return shown, ""
    verdicts = table.take(rows[len(shown) :])["verdict"]
    changed_count = pc.is_in(verdicts, pa.array([str(verdict) for verdict in CHANGED])).true_count
    return (
        shown,
        f"… and {len(verdicts):,} more, with smaller differences; {changed_count or 'none'} of them faster or slower.",
    )


def members_of_groups(comparison: Comparison) -> dict[str, list[Record]]:
    """Returns the members of each group, by the group's name."""
    members = defaultdict(list)
    for member in comparison.tables.members.records():
        members[member["group"]].append(member)
    return members


def terminal_table(
    table: Table, members: dict[str, list[Record]], most_rows: int | None, width: int | None
) -> Iterator[str]:
    """Yields a table of changes for the terminal. Under a row stand its reason and, for a group, its members."""
    shown, rest = _first_rows(table, most_rows)
    only = (table.columns[0].key, *_IN_TERMINAL)
    header, *lines = table_text(table, table.rows()[: len(shown)], width, only).split("\n")
    yield header
    for line, row in zip(lines, shown, strict=True):
        yield line
        if not row.get("why"):
            continue
        indent = " " * header.rindex(NAME.title)  # Names are the last column.
        yield f"{indent}↳ {one_line(row['why'])}"
        group = members.get(row["name"], [])
        listed = group if most_rows is None else group[:_MEMBERS_FOR_READING]
        short_names = shorten([member["name"] for member in listed], _NAME_CHARACTERS)
        for member in listed:
            times = " → ".join(show(member[key], Unit.DURATION) for key in _TIME_KEYS)
            yield f"{indent}  · {one_line(short_names[member['name']])}: {times}"
        if len(listed) < len(group):
            yield f"{indent}  · and {len(group) - len(listed):,} more; --limit 0 prints all"
    if rest:
        yield rest


def report_table(table: Table, members: dict[str, list[Record]], most_rows: int | None) -> Iterator[Block]:
    """Yields a table of changes for a report, in which a group's members follow it as rows."""
    name_column = table.columns[0]
    shown, rest = _first_rows(table, most_rows)
    # Each row, with its name and the name's prefix.
    listed: list[tuple[Record, str, str]] = []
    for row in shown:
        name = row[name_column.key]
        listed.append((row, name, ""))
        listed += [(member, member["name"], "· ") for member in members.get(name, ())]
    short_names: dict[str, str] = {}
    if name_column.unit is Unit.NAME:
        short_names = shorten([name for _, name, _ in listed], _NAME_CHARACTERS)
    longest_ns = max(row[key] or 0 for row in shown for key in _TIME_KEYS)
    has_why = "why" in shown[0]

    rows = []
    for row, name, prefix in listed:
        tooltip = name
        if row.get("replaces"):
            tooltip += f"\n\nReplaces {row['replaces']}"
        verdict = row.get("verdict", "")
        cells = [
            Cell(prefix + short_names.get(name, name), is_code=True, tooltip=tooltip),
            Cell(verdict, css_class=verdict),
            *_number_cells(row, longest_ns),
        ]
        if has_why:
            cells.append(Cell(row.get("why") or ""))
        rows.append(cells)

    titles = [name_column.title, "Verdict", *_NUMBER_TITLES]
    if has_why:
        titles.append("Why")
    yield Grid(titles, rows, numbers=after_name_and_verdict(_NUMBER_TITLES))
    if rest:
        yield Paragraph(rest)


def _number_cells(row: Record, longest_ns: float) -> list[Cell]:
    """Returns a cell for each of `_NUMBER_TITLES`. A time of `longest_ns` fills its cell with its bar."""
    time_cells = []
    for key in _TIME_KEYS:
        bar = (row[key] or 0) / longest_ns if longest_ns else 0
        time_cells.append(Cell(show(row[key], Unit.DURATION), bar=bar))
    return [
        *time_cells,
        Cell(show(row["change_ns"], Unit.DIFFERENCE)),
        Cell(show(row.get("change_percent"), Unit.CHANGE)),
        Cell(interval(row.get("low_percent"), row.get("high_percent"))),
        Cell(show(row.get("contribution_percent"), Unit.PERCENT)),
    ]


def after_name_and_verdict(titles: Sequence[str]) -> range:
    """Returns the indices of these columns in a grid that begins with a name, and a verdict or other remark."""
    return range(2, 2 + len(titles))
