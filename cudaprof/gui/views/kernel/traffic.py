"""The card of throughputs, with the diagram of a launch's traffic through the memory system."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.changes import Change
from cudaprof.analysis.kernel.results import Part
from cudaprof.analysis.kernel.verdict import bounding_level
from cudaprof.gui.look import design
from cudaprof.gui.plots.surface import CENTRE, RIGHT
from cudaprof.gui.views.kernel.card import Card, cut_off
from cudaprof.results import columns as c
from cudaprof.results.columns import Column
from cudaprof.results.units import ABSENT, Unit, show

# The shares of the diagram's width: of the box of the multiprocessors, and of each level's box and its arrows.
_SM_SHARE = 0.13
_LEVEL_SHARE = 0.155
_ARROWS_SHARE = 0.135
_LINES_IN_BOX = 4
_LINES_FOR_SHARED = 2
_PADDING_PX = 6
_BOUND_OUTLINE_PX = 2
_THINNEST_ARROW_PX = 1
_THICKEST_ARROW_PX = 9
_HEAD_PX = 8
_HEAD_OVERHANG_PX = 3
# The arrows of reading and writing lie this far above and below the middle of a box.
_ARROW_OFFSET_PX = 9
_ARROW_INK_SHARE = 0.45


def paint_traffic(card: Card) -> None:
    has_bytes = card.value(f.L2.traffic) is not None
    card.heading("Throughput and traffic", "← read and → written by a mean launch" if has_bytes else "")
    if any(card.value(level.busy) is not None for level in f.GLOBAL_LEVELS if level.busy):
        _Diagram(card).paint()
    else:
        card.meters([c.SM, c.MEMORY])
        card.facts([c.DRAM, c.L1_HITS, c.L2_HITS])
    facts = [c.COALESCING, c.SECTORS, c.CONFLICTS, c.DIVERGENCE]
    if _is_used(card, f.LOCAL_TRAFFIC):
        facts.append(f.LOCAL_TRAFFIC)
    if round(card.value(f.COUNTED_SHARE) or 0) < 100:
        facts.append(f.COUNTED_SHARE)
    card.facts(facts)
    card.note(card.page.traffic_remark)
    if not card.say_if_absent(Part.BOUND):
        card.say_if_absent(Part.TRAFFIC)


def _is_used(card: Card, traffic: Column) -> bool:
    return bool(card.value(traffic) or card.base_value(traffic))


class _Diagram:
    """A box for the multiprocessors and for each level, and between them arrows as thick as their traffic.

    The box that bounds the kernel is outlined in the kernel's colour.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._surface = card.surface
        self._arrows_px = int(_ARROWS_SHARE * card.line.width())
        self._level_px = int(_LEVEL_SHARE * card.line.width())
        flows = [column for level in f.GLOBAL_LEVELS for column in (level.read, level.written) if column]
        flows.append(f.SHARED.traffic)
        # With the base's flows in the scale, an arrow is thinner where there is less traffic now.
        self._most_bytes = max(value or 0 for flow in flows for value in (card.value(flow), card.base_value(flow)))

    def paint(self) -> None:
        card = self._card
        card.advance(design.TIGHT_PX)
        row = card.advance(_LINES_IN_BOX * self._surface.line_height + design.TIGHT_PX)
        card.advance(design.TIGHT_PX)
        multiprocessors = cut_off(row, round(_SM_SHARE * row.width()))
        for level in f.GLOBAL_LEVELS:
            self._paint_level(level, between=cut_off(row, self._arrows_px), box=cut_off(row, self._level_px))
        if _is_used(card, f.SHARED.traffic):
            row = card.advance(_LINES_FOR_SHARED * self._surface.line_height + design.TIGHT_PX)
            card.advance(design.TIGHT_PX)
            multiprocessors.setBottom(row.bottom())
            row.setLeft(multiprocessors.right())
            self._paint_shared(between=cut_off(row, self._arrows_px), box=cut_off(row, self._level_px))

        self._paint_box(multiprocessors, "SMs", is_bound=card.value(c.BOUND) == "compute")
        self._paint_busy(multiprocessors, c.SM)
        card.spots.add(multiprocessors, card.hit_of(c.SM, c.MEMORY, c.BOUND))

    def _paint_level(self, level: f.Level, between: QRectF, box: QRectF) -> None:
        """Paints a level's box and, in the room `between` it and the box before, what is read and written."""
        assert level.read and level.written and level.busy  # noqa: PT018
        self._paint_box(box, level.title, is_bound=level is bounding_level(self._card.page.figures))
        self._paint_rate(box, level)
        if level.hits:
            self._paint_percent(self._line_in(box, 1), "Hits", level.hits)
        self._paint_busy(box, level.busy)

        arrows = between.adjusted(design.TIGHT_PX, 0, -design.TIGHT_PX, 0)
        read_y = round(arrows.center().y()) - _ARROW_OFFSET_PX
        written_y = read_y + 2 * _ARROW_OFFSET_PX
        self._paint_flow(level.read, QPointF(arrows.right(), read_y), tip_x=arrows.left())
        self._paint_flow(level.written, QPointF(arrows.left(), written_y), tip_x=arrows.right())
        self._paint_amount(level.read, between, top=read_y - _THICKEST_ARROW_PX / 2 - self._surface.line_height)
        self._paint_amount(level.written, between, top=written_y + _THICKEST_ARROW_PX / 2)
        self._card.spots.add(box.united(between), self._card.hit_of(*level.columns, about=level.explanation))

    def _paint_shared(self, between: QRectF, box: QRectF) -> None:
        """Paints shared memory. Its reads and writes are counted together, so one arrow points both ways."""
        level = f.SHARED
        self._paint_box(box, level.title, is_bound=False)
        self._paint_rate(box, level)
        middle = QPointF(round(between.center().x()), between.bottom() - _THICKEST_ARROW_PX)
        for tip_x in (between.left() + design.TIGHT_PX, between.right() - design.TIGHT_PX):
            self._paint_flow(level.traffic, middle, tip_x)
        self._paint_amount(level.traffic, between, top=middle.y() - _THICKEST_ARROW_PX / 2 - self._surface.line_height)
        hit = self._card.hit_of(*level.columns, c.CONFLICTS, about=level.explanation)
        self._card.spots.add(box.united(between), hit)

    def _line_in(self, box: QRectF, index: int) -> QRectF:
        height_px = self._surface.line_height
        return QRectF(box.x() + _PADDING_PX, box.y() + 2 + index * height_px, box.width() - 2 * _PADDING_PX, height_px)

    def _paint_box(self, box: QRectF, title: str, is_bound: bool) -> None:
        painter = self._surface.painter
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(self._card.colour, _BOUND_OUTLINE_PX) if is_bound else QPen(self._surface.grid, 1))
        painter.setBrush(self._surface.shade)
        # A line is sharp if it covers whole pixels.
        inset_px = painter.pen().widthF() / 2
        outline = box.adjusted(inset_px, inset_px, -inset_px, -inset_px)
        painter.drawRoundedRect(outline, design.CORNER_PX, design.CORNER_PX)
        painter.restore()
        self._surface.text(self._line_in(box, 0), title, bold=True)

    def _paint_busy(self, box: QRectF, busy: Column) -> None:
        self._paint_percent(self._line_in(box, 2), "Busy", busy)
        self._card.meter(self._line_in(box, 3), self._card.value(busy), self._card.base_value(busy))

    def _paint_rate(self, box: QRectF, level: f.Level) -> None:
        """Paints the rate beside the title or, for a level that has no hit rate, in that one's place."""
        rate = self._card.value(level.rate)
        if rate is None:
            return
        text = show(rate, Unit.BANDWIDTH)
        line = self._line_in(box, 0 if level.hits else 1)
        if not level.hits or self._card.widest([level.title + text]) < line.width():
            self._surface.text(line, text, RIGHT, self._surface.muted)

    def _paint_percent(self, line: QRectF, title: str, column: Column) -> None:
        """Paints a whole percentage, after the base's if there is room."""
        text = _whole(self._card.value(column))
        base_text = _whole(self._card.base_value(column))
        both = f"{base_text.removesuffix('%')}→{text}"
        if base_text not in (ABSENT, text) and self._surface.width_of(title + both) < line.width():
            text = both
        self._surface.text(line.adjusted(0, 0, -self._surface.width_of(text), 0), title, colour=self._surface.muted)
        self._surface.text(line, text, RIGHT)

    def _paint_flow(self, column: Column, tail: QPointF, tip_x: float) -> None:
        moved_bytes = self._card.value(column)
        thickness_px = _THINNEST_ARROW_PX
        colour = self._surface.grid
        if moved_bytes:
            # By the square root, flows of very different sizes can still be told apart.
            share = math.sqrt(moved_bytes / self._most_bytes)
            thickness_px += round(share * (_THICKEST_ARROW_PX - _THINNEST_ARROW_PX))
            colour = self._surface.mixed(_ARROW_INK_SHARE)
        _paint_arrow(self._surface.painter, tail, tip_x, thickness_px, colour)

    def _paint_amount(self, column: Column, between: QRectF, top: float) -> None:
        """Paints the bytes and, if there is room, their change against the base."""
        change = Change(column, self._card.base_value(column), self._card.value(column))
        if change.new is None:
            return
        text = show(change.new, Unit.BYTES)
        if change.percent is not None and abs(change.percent) >= 1:
            longer = f"{text} {change.percent:+,.0f}%"
            if self._surface.width_of(longer) <= between.width():
                text = longer
        self._surface.text(QRectF(between.x(), top, between.width(), self._surface.line_height), text, CENTRE)


def _whole(percent: float | None) -> str:
    return ABSENT if percent is None else f"{percent:.0f}%"


def _paint_arrow(painter: QPainter, tail: QPointF, tip_x: float, thickness_px: float, colour: QColor) -> None:
    neck_x = tip_x + math.copysign(_HEAD_PX, tail.x() - tip_x)
    half_px = thickness_px / 2
    # One side of the arrow, as x and the distance from its axis. The other side is its mirror image.
    side = [(tail.x(), half_px), (neck_x, half_px), (neck_x, half_px + _HEAD_OVERHANG_PX), (tip_x, 0)]
    upper = [QPointF(x, tail.y() - distance_px) for x, distance_px in side]
    lower = [QPointF(x, tail.y() + distance_px) for x, distance_px in reversed(side)]
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawPolygon([*upper, *lower])
    painter.restore()
