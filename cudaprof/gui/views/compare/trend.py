"""A bar for each open session: the time of its steady step (a turn of its loop after warm-up), or of a kernel."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar
from cudaprof.gui.plots.chart.rows import BarList
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.names import TITLE_CHARACTERS, name_choices, names_by_time, pick_name
from cudaprof.gui.plots.options import Options
from cudaprof.results.facts import row_facts
from cudaprof.results.units import Unit, duration, show
from cudaprof.sessions import trends
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, exactly

# This value of the option "kernel" plots the steady step instead of a kernel.
STEP = "steady step"


class Trend(BarList):
    @property
    def caption(self) -> str:
        """The caption is the title alone, since neither this session's name nor its filter applies."""
        return self.title


def trend_plot(subject: Subject, options: Options, progress: Progress) -> Trend:
    names = names_by_time(subject)
    if not names:
        raise NothingToPlot(NO_WORK)
    unfiltered = subject.opened
    if subject.trace.filter:
        unfiltered = unfiltered.filtered(Filter(), progress)

    wanted = options["kernel"]
    # With nothing named, the step is plotted if this session has one.
    step_is_meant = wanted == STEP or (not wanted and trends.step_time(unfiltered.trace, progress))
    picked = STEP if step_is_meant else pick_name(names, wanted)
    # If no name has the wanted words, the first name stands in.
    shown = picked or names[0]
    if shown == STEP:
        title = "The steady step"
        measure: trends.Measure = trends.step_time
        colour = colours.KERNELS
    else:
        title = f"A call of {subject.short_names.within(TITLE_CHARACTERS)[shown]}"
        measure = trends.call_time(exactly(shown), subject.style)
        colour = subject.colours.of(shown)

    stored_entries = [entry for entry in subject.peers if not entry.session.pending]
    table = trends.trend([(entry.file, entry.session) for entry in stored_entries], measure, progress, unfiltered)
    bars = []
    for row, (entry, record) in enumerate(zip(stored_entries, table.records(), strict=True)):
        bar_colour = colour if entry.session_key == unfiltered.session_key else colours.BASE
        # The first fact would repeat the session's name.
        hit = partial(Hit, record["session"], row_facts(table, row)[1:])
        bars.append(
            Bar(name=record["session"], value=record["time_ns"], text=_text(record), colour=bar_colour, hit=hit)
        )

    plot = Trend.of_bars(subject, f"{title}, in each session", bars, Unit.DURATION)
    plot.legend = [("This session", colour)]
    if len(bars) > 1:
        plot.legend.append(("Other sessions", colours.BASE))
    plot.choices["kernel"] = {STEP: STEP} | name_choices(subject, names, shown)
    if picked:
        plot.used["kernel"] = picked
    return plot


def _text(record: Mapping[str, Any]) -> str:
    if record["error"]:
        return "cannot be read"
    if record["time_ns"] is None:
        return "has none"
    text = duration(record["time_ns"])
    if record["change_percent"] is not None:
        text += f"   {show(record['change_percent'], Unit.CHANGE)}"
    return text
