"""The tabs that choose a session's view. The plots share one, with a second row below it."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QVBoxLayout, QWidget

from cudaprof.analysis.catalogue import TABLES, TableKind
from cudaprof.gui.plots.catalogue import OVERVIEW, PLOTS, TIMELINE, PlotKind

_KINDS: tuple[PlotKind | TableKind, ...] = (OVERVIEW, TIMELINE, *TABLES)
TABS = {kind.key: kind for kind in _KINDS}
PLOT_TABS = {f"{kind.key}-plot": kind for kind in PLOTS}
VIEWS = TABS | PLOT_TABS


class SessionTabs(QWidget):
    view_wanted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._main, self._plots = (QTabBar(documentMode=True, expanding=False) for _ in range(2))
        for title in (*(kind.title for kind in TABS.values()), "Plots"):
            self._main.addTab(title)
        for kind in PLOTS:
            self._plots.addTab(kind.title.removesuffix(" Plot"))
        self._plots.setDrawBase(False)
        self.second_row = QHBoxLayout()
        self.second_row.addWidget(self._plots, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._main)
        layout.addLayout(self.second_row)
        for bar in (self._main, self._plots):
            bar.currentChanged.connect(self._on_change)

    def _on_change(self) -> None:
        keys = [*TABS, list(PLOT_TABS)[self._plots.currentIndex()]]
        self.view_wanted.emit(keys[self._main.currentIndex()])

    def show_view(self, key: str) -> None:
        with QSignalBlocker(self._main), QSignalBlocker(self._plots):
            self._main.setCurrentIndex(list(TABS).index(key) if key in TABS else len(TABS))
            if key in PLOT_TABS:
                self._plots.setCurrentIndex(list(PLOT_TABS).index(key))
        self._plots.setVisible(key in PLOT_TABS)
