"""pyqtgraph's axis, with ticks in our units and our colours."""

import html
import math

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPen
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from cudaprof.gui.plots.chart.ticks import (
    MULTIPLES_IN_A_DECADE,
    logarithmic_label,
    powers_of_two,
    round_step,
    tick_label,
)
from cudaprof.gui.plots.look import Look
from cudaprof.results.units import Unit

_LABEL_GAP_PX = 16
_AFTER_Y_LABEL_PX = 7
_BESIDE_X_LABEL_PX = 3
# The first label of an x axis may reach this far left of the axis.
_OVERHANG_BEFORE_PX = 40
# The room that a tick of a logarithmic axis needs, in line heights.
_LOGARITHMIC_X_LINES = 4
_LOGARITHMIC_Y_LINES = 2.5
# The factor by which ticks are denser than pyqtgraph's default.
_DENSITY = 1.2
_OPAQUE = 255


class UnitAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis with a grid. On a `logarithmic` one, coordinates are decimal logarithms of the values."""

    # The cached `boundingRect`. Qt asks for it a dozen times in each frame, and already during pyqtgraph's `__init__`.
    _bounds = QRectF()

    def __init__(self, side: str, unit: Unit, look: Look, title: str = "", logarithmic: bool = False) -> None:
        # pyqtgraph's own pens are one device pixel wide, which is too faint at 200% scaling.
        grid_pen = QPen(look.grid, 1)
        super().__init__(side, pen=QPen(Qt.PenStyle.NoPen), textPen=look.muted, tickPen=grid_pen)
        self.unit = unit
        self.origin = 0.0
        self.overhang_before_px = _OVERHANG_BEFORE_PX
        self._look = look
        self._title = title
        self.enableAutoSIPrefix(False)
        self.setStyle(tickFont=look.font, tickAlpha=_OPAQUE, maxTickLevel=0)
        self.setStyle(tickTextOffset=_AFTER_Y_LABEL_PX if side == "left" else _BESIDE_X_LABEL_PX)
        self.setTickDensity(_DENSITY)
        self.setGrid(_OPAQUE)
        self.setLogMode(logarithmic)
        self.label.setFont(look.font)
        self.setLabel(html.escape(title))

    def count_from(self, origin: float) -> None:
        """Makes the ticks count from this coordinate instead of zero."""
        if origin != self.origin:
            self.origin = origin
            self.picture = None  # pyqtgraph would reuse its drawing of the old ticks.
            self.update()

    def move_to(self, rect: QRectF, overhang_px: float = 0) -> None:
        """Moves the axis to `rect`. Place the view box first. The last label may reach `overhang_px` further right."""
        if self._title:
            fitting_title = self._look.metrics.elidedText(self._title, Qt.TextElideMode.ElideRight, round(rect.width()))
            self.setLabel(html.escape(fitting_title))
        self.setGeometry(rect)
        self.prepareGeometryChange()
        # pyqtgraph leaves out a label that is not wholly within the bounds, so the bounds are extended at both ends.
        with_grid: QRectF = super().boundingRect()
        if self.orientation == "left":
            half_line_px = self._look.line_height / 2
            self._bounds = with_grid.adjusted(0, -half_line_px, 0, half_line_px)
        else:
            self._bounds = with_grid.adjusted(-self.overhang_before_px, 0, overhang_px, 0)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        # Qt's SVG generator keeps the previous item's clip until a new clip is set, which would hide the grid.
        painter.setClipRect(self.boundingRect(), Qt.ClipOperation.IntersectClip)
        super().paint(painter, option, widget)

    def tickSpacing(self, start: float, end: float, length_px: float) -> list[tuple[float, float]]:
        """Returns pyqtgraph's list of levels of ticks, each a step and an origin. There is only one level here."""
        if end <= start:
            return []
        width = end - start
        ((suggested, _),) = super().tickSpacing(start, end, length_px)
        step = round_step(suggested, self.unit)
        if self.unit is Unit.BYTES:
            # The next power of two may be nearly twice as far, which leaves a short axis with too few ticks.
            step = round_step(suggested / 2, self.unit)
        while step < width and step / width * length_px < self._room_for_label_px(end, step):
            step = round_step(2 * step, self.unit)
        return [(step, self.origin)]

    def _room_for_label_px(self, value: float, step: float) -> int:
        if self.orientation == "left":
            return self._look.line_height
        (label,) = self.tickStrings([value // step * step], 1, step)
        return self._look.width_of(label) + _LABEL_GAP_PX

    def tickValues(self, start: float, end: float, length_px: float) -> list[tuple[float | None, list[float]]]:
        if self.logMode:
            return [(None, self._logarithmic_ticks(start, end, length_px))]
        return list(super().tickValues(start, end, length_px))

    def _logarithmic_ticks(self, start: float, end: float, length_px: float) -> list[float]:
        """Returns the powers of ten, and 2 and 5 times each if there is room, all as logarithms. Bytes go by twos."""
        decade_px = length_px / (end - start)
        lines = _LOGARITHMIC_Y_LINES if self.orientation == "left" else _LOGARITHMIC_X_LINES
        doubles_fit = decade_px * math.log10(2) >= lines * self._look.line_height
        multiples = MULTIPLES_IN_A_DECADE if doubles_fit else (1,)
        ticks = []
        for power in range(math.floor(start), math.ceil(end) + 1):
            ticks += [power + math.log10(multiple) for multiple in multiples]
        if self.unit is Unit.BYTES:
            ticks = powers_of_two(start, end, least_step=lines * self._look.line_height / decade_px)
        ticks = [tick for tick in ticks if start <= tick <= end]
        if len(ticks) >= 2:
            return ticks
        # The range is too narrow for two such ticks, so the ticks get evenly spaced values.
        ((step, _),) = super().tickSpacing(10**start, 10**end, length_px / 2)
        numbers = range(math.ceil(10**start / step), math.floor(10**end / step) + 1)
        return [math.log10(number * step) for number in numbers]

    def tickStrings(self, values: list[float], scale: float, step: float | None) -> list[str]:
        # `tickValues` gives no step for a logarithmic axis.
        if step is None:
            return [logarithmic_label(10**value, self.unit) for value in values]
        largest = max(abs(end - self.origin) for end in self.range)
        rounded = [round((value - self.origin) / step) * step for value in values]
        return [tick_label(value, step, largest, self.unit) for value in rounded]
