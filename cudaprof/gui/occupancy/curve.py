"""A curve of the occupancy calculator. It imports pyqtgraph."""

from PySide6.QtCore import QEvent, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.chart import pg
from cudaprof.gui.plots.chart.chart import Chart, Layout
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Domain, Place
from cudaprof.results.units import Unit

_MARGIN_PX = 6
_DOT_PX = 10
# The axes reach a little beyond the curve, so that the dot is whole at its ends.
_SPARE_SHARE = 0.03


class Curve(QWidget):
    """The occupancy at each value of one resource, such as registers. A click or a drag picks a value.

    `points` has the percentage for each value, and `now` is the kernel's own value and percentage.
    """

    picked = Signal(int)

    def __init__(self, title: str, unit: Unit) -> None:
        super().__init__()
        self.points: dict[int, float] = {}
        self.now = (0, 0.0)
        self._title = title
        self._unit = unit
        self._chart: Chart | None = None
        self.setMinimumSize(260, 240)

    def show_points(self, points: dict[int, float], now: tuple[int, float]) -> None:
        axis_changes = not self.points or max(points) != max(self.points)
        self.points = points
        self.now = now
        if axis_changes:
            self._make_chart()
        self._update_items()

    def _make_chart(self) -> None:
        if self._chart:
            self._chart.hide()
            self._chart.deleteLater()
        spare = _SPARE_SHARE * max(self.points)
        extent = (-spare, max(self.points) + spare)
        look = Look(self.palette(), self.font())
        self._chart = Chart(look, Place(Domain(extent, least_width=1)))
        self._chart.add_x_axis(self._unit, self._title)
        self._chart.add_y_axis(Unit.PERCENT, (-100 * _SPARE_SHARE, 100 * (1 + _SPARE_SHARE)))
        self._line = pg.PlotCurveItem(pen=pg.mkPen(theme.ACCENT, width=2), antialias=True)
        self._dot = pg.ScatterPlotItem(size=_DOT_PX, brush=theme.ERROR, pen=pg.mkPen(look.background, width=1.5))
        self._chart.add_item(self._line)
        self._chart.add_item(self._dot)
        self._chart.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._chart.setParent(self)
        self._chart.show()
        self._fit_chart()

    def _update_items(self) -> None:
        # pyqtgraph takes one more edge than steps. Each step ends at its value, so a value between two rounds up.
        values = list(self.points)
        edges = [values[0], *values]
        self._line.setData(edges, list(self.points.values()), stepMode="center")
        value, percent = self.now
        self._dot.setData([min(value, values[-1])], [percent])

    def _fit_chart(self) -> None:
        if self._chart:
            self._chart.resize(self.size())
            body = QRectF(self.rect()).adjusted(_MARGIN_PX, 0, -_MARGIN_PX, -_MARGIN_PX)
            self._chart.arrange(body, Layout(right_px=_MARGIN_PX))

    def _show_in_new_look(self) -> None:
        if self._chart and self._chart.look.palette != self.palette():
            self._make_chart()
            self._update_items()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            # Qt is walking through the widgets, so none may be replaced yet.
            QTimer.singleShot(0, self, self._show_in_new_look)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_chart()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._chart:
            pointed = self._chart.value_at(event.position().x())
            self.picked.emit(min(self.points, key=lambda value: abs(value - pointed)))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
