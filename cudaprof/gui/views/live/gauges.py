"""Paints a gauge: its reading in large figures, above the curves of its last minutes."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QPolygonF

from cudaprof.analysis.live.picture import Curve, Gauge
from cudaprof.analysis.live.rolling import BIN_COUNT, BIN_NS, SECOND_NS, Values
from cudaprof.gui.look import colours, design, theme
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import KEY_INDENT_PX, RIGHT, Surface
from cudaprof.results.units import Unit, one_line, show

_READING_SCALE = 1.8
_NO_READING = "–"
# A short run fills the first of these spans that it fits into.
_SPANS_S = (15, 30, 60, 120)
_BINS_IN_SECOND = SECOND_NS // BIN_NS
_HEADROOM = 1.1
_ROUND_TOPS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)
_CURVE_PX = 1.6
_KEY_PX = 11
_FAINT_OPACITY = 0.45
_FILL_OPACITY = 0.12
_MOST_IN_TOOLTIP = 16


def bins_to_show(gauges: Sequence[Gauge]) -> int:
    """Returns how many of the last bins all gauges show, so that they share their time axis."""
    known = [np.flatnonzero(~np.isnan(curve.values)) for gauge in gauges for curve in gauge.curves]
    needed = BIN_COUNT - min((int(bins[0]) for bins in known if len(bins)), default=BIN_COUNT)
    return next(span_s * _BINS_IN_SECOND for span_s in _SPANS_S if span_s * _BINS_IN_SECOND >= needed)


def paint_gauge(surface: Surface, area: QRectF, gauge: Gauge, bins: int, spots: Spots) -> None:
    line = QRectF(area.x(), area.y(), area.width(), surface.line_height)
    surface.text(line, gauge.title, bold=True)
    _paint_legend(surface, line, gauge)
    line.translate(0, line.height())
    line.translate(0, _paint_reading(surface, line, gauge.reading or _NO_READING))
    surface.text(line, one_line(gauge.note), colour=surface.muted)
    spots.add(QRectF(area.topLeft(), line.bottomRight()), Hit(f"{gauge.title}: {gauge.note}\n{gauge.explanation}"))

    chart = QRectF(area)
    chart.setTop(line.bottom() + design.GAP_PX + surface.line_height / 2)
    chart.setBottom(area.bottom() - surface.line_height)
    top = gauge.top or _round_top(gauge, bins)
    chart = _paint_axes(surface, chart, gauge, top, bins)
    is_alone = sum(not curve.is_faint for curve in gauge.curves) == 1
    for curve in sorted(gauge.curves, key=lambda curve: not curve.is_faint):
        _paint_curve(surface, chart, curve, curve.values[-bins:] / top, is_filled=is_alone and not curve.is_faint)
    spots.add_varying(chart, partial(_hit, chart, gauge, bins))


def _paint_legend(surface: Surface, line: QRectF, gauge: Gauge) -> None:
    """Names the curves at the end of the title's line, if there are several and all fit. GPUs may go by number."""
    room_px = line.width() - surface.width_of(gauge.title) - 2 * design.WIDE_PX
    whole_labels = [curve.label for curve in gauge.curves]
    for labels in (whole_labels, [label.removeprefix("GPU ") for label in whole_labels]):
        widths_px = [KEY_INDENT_PX + surface.width_of(label) + design.GAP_PX for label in labels]
        if len(labels) > 1 and sum(widths_px) <= room_px:
            x = line.right() - sum(widths_px) + design.GAP_PX
            for curve, label, width_px in zip(gauge.curves, labels, widths_px, strict=True):
                surface.fill(x, round(line.center().y()) - 1, _KEY_PX, 2, _colour(curve))
                surface.text(QRectF(x + KEY_INDENT_PX, line.y(), width_px, line.height()), label, colour=surface.muted)
                x += width_px
            return


