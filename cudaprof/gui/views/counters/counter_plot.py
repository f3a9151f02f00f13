"""The counter plot: a bar for each counter of one kernel, or of one call."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.counters.columns import counters, sets_by_name
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.old_bars import Bar, BarList
from cudaprof.gui.plots.options import MOST_OFFERED, Option, Options
from cudaprof.gui.views.calls.durations import pick_name
from cudaprof.results.units import Unit, one_line, show
from cudaprof.system.progress import Progress

MEAN = "mean"
_NO_UNIT = "count"
OPTIONS = (
    Option("kernel", "Kernel", "", "Unless one is named, the kernel with the most time that has counters."),
    Option("call", "Call", MEAN, "The mean of the kernel's calls, or one call by its row in the profiler output."),
    Option("unit", "Unit", "", "Only counters of one unit can share an axis. Unless one is named, the commonest."),
)


def counter_plot(subject: Subject, options: Options, progress: Progress) -> Figure:
    counted, sets = counters(subject.trace, progress), sets_by_name(subject.trace, subject.style, progress)
    if not (names := [row["name"] for row in subject.totals.records() if row["name"] in sets]):
        raise NothingToPlot("No hardware counter was recorded.")
    found = pick_name(names, options["kernel"])
    name, calls, short = found or names[0], calls_table(subject.trace, subject.style, progress), subject.short_names
    rows = {} if subject.trace.has("counted") else {str(row + 1): row for row in calls.rows_named(name).tolist()}
    values: dict[str, Any]
    if (row := rows.get(options["call"])) is None:
        values = {key: own[0].as_py() for key, own in counted.means(pa.array([sets[name]])).items()}
    else:
        values = calls.record(row)
    known = [
        (column.key, unit or _NO_UNIT, values[column.key])
        for column, unit in zip(counted.columns, counted.units, strict=True)
        if values[column.key] is not None
    ]
    units = [unit for unit, _ in Counter(unit for _, unit, _ in known).most_common()] or [_NO_UNIT]
    unit, colour = options["unit"] if options["unit"] in units else units[0], subject.colours.of(name)
    target = Target(EventKind.WORK, {"name": name}, row)
    bars = [
        Bar(
            one_line(key),
            "",
            max(value, 0),
            text := show(value, Unit.NUMBER),
            colour,
            partial(Hit, key, [("Value", text)], target),
        )
        for key, own, value in sorted(known, key=lambda each: -each[2])
        if own == unit
    ]
    title = f"Counters of {short.within(60)[name]}, " + ("mean of a call" if row is None else f"call #{row + 1:,}")
    largest = float(np.max([bar.value or 0 for bar in bars], initial=0)) or 1
    figure = BarList(subject, title, len(bars), bars.__getitem__, largest, Unit.PERCENT if unit == "%" else Unit.COUNT)
    figure.legend = [(name, colour)]
    call = MEAN if row is None else options["call"]
    figure.choices["kernel"] = {each: short.within(60)[each] for each in [*names[:MOST_OFFERED], name]}
    figure.choices["call"] = {each: each for each in [MEAN, *list(rows)[:MOST_OFFERED], call]}
    figure.choices["unit"] = {each: each for each in units}
    used = {"kernel": found, "call": call == options["call"] and call, "unit": options["unit"] in ("", unit) and unit}
    figure.used |= {key: value for key, value in used.items() if value}
    return figure
