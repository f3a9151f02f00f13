"""The tabs that choose a session's view."""

from collections.abc import Iterable

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QVBoxLayout, QWidget

from cudaprof.gui.session.declaration import View, ViewGroup
from cudaprof.project.model import Session

# The views of each of these groups share one tab, and have a second row of tabs below it.
SHARED_TABS = {ViewGroup.CODE: "Code", ViewGroup.PLOTS: "Plots", ViewGroup.COMPARISON: "Compare"}


class _Row(QTabBar):
    """A row of tabs. A tab's meaning is the view, or the group of views, that it stands for."""

    def __init__(self) -> None:
        super().__init__(documentMode=True, expanding=False)
        self._meanings: list[View | ViewGroup] = []

    @property
    def chosen(self) -> View | ViewGroup:
        return self._meanings[self.currentIndex()]

    def add(self, meaning: View | ViewGroup, text: str, is_visible: bool) -> None:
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
        self.main_row = _Row()
        self.group_rows: dict[ViewGroup, _Row] = {}
        self.second_row = QHBoxLayout()
        for view in views:
            if view.group in SHARED_TABS and view.group not in self.group_rows:
                has_tab = any(member.has_tab_in(session) for member in views if member.group is view.group)
                self._add_group(view.group, has_tab)
            row = self.group_rows.get(view.group, self.main_row)
            row.add(view, view.tab_text(session.terms), is_visible=view.has_tab_in(session))
        for row in (self.main_row, *self.group_rows.values()):
            row.currentChanged.connect(self._on_change)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.main_row)
        layout.addLayout(self.second_row)

    def _add_group(self, group: ViewGroup, is_visible: bool) -> None:
        self.main_row.add(group, SHARED_TABS[group], is_visible)
        row = _Row()
        row.setDrawBase(False)
        self.group_rows[group] = row
        self.second_row.addWidget(row, 1)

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
