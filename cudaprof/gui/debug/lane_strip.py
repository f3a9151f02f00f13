"""The 32 lanes of the warp in focus, small enough for a toolbar. A click turns to one."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from cudaprof.debugger import moves
from cudaprof.debugger.position import LANES, Lane, LaneState
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.lanes_pane import describe
from cudaprof.gui.look import theme

PITCH = 8


class LaneStrip(QWidget):
    """An active lane is filled, a divergent one hollow, and an inactive one a dash. The one in focus is taller."""

    def __init__(self, debugging: Debugging) -> None:
        super().__init__()
        self._debugging = debugging
        self.setFixedSize(LANES * PITCH, 24)
        debugging.changed.connect(self.update)

    @property
    def _lanes(self) -> tuple[Lane, ...]:
        return self._debugging.position.lanes if self._debugging.position else ()

    def paintEvent(self, event: QPaintEvent) -> None:
        position = self._debugging.position
        with QPainter(self) as painter:
            for number, lane in enumerate(self._lanes or [Lane()] * LANES):
                is_focus = bool(position and position.focus and position.focus.lane == number)
                is_hollow = lane.state is LaneState.DIVERGENT
                colour = (
                    theme.ACCENT
                    if is_focus
                    else theme.WARNING
                    if is_hollow
                    else self.palette().placeholderText().color()
                )
                height = 1 if lane.state is LaneState.INACTIVE else 22 if is_focus else 12
                rect = QRectF(number * PITCH, (self.height() - height) // 2, PITCH - 2, height)
                painter.setPen(colour)
                painter.drawRect(rect.adjusted(0, 0, -1, -1)) if is_hollow else painter.fillRect(rect, colour)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._debugging.turn(moves.to_lane, int(event.position().x()) // PITCH)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            number, lanes = min(event.pos().x() // PITCH, LANES - 1), self._lanes
            text = (
                describe(number, lanes[number], self._debugging.radix) if lanes else "The lanes of the warp in focus."
            )
            QToolTip.showText(event.globalPos(), theme.tooltip(text), self)
            return True
        return super().event(event)
