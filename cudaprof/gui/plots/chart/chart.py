"""The scene of a plot: a view box, its axes and its items."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGraphicsItem

from cudaprof.gui.plots.chart.axis import UnitAxis
from cudaprof.gui.plots.chart.box import BoxSurround, PlotBox
from cudaprof.gui.plots.chart.painted import PaintedItem, PaintMethod
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Place, Stretch
from cudaprof.gui.plots.surface import Surface
from cudaprof.results.units import Unit
from cudaprof.trace.arrays import Times

# The y axis keeps room for a label this long: by unit, and for all other units.
_WIDEST_TICKS = {Unit.FLOPS: "0.00 GFLOP/s", Unit.PERCENT: "100%"}
_WIDEST_TICK = "0000.0 ms"
_AXIS_GAP_PX = 12
# What lies beyond the view is drawn at most this share of the view's width outside it.
_BEYOND_SHARE = 0.02


class Layer(IntEnum):
    """Z values, from back to front. The view box with its items lies between `UNDER_BOX` and `OVER_BOX`."""

    FRAME = -400
    GRID = -300
    UNDER_BOX = -200
    OVER_BOX = 100


@dataclass(frozen=True)
class Layout:
    """The room that a plot keeps free beside and above its view box, and how high the box may grow."""

    left_px: float = 0
    right_px: float = 0
    header_px: float = 0
    most_height_px: float = math.inf
    shows_x_axis: bool = True


class Chart(pg.GraphicsView):  # type: ignore[misc]
    """A widget with one view box. All rectangles and points are in the widget's pixels, which equal the scene's.

    `area` is the rectangle of the view box. `band` is `area` widened to the whole plot, so it includes row titles.
    `header` lies above `band`, and above the x axis if the axis is on top.
    `pointer` is the mouse's position, or None off the chart. `place` holds the user's zoom and scroll position.
    """

    def __init__(self, look: Look, place: Place) -> None:
        super().__init__(background=look.background)
        self.look = look
        self.place = place
        self.area = QRectF()
        self.band = QRectF()
        self.header = QRectF()
        self.pointer: QPointF | None = None
        self.x_axis: UnitAxis | None = None
        self.y_axis: UnitAxis | None = None
        self._painted_in_area: list[PaintedItem] = []
        self._painted_in_band: list[PaintedItem] = []
        self._exporting_vectors = False
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCacheMode(self.CacheModeFlag.CacheNone)
        self.box = PlotBox(place)
        self.addItem(self.box)
        self._surround = BoxSurround(self.box)
        self._surround.setZValue(Layer.FRAME)
        self.addItem(self._surround)

    def add_x_axis(self, unit: Unit, title: str = "", on_top: bool = False, logarithmic: bool = False) -> UnitAxis:
        axis = UnitAxis("top" if on_top else "bottom", unit, self.look, title, logarithmic)
        lines = 2 if title else 1
        axis.setHeight(lines * self.look.line_height + 2)
        self._add_axis(axis)
        self.x_axis = axis
        return axis

    def add_y_axis(self, unit: Unit, shown: Stretch | None = None, logarithmic: bool = False) -> UnitAxis:
        """Adds an axis on the left, fixed to the range `shown`. A plot that zooms in y leaves `shown` out."""
        axis = UnitAxis("left", unit, self.look, logarithmic=logarithmic)
        axis.setWidth(self.look.width_of(_WIDEST_TICKS.get(unit, _WIDEST_TICK)) + _AXIS_GAP_PX)
        if shown:
            self.box.setYRange(*shown, padding=0)
        self._add_axis(axis)
        self.y_axis = axis
        return axis

    def _add_axis(self, axis: UnitAxis) -> None:
        axis.setZValue(Layer.GRID)
        self.addItem(axis)
        axis.linkToView(self.box)
        axis.linkedViewChanged(self.box)

    def add_item(self, item: QGraphicsItem) -> None:
        """Adds a pyqtgraph item in the axes' coordinates. Without a y axis, y counts pixels down from the first row."""
        self.box.addItem(item, ignoreBounds=True)

    def paint_area_with(self, paint: PaintMethod, z: float = 1) -> None:
        """Has a bound method paint inside the view box. pyqtgraph's items lie at a `z` of 0."""
        item = PaintedItem(paint, self.surface_of, z)
        item.setParentItem(self.box)
        self._painted_in_area.append(item)

    def paint_band_with(self, paint: PaintMethod, layer: Layer = Layer.UNDER_BOX) -> None:
        """Has a bound method paint `band`: the titles of rows, and whatever runs across the whole plot."""
        item = PaintedItem(paint, self.surface_of, layer)
        self.addItem(item)
        self._painted_in_band.append(item)

    def surface_of(self, painter: QPainter) -> Surface:
        return Surface.on(painter, self.look, vector=self._exporting_vectors)

    def arrange(self, body: QRectF, layout: Layout) -> None:
        """Places the header, the axes and the view box within `body`."""
        self.header = QRectF(body.x(), body.y(), body.width(), layout.header_px)
        area = body.adjusted(layout.left_px, layout.header_px, -layout.right_px, 0)
        if self.y_axis:
            area.adjust(self.y_axis.fixedWidth, self.look.line_height / 2, 0, 0)
        if self.x_axis:
            self.x_axis.setVisible(layout.shows_x_axis)
            axis_px = self.x_axis.fixedHeight if layout.shows_x_axis else 0
            if self.x_axis.orientation == "top":
                area.adjust(0, axis_px, 0, 0)
            else:
                area.adjust(0, 0, 0, -axis_px)
        area.setWidth(max(area.width(), 1))
        area.setHeight(max(min(area.height(), layout.most_height_px), 1))
        self.area = area.toRect().toRectF()
        self.band = QRectF(body.x(), self.area.y(), body.width(), self.area.height())

        self.box.setGeometry(self.area)
        self._surround.setRect(QRectF(self.band.topLeft(), body.bottomRight()))
        self._place_axes()
        for item in self._painted_in_area:
            # The item is a child of the view box, but paints in the scene's coordinates.
            item.setPos(-self.area.topLeft())
            item.cover(self.area)
        for item in self._painted_in_band:
            item.cover(self.band)

    def _place_axes(self) -> None:
        area = self.area
        if self.x_axis:
            height_px = self.x_axis.fixedHeight
            y = area.y() - height_px if self.x_axis.orientation == "top" else area.bottom()
            self.x_axis.move_to(QRectF(area.x(), y, area.width(), height_px), overhang_px=self.width() - area.right())
        if self.y_axis:
            width_px = self.y_axis.fixedWidth
            self.y_axis.move_to(QRectF(area.x() - width_px, area.y(), width_px, area.height()))

    def show_scrolled_rows(self) -> None:
        """Makes y count pixels down from the first row, wherever that is scrolled to, unless there is a y axis."""
        if not self.y_axis:
            self.box.invertY()
            self.box.setYRange(self.place.scroll_px, self.place.scroll_px + self.area.height(), padding=0)

    def repaint_band(self) -> None:
        self.viewport().update(self.band.toAlignedRect())

    def render_to(self, painter: QPainter, vector: bool) -> None:
        """Paints the scene at the widget's size. For a `vector` painter it uses no images."""
        self._exporting_vectors = vector
        try:
            rect = QRectF(self.viewport().rect())
            painter.fillRect(rect, self.look.background)
            self.scene().render(painter, rect, rect)
        finally:
            self._exporting_vectors = False

    def point_of(self, x_value: float, y_value: float) -> QPointF:
        """Returns where a point of the axes' coordinates is drawn."""
        return QPointF(self.box.mapViewToScene(QPointF(x_value, y_value)))

    def values_at(self, point: QPointF) -> QPointF:
        """Returns the axes' coordinates of a point."""
        return QPointF(self.box.mapSceneToView(point))

    def x_of(self, value: float) -> float:
        """Returns a value's x in pixels, clamped to just outside the area, since Qt cannot paint very far outside."""
        beyond = _BEYOND_SHARE * self.place.width
        near_value = min(max(value, self.place.start - beyond), self.place.end + beyond)
        return self.point_of(near_value, 0).x()

    def value_at(self, x: float) -> float:
        return self.values_at(QPointF(x, 0)).x()

    def edges(self, columns: int) -> Times:
        """Cuts the view into `columns` columns, and returns their edges as integer values of the x axis.

        The edges lie on a grid that does not move with the view, so a dense plot does not shimmer as it is panned.
        """
        # Panning changes the last digits of the view's width, which must not change the grid.
        step = float(f"{self.place.width / columns:.9g}")
        first = math.floor(self.place.start / step + 0.5)
        return np.asarray(np.floor((first + np.arange(columns + 1)) * step), np.int64)
