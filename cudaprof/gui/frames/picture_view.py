"""Shows a picture, with zoom, a chosen pixel and the current draw's highlight."""

import math
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

# A pixel of the picture, as x and y from the top left.
PixelPlace = tuple[int, int]

_LARGEST_SCALE = 64
_ZOOM_STEP = 1.5
_LEAST_WIDTH_PX = 200
_MESSAGE_MARGIN_PX = 16
_WHEEL_ANGLE_OF_ONE_NOTCH = 120
# The chosen pixel has two outlines at these distances, so that one of them shows on any colour.
_OUTLINE_DISTANCES_PX = {"black": 3, "white": 2}
_STEPS_BY_KEY: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


@dataclass
class _Press:
    """A mouse button that is held: where it went down, and which point of the picture was then in the middle."""

    position: QPointF
    centre: QPointF
    is_drag: bool = False


class PictureView(QWidget):
    """Shows an `image` under a `highlight`, or else `why_empty`. The wheel zooms, and a drag moves the picture."""

    pointed = Signal()  # `under_pointer` may have changed.
    picked = Signal()  # `chosen` may have changed.
    activated = Signal()  # The chosen pixel was double-clicked.
    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus, minimumWidth=_LEAST_WIDTH_PX)
        self.image = QImage()
        self.highlight = QImage()
        self.why_empty = ""
        self.chosen: PixelPlace | None = None
        self.under_pointer: PixelPlace | None = None
        # `_zoom` is the scale, or None while the picture is fitted to the widget.
        # While zoomed, `_centre` is the point of the picture that lies in the widget's middle.
        self._zoom: float | None = None
        self._centre = QPointF()
        self._press: _Press | None = None

    @property
    def scale(self) -> float:
        """The size on the screen of one of the picture's pixels."""
        return self._zoom or self._fitting_scale

    def point_of(self, x: float, y: float) -> QPointF:
        """Returns where in the widget a point of the picture lies."""
        return self._origin + QPointF(x, y) * self.scale

    def show_image(self, image: QImage, why_empty: str = "") -> None:
        """Shows an image without a highlight. The zoom and the chosen pixel stay, unless the size changes."""
        if not image.isNull() and not self.image.isNull() and image.size() != self.image.size():
            self._zoom = None
            self.chosen = None
            self.under_pointer = None
        self.image = image
        self.highlight = QImage()
        self.why_empty = why_empty
        self.update()

    def show_highlight(self, highlight: QImage) -> None:
        self.highlight = highlight
        self.update()

    def choose(self, pixel: PixelPlace | None) -> None:
        self.chosen = pixel
        self.update()
        self.picked.emit()

    def zoom(self, steps: float, around: QPointF | None = None) -> None:
        """Zooms about a point of the widget, by default the chosen pixel. Zooming out ends where the picture fits."""
        if around is None:
            around = self._usual_zoom_point()
        # This point of the picture stays where it is in the widget.
        held_point = self._in_picture(around)
        scale = min(self.scale * _ZOOM_STEP**steps, _LARGEST_SCALE)
        self._centre = held_point + (self._middle - around) / scale
        self._set_zoom(scale if scale > self._fitting_scale else None)

    def fit(self) -> None:
        self._set_zoom(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(event.angleDelta().y() / _WHEEL_ANGLE_OF_ONE_NOTCH, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press = _Press(event.position(), self._centre)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press and self._zoom:
            moved = event.position() - self._press.position
            if moved.manhattanLength() > QApplication.startDragDistance():
                self._press.is_drag = True
            if self._press.is_drag:
                self._centre = self._press.centre - moved / self.scale
                self.update()
        self.under_pointer = self._pixel_at(event.position())
        self.pointed.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._press and not self._press.is_drag:
            self.choose(self._pixel_at(event.position()))
        self._press = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.choose(self._pixel_at(event.position()))
        self.activated.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self.under_pointer = None
        self.pointed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if pixel := self._pixel_after_key(event.key()):
            self.under_pointer = None
            self.choose(pixel)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().alternateBase())
            if self.why_empty:
                self._paint_why_empty(painter)
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.scale < 1)
            for layer in (self.image, self.highlight):
                if not layer.isNull():
                    painter.drawImage(QRectF(self._origin, layer.size().toSizeF() * self.scale), layer)
            if self.chosen:
                self._paint_outlines(painter, *self.chosen)

    @property
    def _fitting_scale(self) -> float:
        by_width = self.width() / max(self.image.width(), 1)
        by_height = self.height() / max(self.image.height(), 1)
        return min(by_width, by_height, _LARGEST_SCALE)

    @property
    def _middle(self) -> QPointF:
        return QRectF(self.rect()).center()

    @property
    def _origin(self) -> QPointF:
        """The point of the widget at which the picture's top left corner lies."""
        centre = self._centre if self._zoom else QRectF(self.image.rect()).center()
        return self._middle - centre * self.scale

    def _in_picture(self, point: QPointF) -> QPointF:
        return (point - self._origin) / self.scale

    def _pixel_at(self, point: QPointF) -> PixelPlace | None:
        in_picture = self._in_picture(point)
        x = math.floor(in_picture.x())
        y = math.floor(in_picture.y())
        return (x, y) if self.image.valid(x, y) else None

    def _pixel_after_key(self, key: int) -> PixelPlace | None:
        """Returns the pixel that an arrow key leads to from the chosen one, or else from the middle."""
        if key not in _STEPS_BY_KEY:
            return None
        x, y = self.chosen or (self.image.width() // 2, self.image.height() // 2)
        step_x, step_y = _STEPS_BY_KEY[key]
        pixel = (x + step_x, y + step_y)
        return pixel if self.image.valid(*pixel) else None

    def _usual_zoom_point(self) -> QPointF:
        if not self.chosen:
            return self._middle
        x, y = self.chosen
        return self.point_of(x + 0.5, y + 0.5)

    def _set_zoom(self, zoom: float | None) -> None:
        self._zoom = zoom
        self.update()
        self.zoomed.emit()

    def _paint_why_empty(self, painter: QPainter) -> None:
        area = self.rect().adjusted(_MESSAGE_MARGIN_PX, 0, -_MESSAGE_MARGIN_PX, 0)
        flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
        painter.setPen(self.palette().text().color())
        painter.drawText(area, flags, self.why_empty)

    def _paint_outlines(self, painter: QPainter, x: int, y: int) -> None:
        cell = QRectF(self.point_of(x, y), self.point_of(x + 1, y + 1))
        for colour, distance_px in _OUTLINE_DISTANCES_PX.items():
            painter.setPen(QPen(QColor(colour), 1))
            painter.drawRect(cell.adjusted(-distance_px, -distance_px, distance_px, distance_px))
