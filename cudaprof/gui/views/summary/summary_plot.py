"""The summary plot: a bar for each name of a kernel or a copy."""

from dataclasses import replace
from functools import partial

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.summary.overview import device_times
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar
from cudaprof.gui.plots.chart.rows import BarList
from cudaprof.gui.plots.figure import Hit, NothingToPlot, name_hit
from cudaprof.gui.plots.options import Options
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need

IDLE = "GPU idle"
_TITLES = {
    "percent": "Share of GPU time",
    "absolute": "Total GPU time",
    "average": "Average GPU time of a call",
}


def summary_plot(subject: Subject, options: Options, progress: Progress) -> BarList:
    measure = options["value"]
    bars = _time_bars(subject, "mean_ns" if measure == "average" else "total_ns")
    if not bars:
        raise NothingToPlot(NO_WORK)
    title = _TITLES[measure]
    whole_ns = sum(bar.value or 0 for bar in bars)

    why_no_idle = _why_no_idle_time(subject, measure)
    idle_legend = []
    if options["idle"] and not why_no_idle:
        devices = [device for device in device_times(subject.trace, progress).devices if device.used]
        bars.append(_idle_bar(sum(device.idle_ns or 0 for device in devices)))
        idle_legend.append((IDLE, colours.IDLE))
        whole_ns = sum(device.whole_ns for device in devices)
        if measure == "percent":
            title = "Share of elapsed time"

    bars.sort(key=lambda bar: bar.value or 0, reverse=True)
    unit = Unit.DURATION
    if measure == "percent":
        unit = Unit.PERCENT
        bars = [_as_share(bar, whole_ns) for bar in bars]
    plot = BarList.of_bars(subject, title, bars, unit)
    plot.make_legend(*idle_legend)
    if why_no_idle:
        plot.unavailable["idle"] = why_no_idle
    return plot


def _why_no_idle_time(subject: Subject, measure: str) -> str | None:
    if Need.TIMESTAMPS not in subject.trace.offers:
        return Need.TIMESTAMPS.value
    if measure == "average":
        return "Idle time has no average."
    return None


def _time_bars(subject: Subject, time_key: str) -> list[Bar]:
    bars = []
    for row, totals in enumerate(subject.totals.data.to_pylist()):
        name = totals["name"]
        bar = Bar(
            name=name,
            suffix=f" ({totals['calls']:,})",
            value=totals[time_key],
            text=show(totals[time_key], Unit.DURATION),
            colour=subject.colours.of(name),
            hit=partial(name_hit, subject, name, row),
        )
        bars.append(bar)
    return bars


def _idle_bar(idle_ns: int) -> Bar:
    text = duration(idle_ns)
    return Bar(name=IDLE, value=idle_ns, text=text, colour=colours.IDLE, hit=partial(Hit, IDLE, [("Total", text)]))


def _as_share(bar: Bar, whole_ns: float) -> Bar:
    if bar.value is None:
        return bar
    percent = 100 * bar.value / max(whole_ns, 1)
    return replace(bar, value=percent, text=show(percent, Unit.PERCENT))
