"""The summary plot: a bar for each name."""

from functools import partial

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.events.extent import NO_CLOCK
from cudaprof.analysis.summary.overview import device_times
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar, BarList
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.options import Option, Options
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress

IDLE = "GPU idle"
OPTIONS = (
    Option(
        "value",
        "Bar length",
        "percent",
        "Each name's share of the time, its total time, or its time per call.",
        {"percent": "Percent", "absolute": "Absolute", "average": "Average"},
    ),
    Option(
        "idle",
        "GPU idle time",
        False,
        "Adds the time in which nothing at all ran. Percentages are then of elapsed time.",
    ),
)
_TITLES = {"percent": "Share of GPU time", "absolute": "Total GPU time", "average": "Average GPU time of a call"}


def name_hit(subject: Subject, name: str, row: int) -> Hit:
    return Hit(name, row_facts(subject.totals, row), Target(EventKind.WORK, {"name": name}))


def summary_plot(subject: Subject, options: Options, progress: Progress) -> Figure:
    rows, shown = subject.totals.data.to_pylist(), options["value"]
    if not rows:
        raise NothingToPlot(NO_WORK)
    whole_ns, title = sum(row["total_ns"] or 0 for row in rows), _TITLES[shown]
    entries = [
        (
            row["mean_ns" if shown == "average" else "total_ns"],
            row["name"],
            f" ({row['calls']:,})",
            subject.colours.of(row["name"]),
            partial(name_hit, subject, row["name"], number),
        )
        for number, row in enumerate(rows)
    ]
    if options["idle"] and shown != "average" and subject.trace.has_clock:
        times = device_times(subject.trace, progress)
        used = [device for device in times.devices if device.used]
        idle_ns = sum(device.idle_ns or 0 for device in used)
        whole_ns = sum(device.whole_ns for device in used)
        entries.append((idle_ns, IDLE, "", colours.IDLE, partial(Hit, IDLE, [("Total", duration(idle_ns))])))
        title = title.replace("Share of GPU", "Share of elapsed")

    unit, scale = (Unit.PERCENT, 100 / max(whole_ns, 1)) if shown == "percent" else (Unit.DURATION, 1)
    bars = [
        Bar(name, suffix, ns and ns * scale, show(ns and ns * scale, unit), colour, hit)
        for ns, name, suffix, colour, hit in sorted(entries, key=lambda entry: -(entry[0] or 0))
    ]
    figure = BarList(subject, title, len(bars), bars.__getitem__, bars[0].value or 1, unit)
    figure.list_names(*[(IDLE, colours.IDLE)] * (len(bars) > len(rows)))
    if shown == "average":
        figure.unavailable["idle"] = "Idle time has no average."
    if not subject.trace.has_clock:
        figure.unavailable["idle"] = NO_CLOCK
    return figure
