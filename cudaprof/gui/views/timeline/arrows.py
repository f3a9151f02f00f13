"""The arrow from a launch call to its GPU work."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from cudaprof.gui.plots.surface import Surface

# An end of the arrow lies this far into its event, or in the middle of a narrower one.
_INSET_PX = 6
_LEAST_BEND_PX = 14
_LINE_PX = 1.5
# A wider line in the background's colour lies under the arrow, so that it stands out from any bar.
_HALO_PX = 3.5
_HEAD_LENGTH_PX = 8
_HEAD_HALF_WIDTH_PX = 4


def paint_arrow(surface: Surface, call: QRectF, work: QRectF, area: QRectF) -> None:
    """Paints an arrow between the bars of a call and its work.

    The arrow points up, since the devices' lanes stand above the threads'. If the call or the work lies left or right
    of the visible `area`, the arrow runs along that event's lane.
    """
    tail = QPointF(call.x() + min(call.width() / 2, _INSET_PX), call.top())
    tip = QPointF(work.x() + min(work.width() / 2, _INSET_PX), work.bottom() + 1)
    path = QPainterPath()
    if call.right() < area.left():
        corner = QPointF(tip.x(), call.center().y())
        path.moveTo(call.center())
        path.cubicTo(corner, corner, tip)
    elif work.left() > area.right():
        tip = work.center()
        corner = QPointF(tail.x(), tip.y())
        path.moveTo(tail)
        path.cubicTo(corner, corner, tip)
    else:
        bend = QPointF(0, max((tail.y() - tip.y()) / 2, _LEAST_BEND_PX))
        path.moveTo(tail)
        path.cubicTo(tail - bend, tip + bend, tip)

    painter = surface.painter
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.strokePath(path, QPen(surface.background, _HALO_PX))
    painter.strokePath(path, QPen(surface.ink, _LINE_PX))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(surface.ink)
    left_barb = tip + QPointF(-_HEAD_HALF_WIDTH_PX, _HEAD_LENGTH_PX)
    right_barb = tip + QPointF(_HEAD_HALF_WIDTH_PX, _HEAD_LENGTH_PX)
    painter.drawPolygon([tip, left_barb, right_barb])
    painter.restore()
