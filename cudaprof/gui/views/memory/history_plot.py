"""Memory over time, stacked by line, module, operator or category, with the failures and the picked moment."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from cudaprof.analysis.calls.peaks import EMPTY
from cudaprof.analysis.memory.categories import categories_of
from cudaprof.analysis.memory.failures import Failure, errors_of, failures_of
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.history import History, history
from cudaprof.analysis.memory.labels import label_of
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.analysis.timeline.values import Samples
from cudaprof.gui.look import colours, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart.chart import Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import CENTRE, Surface
from cudaprof.gui.views.memory.bands import Layer, band_colours, layers_of, paint_stack
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.kinds import GROUPING, OUTSIDE
from cudaprof.results.units import Unit, duration, show, size
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.filter import Span

# A history of so many moments has a stretch for each pixel of a wide window.
_MOMENTS_IN_VIEW = 6000
# The detail reaches one view's width to either side. It is worked out anew once the view is half as wide.
_DETAIL_VIEWS = 3
_MOST_MAGNIFIED = 2
_HEADROOM = 1.12
# Other processes could dwarf the heap, so unless a request failed, the axis ends at this multiple of what it holds.
_MOST_OF_HELD = 2.5
_FAILURE_REACH_PX = 3
_LABEL_PADDING_PX = 10
# Show in Timeline marks this share of the view's width, from the moment on.
_MARKED_SHARE = 0.005
_RECOVERED_COLOUR = 0xE76300


class _Stack:
    """A history with its layers, ready to be sampled for each column of pixels."""

    def __init__(self, sampled: History, layers: list[Layer]) -> None:
        self.history = sampled
        self.layers = layers
        self.bytes = np.array([layer.bytes for layer in self.layers]).reshape(-1, len(sampled.times_ns))
        self._allocated = Samples(sampled.times_ns, sampled.usage.allocated_bytes.astype(float), sampled.span.end_ns)

    def fullest_moments(self, edges_ns: Times) -> Integers:
        """Returns the moment with most allocated between each edge and the next, or EMPTY. So no peak is lost."""
        return self._allocated.extremes(edges_ns).largest

    def covers(self, view: Span) -> bool:
        return self.history.span.start_ns <= view.start_ns and view.end_ns <= self.history.span.end_ns


class HistoryPlot(Plot):
    """`focus` has the heap and the moment that is marked. The pane replaces it when another moment is picked."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        trace = subject.trace
        self.focus = MemoryFocus.of_plot(trace, options, progress)
        heap = self.focus.heap
        self._by = MemoryGrouping(options[GROUPING.key])
        notes = []
        if self._by is MemoryGrouping.CATEGORY and categories_of(trace, heap, heap.allocated[:1], progress) is None:
            self._by = MemoryGrouping.LINE
            notes.append("no categories are known")
        self.failures = failures_of(trace, heap, progress)
        self._errors = set(errors_of(trace, heap, progress))
        self._failure_times_ns = np.array([failure.time_ns for failure in self.failures], np.int64)
        whole = history(trace, heap, self._by, progress, most_moments=_MOMENTS_IN_VIEW)
        self._layers_of = partial(layers_of, with_outside=options[OUTSIDE.key], colour_of=band_colours(whole, self._by))
        self._whole = self._detail = _Stack(whole, self._layers_of(whole))
        highest_bytes = max(self._whole.bytes.sum(axis=0).max(), 1)
        most_bytes = _MOST_OF_HELD * heap.held.curve.at(whole.times_ns).max()
        self.top_bytes = _HEADROOM * highest_bytes
        if not self.failures and 0 < most_bytes < highest_bytes:
            self.top_bytes = most_bytes
            notes.append(f"cut off at the top: up to {size(highest_bytes)} is in use")

        counted = f"The pool of {' and '.join(heap.pools)}" if heap.pools else "Memory"
        domain = Domain.of_time((whole.span.start_ns, whole.span.end_ns), is_clock=self.focus.has_times)
        title = f"{counted}, {heap.title}, by {self._by}"
        if notes:
            title += f" ({'; '.join(notes)})"
        super().__init__(subject, title, domain)
        bands = sorted(self.layers[: len(whole.bands)], key=lambda layer: -layer.bytes.max())
        others = self.layers[len(whole.bands) :]
        self.legend = [(layer.name, layer.colour) for layer in (*bands, *others) if layer.bytes.any()]
        self.legend += dict.fromkeys(map(self._name_and_colour, self.failures))

    @property
    def layers(self) -> list[Layer]:
        return self._whole.layers

    def populate(self) -> None:
        self.chart.add_x_axis(Unit.DURATION)
        self.chart.add_y_axis(Unit.BYTES, (0, self.top_bytes))
        self.chart.paint_area_with(self._paint)

    def layout(self, width_px: float) -> Layout:
        return Layout(shows_x_axis=self.focus.has_times)

    def measure(self, length: float) -> str:
        return duration(length) if self.focus.has_times else "No times are known"

    @property
    def _view(self) -> Span:
        """The part of the history that is in view."""
        whole = self._whole.history.span
        place = self.chart.place
        start_ns = min(max(math.floor(place.start), whole.start_ns), whole.end_ns - 1)
        return Span(start_ns, max(min(math.ceil(place.end), whole.end_ns), start_ns + 1))

    @property
    def _shown(self) -> _Stack:
        return self._detail if self._detail.covers(self._view) else self._whole

    def wanted_detail(self) -> Callable[[Progress], _Stack] | None:
        view = self._view
        shown = self._shown
        views = 1 if shown is self._whole else _DETAIL_VIEWS
        if shown.history.is_exact or shown.history.span.duration_ns <= _MOST_MAGNIFIED * views * view.duration_ns:
            return None
        return partial(self._stack_within, Span(view.start_ns - view.duration_ns, view.end_ns + view.duration_ns))

    def _stack_within(self, span: Span, progress: Progress) -> _Stack:
        whole = self._whole.history
        names = [band.name for band in whole.bands]
        most = _DETAIL_VIEWS * _MOMENTS_IN_VIEW
        part = history(self.subject.trace, whole.heap, self._by, progress, span=span, most_moments=most, names=names)
        return _Stack(part, self._layers_of(part))

    def add_detail(self, detail: _Stack) -> None:
        self._detail = detail

    def _paint(self, surface: Surface) -> None:
        area = self.chart.area
        stack = self._shown
        moments = stack.fullest_moments(self.chart.edges(surface.columns(area)))
        shares = np.where(moments == EMPTY, 0, stack.bytes[:, moments]) / self.top_bytes
        paint_stack(surface, area, stack.layers, shares)
        self._paint_capacity(surface)
        # The peak is often just before a failure, whose line must not be hidden.
        moment_x = round(self.chart.x_of(self.focus.holdings.time_ns))
        is_in_view = area.x() <= moment_x <= area.right()
        if is_in_view:
            surface.fill(moment_x, area.y(), 1, area.height(), surface.ink)
        self._paint_failures(surface)
        if is_in_view:
            self._paint_flag(surface, moment_x)

    def _paint_capacity(self, surface: Surface) -> None:
        total_bytes = self.focus.usage.total_bytes
        if not total_bytes or total_bytes > self.top_bytes:
            return
        area = self.chart.area
        y = round(area.bottom() - area.height() * total_bytes / self.top_bytes)
        surface.fill(area.x(), y, area.width(), 1, surface.muted)
        label_y = max(y - surface.line_height, area.y())
        label = QRectF(area.x() + _LABEL_PADDING_PX, label_y, area.width(), surface.line_height)
        surface.text(label, f"The GPU has {size(total_bytes)}", colour=surface.muted)

    def _paint_failures(self, surface: Surface) -> None:
        """Paints a line for the last failure in each pixel."""
        area = self.chart.area
        counts = np.searchsorted(self._failure_times_ns, self.chart.edges(round(area.width())))
        for column in np.flatnonzero(np.diff(counts)).tolist():
            _, colour = self._name_and_colour(self.failures[counts[column + 1] - 1])
            surface.fill(area.x() + column - 1, area.y(), 3, area.height(), QColor(colour))

    def _paint_flag(self, surface: Surface, x: int) -> None:
        area = self.chart.area
        text = size(self.focus.holdings.bytes)
        if self.focus.is_peak:
            text = f"Peak {text}"
        label = QRectF(0, area.y(), surface.width_of(text) + _LABEL_PADDING_PX, surface.line_height)
        label.moveLeft(min(max(x - label.width() / 2, area.x()), area.right() - label.width()))
        surface.painter.fillRect(label, theme.ACCENT)
        surface.text(label, text, CENTRE, theme.ON_ACCENT)

    def hit_at(self, point: QPointF) -> Hit | None:
        if not self.chart.area.contains(point):
            return None
        near_ns = self._edges_around(point.x(), _FAILURE_REACH_PX)
        first, after = np.searchsorted(self._failure_times_ns, near_ns)
        if after > first:
            return self._failure_hit(self.failures[after - 1])
        stack = self._shown
        edges_ns = self._edges_around(point.x(), 0.5)
        (moment,) = stack.fullest_moments(edges_ns)
        if moment == EMPTY:
            return None
        time_ns = max(int(stack.history.times_ns[moment]), int(edges_ns[0]))
        levels = stack.bytes[:, moment]
        facts = [(layer.name, size(level)) for layer, level in zip(stack.layers, levels, strict=True) if level]
        allocated = f"{size(stack.history.usage.allocated_bytes[moment])} allocated"
        return self._hit(allocated, facts[::-1], time_ns)

    def _edges_around(self, x: float, reach_px: float) -> Times:
        return np.array([round(self.chart.value_at(x + side * reach_px)) for side in (-1, 1)])

    def _failure_hit(self, failure: Failure) -> Hit:
        name, _ = self._name_and_colour(failure)
        facts = [
            ("Asked for", show(failure.requested_bytes, Unit.BYTES)),
            ("By", label_of(self.focus.heap.stacks, failure.stack_id, MemoryGrouping.LINE)),
        ]
        return self._hit(name, facts, failure.time_ns)

    def _hit(self, name: str, facts: list[tuple[str, str]], time_ns: int) -> Hit:
        if self.focus.has_times:
            name += f" at {show(time_ns, Unit.TIMESTAMP)}"
        marked = Span(time_ns, time_ns + math.ceil(_MARKED_SHARE * self.chart.place.width))
        return Hit(name, facts, moment_target(self.focus.heap.key, time_ns, marked))

    def _name_and_colour(self, failure: Failure) -> tuple[str, int]:
        if failure in self._errors:
            return "Out of memory", colours.LOST
        return "Failed, but recovered", _RECOVERED_COLOUR
