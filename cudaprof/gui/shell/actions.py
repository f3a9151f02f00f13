"""Everything the window can do, as data. The menus and the toolbar are built from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QWidget

from cudaprof.gui.look import theme


@dataclass(frozen=True)
class Action:
    """`why_not` gives the reason why it is disabled now, or "". Actions of one `group` exclude each other."""

    id: str
    title: str
    run: Callable[[], object]
    shortcut: str = ""
    icon: str = ""
    why_not: Callable[[], str] = lambda: ""
    checked: Callable[[], bool] | None = None
    group: str = ""
    title_now: Callable[[], str] | None = None


class Actions:
    def __init__(self, window: QWidget, actions: Iterable[Action]) -> None:
        self._built: dict[str, tuple[Action, QAction]] = {}
        self._reasons: dict[str, str] = {}
        groups: dict[str, QActionGroup] = {}
        for action in actions:
            built = QAction(action.title, window, checkable=action.checked is not None)
            built.setShortcut(QKeySequence(action.shortcut))
            built.triggered.connect(lambda _=False, run=action.run: run())
            if action.group:
                groups[action.group] = groups.get(action.group) or QActionGroup(window)
                groups[action.group].addAction(built)
            self._built[action.id] = action, built
        self.refresh_icons()

    def __getitem__(self, action_id: str) -> QAction:
        return self._built[action_id][1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._built)

    def refresh(self) -> None:
        for action, built in self._built.values():
            why_not = action.why_not()
            if action.title_now:
                built.setText(action.title_now())
            if self._reasons.get(action.id) != why_not:
                self._reasons[action.id] = why_not
                keys = built.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
                built.setEnabled(not why_not)
                built.setStatusTip(why_not)
                built.setToolTip(theme.tooltip(built.iconText() + f" ({keys})" * bool(keys), why_not))
            if action.checked:
                built.setChecked(action.checked())

    def refresh_icons(self) -> None:
        for action, built in self._built.values():
            if action.icon:
                built.setIcon(theme.icon(action.icon))
