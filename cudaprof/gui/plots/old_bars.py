"""A horizontal bar for each row of a list of any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor

from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.axes import X_TICK_PX, paint_x_axis, ticks
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.results.units import Unit

_PAGE = 64
_NAME_SHARE = 0.4


@dataclass(frozen=True)
class Bar:
    """It is labelled with `name` and `suffix`, and `text` stands at its end."""

    name: str
    suffix: str
    value: float | None
    text: str
    colour: int
    hit: Callable[[], Hit]


class BarList(Figure):
    def __init__(
        self,
        subject: Subject,
        title: str,
        count: int,
        fetch: Callable[[slice], Sequence[Bar]],
        largest: float,
        unit: Unit | None,
    ) -> None:
        """Without a `unit` it has no axis."""
        super().__init__(subject, title)
        self.count, self._largest, self._unit = count, largest, unit
        self._page = lru_cache(8)(lambda page: fetch(slice(page * _PAGE, (page + 1) * _PAGE)))
        self._rows, self._row_px = QRectF(), 1

    def bar(self, row: int) -> Bar:
        return self._page(row // _PAGE)[row % _PAGE]

    @staticmethod
    def row_height(surface: Surface) -> int:
        return surface.line_height + 5

    def paint_body(self, surface: Surface, body: QRectF, viewport: Viewport) -> None:
        height = self._row_px = self.row_height(surface)
        rows = self._rows = body.adjusted(0, surface.line_height * bool(self._unit), 0, 0)
        self.overflow_px = max(round(self.count * height - rows.height()), 0)
        leading = self._page(0)
        wanted_px = max(surface.width_of(bar.name[:200] + bar.suffix) for bar in leading) + 4
        name_px = round(min(wanted_px, body.width() * _NAME_SHARE))
        text_px = max(surface.width_of(bar.text) for bar in leading) + 10
        area = self.area = rows.adjusted(name_px + 10, 0, -text_px, min(self.count * height - rows.height(), 0))
        if self._unit:
            marks = ticks(0, self._largest, area.width() / X_TICK_PX, self._unit)
            paint_x_axis(surface, area, body.y(), marks)
        surface.painter.setClipRect(rows, Qt.ClipOperation.IntersectClip)
        first = viewport.scroll_px // height
        for row in range(first, min(first + int(rows.height()) // height + 2, self.count)):
            bar, y = self.bar(row), rows.y() + row * height - viewport.scroll_px
            if self.chosen and self.chosen.mark == row:
                surface.highlight(QRectF(rows.x(), y, rows.width(), height))
            name = self.subject.short_names.fit(bar.name, surface.metrics, name_px - surface.width_of(bar.suffix))
            surface.text(QRectF(rows.x(), y, name_px, height), name + bar.suffix, RIGHT)
            length = max(round(area.width() * bar.value / self._largest), 1) if bar.value else 0
            surface.fill(area.x(), y + 3, length, height - 6, QColor(bar.colour))
            end = QRectF(area.x() + length + 6, y, rows.right() - area.x() - length, height)
            surface.text(end, bar.text, colour=surface.muted)

    def hit_body(self, point: QPointF, viewport: Viewport) -> Hit | None:
        row = int((point.y() - self._rows.y() + viewport.scroll_px) // self._row_px)
        if not self._rows.contains(point) or not 0 <= row < self.count:
            return None
        hit = self.bar(row).hit()
        return Hit(hit.name, hit.facts, hit.target, row)
