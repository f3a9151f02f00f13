"""Ticks, their labels, and the grid."""

import math

from PySide6.QtCore import QRectF

from cudaprof.gui.plots.surface import CENTRE, RIGHT, Surface
from cudaprof.results.units import Unit, show

Ticks = list[tuple[float, str]]
_TIME_UNITS = ((10**9, "s"), (10**6, "ms"), (10**3, "µs"), (1, "ns"))
X_TICK_PX = 130
Y_TICK_PX = 56
# Rounding the step up may leave two fifths of the ticks asked for, and a scale needs two.
_FEWEST = 5


def ticks(start: float, end: float, most: float, unit: Unit) -> Ticks:
    """Each with its place, as a share of the way from `start` to `end`."""
    if end <= start:
        return []
    rough = max((end - start) / max(most, _FEWEST), 1e-3 if unit is Unit.PERCENT else 1)
    if unit is Unit.BYTES:
        step = 2.0 ** math.ceil(math.log2(rough))
    else:
        step = next(s for factor in (1, 2, 5, 10) if (s := factor * 10.0 ** math.floor(math.log10(rough))) >= rough)
    values = [number * step for number in range(math.ceil(start / step), math.floor(end / step) + 1)]
    largest = max(abs(start), abs(end))
    return [((value - start) / (end - start), _label(value, step, largest, unit)) for value in values]


def logarithmic_ticks(start: float, end: float, most: float) -> Ticks:
    decades = math.log10(end / start)
    factors = (1, 2, 5) if 3 * decades <= most else (1,)
    values = (factor * 10**power for power in range(19) for factor in factors)
    return [
        (math.log10(value / start) / decades, _label(value, value, value, Unit.DURATION))
        for value in values
        if start <= value <= end
    ]


def _label(value: float, step: float, largest: float, unit: Unit) -> str:
    if unit is Unit.DURATION:
        size, name = next((each for each in _TIME_UNITS if largest >= each[0]), _TIME_UNITS[-1])
        decimals = max(0, -math.floor(math.log10(step / size) + 1e-9))
        return f"{value / size:.{decimals}f} {name}".replace("-", "\N{MINUS SIGN}") if value else "0"
    return f"{value:g}%" if unit is Unit.PERCENT else show(round(value), unit)


def paint_x_axis(surface: Surface, area: QRectF, label_y: float, marks: Ticks) -> None:
    free_from = area.x() - 40
    for share, label in marks:
        x, half = round(area.x() + share * area.width()), surface.width_of(label) / 2 + 1
        surface.fill(x, area.y(), 1, area.height(), surface.grid)
        if free_from <= x - half and x + half <= area.right() + 10:
            free_from = x + half + 6
            surface.text(QRectF(x - half, label_y, 2 * half, surface.line_height), label, CENTRE, surface.muted)


def paint_frame(surface: Surface, body: QRectF, top: float, unit: Unit, x_title: str) -> QRectF:
    """Paints a y axis from 0 to `top`, and gives the area that is left above the room for an x axis."""
    line = surface.line_height
    area = body.adjusted(surface.width_of("0000.0 ms") + 8, line / 2, 0, -2 * line).toRect().toRectF()
    for share, label in ticks(0, top, area.height() / Y_TICK_PX, unit):
        y = round(area.bottom() - share * area.height())
        surface.fill(area.x(), y, area.width(), 1, surface.grid)
        surface.text(QRectF(body.x(), y - line / 2, area.x() - body.x() - 8, line), label, RIGHT, surface.muted)
    surface.text(QRectF(area.x(), area.bottom() + line, area.width(), line), x_title, CENTRE, surface.muted)
    return area
