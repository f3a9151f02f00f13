"""Shows a picture, with zoom, a chosen pixel and the current draw's highlight."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication, QWidget

from cudaprof.errors import CudaprofError
from cudaprof.frames.pictures import Picture
from cudaprof.system.files import writing_output

MOST_ZOOM = 64
_ZOOM_STEP = 1.5
# Premultiplied ARGB: inside the draw, and along its edge, where one of black and white shows on any colour.
_TINT, _INNER_EDGE, _OUTER_EDGE = 0x40400040, 0xFFFFFFFF, 0xFF000000
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}


def image_of(picture: Picture) -> QImage:
    """Opaque, whatever the target's alpha holds."""
    layout = QImage.Format.Format_ARGB32 if picture.is_bgra else QImage.Format.Format_RGBA8888
    return QImage(picture.shown.data, *picture.size, layout).convertToFormat(QImage.Format.Format_RGB32)


def highlight_of(covered: NDArray[np.bool_]) -> QImage:
    width = max(covered.shape) // 400 + 1
    around, middle = np.pad(covered, width), slice(width, -width)
    ends = slice(-2 * width), slice(2 * width, None)
    neighbours = [around[at] for end in ends for at in ((end, middle), (middle, end))]
    pixels = covered * np.uint32(_TINT)
    pixels[covered & ~np.all(neighbours, axis=0)] = _INNER_EDGE
    pixels[~covered & np.any(neighbours, axis=0)] = _OUTER_EDGE
    return QImage(pixels.data, covered.shape[1], covered.shape[0], QImage.Format.Format_ARGB32_Premultiplied).copy()


def write_png(picture: Picture, path: Path) -> None:
    if picture.why_blank or path.suffix.lower() != ".png":
        raise CudaprofError(picture.why_blank or f"{path} must end in .png.")
    image_of(picture).save(encoded := QBuffer(), "PNG")  # type: ignore[call-overload]
    with writing_output(path) as file:
        file.write(encoded.data().data())


class PictureView(QWidget):
    pointed = Signal()
    picked = Signal()
    activated = Signal()
    zoomed = Signal()

    def __init__(self) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus, minimumWidth=200)
        self.image, self.highlight, self.why_empty = QImage(), QImage(), ""
        self.chosen: tuple[int, int] | None = None
        self.under_pointer: tuple[int, int] | None = None
        self._zoom: float | None = None
        self._centre = QPointF()
        self._pressed: tuple[QPointF, QPointF] | None = None
        self._is_dragging = False

    @property
    def scale(self) -> float:
        return self._zoom or self._fitting

    @property
    def _fitting(self) -> float:
        return min(self.width() / max(self.image.width(), 1), self.height() / max(self.image.height(), 1), MOST_ZOOM)

    @property
    def _origin(self) -> QPointF:
        centre = self._centre if self._zoom else QRectF(self.image.rect()).center()
        return QRectF(self.rect()).center() - centre * self.scale

    def point_of(self, x: float, y: float) -> QPointF:
        return self._origin + QPointF(x, y) * self.scale

    def _pixel_at(self, point: QPointF) -> tuple[int, int] | None:
        inside = (point - self._origin) / self.scale
        x, y = math.floor(inside.x()), math.floor(inside.y())
        return (x, y) if self.image.valid(x, y) else None

    def show_image(self, image: QImage, why_empty: str = "") -> None:
        if not image.isNull() and not self.image.isNull() and image.size() != self.image.size():
            self._zoom = self.chosen = self.under_pointer = None
        self.image, self.highlight, self.why_empty = image, QImage(), why_empty
        self.update()

    def show_highlight(self, highlight: QImage) -> None:
        self.highlight = highlight
        self.update()

    def zoom(self, steps: float, around: QPointF | None = None) -> None:
        """By default about the chosen pixel. Zooming out ends where the picture fits."""
        middle = QRectF(self.rect()).center()
        around = around or (self.point_of(self.chosen[0] + 0.5, self.chosen[1] + 0.5) if self.chosen else middle)
        held, scale = (around - self._origin) / self.scale, min(self.scale * _ZOOM_STEP**steps, MOST_ZOOM)
        self._zoom, self._centre = scale if scale > self._fitting else None, held + (middle - around) / scale
        self.update()
        self.zoomed.emit()

    def fit(self) -> None:
        self.zoom(-100)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom(event.angleDelta().y() / 120, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._is_dragging = (event.position(), self._centre), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed and self._zoom:
            moved = event.position() - self._pressed[0]
            self._is_dragging |= moved.manhattanLength() > QApplication.startDragDistance()
            if self._is_dragging:
                self._centre = self._pressed[1] - moved / self.scale
                self.update()
        self.under_pointer = self._pixel_at(event.position())
        self.pointed.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pressed and not self._is_dragging:
            self.choose(self._pixel_at(event.position()))
        self._pressed = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.choose(self._pixel_at(event.position()))
        self.activated.emit()

    def leaveEvent(self, event: object) -> None:
        self.under_pointer = None
        self.pointed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _ARROWS.get(Qt.Key(event.key())) if event.key() in _ARROWS else None
        x, y = self.chosen or (self.image.width() // 2, self.image.height() // 2)
        if step and self.image.valid(x + step[0], y + step[1]):
            self.under_pointer = None
            self.choose((x + step[0], y + step[1]))
        else:
            super().keyPressEvent(event)

    def choose(self, pixel: tuple[int, int] | None) -> None:
        self.chosen = pixel
        self.update()
        self.picked.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            if self.why_empty:
                painter.setPen(self.palette().text().color())
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                painter.drawText(self.rect().adjusted(16, 0, -16, 0), flags, self.why_empty)
                return
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self.scale < 1)
            for layer in (layer for layer in (self.image, self.highlight) if not layer.isNull()):
                painter.drawImage(QRectF(self._origin, layer.size().toSizeF() * self.scale), layer)
            if self.chosen:
                x, y = self.chosen
                cell = QRectF(self.point_of(x, y), self.point_of(x + 1, y + 1))
                for colour, room in (("black", 3), ("white", 2)):
                    painter.setPen(QPen(QColor(colour), 1))
                    painter.drawRect(cell.adjusted(-room, -room, room, room))
