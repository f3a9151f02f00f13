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
from cudaprof.gui.views.kernel.card import Card
from cudaprof.results import columns as c
from cudaprof.results.columns import Column
from cudaprof.results.units import ABSENT, Unit, show

# The shares of the diagram's width: of the box of the multiprocessors, and of each level's box and its arrows.
_SM_SHARE = 0.13
_LEVEL_SHARE = 0.15
_ARROWS_SHARE = 0.14
_LINES_IN_BOX = 4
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
    has_diagram = any(card.value(level.busy) is not None for level in f.GLOBAL_LEVELS if level.busy)
    card.heading("Throughput and traffic", "bytes of a mean launch" if card.value(f.L2.traffic) is not None else "")
    if has_diagram:
        _Diagram(card).paint()
    else:
        card.meters({c.SM: "Multiprocessors", c.MEMORY: "Memory system"})
        card.facts([c.DRAM, c.L1_HITS, c.L2_HITS])
    # Most kernels use neither shared nor local memory, and the room is better left free.
    used = [column for column in (f.SHARED.traffic, f.LOCAL_TRAFFIC) if card.value(column) or card.base_value(column)]
    card.facts([c.COALESCING, c.SECTORS, *used, c.CONFLICTS, c.DIVERGENCE])
    if not card.say_if_absent(Part.BOUND):
        card.say_if_absent(Part.TRAFFIC)


class _Diagram:
    """A box for the multiprocessors and for each level, and between them arrows as thick as their traffic.

    The box that bounds the kernel is outlined in the kernel's colour.
    """

    def __init__(self, card: Card) -> None:
        self._card = card
        self._surface = card.surface
        flows = [column for level in f.GLOBAL_LEVELS for column in (level.read, level.written) if column]
        self._most_bytes = max(card.value(column) or 0 for column in flows)

    def paint(self) -> None:
        card = self._card
        card.advance(design.TIGHT_PX)
        area = card.advance(_LINES_IN_BOX * self._surface.line_height + design.TIGHT_PX)
        card.advance(design.TIGHT_PX)
        box = QRectF(area.x(), area.y(), round(_SM_SHARE * area.width()), area.height())
        self._paint_box(box, "SMs", c.SM, [], is_bound=card.value(c.BOUND) == "compute")
        card.spots.add(box, card.hit_of(c.SM, c.MEMORY, c.BOUND, f.COUNTED_SHARE))

        for level in f.GLOBAL_LEVELS:
            assert level.read and level.written and level.busy  # noqa: PT018
            between = QRectF(box.right(), area.y(), int(_ARROWS_SHARE * area.width()), area.height())
            box = QRectF(between.right(), area.y(), int(_LEVEL_SHARE * area.width()), area.height())
            self._paint_flow(between, level.read, is_read=True)
            self._paint_flow(between, level.written, is_read=False)
            rows = [(level.hits, "Hits")] if level.hits else []
            self._paint_box(box, level.title, level.busy, rows, is_bound=level is bounding_level(card.page.figures))
            self._paint_rate(box, level)
            card.spots.add(box.united(between), card.hit_of(*level.columns, about=level.explanation))

    def _line_in(self, box: QRectF, index: int) -> QRectF:
        height_px = self._surface.line_height
        return QRectF(box.x() + _PADDING_PX, box.y() + 2 + index * height_px, box.width() - 2 * _PADDING_PX, height_px)

    def _paint_box(self, box: QRectF, title: str, busy: Column, rows: list[tuple[Column, str]], is_bound: bool) -> None:
        card = self._card
        painter = self._surface.painter
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(card.colour, _BOUND_OUTLINE_PX) if is_bound else QPen(self._surface.grid, 1))
        painter.setBrush(self._surface.shade)
        # A line is sharp if it covers whole pixels.
        inset_px = painter.pen().widthF() / 2
        outline = box.adjusted(inset_px, inset_px, -inset_px, -inset_px)
        painter.drawRoundedRect(outline, design.CORNER_PX, design.CORNER_PX)
        painter.restore()
        self._surface.text(self._line_in(box, 0), title, bold=True)
        for column, row_title in rows:
            self._paint_percent(self._line_in(box, 1), row_title, column)
        self._paint_percent(self._line_in(box, 2), "Busy", busy)
        card.meter(self._line_in(box, 3), card.value(busy), card.base_value(busy))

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
        if base_text not in (ABSENT, text) and self._surface.width_of(f"{title} {both}") <= line.width():
            text = both
        self._surface.text(line.adjusted(0, 0, -self._surface.width_of(text), 0), title, colour=self._surface.muted)
        self._surface.text(line, text, RIGHT)

    def _paint_flow(self, between: QRectF, column: Column, is_read: bool) -> None:
        """Paints what is read as an arrow to the left, with its bytes above it, or what is written, mirrored."""
        surface = self._surface
        moved_bytes = self._card.value(column)
        away = -1 if is_read else 1
        y = round(between.center().y()) + away * _ARROW_OFFSET_PX
        ends = [between.left() + design.TIGHT_PX, between.right() - design.TIGHT_PX]
        tip_x, tail_x = ends if is_read else reversed(ends)
        thickness_px = _THINNEST_ARROW_PX
        if moved_bytes:
            # By the square root, flows of very different sizes can still be told apart.
            added_px = (_THICKEST_ARROW_PX - _THINNEST_ARROW_PX) * math.sqrt(moved_bytes / self._most_bytes)
            thickness_px += round(added_px)
        colour = surface.mixed(_ARROW_INK_SHARE) if moved_bytes else surface.grid
        _paint_arrow(surface.painter, QPointF(tail_x, y), tip_x, thickness_px, colour)
        if moved_bytes is None:
            return
        label = QRectF(between.x(), 0, between.width(), surface.line_height)
        label.moveCenter(QPointF(between.center().x(), y + away * (surface.line_height / 2 + _THICKEST_ARROW_PX / 2)))
        surface.text(label, self._flow_text(column, "read" if is_read else "written", label.width()), CENTRE)

    def _flow_text(self, column: Column, verb: str, width_px: float) -> str:
        """Returns the bytes and, if there is room, their change against the base or else the verb."""
        change = Change(column, self._card.base_value(column), self._card.value(column))
        amount = show(round(change.new), Unit.BYTES)
        longer = f"{amount} {verb}"
        if self._card.base:
            longer = amount
            if change.percent is not None and abs(change.percent) >= 1:
                longer += f" {change.percent:+,.0f}%"
        return longer if self._surface.width_of(longer) <= width_px else amount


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
