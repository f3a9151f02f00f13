"""The session settings' tab for hardware counters."""

from PySide6.QtWidgets import QLineEdit, QRadioButton, QVBoxLayout, QWidget

from cudaprof.collector.counting import USUAL_LAUNCHES, Counting, parse_counting
from cudaprof.gui.dialogs.forms import count, group, lines
from cudaprof.gui.look import theme

_SETS = {
    "": "None",
    "basic": "Basic: SM and memory throughput, achieved occupancy, DRAM traffic",
    "memory": "Memory: also cache hit rates, coalescing and bank conflicts",
    "full": "Full: also divergence, and arithmetic for the roofline",
}
_HOW = (
    "The program runs a second time for the counters, so its timings stay true. Each chosen launch is replayed several "
    "times. Kernels in CUDA graphs, and those that wait for other processes, are left out."
)


class CountersTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sets = {key: QRadioButton(title) for key, title in _SETS.items()}
        self.metrics = lines("Such as dram__bytes_read.sum, one on each line", 3)
        self.kernels, self.skip, self.take = QLineEdit(placeholderText="Any"), count(0, "None"), count(0, "All")
        what = group(
            "Read",
            *(("", button, "") for button in self.sets.values()),
            ("Further metrics", self.metrics, "By Nsight Compute's names. Each becomes a column."),
        )
        which = group(
            "Of each kernel and launch configuration",
            ("Name has the words", self.kernels, "All of them, in any case."),
            ("Skip launches", self.skip, "Leaves out the first ones."),
            ("Take launches", self.take, "Reads the counters of this many after those skipped."),
        )
        layout = QVBoxLayout(self)
        for part in (what, which, theme.label(_HOW, muted=True)):
            layout.addWidget(part)
        layout.addStretch()
        self.fill(None)

    def fill(self, counting: Counting | None) -> None:
        self.sets[next((key for key in reversed(_SETS) if counting and key in counting.counters), "")].setChecked(True)
        self.metrics.setPlainText("\n".join(counting.named_metrics if counting else ()))
        self.kernels.setText(counting.kernels if counting else "")
        self.skip.setValue(counting.skip if counting else 0)
        self.take.setValue(counting.take if counting else USUAL_LAUNCHES)

    def read(self) -> Counting | None:
        chosen = next(key for key, button in self.sets.items() if button.isChecked())
        names = f"{chosen} {self.metrics.toPlainText()}".strip()
        return parse_counting([names], self.kernels.text(), self.skip.value(), self.take.value()) if names else None
