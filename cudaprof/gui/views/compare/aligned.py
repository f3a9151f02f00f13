"""The timelines of two sessions, each cut to one step (a turn of the program's loop), and starting together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from cudaprof.analysis.catalogue import NO_WORK
from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.step_sizes import steps_correspond
from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.timeline.lanes import Item, Section
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit, NothingToPlot, stretch_target
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import MOST_OFFERED, Options
from cudaprof.gui.views.compare.kinds import TYPICAL
from cudaprof.gui.views.timeline.figure import TimelineFigure
from cudaprof.gui.views.timeline.kinds import TIMELINE
from cudaprof.gui.views.timeline.lanes import LanePlot
from cudaprof.gui.views.timeline.shelves import Shelf
from cudaprof.results.units import duration
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import first_unmet, why_lacking
from cudaprof.trace.schema import WORK_TABLES


@dataclass(frozen=True)
class _Excerpt:
    """The part of one session that is shown: its timeline, cut to a `span` that `description` names."""

    figure: TimelineFigure
    span: Span
    description: str

    def shelf(self, role: str) -> Shelf:
        """Returns the excerpt's lanes under one heading. `role` is "Base" or "New".

        Clocks and power are left out. They are read too seldom for one step, and would push the two sides apart.
        """
        drawings = [drawing for shelf in self.figure.shelves for drawing in shelf.drawings]
        drawings = [drawing for drawing in drawings if drawing.lane.group.section is not Section.SENSORS]
        gpu_roles = {lane: gpu_role for shelf in self.figure.shelves for lane, gpu_role in shelf.gpu_roles.items()}
        return Shelf(role, f"{role}: {self.description}, {duration(self.span.duration_ns)}", drawings, gpu_roles)


class AlignedTimelines(LanePlot):
    """The lanes of two sessions. Sessions without a common step are shown whole, from their first GPU work."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        assert subject.compared
        base_entry = subject.compared.base
        comparison = subject.compared.comparison
        base_run = open_run(base_entry.file, base_entry.session, base_entry.run)
        for opened in (base_run, subject.opened):
            if unmet := first_unmet(opened.trace, TIMELINE.needs):
                raise NothingToPlot(f"{opened.session.name}: {why_lacking(opened.trace, unmet)}")

        step_count = _common_step_count(comparison.base, comparison.new)
        if step_count:
            title = "Aligned by step"
            step = _valid_step(options["step"], step_count) or TYPICAL
        else:
            title = "Aligned at the first GPU work"
            step = None
        self._base = _excerpt(subject, base_run, comparison.base, step, progress)
        self._new = _excerpt(subject, subject.opened, comparison.new, step, progress)

        longest_ns = max(self._base.span.duration_ns, self._new.span.duration_ns)
        domain = Domain.of_time((0, longest_ns), is_clock=False)
        super().__init__(subject, title, domain, [self._base.shelf("Base"), self._new.shelf("New")])
        # Each session's lanes are moved left, so that both excerpts start at 0.
        for excerpt in (self._base, self._new):
            self.shifts_ns |= dict.fromkeys(excerpt.figure.timeline.lanes, excerpt.span.start_ns)
        self.legend = _interleaved(self._base.figure.legend, self._new.figure.legend)
        self.unlisted = max(self._base.figure.unlisted, self._new.figure.unlisted)
        self._fill_step_option(options["step"], step_count)

    def _fill_step_option(self, wanted: str, step_count: int) -> None:
        """Tells the options' panel which steps to offer, and whether the wanted one is in use."""
        numbers = map(str, range(1, min(step_count, MOST_OFFERED) + 1))
        offered = [TYPICAL, *numbers]
        if step := _valid_step(wanted, step_count):
            offered.append(step)  # It may lie beyond `MOST_OFFERED`.
            self.used["step"] = step
        self.choices["step"] = {choice: choice for choice in offered}
        if not step_count:
            self.unavailable["step"] = "The sessions have no common step."

    def describe(self, item: Item) -> Hit:
        """Describes an event. The base's events link nowhere, since the other views show the new session."""
        if item.lane in self._base.figure.timeline.track_of:
            return replace(self._base.figure.describe(item), target=None)
        hit = self._new.figure.describe(item)
        if hit.target:
            # The target's index counts only this excerpt's calls, so other views get the event's time instead.
            return replace(hit, target=stretch_target(hit.name, item.span))
        return hit


def _common_step_count(base: Side, new: Side) -> int:
    """Returns how many steps every run of both sessions has, or 0 if their steps are not alike."""
    if not steps_correspond(base, new):
        return 0
    return min(len(run.steps or ()) for run in (*base.runs, *new.runs))


def _valid_step(wanted: str, step_count: int) -> str | None:
    """Returns the wanted step, as `TYPICAL` or a number without leading zeros. Returns None if the sessions lack it."""
    if wanted == TYPICAL:
        return TYPICAL
    if wanted.isdecimal() and 1 <= int(wanted) <= step_count:
        return str(int(wanted))
    return None


def _excerpt(subject: Subject, opened: OpenRun, side: Side, step: str | None, progress: Progress) -> _Excerpt:
    """Cuts a run to a `step`, which is `TYPICAL` or a number from 1 on. With no step, all its GPU work is kept."""
    # What the comparison measured of this run.
    run = side.runs[list(opened.session.runs).index(opened.run)]
    span: Span | None
    if step and run.steps:
        index = run.steps.typical if step == TYPICAL else int(step) - 1
        span = run.steps.span(index)
        part = f"step {index + 1:,} of {len(run.steps):,}"
    else:
        span = extent(opened.filtered(run.filter, progress).trace, WORK_TABLES, progress)
        part = "all GPU work"
    if not span:
        raise NothingToPlot(f"{opened.session.name}: {NO_WORK}")
    narrowed = opened.filtered(replace(run.filter, span=span), progress)
    narrowed_subject = Subject.of(narrowed, subject.style, subject.colours.by_key, subject.peers, progress)
    figure = TimelineFigure(narrowed_subject, TIMELINE.defaults, progress)
    return _Excerpt(figure, span, f"{side.name}, {part}")


def _interleaved(first: Sequence[tuple[str, int]], second: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
    """Merges two legends by taking an entry of each in turn, so that the leading entries of both come first."""
    merged = []
    for pair in zip_longest(first, second):
        for entry in pair:
            if entry and entry not in merged:
                merged.append(entry)
    return merged
