"""The counter plot: a bar for each counter of one kernel, or of one call."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice

import pyarrow as pa

from cudaprof.analysis.calls.table import calls_table
from cudaprof.analysis.counters.columns import counters, sets_by_name
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar
from cudaprof.gui.plots.chart.rows import BarList
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.kind import NO_COUNTERS
from cudaprof.gui.plots.names import TITLE_CHARACTERS, name_choices, pick_name
from cudaprof.gui.plots.options import MOST_OFFERED, Options
from cudaprof.gui.views.counters.kinds import MEAN
from cudaprof.hardware.metrics import PEAK_RATE
from cudaprof.results.units import Unit, one_line, show
from cudaprof.system.progress import Progress

_NO_UNIT = "count"
_PERCENT = "%"
# The GPU's own peak rates are plotted apart. They are the same for every kernel, and would dwarf its counts.
_PEAKS = "peak per second"


@dataclass(frozen=True)
class _Reading:
    counter: str
    unit: str
    value: float


def counter_plot(subject: Subject, options: Options, progress: Progress) -> BarList:
    names_with_counters = sets_by_name(subject.trace, subject.style, progress)
    names = [row["name"] for row in subject.totals.records() if row["name"] in names_with_counters]
    if not names:
        raise NothingToPlot(NO_COUNTERS)
    picked_name = pick_name(names, options["kernel"])
    name = picked_name or names[0]

    rows_by_call = _rows_by_call(subject, name, progress)
    row = rows_by_call.get(options["call"])  # None stands for the mean of all calls.
    call = MEAN if row is None else options["call"]
    readings = _readings(subject, name, row, progress)

    units = _units_by_frequency(readings)
    unit = options["unit"] if options["unit"] in units else units[0]

    readings.sort(key=lambda reading: reading.value, reverse=True)
    colour = subject.colours.of(name)
    target = Target(EventKind.WORK, {"name": name}, index=row)
    bars = [_bar(reading, colour, target) for reading in readings if reading.unit == unit]
    axis_unit = Unit.PERCENT if unit == _PERCENT else Unit.NUMBER
    plot = BarList.of_bars(subject, _title(subject, name, row, unit), bars, axis_unit)
    # Many counters differ only in how their names end, so the names are shortened in a way that keeps them distinct.
    plot.short_names = ShortNames(bar.name for bar in bars)
    plot.legend = [(name, colour)]

    # For the options' panel: the values to offer, and the values in use unless they only stand in for the wanted ones.
    calls = [MEAN, *islice(rows_by_call, MOST_OFFERED), call]
    plot.choices["kernel"] = name_choices(subject, names, name)
    plot.choices["call"] = {choice: choice for choice in calls}
    plot.choices["unit"] = {choice: choice for choice in units}
    if picked_name:
        plot.used["kernel"] = name
    if call == options["call"]:
        plot.used["call"] = call
    if not options["unit"] or options["unit"] == unit:
        plot.used["unit"] = unit
    return plot


def _title(subject: Subject, name: str, row: int | None, unit: str) -> str:
    which_call = "mean of a call" if row is None else f"call #{row + 1:,}"
    title = f"Counters of {subject.short_names.within(TITLE_CHARACTERS)[name]}, {which_call}"
    if unit == _PEAKS:
        return "The GPU's peak rates, per second"
    if unit not in (_NO_UNIT, _PERCENT):
        title += f", in {unit}"
    return title


def _rows_by_call(subject: Subject, name: str, progress: Progress) -> dict[str, int]:
    """Maps the number of each of the kernel's calls to its row in the table of calls.

    The result is empty if the timed calls have no counters of their own.
    """
    # The table "counted" holds the launches of a separate counter pass, which are not the calls that were timed.
    if subject.trace.has("counted"):
        return {}
    rows = calls_table(subject.trace, subject.style, progress).rows_named(name)
    return {str(row + 1): row for row in rows.tolist()}


def _readings(subject: Subject, name: str, row: int | None, progress: Progress) -> list[_Reading]:
    """Returns the counters of the call in `row`, or the kernel's means if `row` is None. Unknown ones are left out."""
    recorded = counters(subject.trace, progress)
    if row is None:
        sets = sets_by_name(subject.trace, subject.style, progress)[name]
        values = {key: means[0].as_py() for key, means in recorded.means(pa.array([sets])).items()}
    else:
        values = dict(calls_table(subject.trace, subject.style, progress).record(row))
    readings = []
    for column, unit in zip(recorded.columns, recorded.units, strict=True):
        if values[column.key] is not None:
            shown_unit = _PEAKS if column.key.endswith(PEAK_RATE) else unit or _NO_UNIT
            readings.append(_Reading(column.key, shown_unit, values[column.key]))
    return readings


def _units_by_frequency(readings: list[_Reading]) -> list[str]:
    frequencies = Counter(reading.unit for reading in readings)
    units = [unit for unit, _ in frequencies.most_common()]
    return sorted(units, key=lambda unit: unit == _PEAKS) or [_NO_UNIT]


def _bar(reading: _Reading, colour: int, target: Target) -> Bar:
    text = show(reading.value, Unit.NUMBER)
    hit = partial(Hit, reading.counter, [("Value", text)], target)
    return Bar(name=one_line(reading.counter), value=max(reading.value, 0), text=text, colour=colour, hit=hit)
