"""Everything the window can do, as data. The menus and the toolbar are built from it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QWidget

from cudaprof.gui.look import theme


@dataclass(frozen=True)
class Action:
    """Something that the user can do. A feature declares it, and a menu names it by its `id`.

    `why_not` returns the reason why the action is disabled now, or "" if it is enabled.
    An action with `checked` is a toggle, and the toggles of one `group` exclude each other.
    `title_now` returns the present title, if the title changes.
    """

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
    """The window's `QAction`s by id. Each is built from an `Action` that a part of the window declares."""

    def __init__(self, window: QWidget) -> None:
        self._window = window
        self._declared: list[Action] = []
        self._built: dict[str, QAction] = {}
        self._groups: dict[str, QActionGroup] = {}
        self._shown_reasons: dict[str, str] = {}

    def __getitem__(self, action_id: str) -> QAction:
        return self._built[action_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._built)

    def add(self, actions: Iterable[Action]) -> None:
        for action in actions:
            self._declared.append(action)
            self._built[action.id] = self._build(action)
            self._draw_icon(action)

    def refresh(self) -> None:
        """Asks every action whether it is enabled and checked now, and what its title is."""
        for action in self._declared:
            built = self._built[action.id]
            if action.title_now:
                built.setText(action.title_now())
            why_not = action.why_not()
            if self._shown_reasons.get(action.id) != why_not:
                self._shown_reasons[action.id] = why_not
                _show_reason(built, why_not)
            if action.checked:
                built.setChecked(action.checked())

    def refresh_icons(self) -> None:
        """Draws the icons again, in the colours of the present palette."""
        for action in self._declared:
            self._draw_icon(action)

    def _draw_icon(self, action: Action) -> None:
        if action.icon:
            self._built[action.id].setIcon(theme.icon(action.icon))

    def _build(self, action: Action) -> QAction:
        built = QAction(action.title, self._window, checkable=action.checked is not None)
        built.setShortcut(QKeySequence(action.shortcut))
        built.triggered.connect(lambda: action.run())
        if action.group:
            if action.group not in self._groups:
                self._groups[action.group] = QActionGroup(self._window)
            self._groups[action.group].addAction(built)
        return built


def _show_reason(built: QAction, why_not: str) -> None:
    """Enables the action, or disables it and puts the reason into its tips."""
    name = built.iconText()  # The title without its "&".
    keys = built.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    if keys:
        name += f" ({keys})"
    built.setEnabled(not why_not)
    built.setStatusTip(why_not)
    built.setToolTip(theme.tooltip(name, why_not))
