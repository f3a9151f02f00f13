"""The dialog that works out a kernel's occupancy from its needs: threads, registers, shared memory and barriers."""

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QHBoxLayout, QLabel, QSpinBox, QVBoxLayout, QWidget

from cudaprof.gui.look import theme
from cudaprof.hardware.architectures import ARCHITECTURES, KIB, find_architecture
from cudaprof.hardware.tuning import MOST_BARRIERS, MOST_REGISTERS, MOST_THREADS, BlockNeeds, curves, occupancy_text
from cudaprof.results.units import Unit

_FIELD_GAP_PX = 12


@dataclass(frozen=True)
class _Axis:
    title: str
    unit: Unit


# The keys are the field names of `BlockNeeds`.
_AXES = {
    "block": _Axis("Threads per block", Unit.COUNT),
    "registers": _Axis("Registers per thread", Unit.COUNT),
    "shared": _Axis("Shared memory per block", Unit.BYTES),
    "barriers": _Axis("Barriers", Unit.COUNT),
}


class OccupancyDialog(QDialog):
    """A field and a curve for each of a kernel's needs, and the occupancy that they allow together."""

    def __init__(self, parent: QWidget) -> None:
        # This needs pyqtgraph, which start-up does without. Let `load_pyqtgraph` finish first, or the window stalls.
        from cudaprof.gui.occupancy.curve import Curve

        super().__init__(parent)
        self.setWindowTitle("Occupancy Calculator")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.answer = theme.label(scale=1.1)
        self.arch = QComboBox()
        self.arch.addItems([architecture.name for architecture in ARCHITECTURES.values()])
        self.arch.setCurrentText("sm_90")
        self.values = {
            "block": QSpinBox(minimum=1, maximum=MOST_THREADS, value=256, singleStep=32),
            "registers": QSpinBox(minimum=0, maximum=MOST_REGISTERS, value=32),
            "shared": QSpinBox(minimum=0, maximum=1024 * KIB, singleStep=KIB, suffix=" bytes"),
            "barriers": QSpinBox(minimum=0, maximum=MOST_BARRIERS, value=1),
        }
        self.curves = {need: Curve(axis.title, axis.unit) for need, axis in _AXES.items()}
        self._lay_out()

        self.arch.currentIndexChanged.connect(self._work_out)
        for need, field in self.values.items():
            field.valueChanged.connect(self._work_out)
            self.curves[need].picked.connect(field.setValue)
        self.resize(1200, 380)
        self._work_out()

    def _lay_out(self) -> None:
        fields = QHBoxLayout()
        plots = QHBoxLayout()
        fields.addWidget(QLabel("Architecture"))
        fields.addWidget(self.arch, 1)
        for need, axis in _AXES.items():
            fields.addSpacing(_FIELD_GAP_PX)
            fields.addWidget(QLabel(axis.title))
            fields.addWidget(self.values[need], 1)
            plots.addWidget(self.curves[need])
        layout = QVBoxLayout(self)
        layout.addLayout(fields)
        layout.addWidget(self.answer)
        layout.addLayout(plots, 1)

    def show_launch(
        self, arch: str, block: int | None, registers: int | None, shared: int | None, barriers: int | None = None
    ) -> None:
        """Fills in a launch's needs. A field whose value is not known stays as it is."""
        if architecture := find_architecture(arch):
            self.arch.setCurrentText(architecture.name)
        launch = {"block": block, "registers": registers, "shared": shared, "barriers": barriers}
        for need, value in launch.items():
            if value is not None:
                self.values[need].setValue(value)

    def _work_out(self) -> None:
        architecture = list(ARCHITECTURES.values())[self.arch.currentIndex()]
        needs = BlockNeeds(**{need: field.value() for need, field in self.values.items()})
        self.answer.setText(occupancy_text(architecture, needs))
        percent = needs.occupancy(architecture).occupancy_percent
        for need, points in curves(architecture, needs).items():
            self.curves[need].show_points(points, (self.values[need].value(), percent))
