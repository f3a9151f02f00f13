"""The timeline in the window, with its search and the details of the chosen event."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import QTimer

from cudaprof.analysis.details.sheet import CodeLink, Link, MemoryLink
from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind, Item, Section
from cudaprof.analysis.timeline.locating import beside, locate, nearest_work
from cudaprof.analysis.timeline.search import Matches, Target
from cudaprof.analysis.timeline.track import Details
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session import destinations
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.views.timeline.details_panel import DetailsPanel
from cudaprof.gui.views.timeline.inspector import Inspector
from cudaprof.gui.views.timeline.kinds import AS_DRAFT, TIMELINE
from cudaprof.gui.views.timeline.marking import Marker, centre_on
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span, exactly
from cudaprof.trace.patterns import PATTERN_HELP

if TYPE_CHECKING:
    # `figure` imports pyqtgraph, which the first screen does without.
    from cudaprof.gui.views.timeline.figure import TimelineFigure

HINT = "Click an event or a gap. Drag to sum up. The wheel zooms, and Shift+drag pans."

# The share of the view's width that each of these fills after zooming to it.
_REVEALED_SHARE = 0.3  # An event that is brought into view.
_ACTIVATED_SHARE = 0.8  # An event that is double-clicked.
_STRETCH_SHARE = 0.2  # A stretch of time that another view points at.
# A shorter event is zoomed to as if it took this long.
_SHORTEST_EVENT_NS = 100
_VISIBLE_FROM_PX = 2
# A dragged span is summed up once the pointer has rested for this long.
_DRAG_PAUSE_MS = 120


class TimelinePane(PlotPane):
    """`place`, from the base class, has the visible stretch of time, the scroll position and the user's marks."""

    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(TIMELINE, tasks, preferences)
        # The text that the figure's matches were found for.
        self._searched_text = ""
        # A line or a function that another view pointed at. No event bears its name, so while that name stays in the
        # search field, its work is found by its stacks.
        self._searched_target: Target | None = None
        # What the user asked for while a draft was shown.
        self._after_draft: Callable[[], None] | None = None
        self.words = self.add_search("Search (Ctrl+F)", self._search_if_changed)
        self.words.returnPressed.connect(self.step)
        self.search = self.words  # Ctrl+F focuses a pane's `search`.
        previous_button = theme.button("Previous", "Previous Match (Shift+F3)")
        previous_button.clicked.connect(lambda: self.step(forwards=False))
        next_button = theme.button("Next", "Next Match (F3)")
        next_button.clicked.connect(lambda: self.step(forwards=True))
        self.words.setToolTip(theme.tooltip(PATTERN_HELP))
        self.count = theme.Line(muted=True)
        self.bar.addWidget(previous_button)
        self.bar.addWidget(next_button)
        self.bar.addWidget(self.count, 2)
        self.bar.addWidget(self.panel_button)
        self.panel_button.show()

        self.details = DetailsPanel(self.pages, preferences)
        self.body.insertWidget(0, self.details.splitter, 1)
        self._inspector = Inspector(self.details, tasks)
        self._marker = Marker(self)
        # The measured span when the details were last brought up to date.
        self._inspected_span: Span | None = None
        # The keys for gaps and events keep to the device on which something was last chosen.
        self._last_device: int | None = None
        self._drag_timer = QTimer(self, singleShot=True, interval=_DRAG_PAUSE_MS)
        self._drag_timer.timeout.connect(self._show_details)
        self.details.followed.connect(self._follow)
        self.details.kernel_button.clicked.connect(lambda: self.view_wanted.emit(destinations.KERNEL, self.target))
        self.details.close_wanted.connect(self.choose_nothing)
        self._inspector.completed.connect(self.changed)
        self.chosen.connect(self._on_chosen)
        self.moved.connect(self._notice_drag)

    @property
    def timeline(self) -> "TimelineFigure | None":
        """The figure that is shown, if one is."""
        return cast("TimelineFigure | None", self.figure)

    @property
    def target(self) -> Target | None:
        target = super().target
        sheet = self.details.sheet
        if target and sheet and sheet.stack_id is not None and not self._marker.span:
            return replace(target, stack_ids=frozenset({sheet.stack_id}))
        return target

    def builder(self, subject: Subject) -> Callable[[Progress], Figure | str]:
        return self.builder_with(subject, self.options | {AS_DRAFT: True})

    def display(self, built: Figure | str) -> None:
        super().display(built)
        if self.timeline and self.timeline.timeline.is_draft:
            build_all = self.builder_with(self.timeline.subject, self.options)
            self.tasks.start(self, "Adding the remaining lanes", build_all, self._replace_draft)
        self._search()
        self._show_details()

    def reload(self) -> None:
        self._after_draft = None
        super().reload()

    def _replace_draft(self, built: Figure | str) -> None:
        self.display(built)
        waiting = self._after_draft
        self._after_draft = None
        if waiting:
            waiting()

    def _waits_for_all_lanes(self, action: Callable[[], None]) -> bool:
        """Puts an action off if a draft is shown, which may lack the events that the action looks for."""
        if not self.timeline or not self.timeline.timeline.is_draft:
            return False
        self._after_draft = action
        return True

    def say(self, title: str, detail: str = "") -> None:
        self._inspector.show_nothing()
        super().say(title, detail)

    def activate(self) -> None:
        if self.timeline and self.timeline.selected:
            self._zoom_to(self.timeline.selected, _ACTIVATED_SHARE)

    def choose_nothing(self) -> None:
        self._marker.mark(None)
        self.setFocus()

    def go_to_event(self, forwards: bool) -> None:
        """Chooses the next or the previous event in the chosen one's row, or else the GPU's nearest work."""
        figure = self.timeline
        assert figure
        if figure.selected:
            find = partial(beside, figure.selected, forwards)
        else:
            find = partial(nearest_work, figure.timeline, self._device, self._origin(forwards).start_ns, forwards)
        self._find_item(find, self.reveal, "There is no further event in this row.")

    def go_to_gap(self, forwards: bool) -> None:
        """Chooses the next or the previous gap that is long enough to notice at this zoom."""
        self._marker.go_to_gap(self._device, self._origin(forwards), forwards)

    def go_to_step(self, forwards: bool) -> None:
        self._marker.go_to_step(self._origin(forwards), forwards)

    def step(self, forwards: bool = True) -> None:
        """Goes to the next or the previous match, from the chosen event or else from the edge of the view."""
        self._search_if_changed()
        figure = self.timeline
        if not figure or not figure.matches or self._waits_for_all_lanes(partial(self.step, forwards)):
            return
        edge_ns = int(self.place.start if forwards else self.place.end)
        find = partial(figure.matches.step, figure.selected or edge_ns, forwards)
        self._find_item(find, self.reveal, "Nothing matches.")

    def show_target(self, target: Target) -> None:
        """Shows the events that another view's row or bar stands for. Several become matches, with the first chosen."""
        figure = self.timeline
        if not figure:
            return
        if target.span:
            self._show_measured(target.span)
            return
        timeline = figure.timeline
        is_gpu_work = timeline.track(GpuWork).has_events_of(target)
        if not is_gpu_work and self._waits_for_all_lanes(partial(self.show_target, target)):
            return
        shown_matches = None
        find: Callable[[], Item | None]
        if target.index is None:
            matches = timeline.find(target)
            find = partial(matches.step, target.from_ns or int(self.place.domain.extent[0]), forwards=True)
            if not target.alone:  # `alone` asks for only that first event.
                shown_matches = matches
        else:
            find = partial(timeline.track(GpuWork).item_of_call, target.index)

        self.words.setText(exactly(target.name) if shown_matches else "")
        self._searched_target = target if target.kind is EventKind.CODE else None
        self.words.setCursorPosition(0)
        self._show_matches(shown_matches)
        why_absent = "It has no place on the timeline, since its times were lost."
        if target.kind is EventKind.CODE:
            why_absent = "It launched no GPU work that the timeline shows."
        self._find_item(find, self._zoom_and_reveal, why_absent)

    def follow_link(self) -> None:
        """Goes to the other end of the launch arrow."""
        if self.timeline and self.timeline.linked:
            self.reveal(self.timeline.linked[0])

    def reveal(self, item: Item) -> None:
        """Chooses an event and brings it into view. The zoom changes only if the event is too narrow or too wide."""
        figure = self.timeline
        assert figure
        assert self.view
        span = item.span
        width_px = span.duration_ns / self.place.width * self.view.width()
        is_too_narrow = 0 < width_px < _VISIBLE_FROM_PX
        is_too_wide = span.duration_ns > self.place.width
        if is_too_narrow or is_too_wide:
            self._zoom_to(item, _REVEALED_SHARE)
        elif span.start_ns < self.place.start or span.end_ns > self.place.end:
            centre_on(self, span, self.place.width)
        figure.unfold(item.lane)
        self.place.measured = None
        self.view.choose(figure.describe(item))
        self.view.scroll_to(figure.scroll_showing(item))

    def _find_item(self, find: Callable[[], Item | None], show: Callable[[Item], None], why_absent: str) -> None:
        """Finds an event and shows it. In a large run, finding it may read files, and so runs as a task."""

        def on_found(item: Item | None) -> None:
            if item:
                show(item)
            else:
                self.tasks.said.emit(why_absent)

        assert self.timeline
        if self.timeline.timeline.is_in_memory:
            on_found(find())
        else:
            self.tasks.start(self, "Looking for the event", lambda _: find(), on_found, slot="event")

    def _zoom_and_reveal(self, item: Item) -> None:
        self._zoom_to(item, _REVEALED_SHARE)
        self.reveal(item)

    def _zoom_to(self, item: Item, share: float) -> None:
        """Zooms so that an event takes this share of the view's width."""
        centre_on(self, item.span, max(item.span.duration_ns, _SHORTEST_EVENT_NS) / share)

    def _show_measured(self, span: Span) -> None:
        self._marker.mark(span)
        centre_on(self, span, span.duration_ns / _STRETCH_SHARE)

    def _search_if_changed(self) -> None:
        if self.words.text().strip() != self._searched_text:
            self._search()

    def _search(self) -> None:
        figure = self.timeline
        if not figure:
            return
        text = self.words.text().strip()
        if self._searched_target and text == exactly(self._searched_target.name):
            self._show_matches(figure.timeline.find(self._searched_target))
        elif not text:
            self._show_matches(None)
        else:
            try:
                self._show_matches(figure.timeline.search(text))
            except CudaprofError as error:
                self._show_matches(None)
                self.count.setText(str(error))

    def _show_matches(self, matches: Matches | None) -> None:
        """Shows these as the matches of the text in the search field."""
        assert self.timeline
        assert self.view
        self._searched_text = self.words.text().strip()
        self.timeline.matches = matches
        self.count.setText(counted(matches.count, "match", "matches") if matches else HINT)
        if matches and self.timeline.timeline.is_draft:
            self.count.setText(f"{self.count.text()} so far")
        self.view.show_place()

    @property
    def _device(self) -> int | None:
        """The device on which something was last chosen, or else the first."""
        assert self.timeline
        devices = [group.key.number for group in self.timeline.timeline.groups if group.key.section is Section.DEVICE]
        return self._last_device if self._last_device in devices else next(iter(devices), None)

    def _origin(self, forwards: bool) -> Span:
        """Returns where a key sets out from: what is chosen if that is in view, and else the view's edge."""
        assert self.timeline
        chosen = self._marker.span or (self.timeline.selected and self.timeline.selected.span)
        if chosen and chosen.end_ns >= self.place.start and chosen.start_ns <= self.place.end:
            return chosen
        edge_ns = round(self.place.start if forwards else self.place.end)
        return Span(edge_ns, edge_ns)

    def _on_chosen(self) -> None:
        figure = self.timeline
        if not figure:
            return
        self.tasks.abandon(self._marker)
        spot = figure.clicked_spot
        figure.clicked_spot = None
        if spot:
            lane, reach = spot
            if lane.group.section is Section.DEVICE:
                # The panel stays as it is until the gap is found, so that it does not flicker.
                self._inspected_span = None
                self._last_device = lane.group.number
                self._marker.mark_gap_within(lane.group.number, reach)
                return
        if figure.selected:
            self.place.cursor = figure.selected.span.start_ns
            if figure.selected.lane.group.section is Section.DEVICE:
                self._last_device = figure.selected.lane.group.number
        self._show_details()

    def _notice_drag(self) -> None:
        if self._marker.span != self._inspected_span:
            self._drag_timer.start()

    def _show_details(self) -> None:
        self._drag_timer.stop()
        span = self._inspected_span = self._marker.span
        figure = self.timeline
        if figure and span:
            self._inspector.show_span(figure.subject, span, self._marker.title)
        elif figure and figure.chosen and figure.selected:
            details = Details(figure.chosen.name, figure.chosen.facts, figure.chosen.target)
            self._inspector.show_item(figure.subject, figure.timeline, figure.selected, details)
        elif figure and figure.chosen and figure.chosen.target:  # This is a name in the legend.
            self._inspector.show_facts(figure.subject, Details(figure.chosen.name, figure.chosen.facts))
        else:
            self._inspector.show_nothing()
        self.details.kernel_button.setVisible(not span and self._has_chosen_kernel())
        self.changed.emit()

    def _has_chosen_kernel(self) -> bool:
        target = self.target
        return bool(self.subject and target and target.kind is EventKind.WORK and self.subject.has_kernel(target.name))

    def _follow(self, link: Link) -> None:
        if isinstance(link, CodeLink):
            self.view_wanted.emit(link.grouping.table_key, link.target)
        elif isinstance(link, MemoryLink):
            self.view_wanted.emit(destinations.LIVE_MEMORY, link.target)
        elif isinstance(link, Target):
            self.show_target(link)
        elif self.timeline and not self._waits_for_all_lanes(partial(self._follow, link)):
            self._find_item(partial(locate, self.timeline.timeline, link), self.reveal, "The filter hides it.")
