"""pyqtgraph's axis, with ticks in our units and our colours."""

import html
import math

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPen

from cudaprof.gui.plots.surface import Look
from cudaprof.results.units import Unit, show

_TIME_UNITS = {"s": 10**9, "ms": 10**6, "µs": 10**3}
# Units that have fractions. The others count whole things, and their ticks are at least 1 apart.
_FINEST_STEPS = {Unit.PERCENT: 1e-4, Unit.NUMBER: 1e-9}
_MULTIPLES_IN_A_DECADE = (1, 2, 5)
_LABEL_GAP_PX = 16
_AFTER_Y_LABEL_PX = 7
_BESIDE_X_LABEL_PX = 3
# The first label may reach this far before the axis.
_OVERHANG_BEFORE_PX = 40
# Numbers whose ticks are this far apart get a prefix, as in 500 M.
_PREFIX_FROM_STEP = 10**6
# How many more ticks than pyqtgraph would set.
_DENSITY = 1.2
_OPAQUE = 255


class UnitAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis with a grid. On a `logarithmic` one, coordinates are decimal logarithms of the values.

    Its last label may reach `overhang_px` beyond its right end.
    """

    def __init__(self, side: str, unit: Unit, look: Look, title: str = "", logarithmic: bool = False) -> None:
        super().__init__(side, pen=QPen(Qt.PenStyle.NoPen), textPen=look.muted, tickPen=look.grid)
        self.unit = unit
        self.origin = 0.0
        self.overhang_px = 0.0
        self._look = look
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
            self.picture = None
            self.update()

    def boundingRect(self) -> QRectF:
        """pyqtgraph leaves out a label that does not lie wholly within this."""
        rect: QRectF = super().boundingRect()
        if self.orientation == "left":
            half_line_px = self._look.line_height / 2
            return rect.adjusted(0, -half_line_px, 0, half_line_px)
        return rect.adjusted(-_OVERHANG_BEFORE_PX, 0, self.overhang_px, 0)

    def tickSpacing(self, start: float, end: float, length_px: float) -> list[tuple[float, float]]:
        if end <= start:
            return []
        ((step, _),) = super().tickSpacing(start, end, length_px)
        step = max(step, _FINEST_STEPS.get(self.unit, 1))
        if self.unit is Unit.BYTES:
            step = 2.0 ** round(math.log2(step))
        while step < end - start and step / (end - start) * length_px < self._room_for_label_px(end, step):
            step *= 2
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
        """Returns the powers of ten, and their doubles and quintuples where there is room."""
        decade_px = length_px / (end - start)
        label_px = 4 * self._look.line_height
        if self.orientation == "left":
            label_px = 2 * self._look.line_height
        multiples = _MULTIPLES_IN_A_DECADE if decade_px * math.log10(2) >= label_px else (1,)
        ticks = []
        for power in range(math.floor(start), math.ceil(end) + 1):
            ticks += [power + math.log10(multiple) for multiple in multiples]
        ticks = [tick for tick in ticks if start <= tick <= end]
        if len(ticks) >= 2:
            return ticks
        # Within so narrow a range, even steps give a better scale.
        ((step, _),) = super().tickSpacing(10**start, 10**end, length_px / 2)
        numbers = range(math.ceil(10**start / step), math.floor(10**end / step) + 1)
        return [math.log10(number * step) for number in numbers]

    def tickStrings(self, values: list[float], scale: float, step: float | None) -> list[str]:
        if step is None:
            return [_logarithmic_label(10**value, self.unit) for value in values]
        largest = max(abs(end - self.origin) for end in self.range)
        rounded = [round((value - self.origin) / step) * step for value in values]
        return [tick_label(value, step, largest, self.unit) for value in rounded]


def tick_label(value: float, step: float, largest: float, unit: Unit) -> str:
    """Returns the text of a tick, with enough digits to tell it from the next, which is `step` away.

    `largest` is the largest magnitude on the axis, so that all its times have the same unit.
    """
    if unit is Unit.DURATION:
        return _time_label(value, step, largest)
    if unit is Unit.PERCENT:
        return f"{value:.8g}%"
    if unit is Unit.NUMBER and step < 1:
        return f"{value:,.{_decimals(step)}f}"
    if unit in (Unit.COUNT, Unit.NUMBER) and step >= _PREFIX_FROM_STEP and value:
        scale, prefix = pg.siScale(largest)
        return f"{value * scale:.{_decimals(step * scale)}f} {prefix}"
    return show(round(value), unit)


def _time_label(value_ns: float, step_ns: float, largest_ns: float) -> str:
    if not value_ns:
        return "0"
    name = next((name for name, unit_ns in _TIME_UNITS.items() if largest_ns >= unit_ns), "ns")
    unit_ns = _TIME_UNITS.get(name, 1)
    text = f"{value_ns / unit_ns:.{_decimals(step_ns / unit_ns)}f} {name}"
    return text.replace("-", "\N{MINUS SIGN}")


def _decimals(step: float) -> int:
    """Returns how many decimals the step's first digit needs."""
    rounding_error = 1e-9
    return max(0, -math.floor(math.log10(step) + rounding_error))


def _logarithmic_label(value: float, unit: Unit) -> str:
    value = float(f"{value:.6g}")
    if unit is not Unit.DURATION:
        return show(value, unit)
    digits = str(round(value))
    trailing_zeros = len(digits) - len(digits.rstrip("0"))
    return _time_label(value, 10**trailing_zeros, value)
