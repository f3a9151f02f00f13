"""The occupancy calculator."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QComboBox, QDialog, QHBoxLayout, QLabel, QSpinBox, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.plots.axes import paint_frame, paint_x_axis, ticks
from cudaprof.gui.plots.surface import Surface
from cudaprof.hardware.architectures import ARCHITECTURES, KIB, find_architecture
from cudaprof.hardware.tuning import MOST_BARRIERS, MOST_REGISTERS, MOST_THREADS, Needs, curves, occupancy_text
from cudaprof.results.units import Unit

_AXES = {
    "block": ("Threads per block", Unit.COUNT),
    "registers": ("Registers per thread", Unit.COUNT),
    "shared": ("Shared memory per block", Unit.BYTES),
    "barriers": ("Barriers", Unit.COUNT),
}


class Curve(QWidget):
    """A click picks a value."""

    picked = Signal(int)

    def __init__(self, title: str, unit: Unit) -> None:
        super().__init__()
        self._title, self._unit, self._area = title, unit, QRectF()
        self.points: dict[int, float] = {}
        self.now = (0, 0.0)
        self.setMinimumSize(260, 240)

    def _at(self, value: float, percent: float) -> QPointF:
        area = self._area
        return QPointF(
            area.x() + area.width() * min(value / max(self.points), 1), area.bottom() - area.height() * percent / 100
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            surface = Surface(painter, self.palette(), self.font(), self.devicePixelRatioF())
            painter.fillRect(self.rect(), surface.background)
            area = self._area = paint_frame(
                surface, QRectF(self.rect()).adjusted(-14, 6, -14, -4), 100, Unit.PERCENT, self._title
            )
            paint_x_axis(surface, area, area.bottom() + 2, ticks(0, max(self.points), 4, self._unit))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(theme.ACCENT, 2))
            values = list(self.points)
            # A value between two steps is rounded up to the next.
            steps = zip([values[0], *values], self.points.items(), strict=False)
            painter.drawPolyline([self._at(x, percent) for before, (value, percent) in steps for x in (before, value)])
            painter.setPen(QPen(surface.background, 1.5))
            painter.setBrush(theme.ERROR)
            painter.drawEllipse(self._at(*self.now), 5, 5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.picked.emit(min(self.points, key=lambda value: abs(self._at(value, 0).x() - event.position().x())))

    mouseMoveEvent = mousePressEvent


class OccupancyDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Occupancy Calculator")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.arch, self.answer = QComboBox(), theme.label(scale=1.1)
        self.arch.addItems([each.name for each in ARCHITECTURES.values()])
        self.arch.setCurrentText("sm_90")
        self.values = {
            "block": QSpinBox(minimum=1, maximum=MOST_THREADS, value=256, singleStep=32),
            "registers": QSpinBox(minimum=0, maximum=MOST_REGISTERS, value=32),
            "shared": QSpinBox(minimum=0, maximum=1024 * KIB, singleStep=KIB, suffix=" bytes"),
            "barriers": QSpinBox(minimum=0, maximum=MOST_BARRIERS, value=1),
        }
        self.curves = {key: Curve(*axis) for key, axis in _AXES.items()}
        fields, plots = QHBoxLayout(), QHBoxLayout()
        fields.addWidget(QLabel("Architecture"))
        fields.addWidget(self.arch, 1)
        for key, box in self.values.items():
            fields.addSpacing(12)
            fields.addWidget(QLabel(_AXES[key][0]))
            fields.addWidget(box, 1)
            plots.addWidget(self.curves[key])
            box.valueChanged.connect(self._work_out)
            self.curves[key].picked.connect(box.setValue)
        layout = QVBoxLayout(self)
        layout.addLayout(fields)
        layout.addWidget(self.answer)
        layout.addLayout(plots, 1)
        self.arch.currentIndexChanged.connect(self._work_out)
        self.resize(1200, 380)
        self._work_out()

    def show_launch(
        self, arch: str, block: int | None, registers: int | None, shared: int | None, barriers: int | None = None
    ) -> None:
        """What is not known stays as it is."""
        if architecture := find_architecture(arch):
            self.arch.setCurrentText(architecture.name)
        for box, value in zip(self.values.values(), (block, registers, shared, barriers), strict=True):
            if value is not None:
                box.setValue(value)

    def _work_out(self) -> None:
        architecture = list(ARCHITECTURES.values())[self.arch.currentIndex()]
        needs = Needs(**{key: box.value() for key, box in self.values.items()})
        self.answer.setText(occupancy_text(architecture, needs))
        percent = needs.occupancy(architecture).occupancy_percent
        for key, points in curves(architecture, needs).items():
            curve = self.curves[key]
            curve.points = points
            curve.now = (self.values[key].value(), percent)
            curve.update()
