"""The column plot: a bar for each row of a table."""

import math
from functools import partial

from cudaprof.analysis.catalogue import TABLES, table_kind
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.old_bars import Bar, BarList
from cudaprof.gui.plots.options import Option, Options
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit, one_line, show
from cudaprof.system.progress import Progress

OPTIONS = (
    Option("table", "Table", "kernels", "The table whose rows are plotted.", {t.key: t.title for t in TABLES}, False),
    Option("column", "Column", "", "Any column of numbers. Bars are sorted by it."),
)


def can_plot(column: Column) -> bool:
    return not column.unit.is_text


def column_plot(subject: Subject, options: Options, progress: Progress) -> Figure:
    kind = table_kind(options["table"])
    table = kind.build(subject.trace, subject.style, progress)
    if not len(table):
        raise NothingToPlot(kind.why_empty(subject.trace))
    numeric = [column for column in table.columns if can_plot(column)]
    wanted = [column for column in numeric if column.is_called(options["column"])]
    column = (wanted or [column for column in numeric if column.has_bar])[0]
    rows = Table.rows(table, Order(column.key, descending=True))  # A tree's rows too, by value alone.

    def hit(row: int, name: str) -> Hit:
        return Hit(name, row_facts(table, row), kind.target(table, row))

    def fetch(part: slice) -> list[Bar]:
        bars = []
        for row, record in zip(rows[part].tolist(), table.take(rows[part]).to_pylist(), strict=True):
            name = kind.target_of(record).name
            values = [record[field] for field in column.fields]
            value = None if None in values else math.prod(values)
            text = show(values if value is not None and column.unit is Unit.EXTENT else value, column.unit)
            colour = subject.colours.of(name) if kind.events is EventKind.WORK else colours.CALL
            suffix = f" ({record['calls']:,})" if "calls" in record else f" #{row + 1:,}"
            bars.append(Bar(one_line(name), suffix, value, text, colour, partial(hit, row, name)))
        return bars

    unit = {Unit.EXTENT: Unit.COUNT, Unit.ID: Unit.COUNT, Unit.TIMESTAMP: Unit.DURATION}.get(column.unit, column.unit)
    largest = fetch(slice(1))[0].value or 1
    figure = BarList(subject, f"{kind.title}: {column.title}", len(rows), fetch, largest, unit)
    if kind.events is EventKind.WORK:
        figure.list_names(names=list(dict.fromkeys(bar.name for bar in fetch(slice(1000)))))
    else:
        figure.legend = [(column.title, colours.CALL)]
    figure.choices["column"] = {column.key: column.title for column in numeric}
    if wanted or not options["column"]:
        figure.used["column"] = column.key
    return figure
