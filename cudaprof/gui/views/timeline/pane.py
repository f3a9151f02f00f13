"""The timeline in the window, with its search and the details of the chosen event."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy

from cudaprof.analysis.timeline.lanes import Item
from cudaprof.analysis.timeline.search import Matches, Target, by_target, by_text
from cudaprof.gui.look import theme
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.views.timeline.figure import TimelineFigure
from cudaprof.gui.views.timeline.kinds import TIMELINE
from cudaprof.results.units import counted, one_line
from cudaprof.trace.filter import exactly

HINT = "Click an event for its details. Drag to measure. The wheel, W and S zoom; Shift+drag, A and D pan."
# An event that is brought into view takes this share of its width.
_FRAMED = 0.3
_VISIBLE_PX = 2


class TimelinePane(PlotPane):
    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(TIMELINE, tasks, preferences)
        self.search = self.words = self.add_search("Search (Ctrl+F)", self._search)
        self.words.returnPressed.connect(self.step)
        self._searched = ""
        for text, tip, forwards in (("Previous", "Shift+F3", False), ("Next", "F3", True)):
            button = theme.button(text, f"{text} Match ({tip})")
            button.clicked.connect(lambda _=False, forwards=forwards: self.step(forwards))
            self.bar.addWidget(button)
        self.count = theme.label(muted=True, wrap=False)
        self.bar.addWidget(self.count)
        self.bar.addStretch()
        self.bar.addWidget(self.panel_button)
        self.panel_button.show()

        self.name, self.details = theme.Line(bold=True), theme.label(HINT, muted=True)
        self.details.setAlignment(Qt.AlignmentFlag.AlignTop)
        layout = self.layout()
        assert layout
        for label, lines in ((self.name, 1), (self.details, 2)):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            label.setFixedHeight(lines * label.fontMetrics().lineSpacing() + 1)
            layout.addWidget(label)
        self.canvas.chosen.connect(self._on_chosen)

    @property
    def timeline(self) -> TimelineFigure | None:
        return self.figure if isinstance(self.figure, TimelineFigure) else None

    def display(self, built: Figure | str) -> None:
        super().display(built)
        self._search(again=True)
        self._show_details()

    def activate(self) -> None:
        if self.timeline and self.timeline.selected:
            self.frame(self.timeline.selected, share=0.8)

    def _search(self, again: bool = False) -> None:
        text = self.words.text().strip()
        if (figure := self.timeline) and (again or text != self._searched):
            self._mark(text, by_text(figure.subject.trace, figure.timeline, text) if text else None)

    def _mark(self, text: str, matches: Matches | None) -> None:
        assert self.timeline
        self._searched, self.timeline.matches = text, matches
        self.count.setText(counted(matches.count, "match", "matches") if matches else "")
        self.canvas.refresh()

    def step(self, forwards: bool = True) -> None:
        """From the chosen event, or else from the edge of the view."""
        self._search()
        if (figure := self.timeline) and figure.matches:
            origin = figure.selected or int(self.canvas.view.start if forwards else self.canvas.view.end)
            self.reveal(figure.matches.step(origin, forwards))

    def show_target(self, target: Target) -> None:
        """One call is chosen. Of many, all are marked and the first is chosen."""
        if not (figure := self.timeline):
            return
        if span := target.span:
            self.canvas.view.measured = span.start_ns, span.end_ns
            self.canvas.show_stretch(span.start_ns - 2 * span.duration_ns, span.end_ns + 2 * span.duration_ns)
            return
        if target.index is None:
            matches = by_target(figure.subject.trace, figure.timeline, figure.subject.style, target)
            item = matches.step(target.from_ns or int(self.canvas.view.domain.extent[0]), True)
        else:
            item = figure.timeline.work_item(target.index)
        marks_all = target.index is None and not target.alone
        self.words.setText(exactly(target.name) if marks_all else "")
        self.words.setCursorPosition(0)
        self._mark(self.words.text().strip(), matches if marks_all else None)
        if item:
            self.frame(item, _FRAMED)
            self.reveal(item)
        else:
            self.tasks.said.emit("It has no place on the timeline, since its times were lost.")

    def follow_link(self) -> None:
        if self.timeline and self.timeline.linked:
            self.reveal(self.timeline.linked[0])

    def frame(self, item: Item, share: float) -> None:
        span = item.span
        margin = max(span.duration_ns, 100) * (1 / share - 1) / 2
        self.canvas.show_stretch(span.start_ns - margin, span.end_ns + margin)

    def reveal(self, item: Item | None) -> None:
        """Keeps the zoom if the event can be seen at it."""
        if not item or not (figure := self.timeline):
            return
        span, view, canvas = item.span, self.canvas.view, self.canvas
        if 0 < span.duration_ns / view.width * canvas.width() < _VISIBLE_PX or span.duration_ns > view.width:
            self.frame(item, _FRAMED)
        elif span.start_ns < view.start or span.end_ns > view.end:
            middle = (span.start_ns + span.end_ns) / 2
            canvas.show_stretch(middle - view.width / 2, middle + view.width / 2)
        figure.unfold(item)
        canvas.choose(figure.describe(item))
        canvas.viewport().repaint()  # Lays the lanes out.
        if (
            rect := figure.rect_of(item, view)
        ) and not figure.area.top() <= rect.y() <= figure.area.bottom() - rect.height():
            canvas.verticalScrollBar().setMaximum(figure.overflow_px)
            canvas.verticalScrollBar().setValue(round(view.scroll_px + rect.y() - figure.area.center().y()))

    def _on_chosen(self) -> None:
        if self.timeline and self.timeline.selected:
            self.canvas.view.cursor = self.timeline.selected.span.start_ns
        self._show_details()

    def _show_details(self) -> None:
        hit = self.figure.chosen if self.figure else None
        self.name.setText(one_line(hit.name) if hit else "")
        self.name.setToolTip(theme.tooltip(hit.name) if hit else "")
        facts = (f"{title}: {value}".replace(" ", "\N{NO-BREAK SPACE}") for title, value in (hit.facts if hit else ()))
        self.details.setText("  ·  ".join(facts) if hit else HINT)
