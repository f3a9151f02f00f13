"""A figure that is a page of text and bars. It has no axes and no zoom, and so needs no pyqtgraph."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Place
from cudaprof.gui.plots.surface import Surface
from cudaprof.gui.plots.view import FigureView


@dataclass(frozen=True)
class _Spot:
    rect: QRectF
    describe: Callable[[QPointF], Hit]


class Spots:
    """The parts of a painted page that can be pointed at. Where they overlap, the one added first counts.

    Each part has a `Hit`, which holds its tooltip and what a click on it leads to.
    """

    def __init__(self) -> None:
        self._spots: list[_Spot] = []

    def add(self, rect: QRectF, hit: Hit) -> None:
        self.add_varying(rect, lambda point: hit)

    def add_lazily(self, rect: QRectF, describe: Callable[[], Hit]) -> None:
        """Adds a part whose hit is worked out when it is pointed at."""
        self.add_varying(rect, lambda point: describe())

    def add_varying(self, rect: QRectF, describe: Callable[[QPointF], Hit]) -> None:
        """Adds a part whose hit depends on where in it the pointer is."""
        self._spots.append(_Spot(QRectF(rect), describe))

    def hit_at(self, point: QPointF) -> Hit | None:
        for spot in self._spots:
            if spot.rect.contains(point):
                return spot.describe(point)
        return None


class Page(Figure):
    """A figure that paints itself from top to bottom, and scrolls if it is too long."""

    def paint_page(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the page from `first_line` down, and adds its parts to `spots`. Returns its height."""
        raise NotImplementedError


class PageView(FigureView):
    """The widget that shows a `Page`."""

    figure: Page

    def __init__(self, page: Page, look: Look, place: Place) -> None:
        super().__init__(page, look, place)
        self._spots = Spots()
        self._is_pressed = False
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setMouseTracking(True)
        self.viewport().installEventFilter(self)

    @property
    def drawing(self) -> QWidget:
        return self.viewport()

    def hit(self, point: QPointF) -> Hit | None:
        return self._spots.hit_at(point) if self.body_rect().contains(point) else None

    def refresh(self) -> None:
        # A page is laid out by painting it, so it is painted once into a single pixel.
        pixel = QImage(1, 1, QImage.Format.Format_RGB32)
        with QPainter(pixel) as painter:
            height_px = self._paint(painter, vector=False)
        self.set_overflow(height_px - self.body_rect().height())
        self.show_place()

    def show_scrolled(self) -> None:
        self.viewport().update()

    def render_to(self, painter: QPainter, vector: bool) -> None:
        self._paint(painter, vector)

    def close_down(self) -> None:
        super().close_down()
        self._spots = Spots()

    def _paint(self, painter: QPainter, vector: bool) -> float:
        """Paints what is in view, and returns the height of the whole page."""
        surface = Surface.on(painter, self.look, vector)
        painter.fillRect(self.viewport().rect(), surface.background)
        self.paint_caption(surface)
        body = self.body_rect()
        painter.setClipRect(body)
        first_line = QRectF(body.x(), body.y() - self.place.scroll_px, body.width(), surface.line_height)
        self._spots = Spots()
        return self.figure.paint_page(surface, first_line, self._spots)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            self._paint(painter, vector=False)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_pressed = True

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._is_pressed:
            self._is_pressed = False
            self.click(event.position(), event.button())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hit = self.hit(event.position())
        on_link = hit is not None and hit.link
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if on_link else Qt.CursorShape.ArrowCursor)
