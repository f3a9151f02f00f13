"""The tabs that choose a session's view: one for each group of views, and below them one for each view of the group."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QHBoxLayout, QTabBar, QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.session.declaration import View, ViewGroup
from cudaprof.project.model import Session

Meaning = TypeVar("Meaning")


class TabRow(QTabBar, Generic[Meaning]):
    """A row of tabs. A tab's meaning is the view, or the group of views, that it stands for."""

    def __init__(self, is_second: bool) -> None:
        super().__init__(documentMode=True, expanding=False, drawBase=False)
        self.setProperty("pills", is_second)  # The theme gives such tabs a lighter look.
        self._meanings: list[Meaning] = []

    @property
    def chosen(self) -> Meaning:
        return self._meanings[self.currentIndex()]

    @property
    def offered(self) -> list[Meaning]:
        """The meanings of the tabs that are not hidden."""
        return [meaning for index, meaning in enumerate(self._meanings) if self.isTabVisible(index)]

    def add(self, meaning: Meaning, text: str, is_visible: bool, tip: str = "") -> None:
        self._meanings.append(meaning)
        index = self.addTab(text)
        self.setTabVisible(index, is_visible)
        self.setTabToolTip(index, theme.tooltip(tip))

    def choose(self, meaning: Meaning) -> None:
        """Makes a tab the current one. If it was hidden, it stays visible from now on."""
        index = self._meanings.index(meaning)
        self.setTabVisible(index, True)
        self.setCurrentIndex(index)

    def step(self, by: int) -> None:
        """Goes on by this many tabs, or back if `by` is negative. The first tab follows the last."""
        offered = self.offered
        self.choose(offered[(offered.index(self.chosen) + by) % len(offered)])


class SessionTabs(QObject):
    """Holds the two rows, which its owner lays out. Emits `view_wanted` with a view's key when the user turns to it.

    `second_row` is hidden while the group has a single view without a button, so that this view gets the room.
    """

    view_wanted = Signal(str)

    def __init__(self, views: Iterable[View], session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.main_row = TabRow[ViewGroup](is_second=False)
        self.second_row = QWidget()
        self._second_layout = QHBoxLayout(self.second_row)
        self._second_layout.setContentsMargins(0, 0, 0, 0)
        self._rows: dict[ViewGroup, TabRow[View]] = {}
        members: dict[ViewGroup, list[View]] = {}
        for view in views:
            members.setdefault(view.group, []).append(view)
        for group, views_of_group in members.items():
            self._add_group(group, views_of_group, session)
        self.main_row.currentChanged.connect(self._on_change)

    @property
    def views_row(self) -> TabRow[View]:
        """The tabs of the current group's views."""
        return self._rows[self.main_row.chosen]

    @property
    def has_focus(self) -> bool:
        return self.main_row.hasFocus() or self.views_row.hasFocus()

    def add_button(self, button: QWidget) -> None:
        """Puts a button at the end of the second row."""
        self._second_layout.addWidget(button)

    def show_view(self, view: View, has_button: bool) -> None:
        """Makes the view's tab the current one, without emitting `view_wanted`."""
        with QSignalBlocker(self):
            self.main_row.choose(view.group)
            self.views_row.choose(view)
        for group, row in self._rows.items():
            row.setVisible(group is view.group)
        self.second_row.setVisible(has_button or len(self.views_row.offered) > 1)

    def _add_group(self, group: ViewGroup, views: list[View], session: Session) -> None:
        row = TabRow[View](is_second=True)
        for view in views:
            row.add(view, view.tab_text(session.terms), view.has_tab_in(session), view.tab_tip)
        if row.offered:
            row.choose(row.offered[0])
        row.currentChanged.connect(self._on_change)
        self._rows[group] = row
        self._second_layout.addWidget(row, 1)
        self.main_row.add(group, group.tab_text(session.terms), bool(row.offered), group.question)

    def _on_change(self) -> None:
        self.view_wanted.emit(self.views_row.chosen.key)