def _colour(curve: Curve) -> QColor:
    colour = QColor(colours.KERNEL_COLOURS[curve.place % len(colours.KERNEL_COLOURS)])
    return theme.with_alpha(colour, _FAINT_OPACITY) if curve.is_faint else colour


def _paint_reading(surface: Surface, line: QRectF, text: str) -> float:
    font = QFont(surface.font)
    font.setPointSizeF(font.pointSizeF() * _READING_SCALE)
    large = Surface(surface.painter, surface.palette, font, surface.pixel_ratio)
    large.text(QRectF(line.x(), line.y(), line.width(), large.line_height), text)
    surface.painter.setFont(surface.font)
    return large.line_height


def _round_top(gauge: Gauge, bins: int) -> float:
    """Returns a round number above all values that are shown."""
    highest = max((np.nanmax(curve.values[-bins:], initial=0) for curve in gauge.curves), default=0)
    wanted = max(_HEADROOM * float(highest), 1)
    base = 1024 if gauge.unit is Unit.BYTES else 1000
    unit = base ** math.floor(math.log(wanted, base))
    magnitude = unit * 10 ** math.floor(math.log10(wanted / unit))
    return float(next(magnitude * factor for factor in _ROUND_TOPS if magnitude * factor >= wanted))


def _paint_axes(surface: Surface, area: QRectF, gauge: Gauge, top: float, bins: int) -> QRectF:
    """Paints the grid and its labels, and returns the room that is left for the curves."""
    chart = QRectF(area)
    if gauge.curves:
        top_label = "100%" if gauge.unit is Unit.PERCENT else show(round(top), gauge.unit)
        chart.setLeft(area.x() + surface.width_of(top_label) + design.GAP_PX)
        for y, label in ((chart.top(), top_label), (chart.bottom(), "0")):
            beside = QRectF(area.x(), y - surface.line_height / 2, surface.width_of(top_label), surface.line_height)
            surface.text(beside, label, RIGHT, surface.muted)
    for y in (chart.top(), chart.center().y(), chart.bottom()):
        surface.fill(chart.x(), round(y), chart.width(), 1, surface.grid)
    below = QRectF(chart.x(), chart.bottom(), chart.width(), surface.line_height)
    surface.text(below, f"{bins // _BINS_IN_SECOND} s ago", colour=surface.muted)
    surface.text(below, "now", RIGHT, surface.muted)
    return chart


def _paint_curve(surface: Surface, chart: QRectF, curve: Curve, shares: Values, is_filled: bool) -> None:
    """`shares` are the values as parts of the chart's height. A line bridges those that are not known."""
    known = np.flatnonzero(~np.isnan(shares))
    if not len(known):
        return
    xs = chart.x() + chart.width() * known / (len(shares) - 1)
    ys = chart.bottom() - chart.height() * shares[known].clip(0, 1)
    points = [QPointF(x, y) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)]
    colour = _colour(curve)
    painter = surface.painter
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if is_filled:
        painter.setPen(QColor(0, 0, 0, 0))
        painter.setBrush(theme.with_alpha(colour, _FILL_OPACITY))
        painter.drawPolygon(QPolygonF([*points, QPointF(xs[-1], chart.bottom()), QPointF(xs[0], chart.bottom())]))
    painter.setPen(QPen(colour, _CURVE_PX))
    painter.drawPolyline(QPolygonF(points))
    if len(points) == 1:
        painter.drawLine(QLineF(points[0] - QPointF(_CURVE_PX, 0), points[0]))
    painter.restore()


def _hit(chart: QRectF, gauge: Gauge, bins: int, point: QPointF) -> Hit:
    bins_ago = round((chart.right() - point.x()) / chart.width() * (bins - 1))
    values = [(curve.label, float(curve.values[-1 - bins_ago])) for curve in gauge.curves[:_MOST_IN_TOOLTIP]]
    facts = [(label, show(round(value), gauge.unit)) for label, value in values if not math.isnan(value)]
    return Hit(f"{gauge.title}, {bins_ago / _BINS_IN_SECOND:g} s ago", facts)
