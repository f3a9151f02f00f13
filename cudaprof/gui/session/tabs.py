"""The tabs that choose a session's view."""

from collections.abc import Iterable

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QVBoxLayout, QWidget

from cudaprof.gui.session.declaration import View, ViewGroup
from cudaprof.project.model import Session

# The views of each of these groups share one tab, and have a second row of tabs below it.
SHARED_TABS = {ViewGroup.PLOTS: "Plots", ViewGroup.COMPARISON: "Compare"}


class _Row(QTabBar):
    """A row of tabs. A tab's meaning is the view, or the group of views, that it stands for."""

    def __init__(self, views: Iterable[View], session: Session) -> None:
        super().__init__(documentMode=True, expanding=False)
        self._meanings: list[View | ViewGroup] = []
        for view in views:
            self.add(view, view.tab_text(session.terms), is_visible=view.has_tab_in(session))

    @property
    def chosen(self) -> View | ViewGroup:
        return self._meanings[self.currentIndex()]

    def add(self, meaning: View | ViewGroup, text: str, is_visible: bool = True) -> None:
        self._meanings.append(meaning)
        self.setTabVisible(self.addTab(text), is_visible)

    def choose(self, meaning: View | ViewGroup) -> None:
        """Makes a tab the current one. If it was hidden, it stays visible from now on."""
        index = self._meanings.index(meaning)
        self.setTabVisible(index, True)
        self.setCurrentIndex(index)


class SessionTabs(QWidget):
    """Emits `view_wanted` with a view's key when the user turns to it. `second_row` has room for a button."""

    view_wanted = Signal(str)

    def __init__(self, views: Iterable[View], session: Session) -> None:
        super().__init__()
        views = list(views)
        self.main_row = _Row([view for view in views if view.group not in SHARED_TABS], session)
        self.group_rows: dict[ViewGroup, _Row] = {}
        self.second_row = QHBoxLayout()
        for group, text in SHARED_TABS.items():
            self.main_row.add(group, text)
            row = _Row([view for view in views if view.group is group], session)
            row.setDrawBase(False)
            self.group_rows[group] = row
            self.second_row.addWidget(row, 1)
        for row in (self.main_row, *self.group_rows.values()):
            row.currentChanged.connect(self._on_change)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.main_row)
        layout.addLayout(self.second_row)

    def show_view(self, view: View) -> None:
        """Makes the view's tab the current one, without emitting `view_wanted`."""
        with QSignalBlocker(self):
            for group, row in self.group_rows.items():
                row.setVisible(group is view.group)
            if view.group in self.group_rows:
                self.main_row.choose(view.group)
                self.group_rows[view.group].choose(view)
            else:
                self.main_row.choose(view)

    def _on_change(self) -> None:
        chosen = self.main_row.chosen
        if isinstance(chosen, ViewGroup):
            chosen = self.group_rows[chosen].chosen
        assert isinstance(chosen, View)
        self.view_wanted.emit(chosen.key)
