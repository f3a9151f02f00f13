"""One kernel's durations, as a histogram and over time."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QBrush, QColor, QPen, QTransform

from cudaprof.analysis.calls.peaks import EMPTY, Peaks
from cudaprof.analysis.calls.series import Durations, durations
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.chart import pg
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit, NothingToPlot
from cudaprof.gui.plots.names import TITLE_CHARACTERS, name_choices, names_by_time, pick_name
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.calls.hits import Calls
from cudaprof.gui.views.timeline.drawings import with_opacity
from cudaprof.results.units import Unit, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import count_below
from cudaprof.trace.needs import Need

# The y axis reaches this factor above the largest value.
_HEADROOM = 1.05
_MEDIAN_COLOUR = 0x888888
_LINE_PX = 1.5
# The bar of a bin that holds any call is at least this high.
_LOWEST_BAR_PX = 2
_DOT_PX = 4
_BAND_OPACITY = 0.31
_RING_RADIUS_PX = 7


class _OneKernel(Plot):
    """A plot of the kernel or copy that the option `kernel` names, by default the kernel with the most time."""

    def __init__(self, subject: Subject, title: str, options: Options, progress: Progress) -> None:
        self.calls = Calls(subject, progress)
        names = names_by_time(subject)
        picked_name = pick_name(names, options["kernel"])
        self.name = picked_name or names[0]
        timed = durations(subject.trace, subject.style, self.name, progress)
        if not timed:
            raise NothingToPlot("The times of these calls were lost.")
        self.durations = timed
        self.colour = subject.colours.of(self.name)

        domain = self.prepare(timed, subject)
        short_name = subject.short_names.within(TITLE_CHARACTERS)[self.name]
        super().__init__(subject, f"{title} of {short_name}", domain)
        self.legend = [(self.name, self.colour), (f"Median {duration(timed.median_ns)}", _MEDIAN_COLOUR)]
        self.choices["kernel"] = name_choices(subject, names, self.name)
        if picked_name:
            self.used["kernel"] = self.name

    def prepare(self, timed: Durations, subject: Subject) -> Domain:
        """Works out what is drawn, and returns what the x axis runs over."""
        raise NotImplementedError


def _median_pen() -> QPen:
    return QPen(QColor(_MEDIAN_COLOUR), _LINE_PX, Qt.PenStyle.DashLine)


class Histogram(_OneKernel):
    """A bar for each range of durations, as high as the number of calls in it."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        super().__init__(subject, "Durations", options, progress)

    def prepare(self, timed: Durations, subject: Subject) -> Domain:
        self.binned = timed.histogram()
        self._edges = self._on_axis(self.binned.edges_ns)
        self._top = int(self.binned.counts.max()) * _HEADROOM
        extent = (float(self._edges[0]), float(self._edges[-1]))
        return Domain(extent, least_width=float(np.diff(self._edges).max()))

    def _on_axis(self, times_ns: ArrayLike) -> NDArray[np.float64]:
        """Returns the x coordinates of durations."""
        if self.binned.is_logarithmic:
            return np.asarray(np.log10(times_ns))
        return np.asarray(times_ns, np.float64)

    def populate(self) -> None:
        title = "Calls by GPU time"
        if self.binned.is_logarithmic:
            title += ", on a logarithmic axis"
        self.chart.add_x_axis(Unit.DURATION, title, logarithmic=self.binned.is_logarithmic)
        self.chart.add_y_axis(Unit.COUNT, (0, self._top))
        brush = QBrush(QColor(self.colour))
        self._bars = pg.BarGraphItem(x0=[], x1=[], height=[], pen=QPen(Qt.PenStyle.NoPen), brush=brush)
        self.chart.add_item(self._bars)
        self.chart.paint_area_with(self._paint_median)

    def update_items(self) -> None:
        """Places the bars, a pixel apart.

        The bars' x counts in pixels from the view's left edge, because SVG keeps only six digits, and SVG viewers
        draw nothing that is scaled down from billions of nanoseconds.
        """
        place = self.chart.place
        x_per_px = place.width / self.chart.area.width()
        calls_per_px = self._top / self.chart.area.height()
        has_calls = self.binned.counts > 0
        edges_px = (self._edges - place.start) / x_per_px
        lefts = edges_px[:-1][has_calls]
        rights = edges_px[1:][has_calls]
        self._bars.setPos(place.start, 0)
        self._bars.setTransform(QTransform.fromScale(x_per_px, 1))
        self._bars.setOpts(
            x0=lefts,
            x1=np.maximum(rights - 1, lefts + 1),
            height=np.maximum(self.binned.counts[has_calls], _LOWEST_BAR_PX * calls_per_px),
        )

    def _paint_median(self, surface: Surface) -> None:
        area = self.chart.area
        x = self.chart.x_of(float(self._on_axis(self.durations.median_ns)))
        surface.painter.setPen(_median_pen())
        surface.painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))

    def hit_at(self, point: QPointF) -> Hit | None:
        bin_number = int(np.searchsorted(self._edges, self.chart.value_at(point.x()))) - 1
        if not self.chart.area.contains(point) or not 0 <= bin_number < len(self.binned.counts):
            return None
        least_ns, after_ns = self.binned.edges_ns[bin_number : bin_number + 2].tolist()
        count = int(self.binned.counts[bin_number])
        first_call = None
        if count:
            is_in_bin = (self.durations.gpu_ns >= least_ns) & (self.durations.gpu_ns < after_ns)
            first_call = int(self.durations.calls[is_in_bin.argmax()])
        facts = [("GPU time", f"{least_ns:,} to {after_ns - 1:,} ns"), ("Calls", f"{count:,}")]
        return Hit(self.name, facts, Target(EventKind.WORK, {"name": self.name}, first_call))

    def measure(self, length: float) -> str:
        if self.binned.is_logarithmic:
            return f"{10**length:,.2f}×"
        return duration(length)


