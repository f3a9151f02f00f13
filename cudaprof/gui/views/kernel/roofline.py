"""The card with a small roofline of one kernel. It is painted without pyqtgraph, so that the page opens at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from cudaprof.analysis.counters.roofline import MOST_INTENSITY, Roofline
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import KernelPage, Part
from cudaprof.gui.look import colours, design
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.surface import CENTRE, RIGHT
from cudaprof.gui.views.kernel.card import Card
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, show

_PLOT_LINES = 5
_MOST_DOTS = 20
_RADIUS_PX = 4.5
_ROOF_PX = 1.5
# The axes reach this many powers of ten beyond the outermost dots.
_MARGIN_DECADES = 0.5
_LEAST_PX_FOR_TICK = 48


class _Dot(NamedTuple):
    """A variant's place, in decimal logarithms."""

    intensity: float
    rate: float


def paint_roofline(card: Card) -> None:
    model = card.page.roofline
    if not model or not model.points:
        card.heading("Roofline")
        card.say_if_absent(Part.ROOFLINE)
        card.facts(f.ARITHMETIC)
        return
    card.heading("Roofline", f"{show(card.value(f.OF_ROOF), Unit.PERCENT)} of its roof")
    _Plot(card, model).paint()
    card.facts([c.FLOPS, c.INTENSITY])


def _dots(page: KernelPage | None) -> list[_Dot]:
    dots = []
    for row in page.roofline.points[:_MOST_DOTS] if page and page.roofline else ():
        intensity = min(row.get(c.INTENSITY.key) or MOST_INTENSITY, MOST_INTENSITY)
        dots.append(_Dot(math.log10(intensity), math.log10(row[c.FLOPS.key])))
    return dots


class _Plot:
    """The roof of each kind of arithmetic that the kernel uses, its dots, and the base's dots in grey."""

    def __init__(self, card: Card, model: Roofline) -> None:
        self._card = card
        self._surface = card.surface
        self._model = model
        self._dots = _dots(card.page)
        self._base_dots = _dots(card.base)
        self._bandwidth = math.log10(model.dram_bytes_per_s)
        self._peaks = [math.log10(peak) for peak in model.peaks.values()]
        self._area = card.advance(_PLOT_LINES * card.surface.line_height - design.GAP_PX)
        self._ticks = card.advance()

        dots = [*self._dots, *self._base_dots]
        ridges = [peak - self._bandwidth for peak in self._peaks]
        self._left = min(*(dot.intensity - _MARGIN_DECADES for dot in dots), min(ridges) - 2)
        self._right = max(*(dot.intensity + _MARGIN_DECADES for dot in dots), max(ridges) + 2)
        self._bottom = min(*(dot.rate - _MARGIN_DECADES for dot in dots), self._left + self._bandwidth)
        self._top = max(*(dot.rate for dot in dots), *self._peaks)

    def paint(self) -> None:
        self._paint_axis()
        painter = self._surface.painter
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(self._surface.muted, _ROOF_PX))
        for peak in self._peaks:
            corners = [(self._left, self._left + self._bandwidth), (peak - self._bandwidth, peak), (self._right, peak)]
            painter.drawPolyline([self._point(*corner) for corner in corners])
        self._paint_dots(self._base_dots, QColor(colours.BASE))
        self._paint_dots(self._dots, self._card.colour)
        painter.restore()
        self._paint_roof_titles()
        self._card.spots.add(self._area.united(self._ticks), self._hit())

    def _point(self, intensity: float, rate: float) -> QPointF:
        across = (intensity - self._left) / (self._right - self._left)
        up = (rate - self._bottom) / (self._top - self._bottom)
        # The highest roof's title stands above it.
        height_px = self._area.height() - self._surface.line_height
        return QPointF(self._area.x() + across * self._area.width(), self._area.bottom() - up * height_px)

    def _paint_axis(self) -> None:
        surface = self._surface
        decade_px = self._area.width() / (self._right - self._left)
        step = math.ceil(_LEAST_PX_FOR_TICK / decade_px)
        for decade in range(math.ceil(self._left), math.floor(self._right) + 1):
            point = self._point(decade, self._top)
            surface.fill(round(point.x()), point.y(), 1, self._area.bottom() - point.y(), surface.shade)
            label = QRectF(
                point.x() - _LEAST_PX_FOR_TICK / 2, self._ticks.y(), _LEAST_PX_FOR_TICK, self._ticks.height()
            )
            if decade % step == 0 and self._ticks.left() <= label.left() and label.right() <= self._ticks.right():
                surface.text(label, f"{10**decade:g}", CENTRE, surface.muted)
        surface.fill(self._area.x(), self._area.bottom(), self._area.width(), 1, surface.muted)

    def _paint_dots(self, dots: Sequence[_Dot], colour: QColor) -> None:
        painter = self._surface.painter
        painter.setPen(QPen(self._surface.background, 1))
        painter.setBrush(colour)
        for dot in dots:
            painter.drawEllipse(self._point(*dot), _RADIUS_PX, _RADIUS_PX)

    def _paint_roof_titles(self) -> None:
        surface = self._surface
        line = QRectF(self._area.x(), self._area.y(), self._area.width(), surface.metrics.height())
        arithmetic = max(self._model.peaks, key=self._model.peaks.__getitem__)
        roof = f"{arithmetic} {show(self._model.peaks[arithmetic], Unit.FLOPS)}"
        surface.text(line, roof, RIGHT, surface.muted)
        line.setRight(line.right() - self._card.widest([roof]))
        surface.text(line, f"DRAM {show(self._model.dram_bytes_per_s, Unit.BANDWIDTH)}", colour=surface.muted)

    def _hit(self) -> Hit:
        about = "Its rate against its operations for each byte of DRAM traffic, under the GPU's limits to both."
        return self._card.hit_of(*f.ARITHMETIC, about=about)
