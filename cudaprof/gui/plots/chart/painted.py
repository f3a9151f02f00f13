"""An item of the scene that a method paints."""

import weakref
from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from cudaprof.gui.plots.surface import Surface

PaintMethod = Callable[[Surface], None]


class PaintedItem(QGraphicsItem):
    """Calls a bound method to paint the rectangle given to `cover`, in pixels of the scene.

    Qt cannot paint in nanoseconds at deep zoom, nor ten million bars in a frame, so such plots sample their data
    for each pixel. The method is held weakly, so that its figure's memory is freed at once: pyqtgraph's items
    refer to each other, and live until the garbage collector runs.
    """

    def __init__(self, paint: PaintMethod, surface_of: Callable[[QPainter], Surface], z: float) -> None:
        super().__init__()
        self._paint = weakref.WeakMethod(paint)
        self._surface_of = surface_of
        self._rect = QRectF()
        self.setZValue(z)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def cover(self, rect: QRectF) -> None:
        self.prepareGeometryChange()
        self._rect = QRectF(rect)

    def boundingRect(self) -> QRectF:
        return self._rect

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        paint = self._paint()
        # An empty clip would leave a path in an SVG that some SVG viewers warn of.
        if paint and not self._rect.isEmpty():
            painter.save()
            painter.setClipRect(self._rect, Qt.ClipOperation.IntersectClip)
            paint(self._surface_of(painter))
            painter.restore()
