"""One kernel's durations, as a histogram and over time."""

from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen

from cudaprof.analysis.calls.peaks import Peaks
from cudaprof.analysis.calls.series import durations
from cudaprof.analysis.events.labels import matching
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.rows import NOTHING
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import colours
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.axes import X_TICK_PX, logarithmic_ticks, paint_frame, paint_x_axis, ticks
from cudaprof.gui.plots.figure import Figure, Hit, NothingToPlot
from cudaprof.gui.plots.options import MOST_OFFERED, Option, Options
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.viewport import Domain, Viewport
from cudaprof.gui.views.calls.hits import Calls
from cudaprof.results.units import Unit, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import count_below

OPTIONS = (Option("kernel", "Kernel", "", "A kernel or a copy. Unless one is named, the kernel with the most time."),)
_MEDIAN = 0x888888
_DOT_PX = 4


def names_by_time(subject: Subject) -> list[str]:
    """Kernels before copies."""
    timed = (row for row in subject.totals.records() if row["total_ns"] is not None)
    return [row["name"] for row in sorted(timed, key=lambda row: row["kind"] != "kernel")]


def pick_name(names: list[str], words: str) -> str | None:
    found = [words] if words in names else list(compress(names, matching(pa.array(names), words)))
    return next(iter(found), None)


class _OneKernel(Figure):
    def __init__(self, subject: Subject, what: str, options: Options, progress: Progress) -> None:
        self.calls = Calls(subject, progress)
        self.calls.require_some()
        names = names_by_time(subject)
        found = pick_name(names, options["kernel"])
        self.name = found or names[0]
        if not (own := durations(subject.trace, subject.style, self.name, progress)):
            raise NothingToPlot("The times of these calls were lost.")
        self.own, short = own, subject.short_names.within(60)
        super().__init__(subject, f"{what} of {short[self.name]}")
        self.colour = subject.colours.of(self.name)
        self.legend = [(self.name, self.colour), (f"Median {duration(own.median_ns)}", _MEDIAN)]
        self.choices["kernel"] = {name: short[name] for name in [*names[:MOST_OFFERED], self.name]}
        if found:
            self.used["kernel"] = self.name

    def paint_median(self, surface: Surface, start: QPointF, end: QPointF) -> None:
        surface.painter.setPen(QPen(QColor(_MEDIAN), 1.5, Qt.PenStyle.DashLine))
        surface.painter.drawLine(start, end)


class Histogram(_OneKernel):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        super().__init__(subject, "Durations", options, progress)
        self._edges, self.counts, self._logarithmic = self.own.histogram()

    def _x_of(self, ns: Any) -> Any:
        scale = np.log if self._logarithmic else np.asarray
        least, most = scale(self._edges[[0, -1]])
        return self.area.x() + (scale(ns) - least) / (most - least) * self.area.width()

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        top, (least, most) = self.counts.max() * 1.05, self._edges[[0, -1]].tolist()
        title = "Calls by GPU time" + ", on a logarithmic axis" * self._logarithmic
        area = self.area = paint_frame(surface, body, top, Unit.COUNT, title)
        room = area.width() / X_TICK_PX
        marks = (
            logarithmic_ticks(least, most, 2 * room) if self._logarithmic else ticks(least, most, room, Unit.DURATION)
        )
        paint_x_axis(surface, area, area.bottom() + 2, marks)
        sides = self._x_of(self._edges).round().tolist()
        for left, right, count in zip(sides, sides[1:], self.counts.tolist(), strict=False):
            height = max(round(count / top * area.height()), 2 * bool(count))
            surface.fill(left, area.bottom() - height, max(right - left - 1, 1), height, QColor(self.colour))
        x = float(self._x_of(self.own.median_ns))
        self.paint_median(surface, QPointF(x, area.y()), QPointF(x, area.bottom()))

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        at = int(np.searchsorted(self._x_of(self._edges), point.x())) - 1
        if not self.area.contains(point) or not 0 <= at < len(self.counts):
            return None
        least, after = self._edges[at : at + 2].tolist()
        facts = [("GPU time", f"{least:,} to {after - 1:,} ns"), ("Calls", f"{self.counts[at]:,}")]
        inside = (self.own.values >= least) & (self.own.values < after)
        first = int(self.own.calls[inside.argmax()]) if self.counts[at] else None
        return Hit(self.name, facts, Target(EventKind.WORK, {"name": self.name}, first))


class OverTime(_OneKernel):
    """A dot for each call. Where several share a dot's width, their shortest and longest, and a band between."""

    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        super().__init__(subject, "Each call", options, progress)
        self.domain = Domain.of_time(
            (int(self.own.starts[0]), int(self.own.starts[-1])), is_clock=subject.trace.has_clock
        )
        self._axis = "when the call began" if subject.trace.has_clock else "the GPU time of all calls before it"
        self._extremes = Peaks(self.own.values), Peaks(-self.own.values)
        self._top_ns = max(int(self.own.values.max()), 1) * 1.05

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        area = self.area = paint_frame(surface, body, self._top_ns, Unit.DURATION, f"GPU time, by {self._axis}")
        marks = ticks(viewport.start, viewport.end, area.width() / X_TICK_PX, Unit.DURATION)
        paint_x_axis(surface, area, area.bottom() + 2, marks)
        y = area.bottom() - self.own.median_ns / self._top_ns * area.height()
        self.paint_median(surface, QPointF(area.x(), y), QPointF(area.right(), y))
        begun = count_below(self.own.starts, viewport.edges(max(int(area.width()) // _DOT_PX, 1)))
        longest, shortest = (peaks.find(begun[:-1], begun[1:]) for peaks in self._extremes)
        high, low = self.own.values[longest] / self._top_ns, self.own.values[shortest] / self._top_ns
        present, half = longest != NOTHING, _DOT_PX / 2 / area.height()
        surface.bars(area, np.uint32(0x50000000 | self.colour) * present, high, low)
        for level in (high, low):
            surface.bars(area, np.uint32(colours.OPAQUE | self.colour) * present, level + half, level - half)
        if self.chosen and self.chosen.mark is not None:
            start, value = int(self.own.starts[self.chosen.mark]), int(self.own.values[self.chosen.mark])
            centre = QPointF(viewport.x_of(start, area), area.bottom() - value / self._top_ns * area.height())
            if area.contains(centre):
                surface.painter.setPen(QPen(surface.ink, 1.5))
                surface.painter.drawEllipse(centre, 7, 7)

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        edges = np.array([viewport.value_at(point.x() + side * _DOT_PX, self.area) for side in (-1, 1)])
        begun = count_below(self.own.starts, np.ceil(edges))
        if not self.area.contains(point) or begun[0] == begun[1]:
            return None
        wanted_ns = (self.area.bottom() - point.y()) / self.area.height() * self._top_ns
        at = int(begun[0] + np.abs(self.own.values[begun[0] : begun[1]] - wanted_ns).argmin())
        return self.calls.hit(int(self.own.calls[at]), at)

    def measure(self, length: float) -> str:
        return duration(length)
