"""The arrows from a launch call to its GPU work.

An arrow ends on an event only if that is in sight. Otherwise it is dashed, and ends on a *signpost* at the edge of the
view, which says where the event lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from cudaprof.analysis.timeline.lanes import Item
from cudaprof.gui.plots.surface import CENTRE, Surface
from cudaprof.gui.views.timeline.lanes import LanePlot
from cudaprof.results.units import duration

# An end of the arrow lies this far into its event, or in the middle of a narrower one.
_INSET_PX = 6
_LEAST_BEND_PX = 14
_LINE_PX = 1.5
# A wider line in the background's colour lies under the arrow, so that it stands out from any bar.
_HALO_PX = 3.5
_HEAD_LENGTH_PX = 7
_HEAD_HALF_WIDTH_PX = 3.5
_SIGNPOST_PADDING_PX = 9
_SIGNPOST_MARGIN_PX = 3


class Whereabouts(Enum):
    """Where an event lies that is out of sight. Each value is the form of its signpost's text."""

    EARLIER = "\N{LEFTWARDS ARROW} {what}, {distance} earlier"
    LATER = "{what}, {distance} later \N{RIGHTWARDS ARROW}"
    ABOVE = "\N{UPWARDS ARROW} {what} above"
    BELOW = "\N{DOWNWARDS ARROW} {what} below"
    HIDDEN = "{what} in a hidden row"


@dataclass(frozen=True)
class End:
    """An end of an arrow: the part of an event's bar that is in sight or, with a `text`, a signpost to the event."""

    item: Item
    rect: QRectF
    text: str = ""


@dataclass(frozen=True)
class Arrow:
    call: End
    work: End


def launch_arrows(plot: LanePlot, call: Item, pieces_of_work: Sequence[Item]) -> list[Arrow]:
    """Returns the arrows that have an end in sight. All work that lies out of sight on one side shares an arrow."""
    work_by_side: dict[Whereabouts, list[Item]] = {}
    ends = []
    for work in pieces_of_work:
        if side := whereabouts(plot, work):
            work_by_side.setdefault(side, []).append(work)
        else:
            ends.append(_bar(plot, work))

    if call_side := whereabouts(plot, call):
        if not ends:
            return []
        call_end = _signpost(plot, call, call_side, "Launch", ends[0])
    else:
        call_end = _bar(plot, call)
        for side, (first, *others) in work_by_side.items():
            what = "More GPU work" if others and ends else "GPU work"
            ends.append(_signpost(plot, first, side, what, call_end))
    return [Arrow(call_end, end) for end in ends]


def whereabouts(plot: LanePlot, item: Item) -> Whereabouts | None:
    """Returns where an event lies, or None if it is in sight."""
    place = plot.chart.place
    if item.span.end_ns < place.start:
        return Whereabouts.EARLIER
    if item.span.start_ns > place.end:
        return Whereabouts.LATER
    rect = plot.rect_of(item)
    if not rect:
        return Whereabouts.HIDDEN
    room = plot.room_of(item.lane)
    if rect.center().y() < room.top():
        return Whereabouts.ABOVE
    if rect.center().y() > room.bottom():
        return Whereabouts.BELOW
    return None


def _bar(plot: LanePlot, item: Item) -> End:
    rect = plot.rect_of(item)
    assert rect
    rect.setLeft(max(rect.left(), plot.chart.area.left()))
    rect.setRight(min(rect.right(), plot.chart.area.right()))
    return End(item, rect)


def _signpost(plot: LanePlot, item: Item, side: Whereabouts, what: str, other: End) -> End:
    """Returns a signpost as near to the event as the view allows. Its distance counts from the `other` end."""
    chart = plot.chart
    text = side.value.format(what=what, distance=duration(abs(item.span.start_ns - other.item.span.start_ns)))
    rect = QRectF(0, 0, chart.look.width_of(text) + 2 * _SIGNPOST_PADDING_PX, chart.look.line_height)
    y = (plot.rect_of(item) or plot.stand_in_rect(item.lane)).center().y()
    room = plot.room_of(item.lane).adjusted(
        _SIGNPOST_MARGIN_PX, _SIGNPOST_MARGIN_PX, -_SIGNPOST_MARGIN_PX, -_SIGNPOST_MARGIN_PX
    )
    rect.moveCenter(QPointF(chart.x_of(item.span.start_ns), y))
    rect.moveLeft(round(max(min(rect.left(), room.right() - rect.width()), room.left())))
    rect.moveTop(round(max(min(rect.top(), room.bottom() - rect.height()), room.top())))
    return End(item, rect, text)


def paint_arrows(surface: Surface, arrows: Sequence[Arrow]) -> None:
    painter = surface.painter
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for arrow in arrows:
        _paint_arrow(surface, arrow)
    for end in signposts(arrows):
        painter.setPen(QPen(surface.background, _LINE_PX))
        painter.setBrush(surface.ink)
        painter.drawRoundedRect(end.rect, end.rect.height() / 2, end.rect.height() / 2)
        surface.text(end.rect, end.text, CENTRE, surface.background)
    painter.restore()


def signposts(arrows: Sequence[Arrow]) -> list[End]:
    """Returns the ends that are signposts, each once."""
    return list({end.text: end for arrow in arrows for end in (arrow.call, arrow.work) if end.text}.values())


def _paint_arrow(surface: Surface, arrow: Arrow) -> None:
    # The GPUs' lanes stand above the threads', unless the user has moved them.
    points_up = arrow.work.rect.center().y() <= arrow.call.rect.center().y()
    tail = _anchor(arrow.call, on_top=points_up)
    tip = _anchor(arrow.work, on_top=not points_up)
    backwards = QPointF(0, 1 if points_up else -1)
    bend = backwards * max(abs(tail.y() - tip.y()) / 2, _LEAST_BEND_PX)
    neck = tip + backwards * _HEAD_LENGTH_PX
    path = QPainterPath(tail)
    path.cubicTo(tail - bend, tip + bend, neck)

    painter = surface.painter
    style = Qt.PenStyle.DashLine if arrow.call.text or arrow.work.text else Qt.PenStyle.SolidLine
    painter.strokePath(path, QPen(surface.background, _HALO_PX))
    painter.strokePath(path, QPen(surface.ink, _LINE_PX, style))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(surface.ink)
    across = QPointF(_HEAD_HALF_WIDTH_PX, 0)
    painter.drawPolygon([tip, neck - across, neck + across])


def _anchor(end: End, on_top: bool) -> QPointF:
    """Returns the point at which an arrow touches this end."""
    rect = end.rect
    inset_px = rect.width() / 2
    if not end.text:
        inset_px = min(inset_px, _INSET_PX)
    return QPointF(rect.x() + inset_px, rect.top() if on_top else rect.bottom() + 1)
