"""The controls that the views of memory have in common: whose memory is shown, at which moment, and by what."""

from PySide6.QtWidgets import QComboBox, QHBoxLayout, QVBoxLayout, QWidget

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.timeline.moments import heap_key_of
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.memory_choice import MemoryChoice, Moment
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.views.memory.focus import MemoryFocus
from cudaprof.gui.views.memory.kinds import GROUPING, MEMORY_PLOT
from cudaprof.results.units import one_line


class MemoryControls(QWidget):
    """Puts itself at the start of a pane's bar, and its `summary` of the moment below that bar."""

    def __init__(self, pane: Pane, choice: MemoryChoice, preferences: Preferences) -> None:
        super().__init__()
        self.choice = choice
        self._preferences = preferences
        self.heaps = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.heaps.setToolTip(theme.tooltip("The device and the process whose memory is shown."))
        self.groupings = QComboBox()
        self.groupings.setToolTip(theme.tooltip(GROUPING.explanation))
        for value in GROUPING.choices:
            self.groupings.addItem(f"By {value}", value)
        self.to_peak = theme.button("Go to the peak", "A click in Over Time picks another moment.")
        self.summary = theme.label()
        self._lay_out(pane)
        self.show_focus(None)

        self.heaps.activated.connect(lambda: choice.pick(Moment(self.heaps.currentData())))
        self.to_peak.clicked.connect(lambda: choice.pick(Moment(self.heaps.currentData())))
        # The plot and the table share this option.
        self.groupings.activated.connect(
            lambda: preferences.set_option(MEMORY_PLOT.key, GROUPING.key, self.groupings.currentData())
        )

    def _lay_out(self, pane: Pane) -> None:
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for control in (self.heaps, self.groupings, self.to_peak):
            layout.addWidget(control)
        pane.bar.insertWidget(0, self)
        whole = pane.layout()
        assert isinstance(whole, QVBoxLayout)
        whole.insertWidget(1, self.summary)

    @property
    def grouping(self) -> MemoryGrouping:
        stored = self._preferences.option(MEMORY_PLOT.key, GROUPING.key, GROUPING.default)
        return next((grouping for grouping in MemoryGrouping if grouping == stored), MemoryGrouping.LINE)

    def show_focus(self, focus: MemoryFocus | None) -> None:
        self.groupings.setCurrentIndex(self.groupings.findData(self.grouping.value))
        self.to_peak.setEnabled(bool(focus and not focus.is_peak))
        self.summary.setText(one_line(focus.summary) if focus else "")
        self.heaps.setVisible(bool(focus))
        if focus:
            self.heaps.clear()
            for key, title in focus.heap_titles.items():
                self.heaps.addItem(title, key)
            self.heaps.setCurrentIndex(list(focus.heap_titles).index(focus.heap.key))

    def pick(self, target: Target) -> None:
        """Picks the moment of a target of the kind MEMORY."""
        self.choice.pick(Moment(heap_key_of(target), target.from_ns))
