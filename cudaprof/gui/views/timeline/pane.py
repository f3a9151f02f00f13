"""The timeline in the window, with its search and the details of the chosen event."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy

from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.timeline.devices import GpuWork
from cudaprof.analysis.timeline.lanes import EventKind, Item
from cudaprof.analysis.timeline.search import Matches, Target
from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.views.timeline.kinds import TIMELINE
from cudaprof.results.units import counted, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span, exactly
from cudaprof.trace.needs import Need

if TYPE_CHECKING:
    # `figure` imports pyqtgraph, which the first screen does without.
    from cudaprof.gui.views.timeline.figure import TimelineFigure

HINT = "Click an event for its details. Drag to measure. The wheel, W and S zoom; Shift+drag, A and D pan."

# The share of the view's width that each of these fills after zooming to it.
_REVEALED_SHARE = 0.3  # An event that is brought into view.
_ACTIVATED_SHARE = 0.8  # An event that is double-clicked.
_STRETCH_SHARE = 0.2  # A stretch of time that another view points at.
# A shorter event is zoomed to as if it took this long.
_SHORTEST_EVENT_NS = 100
_VISIBLE_FROM_PX = 2
_BETWEEN_FACTS = "  ·  "


class TimelinePane(PlotPane):
    """`place`, from the base class, has the visible stretch of time, the scroll position and the user's marks."""

    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(TIMELINE, tasks, preferences)
        # The text that the figure's matches were found for.
        self._searched_text = ""
        # A line or a function that another view pointed at. No event bears its name, so while that name stays in the
        # search field, its work is found by its stacks.
        self._searched_target: Target | None = None
        self.words = self.add_search("Search (Ctrl+F)", self._search_if_changed)
        self.words.returnPressed.connect(self.step)
        self.search = self.words  # Ctrl+F focuses a pane's `search`.
        previous_button = theme.button("Previous", "Previous Match (Shift+F3)")
        previous_button.clicked.connect(lambda: self.step(forwards=False))
        next_button = theme.button("Next", "Next Match (F3)")
        next_button.clicked.connect(lambda: self.step(forwards=True))
        self.count = theme.label(muted=True, wrap=False)
        for widget in (previous_button, next_button, self.count):
            self.bar.addWidget(widget)
        self.bar.addStretch()
        self.bar.addWidget(self.panel_button)
        self.panel_button.show()

        self.name = theme.Line(bold=True)
        self.code = theme.Line()
        # The stack of the chosen event, once it has been looked up.
        self._stack_id: int | None = None
        self.details = theme.label(HINT, muted=True)
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._add_below(self.name, lines=1)
        self._add_below(self.code, lines=1)
        self._add_below(self.details, lines=2)
        self.code.hide()
        self.chosen.connect(self._on_chosen)

    def _add_below(self, label: QLabel, lines: int) -> None:
        """Adds a label of a fixed size, so that the lanes stay where they are whatever the label says."""
        label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        label.setFixedHeight(lines * label.fontMetrics().lineSpacing() + 1)
        layout = self.layout()
        assert layout
        layout.addWidget(label)

    @property
    def timeline(self) -> "TimelineFigure | None":
        """The figure that is shown, if one is."""
        return cast("TimelineFigure | None", self.figure)

    @property
    def target(self) -> Target | None:
        target = super().target
        if target and self._stack_id is not None:
            return replace(target, stack_ids=frozenset({self._stack_id}))
        return target

    def display(self, built: Figure | str) -> None:
        self.code.setVisible(self.subject is not None and Need.STACKS in self.subject.trace.offers)
        super().display(built)
        self._search()
        self._show_details()

    def activate(self) -> None:
        if self.timeline and self.timeline.selected:
            self._zoom_to(self.timeline.selected, _ACTIVATED_SHARE)

    def step(self, forwards: bool = True) -> None:
        """Goes to the next or the previous match, from the chosen event or else from the edge of the view."""
        self._search_if_changed()
        figure = self.timeline
        if not figure or not figure.matches:
            return
        edge_ns = int(self.place.start if forwards else self.place.end)
        match = figure.matches.step(figure.selected or edge_ns, forwards)
        if match:
            self.reveal(match)

    def show_target(self, target: Target) -> None:
        """Shows the events that another view's row or bar stands for. Several become matches, with the first chosen."""
        figure = self.timeline
        if not figure:
            return
        if target.span:
            self._show_measured(target.span)
            return
        timeline = figure.timeline
        shown_matches = None
        if target.index is None:
            matches = timeline.find(target)
            item = matches.step(target.from_ns or int(self.place.domain.extent[0]), forwards=True)
            if not target.alone:  # `alone` asks for only that first event.
                shown_matches = matches
        else:
            item = timeline.track(GpuWork).item_of_call(target.index)

        self.words.setText(exactly(target.name) if shown_matches else "")
        self._searched_target = target if target.kind is EventKind.CODE else None
        self.words.setCursorPosition(0)
        self._show_matches(shown_matches)
        if item:
            self._zoom_to(item, _REVEALED_SHARE)
            self.reveal(item)
        elif target.kind is EventKind.CODE:
            self.tasks.said.emit("It launched no GPU work that the timeline shows.")
        else:
            self.tasks.said.emit("It has no place on the timeline, since its times were lost.")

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
            self._centre_on(span, self.place.width)
        figure.unfold(item.lane)
        self.view.choose(figure.describe(item))

        row = figure.row_rect(item.lane, item.row)
        area = figure.chart.area
        if row.top() < area.top() or row.bottom() > area.bottom():
            self.view.scroll_to(self.place.scroll_px + row.top() - area.center().y())

    def _zoom_to(self, item: Item, share: float) -> None:
        """Zooms so that an event takes this share of the view's width."""
        self._centre_on(item.span, max(item.span.duration_ns, _SHORTEST_EVENT_NS) / share)

    def _show_measured(self, span: Span) -> None:
        self.place.measured = (span.start_ns, span.end_ns)
        self._centre_on(span, span.duration_ns / _STRETCH_SHARE)

    def _centre_on(self, span: Span, width_ns: float) -> None:
        """Shows `width_ns` of time, with the span in the middle."""
        assert self.navigation
        middle_ns = (span.start_ns + span.end_ns) / 2
        self.navigation.show_stretch(middle_ns - width_ns / 2, middle_ns + width_ns / 2)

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
        elif text:
            self._show_matches(figure.timeline.search(text))
        else:
            self._show_matches(None)

    def _show_matches(self, matches: Matches | None) -> None:
        """Shows these as the matches of the text in the search field."""
        assert self.timeline
        assert self.view
        self._searched_text = self.words.text().strip()
        self.timeline.matches = matches
        self.count.setText(counted(matches.count, "match", "matches") if matches else "")
        self.view.show_place()

    def _on_chosen(self) -> None:
        if self.timeline and self.timeline.selected:
            self.place.cursor = self.timeline.selected.span.start_ns
        self._show_details()

    def _look_up_code(self) -> None:
        """Starts a task that finds the chosen event's stack, and then fills the label `code`."""
        self._stack_id = None
        self.code.setText("")
        self.tasks.abandon(self.code)
        figure = self.timeline
        if not figure or not figure.selected or self.code.isHidden():
            return
        item = figure.selected
        track = figure.timeline.track_of[item.lane]

        def work(progress: Progress) -> tuple[int | None, str]:
            stack_id = track.stack_id_of(item, progress)
            return stack_id, _code_summary(stacks_of(track.trace, progress), stack_id)

        self.tasks.start(self.code, "Looking up the code", work, self._on_code_found)

    def _on_code_found(self, found: tuple[int | None, str]) -> None:
        self._stack_id, summary = found
        self.code.setText(summary)
        self.changed.emit()

    def _show_details(self) -> None:
        self._look_up_code()
        if not self.figure or not self.figure.chosen:
            self.name.setText("")
            self.name.setToolTip("")
            self.details.setText(HINT)
            return
        hit = self.figure.chosen
        self.name.setText(one_line(hit.name))
        self.name.setToolTip(theme.tooltip(hit.name))
        # Lines break between facts, and never within one.
        facts = [f"{title}: {value}".replace(" ", "\N{NO-BREAK SPACE}") for title, value in hit.facts]
        self.details.setText(_BETWEEN_FACTS.join(facts))


def _code_summary(stacks: Stacks, stack_id: int | None) -> str:
    """Returns a text with the line, the module and the operator of a stack."""
    if stack_id is None:
        return ""
    site = stacks.site(stack_id)
    facts = {
        "Line": stacks.site_text(site),
        "Module": site.module,
        "Operator": site.operator,
        "Pass": "backward" if site.is_backward else None,
        "Ctrl+E shows": (stacks.text(site.user_file, site.user_line) or "its code").strip(),
    }
    return one_line(_BETWEEN_FACTS.join(f"{title}: {value}" for title, value in facts.items() if value))
