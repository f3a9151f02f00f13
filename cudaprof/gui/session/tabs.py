"""The tabs that choose a session's view. The plots share one, and so do a comparison's views, with a row below it."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QVBoxLayout, QWidget

from cudaprof.analysis.catalogue import FRAME_TABLES, TABLES, TableKind
from cudaprof.gui.frames.pane import FRAME, FrameKind
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.views.catalogue import PLOTS, TIMELINE
from cudaprof.gui.views.compare.changes import CHANGES, ChangesKind
from cudaprof.gui.views.compare.kinds import ALIGNED, COMPARISON
from cudaprof.gui.views.query.pane import QUERY, QueryKind
from cudaprof.gui.views.summary.kinds import OVERVIEW

ViewKind = PlotKind | TableKind | ChangesKind | QueryKind | FrameKind


def _by_key(*kinds: ViewKind, suffix: str = "") -> dict[str, ViewKind]:
    return {kind.key + suffix: kind for kind in kinds}


TABS = _by_key(OVERVIEW, TIMELINE, *TABLES, QUERY)
PLOT_TABS = _by_key(*PLOTS, suffix="-plot")
COMPARISON_TABS = _by_key(COMPARISON, *CHANGES.values(), ALIGNED)
VIEWS = TABS | PLOT_TABS | COMPARISON_TABS
FRAME_TABS = _by_key(FRAME, *FRAME_TABLES)
# The other tabs that a frame has.
_IN_FRAMES = {"overview": "Overview", "timeline": "Timeline", "api": "API Calls", "ranges": "Markers", "sql": "SQL"}
_OF_FRAMES = {"By Kernel": "By Draw", "By Family": "By Kind", "By NVTX Range": "By Marker"}
_GROUPS = {"Plots": PLOT_TABS, "Compare": COMPARISON_TABS}


class SessionTabs(QWidget):
    view_wanted = Signal(str)

    def __init__(self, is_frame: bool) -> None:
        super().__init__()
        self._titles = {key: kind.title for key, kind in (FRAME_TABS | TABS if is_frame else TABS).items()}
        self._titles |= _IN_FRAMES if is_frame else {}
        self._main = self._bar([*self._titles.values(), *_GROUPS])
        for place, key in enumerate(self._titles):
            self._main.setTabVisible(place, not is_frame or key in (*FRAME_TABS, *_IN_FRAMES))
        self.second_row = QHBoxLayout()
        self._groups = []
        for group in _GROUPS.values():
            titles = [kind.title.removesuffix(" Plot") for kind in group.values()]
            bar = self._bar([_OF_FRAMES.get(title, title) for title in titles] if is_frame else titles)
            bar.setDrawBase(False)
            self.second_row.addWidget(bar, 1)
            self._groups.append((bar, list(group)))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self._main)
        layout.addLayout(self.second_row)

    def _bar(self, titles: list[str]) -> QTabBar:
        bar = QTabBar(documentMode=True, expanding=False)
        for title in titles:
            bar.addTab(title)
        bar.currentChanged.connect(self._on_change)
        return bar

    def _on_change(self) -> None:
        keys = [*self._titles, *(own[bar.currentIndex()] for bar, own in self._groups)]
        self.view_wanted.emit(keys[self._main.currentIndex()])

    def show_view(self, key: str) -> None:
        with QSignalBlocker(self):
            if key in self._titles:
                self._main.setTabVisible(place := list(self._titles).index(key), True)
                self._main.setCurrentIndex(place)
            for place, (bar, own) in enumerate(self._groups, len(self._titles)):
                bar.setVisible(key in own)
                if key in own:
                    self._main.setCurrentIndex(place)
                    bar.setCurrentIndex(own.index(key))
