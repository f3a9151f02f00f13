"""The 32 lanes of the warp in focus, small enough for a toolbar. A click moves the debugger's focus to a lane."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from cudaprof.debugger import moves
from cudaprof.debugger.position import LANES, Lane, LaneState
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.lanes_pane import describe_lane
from cudaprof.gui.look import theme

PITCH_PX = 8  # From one lane to the next.
_GAP_PX = 2
_STRIP_HEIGHT_PX = 24
_FOCUS_HEIGHT_PX = 22
_LANE_HEIGHT_PX = 12
_DASH_HEIGHT_PX = 1


class LaneStrip(QWidget):
    """An active lane is filled, a divergent lane hollow, and an inactive lane a dash. The lane in focus is taller."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__()
        self._debugging = debugging
        self.setFixedSize(LANES * PITCH_PX, _STRIP_HEIGHT_PX)
        debugging.changed.connect(self.update)

    @property
    def _lanes(self) -> tuple[Lane, ...]:
        """The lanes of the warp in focus, or none if no warp is in focus."""
        position = self._debugging.position
        return position.lanes if position else ()

    def paintEvent(self, event: QPaintEvent) -> None:
        focus = self._debugging.focus
        lanes = self._lanes
        with QPainter(self) as painter:
            for number in range(LANES):
                state = lanes[number].state if lanes else LaneState.INACTIVE
                is_focus = focus is not None and focus.lane == number
                self._paint_lane(painter, number, state, is_focus)

    def _paint_lane(self, painter: QPainter, number: int, state: LaneState, is_focus: bool) -> None:
        height_px = _height_px(state, is_focus)
        top_px = (self.height() - height_px) // 2
        rect = QRectF(number * PITCH_PX, top_px, PITCH_PX - _GAP_PX, height_px)
        colour = self._colour(state, is_focus)
        if state is LaneState.DIVERGENT:
            painter.setPen(colour)
            painter.drawRect(rect.adjusted(0, 0, -1, -1))  # An outline is a pixel larger than its rectangle.
        else:
            painter.fillRect(rect, colour)

    def _colour(self, state: LaneState, is_focus: bool) -> QColor:
        if is_focus:
            return theme.ACCENT
        if state is LaneState.DIVERGENT:
            return theme.WARNING
        return self.palette().placeholderText().color()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._debugging.turn(moves.to_lane, int(event.position().x()) // PITCH_PX)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), theme.tooltip(self._tip_at(event.pos().x())), self)
            return True
        return super().event(event)

    def _tip_at(self, x_px: int) -> str:
        if not self._lanes:
            return "The lanes of the warp in focus."
        number = min(x_px // PITCH_PX, LANES - 1)
        return describe_lane(number, self._lanes[number], self._debugging.radix)


def _height_px(state: LaneState, is_focus: bool) -> int:
    if state is LaneState.INACTIVE:
        return _DASH_HEIGHT_PX
    return _FOCUS_HEIGHT_PX if is_focus else _LANE_HEIGHT_PX
