"""The strip above the timeline that shows the whole run: the GPUs' load, the stretch in view, and the bookmarks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.timeline.lanes import Lane
from cudaprof.gui.look import colours, theme
from cudaprof.gui.plots.chart.box import PANNING
from cudaprof.gui.plots.chart.chart import Chart
from cudaprof.gui.plots.navigation import Stretch, Zoom
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.views.timeline.bookmarks import BOOKMARK_COLOUR
from cudaprof.gui.views.timeline.drawings import with_opacity

OVERVIEW_PX = 24
_PADDING_PX = 3
_OUTSIDE_SHADE = 0.06
_OUTSIDE_OPACITY = 0.4
_LOAD_STEPS = 16
# The frame around the stretch in view is never narrower, so that it can be seen and grabbed at any zoom.
_NARROWEST_FRAME_PX = 4
_HANDLE_PX = 3
_REACH_PX = 4


class Overview:
    """`busy_lanes` has the load of each GPU, and the strip shows their mean."""

    def __init__(self, chart: Chart, busy_lanes: Sequence[Lane]) -> None:
        self.chart = chart
        self._busy_lanes = busy_lanes
        # The load in each column of pixels, which changes only with their number.
        self._loads: NDArray[np.float64] = np.zeros(0)

    @property
    def rect(self) -> QRectF:
        return QRectF(self.chart.area.x(), self.chart.header.y(), self.chart.area.width(), OVERVIEW_PX)

    @property
    def frame(self) -> QRectF:
        """The rectangle of the stretch in view."""
        rect = self.rect
        left = round(self.x_of(self.chart.place.start))
        width_px = max(round(self.x_of(self.chart.place.end)) - left, _NARROWEST_FRAME_PX)
        return QRectF(min(left, rect.right() - width_px), rect.y(), width_px, rect.height())

    def x_of(self, time_ns: float) -> float:
        first_ns, last_ns = self.chart.place.domain.extent
        return self.rect.x() + (time_ns - first_ns) / (last_ns - first_ns) * self.rect.width()

    def time_at(self, x: float) -> float:
        first_ns, last_ns = self.chart.place.domain.extent
        share = min(max((x - self.rect.x()) / self.rect.width(), 0), 1)
        return first_ns + share * (last_ns - first_ns)

    def paint(self, surface: Surface) -> None:
        rect = self.rect
        frame = self.frame
        surface.painter.fillRect(rect, surface.mixed(_OUTSIDE_SHADE))
        surface.painter.fillRect(frame, surface.background)

        loads = self._loads_in(surface.columns(rect))
        xs = np.linspace(rect.left(), rect.right(), len(loads))
        opacities = np.where((xs >= frame.left()) & (xs <= frame.right()), 1, _OUTSIDE_OPACITY)
        opacities[loads == 0] = 0
        surface.bars(rect.adjusted(0, _PADDING_PX, 0, -1), with_opacity(colours.BUSY, opacities), loads)

        for bookmark in self.chart.place.markup.bookmarks:
            left = round(self.x_of(bookmark.start_ns))
            if rect.left() <= left <= rect.right():
                surface.fill(left, rect.y(), 1, rect.height(), BOOKMARK_COLOUR)
                width_px = max(self.x_of(bookmark.end_ns) - left, 2 * _HANDLE_PX)
                surface.fill(left, rect.y(), width_px, 2 * _HANDLE_PX, BOOKMARK_COLOUR)
        self._paint_frame(surface, frame)

    @staticmethod
    def _paint_frame(surface: Surface, frame: QRectF) -> None:
        for y in (frame.top(), frame.bottom() - 1):
            surface.fill(frame.x(), y, frame.width(), 1, theme.ACCENT)
        for x in (frame.left(), frame.right() - _HANDLE_PX):
            surface.fill(x, frame.y(), _HANDLE_PX, frame.height(), theme.ACCENT)

    def _loads_in(self, columns: int) -> NDArray[np.float64]:
        if len(self._loads) != columns:
            edges_ns = np.linspace(*self.chart.place.domain.extent, columns + 1).astype(np.int64)
            covered = np.zeros(columns)
            for lane in self._busy_lanes:
                covered += lane.rows[0].sample(edges_ns).covered / len(self._busy_lanes)
            self._loads = np.ceil(covered * _LOAD_STEPS) / _LOAD_STEPS
        return self._loads

    def is_on_handle(self, x: float) -> bool:
        """Tells whether a drag from here would move one end of the frame. A narrow frame is only moved whole."""
        frame = self.frame
        return frame.width() > 4 * _REACH_PX and min(abs(x - frame.left()), abs(x - frame.right())) <= _REACH_PX

    def is_on_frame(self, x: float) -> bool:
        """Tells whether a drag from here would move the frame, which cannot move if it holds the whole run."""
        frame = self.frame
        return frame.width() < self.rect.width() and frame.left() - _REACH_PX <= x <= frame.right() + _REACH_PX


class OverviewGesture:
    """A click centres the view there. A drag moves the frame or one of its ends, or else draws a new frame."""

    def __init__(self, overview: Overview, point: QPointF) -> None:
        self._overview = overview
        place = overview.chart.place
        self._pressed_ns = overview.time_at(point.x())
        self._shown: Stretch = (place.start, place.end)
        # The end of the new stretch that stays put. It is None if the frame moves whole.
        self._fixed_ns: float | None = self._pressed_ns
        if overview.is_on_handle(point.x()):
            self._fixed_ns = max(self._shown, key=lambda end_ns: abs(end_ns - self._pressed_ns))
        elif overview.is_on_frame(point.x()):
            self._fixed_ns = None

    def click(self) -> None:
        self._show_moved(self._pressed_ns - sum(self._shown) / 2)

    def drag(self, point: QPointF) -> None:
        time_ns = self._overview.time_at(point.x())
        if self._fixed_ns is None:
            self._show_moved(time_ns - self._pressed_ns)
        elif time_ns != self._fixed_ns:
            self._show(*sorted((time_ns, self._fixed_ns)))

    def drop(self) -> None:
        """Does nothing, since the view has followed the drag."""

    def _show_moved(self, by_ns: float) -> None:
        start_ns, end_ns = self._shown
        self._show(start_ns + by_ns, end_ns + by_ns)

    def _show(self, start_ns: float, end_ns: float) -> None:
        self._overview.chart.box.show_zoom(Zoom((start_ns, end_ns)), PANNING)