class OverTime(_OneKernel):
    """A dot for each call. Where calls share a column, the shortest and longest get dots, with a band between them.

    A hit's `handle` is the index of its call in `durations`.
    """

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        super().__init__(subject, "Each call", options, progress)

    def prepare(self, timed: Durations, subject: Subject) -> Domain:
        self._longest = Peaks(timed.gpu_ns)
        self._shortest = Peaks(timed.gpu_ns, smallest=True)
        self._top_ns = max(int(timed.gpu_ns.max()), 1) * _HEADROOM
        extent = (int(timed.starts_ns[0]), int(timed.starts_ns[-1]))
        return Domain.of_time(extent, is_clock=Need.TIMESTAMPS in subject.trace.offers)

    def populate(self) -> None:
        if self.domain.is_clock:
            title = "GPU time, by when the call began"
        else:
            title = "GPU time, by the GPU time of all calls before it"
        self.chart.add_x_axis(Unit.DURATION, title)
        self.chart.add_y_axis(Unit.DURATION, (0, self._top_ns))
        self.chart.paint_area_with(self._paint_calls)

    def _paint_calls(self, surface: Surface) -> None:
        area = self.chart.area
        median_y = self.chart.point_of(self.chart.place.start, self.durations.median_ns).y()
        surface.painter.setPen(_median_pen())
        surface.painter.drawLine(QPointF(area.left(), median_y), QPointF(area.right(), median_y))

        columns = math.ceil(area.width() / _DOT_PX)
        # `begun` counts the calls that start before each edge, so column i has the calls `begun[i]:begun[i + 1]`.
        begun = count_below(self.durations.starts_ns, self.chart.edges(columns))
        longest = self._longest.find(begun[:-1], begun[1:])
        shortest = self._shortest.find(begun[:-1], begun[1:])
        # These are shares of the area's height. A column without calls gets meaningless heights, but is transparent.
        highs = self.durations.gpu_ns[longest] / self._top_ns
        lows = self.durations.gpu_ns[shortest] / self._top_ns
        opacities = np.where(longest == EMPTY, 0.0, 1.0)
        surface.bars(area, with_opacity(self.colour, opacities * _BAND_OPACITY), highs, lows)
        half_dot = _DOT_PX / 2 / area.height()
        for heights in (highs, lows):
            surface.bars(area, with_opacity(self.colour, opacities), heights + half_dot, heights - half_dot)
        if self.chosen and self.chosen.handle is not None:
            self._paint_ring(surface, self.chosen.handle)

    def _paint_ring(self, surface: Surface, index: int) -> None:
        centre = self.chart.point_of(int(self.durations.starts_ns[index]), int(self.durations.gpu_ns[index]))
        if self.chart.area.contains(centre):
            surface.painter.setPen(QPen(surface.ink, _LINE_PX))
            surface.painter.drawEllipse(centre, _RING_RADIUS_PX, _RING_RADIUS_PX)

    def hit_at(self, point: QPointF) -> Hit | None:
        """Returns, of the calls within a dot's width, the one whose duration is nearest to the point's."""
        reach_ns = [self.chart.value_at(point.x() - _DOT_PX), self.chart.value_at(point.x() + _DOT_PX)]
        first, after = count_below(self.durations.starts_ns, np.ceil(reach_ns)).tolist()
        if not self.chart.area.contains(point) or first == after:
            return None
        distances_ns = np.abs(self.durations.gpu_ns[first:after] - self.chart.values_at(point).y())
        index = first + int(distances_ns.argmin())
        return self.calls.hit(int(self.durations.calls[index]), handle=index)
