"""Marks a span of the timeline: a gap that was clicked, or the next gap or step.

The mark is `place.measured`, just as for a dragged span, so zooming and filtering to it need nothing more.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject

from cudaprof.analysis.details.stepping import Step, next_step
from cudaprof.analysis.gaps.nearby import longest_gap, next_gap, without_hidden_work
from cudaprof.gui.plots.navigation import Stretch
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

# A gap or a step that is wider than the view takes this share of it after zooming out.
_FILLED_SHARE = 0.8
_NO_GAP = "The GPU is not idle here. The work may be in another stream, or hidden by the filter."


class Marker(QObject):
    """Looks for gaps and steps off the UI thread. Marking one makes the pane emit `chosen`."""

    def __init__(self, pane: PlotPane) -> None:
        super().__init__(pane)
        self._pane = pane
        # The step that was last gone to.
        self._step: Step | None = None

    @property
    def span(self) -> Span | None:
        """The span that is marked, by whatever means."""
        measured = self._pane.place.measured
        return _span_of(measured) if measured else None

    @property
    def title(self) -> str:
        return self._step.title if self._step and self._step.span == self.span else "Span"

    def mark(self, span: Span | None) -> None:
        """Marks a span in place of whatever was chosen. With None, nothing is chosen afterwards."""
        if self._pane.view:
            self._pane.place.measured = (span.start_ns, span.end_ns) if span else None
            self._pane.view.choose(None)

    def mark_gap_within(self, device: int | None, reach: Span) -> None:
        def find(trace: Trace, progress: Progress) -> Span | None:
            return longest_gap(without_hidden_work(trace, progress), device, reach, progress)

        def on_found(gap: Span | None) -> None:
            self.mark(gap)
            if not gap:
                self._pane.tasks.said.emit(_NO_GAP)

        self._look_for("Looking for a gap", find, on_found)

    def go_to_gap(self, device: int | None, origin: Span, forwards: bool) -> None:
        view = _span_of((self._pane.place.start, self._pane.place.end))

        def find(trace: Trace, progress: Progress) -> Span | None:
            return next_gap(without_hidden_work(trace, progress), device, origin, view, forwards, progress)

        self._look_for("Looking for a gap", find, partial(self._go_to, "gap"))

    def go_to_step(self, origin: Span, forwards: bool) -> None:
        def find(trace: Trace, progress: Progress) -> Step | None:
            return next_step(trace, origin.start_ns, forwards, progress)

        def on_found(step: Step | None) -> None:
            self._step = step or self._step
            self._go_to("step", step.span if step else None)

        self._look_for("Finding the steps", find, on_found)

    def _look_for(self, doing: str, find: Callable[[Trace, Progress], Any], on_found: Callable[[Any], None]) -> None:
        assert self._pane.subject
        tasks = self._pane.tasks
        tasks.start(self, doing, partial(find, self._pane.subject.trace), on_found, tasks.said.emit, slot="mark")

    def _go_to(self, what: str, span: Span | None) -> None:
        """Marks a span and brings it into view. The zoom changes only if the span is too wide."""
        place = self._pane.place
        first_ns, last_ns = place.domain.extent
        assert self._pane.subject
        if shown := self._pane.subject.trace.filter.span:
            first_ns = max(first_ns, shown.start_ns)
            last_ns = min(last_ns, shown.end_ns)
        if not span or span.end_ns <= first_ns or span.start_ns >= last_ns:
            self._pane.tasks.said.emit(f"There is no further {what}.")
            return
        self.mark(span)
        if span.start_ns < place.start or span.end_ns > place.end:
            centre_on(self._pane, span, max(place.width, span.duration_ns / _FILLED_SHARE))


def centre_on(pane: PlotPane, span: Span, width_ns: float) -> None:
    """Shows `width_ns` of time, with the span in the middle."""
    assert pane.navigation
    middle_ns = (span.start_ns + span.end_ns) / 2
    pane.navigation.show_stretch(middle_ns - width_ns / 2, middle_ns + width_ns / 2)


def _span_of(stretch: Stretch) -> Span:
    start, end = stretch
    return Span(round(start), max(round(end), round(start) + 1))
