"""The column plot: a bar for each row of a table."""

import math
from functools import partial
from typing import Any

from cudaprof.analysis.catalogue import TableKind, table_kind
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar
from cudaprof.gui.plots.chart.rows import BarList
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.options import Options
from cudaprof.gui.views.summary.kinds import can_plot
from cudaprof.results.columns import Column
from cudaprof.results.facts import row_facts
from cudaprof.results.table import Order, Table
from cudaprof.results.units import ABSENT, Unit, one_line, show
from cudaprof.system.progress import Progress

# The axis uses another unit for these, whose own formats do not suit tick labels.
_AXIS_UNITS = {Unit.EXTENT: Unit.COUNT, Unit.ID: Unit.COUNT, Unit.TIMESTAMP: Unit.DURATION}
# The legend takes its names from at most this many of the longest bars.
_ROWS_FOR_LEGEND = 1000


class _ColumnBars:
    """A table's rows as bars, largest first. There may be millions, so they are made a slice at a time."""

    def __init__(self, subject: Subject, kind: TableKind, table: Table, column: Column) -> None:
        self._subject = subject
        self._kind = kind
        self._table = table
        self._column = column
        # `Table.rows` is called directly, since a tree's own `rows` would keep each row below its parent.
        self.rows = Table.rows(table, Order(column.key, descending=True))

    def fetch(self, part: slice) -> list[Bar]:
        rows = self.rows[part]
        records = self._table.take(rows).to_pylist()
        return [self._bar(row, record) for row, record in zip(rows.tolist(), records, strict=True)]

    def _bar(self, row: int, record: dict[str, Any]) -> Bar:
        name = self._kind.row_name(record)
        value, text = self._value_and_text(record)
        # After the name stands the row's number or, if the row sums several calls, their count.
        suffix = f" #{row + 1:,}"
        if "calls" in record:
            suffix = f" ({record['calls']:,})"
        colour = colours.CALL
        if self._kind.events is EventKind.WORK:
            colour = self._subject.colours.of(name)
        hit = partial(self._hit, row, name)
        return Bar(name=one_line(name), suffix=suffix, value=value, text=text, colour=colour, hit=hit)

    def _value_and_text(self, record: dict[str, Any]) -> tuple[float | None, str]:
        unit = self._column.unit
        values = [record[field] for field in self._column.fields]
        if None in values:
            return None, ABSENT
        # A grid or a block has three fields, and its bar is as long as their product.
        if unit is Unit.EXTENT:
            return math.prod(values), show(values, unit)
        (value,) = values
        return value, show(value, unit)

    def _hit(self, row: int, name: str) -> Hit:
        return Hit(name, row_facts(self._table, row), self._kind.target(self._table, row))


def column_plot(subject: Subject, options: Options, progress: Progress) -> BarList:
    kind = table_kind(options["table"])
    table = kind.build(subject.trace, subject.style, progress)
    if not len(table):
        raise NothingToPlot(kind.why_empty(subject.trace))
    numeric = [column for column in table.columns if can_plot(column)]
    if not numeric:
        raise NothingToPlot(f"{kind.title} has no column of numbers.")
    named = [column for column in numeric if column.is_called(options["column"])]
    with_bar = [column for column in numeric if column.has_bar]
    column = (named or with_bar or numeric)[0]

    bars = _ColumnBars(subject, kind, table, column)
    leading = bars.fetch(slice(_ROWS_FOR_LEGEND))
    largest = leading[0].value or 0
    unit = _AXIS_UNITS.get(column.unit, column.unit)
    title = f"{kind.title}: {column.title}"
    plot = BarList(subject, title, count=len(bars.rows), fetch=bars.fetch, largest=largest, unit=unit)
    if kind.events is EventKind.WORK:
        plot.make_legend(names=list(dict.fromkeys(bar.name for bar in leading)))
    else:
        plot.legend = [(column.title, colours.CALL)]
    plot.choices["column"] = {column.key: column.title for column in numeric}
    shows_what_was_wanted = named or not options["column"]
    if shows_what_was_wanted:
        plot.used["column"] = column.key
    return plot
