"""Plots that are a list of rows with horizontal bars. Only rows in view are drawn, so a list may be of any length."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPen, QTransform

from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import AFTER_BAR_PX, BAR_INSET_PX, Bar, BarColumns, bar_row_px
from cudaprof.gui.plots.chart.chart import Layer, Layout
from cudaprof.gui.plots.chart.plot import Plot
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.navigation import Domain
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.results.units import Unit

_MOST_ZOOM = 10_000
# The width of the mark on a bar that the view cuts off.
_TIP_PX = 3
# A `BarList` fetches its bars a page at a time, and keeps the pages that it used last.
_ROWS_IN_PAGE = 64
_PAGES_KEPT = 8


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A bar from `start` to `end` on the axis, `top_px` below the top of its row."""

    start: float
    end: float
    top_px: float
    height_px: float
    colour: int


class RowPlot(Plot):
    """`count` rows of one height, under an axis from zero to `largest`.

    A row is known by its number from the top, which is also the `handle` of the `Hit` that describes the row.
    """

    follows_pointer = True

    def __init__(self, subject: Subject, title: str, count: int, largest: float, unit: Unit) -> None:
        end = largest if largest > 0 else 1
        super().__init__(subject, title, Domain((0, end), least_width=end / _MOST_ZOOM, zooms_from_start=True))
        self.count = count
        self._unit = unit

    @property
    def row_px(self) -> int:
        return bar_row_px(self.chart.look)

    def segments(self, row: int) -> Iterable[Segment]:
        """Returns the bars of a row."""
        raise NotImplementedError

    def paint_row(self, surface: Surface, row: int, rect: QRectF) -> None:
        """Paints the texts of a row. `rect` is as wide as the whole plot."""
        raise NotImplementedError

    def describe(self, row: int) -> Hit:
        """Returns what is said of a row when the user points at it."""
        raise NotImplementedError

    def populate(self) -> None:
        self.chart.add_x_axis(self._unit, on_top=True)
        self.bars_item = pg.BarGraphItem(x0=[], x1=[], y0=[], height=[], pen=QPen(Qt.PenStyle.NoPen))
        self.chart.add_item(self.bars_item)
        self.chart.paint_band_with(self._paint_backgrounds, Layer.FRAME)
        self.chart.paint_band_with(self._paint_rows, Layer.OVER_BOX)

    @property
    def all_rows_px(self) -> float:
        return self.count * self.row_px

    def rows_in_view(self) -> range:
        scroll_px = self.chart.place.scroll_px
        last = int((scroll_px + self.chart.area.height()) // self.row_px)
        return range(scroll_px // self.row_px, min(last + 1, self.count))

    def rect_of(self, row: int) -> QRectF:
        band = self.chart.band
        return QRectF(band.x(), band.y() + row * self.row_px - self.chart.place.scroll_px, band.width(), self.row_px)

    def row_at(self, point: QPointF) -> int | None:
        if not self.chart.band.contains(point):
            return None
        row = int(self.chart.values_at(point).y() // self.row_px)
        return row if 0 <= row < self.count else None

    def hit_at(self, point: QPointF) -> Hit | None:
        row = self.row_at(point)
        return None if row is None else replace(self.describe(row), handle=row)

    def update_items(self) -> None:
        # The item counts in pixels from the view's corner. SVG keeps only six digits, and SVG viewers draw nothing
        # that is scaled down from values as large as a hardware counter's.
        place = self.chart.place
        value_per_px = place.width / self.chart.area.width()
        self.bars_item.setPos(place.start, place.scroll_px)
        self.bars_item.setTransform(QTransform.fromScale(value_per_px, 1))
        bars = self._bars_in_view(value_per_px)
        self.bars_item.setOpts(
            x0=[rect.left() for rect, _ in bars],
            x1=[rect.right() for rect, _ in bars],
            y0=[rect.top() for rect, _ in bars],
            height=[rect.height() for rect, _ in bars],
            brushes=[QBrush(colour) for _, colour in bars],
        )

    def _bars_in_view(self, value_per_px: float) -> list[tuple[QRectF, QColor]]:
        """Returns the bars in pixels from the view's corner, cut to the view and at least a pixel long."""
        place = self.chart.place
        bars = []
        for row in self.rows_in_view():
            row_top_px = row * self.row_px - place.scroll_px
            for segment in self.segments(row):
                start = max(segment.start, place.start)
                end = min(segment.end, place.end)
                if start < end:
                    left_px = (start - place.start) / value_per_px
                    length_px = max((end - start) / value_per_px, 1)
                    rect = QRectF(left_px, row_top_px + segment.top_px, length_px, segment.height_px)
                    bars.append((rect, QColor(segment.colour)))
        return bars

    def paint_after_bar(self, surface: Surface, line: QRectF, value: float, text: str) -> None:
        """Paints a text after the end of a bar of length `value`, or at the area's edge if the end is out of view."""
        area = self.chart.area
        bar_end = min(max(self.chart.x_of(value), area.x()), area.right())
        rest = QRectF(line)
        rest.setLeft(round(bar_end) + AFTER_BAR_PX)
        surface.text(rest, text, colour=surface.muted)

    def _paint_backgrounds(self, surface: Surface) -> None:
        hovered = None if self.chart.pointer is None else self.row_at(self.chart.pointer)
        if hovered is not None:
            surface.painter.fillRect(self.rect_of(hovered), surface.shade)
        if self.chosen and self.chosen.handle in self.rows_in_view():
            surface.highlight(self.rect_of(self.chosen.handle))

    def _paint_rows(self, surface: Surface) -> None:
        for row in self.rows_in_view():
            self.paint_row(surface, row, self.rect_of(row))
            self._mark_cut_tips(surface, row)

    def _mark_cut_tips(self, surface: Surface, row: int) -> None:
        """Marks the bars that go on beyond the view, which would otherwise all look equally long."""
        area = self.chart.area
        pixel_beyond_view = self.chart.value_at(area.right() + 1)
        for segment in self.segments(row):
            if segment.start < pixel_beyond_view < segment.end:
                y = self.rect_of(row).y() + segment.top_px
                surface.fill(area.right() - _TIP_PX, y, _TIP_PX, segment.height_px, surface.ink)


class BarList(RowPlot):
    """A named bar in each row. `fetch` returns the bars of a slice of the rows, and is asked as they come into view.

    `short_names` shortens the bars' names. By default it knows the names of the session's GPU work.
    """

    def __init__(
        self,
        subject: Subject,
        title: str,
        *,
        count: int,
        fetch: Callable[[slice], Sequence[Bar]],
        largest: float,
        unit: Unit,
    ) -> None:
        super().__init__(subject, title, count, largest, unit)

        @lru_cache(_PAGES_KEPT)
        def page(number: int) -> Sequence[Bar]:
            return fetch(slice(number * _ROWS_IN_PAGE, (number + 1) * _ROWS_IN_PAGE))

        self.short_names = subject.short_names
        self._page = page
        self._name_px = 0

    @classmethod
    def of_bars(cls, subject: Subject, title: str, bars: Sequence[Bar], unit: Unit) -> Self:
        """Returns a `BarList` of bars that are all in memory already."""
        largest = max((bar.value or 0 for bar in bars), default=0)
        return cls(subject, title, count=len(bars), fetch=lambda rows: bars[rows], largest=largest, unit=unit)

    def bar(self, row: int) -> Bar:
        page, place_in_page = divmod(row, _ROWS_IN_PAGE)
        return self._page(page)[place_in_page]

    def layout(self, width_px: float) -> Layout:
        # Only the first page is measured, since there may be millions of rows.
        columns = BarColumns.fitting(self._page(0), self.chart.look, width_px)
        self._name_px = columns.name_px
        return Layout(left_px=columns.before_bars_px, right_px=columns.text_px, most_height_px=self.all_rows_px)

    def segments(self, row: int) -> list[Segment]:
        bar = self.bar(row)
        height_px = self.row_px - 2 * BAR_INSET_PX
        return [Segment(start=0, end=bar.value or 0, top_px=BAR_INSET_PX, height_px=height_px, colour=bar.colour)]

    def paint_row(self, surface: Surface, row: int, rect: QRectF) -> None:
        bar = self.bar(row)
        label = bar.label(self.short_names, surface, self._name_px)
        surface.text(QRectF(rect.x(), rect.y(), self._name_px, rect.height()), label, RIGHT)
        self.paint_after_bar(surface, rect, bar.value or 0, bar.text)

    def describe(self, row: int) -> Hit:
        return self.bar(row).hit()
