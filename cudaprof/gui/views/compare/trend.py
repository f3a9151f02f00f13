"""The steady step's time, or a kernel's, in each open session."""

from functools import partial

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.old_bars import Bar, BarList
from cudaprof.gui.plots.options import MOST_OFFERED, Option, Options
from cudaprof.gui.views.calls.durations import names_by_time, pick_name
from cudaprof.gui.views.calls.hits import row_facts
from cudaprof.results.units import Unit, duration, show
from cudaprof.sessions import trends
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, exactly

STEP = "steady step"
OPTIONS = (Option("kernel", "Kernel", "", "A call of a kernel or a copy. Unless one is named, the steady step."),)


class Trend(BarList):
    @property
    def caption(self) -> str:
        """The filter does not apply."""
        return self.title


def trend_plot(subject: Subject, options: Options, progress: Progress) -> Figure:
    if not (names := names_by_time(subject)):
        raise NothingToPlot(NO_WORK)
    wanted, short = options["kernel"], subject.short_names.within(60)
    own = subject.opened.filtered(Filter(), progress) if subject.trace.filter else subject.opened
    has_steps = not wanted and bool(trends.step_time(own.trace, progress))
    name = STEP if has_steps or wanted == STEP else pick_name(names, wanted)
    shown = name or names[0]
    measure = trends.step_time if shown == STEP else trends.call_time(exactly(shown), subject.style)
    peers = [entry for entry in subject.peers if not entry.session.pending]
    table = trends.trend([(entry.file, entry.session) for entry in peers], measure, progress, own)
    colour = colours.KERNELS if shown == STEP else subject.colours.of(shown)
    bars = [
        Bar(
            row["session"],
            "",
            row["time_ns"],
            "cannot be read" if row["error"] else _text(row["time_ns"], row["change_percent"]),
            colour if entry.session_key == own.session_key else colours.BASE,
            partial(Hit, row["session"], row_facts(table, number)[1:]),
        )
        for number, (entry, row) in enumerate(zip(peers, table.records(), strict=True))
    ]
    title = "The steady step" if shown == STEP else f"A call of {short[shown]}"
    largest = max(bar.value or 1 for bar in bars)
    figure = Trend(subject, f"{title}, in each session", len(bars), bars.__getitem__, largest, Unit.DURATION)
    figure.legend = [("This session", colour), *[("Other sessions", colours.BASE)] * (len(bars) > 1)]
    figure.choices["kernel"] = {each: short.get(each, each) for each in (STEP, *names[:MOST_OFFERED], shown)}
    if name:
        figure.used["kernel"] = name
    return figure


def _text(ns: float | None, change_percent: float | None) -> str:
    if ns is None:
        return "has none"
    return duration(ns) + f"   {show(change_percent, Unit.CHANGE)}" * (change_percent is not None)
