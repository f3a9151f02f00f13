"""One step of each of two sessions, starting together."""

from dataclasses import replace
from itertools import zip_longest

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.compare.units import steps_correspond
from cudaprof.analysis.events.extent import extent, why_no_timeline
from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.timeline.lanes import Item, Lane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit, NothingToPlot, stretch_target
from cudaprof.gui.plots.options import MOST_OFFERED, Option, Options
from cudaprof.gui.plots.viewport import Domain
from cudaprof.gui.views.timeline.figure import TimelineFigure
from cudaprof.gui.views.timeline.lanes import LaneFigure, Shelf
from cudaprof.results.units import duration
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.schema import WORK_TABLES

TYPICAL = "typical"
OPTIONS = (Option("step", "Step", TYPICAL, "A step's number, or each session's steady step closest to its median."),)


class AlignedTimelines(LaneFigure):
    """Sessions without a common step are shown whole, from their first GPU work."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        assert subject.compared
        base, comparison = subject.compared.base, subject.compared.comparison
        sides = {"Base": comparison.base, "New": comparison.new}
        runs = {"Base": open_run(base.file, base.session, base.run), "New": subject.opened}
        for opened in (opened for opened in runs.values() if not opened.trace.has_clock):
            raise NothingToPlot(f"{opened.session.name}: {why_no_timeline(opened.trace)}")
        counts = [len(run.steps or ()) for side in sides.values() for run in side.runs]
        common, wanted = min(counts) * steps_correspond(*sides.values()), options["step"]
        number = int(wanted) if wanted.isdecimal() and 0 < int(wanted) <= common else None

        self._owners: dict[Lane, tuple[TimelineFigure, bool]] = {}
        shifts: dict[Lane, int] = {}
        shelves, timelines, longest_ns = [], [], 0
        for role, side in sides.items():
            opened = runs[role]
            run = side.runs[list(opened.session.runs).index(opened.run)]
            what, span = _step(run.steps, number) if common and run.steps else _whole(opened, run.filter, progress)
            narrowed = opened.filtered(replace(run.filter, span=span), progress)
            own = Subject.of(narrowed, subject.style, subject.colours.by_key, subject.peers, progress)
            timelines.append(timeline := TimelineFigure(own, {"axis": "capture"}, progress))
            tracks = [track for shelf in timeline.shelves for track in shelf.tracks]
            shelves.append(Shelf(f"{role}: {side.name}, {what}, {duration(span.duration_ns)}", tracks))
            self._owners |= {track.lane: (timeline, role == "New") for track in tracks}
            shifts |= {track.lane: span.start_ns for track in tracks}
            longest_ns = max(longest_ns, span.duration_ns)
        title = "Aligned by step" if common else "Aligned at the first GPU work"
        super().__init__(subject, title, Domain.of_time((0, longest_ns), is_clock=False), shelves, 1.3)
        self.shifts = shifts
        ranked = zip_longest(*(figure.legend for figure in timelines))
        self.legend = list(dict.fromkeys(entry for pair in ranked for entry in pair if entry))
        self.unlisted = max(figure.unlisted for figure in timelines)
        numbers = sorted({*range(1, min(common, MOST_OFFERED) + 1), *filter(None, [number])})
        self.choices["step"] = {TYPICAL: TYPICAL} | {str(each): str(each) for each in numbers}
        if number or wanted == TYPICAL:
            self.used["step"] = str(number or TYPICAL)
        if not common:
            self.unavailable["step"] = "The sessions have no common step."

    def describe(self, item: Item) -> Hit:
        timeline, is_new = self._owners[item.lane]
        hit = timeline.describe(item)
        return replace(hit, target=stretch_target(hit.name, item.span) if is_new and hit.target else None)


def _step(steps: Steps, number: int | None) -> tuple[str, Span]:
    step = number - 1 if number else steps.typical
    return f"step {step + 1:,} of {len(steps):,}", steps.span(step)


def _whole(opened: OpenRun, wanted: Filter, progress: Progress) -> tuple[str, Span]:
    if not (span := extent(opened.filtered(wanted, progress).trace, WORK_TABLES, progress)):
        raise NothingToPlot(f"{opened.session.name}: {NO_WORK}")
    return "all GPU work", span
