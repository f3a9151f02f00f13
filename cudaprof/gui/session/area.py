"""The session that the tree has selected, and perhaps a second one beside it."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from cudaprof.gui.session.comparison_bar import Choice
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.history import History
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.trace.filter import Filter


class SessionViews(QSplitter):
    changed = Signal()
    menu_wanted = Signal(QPoint)
    source_wanted = Signal(str, object)

    def __init__(self, workspace: Workspace, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=10)
        self._workspace, self._tasks, self._preferences = workspace, tasks, preferences
        self.main: SessionView | None = None
        self.beside: SessionView | None = None
        self._beside_is_active = False
        self._left_at: dict[object, tuple[History[Filter], History[str], Choice]] = {}
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus)
        workspace.changed.connect(self._follow_workspace)

    @property
    def active(self) -> SessionView | None:
        """The one that commands apply to."""
        return self.beside if self.beside and (self._beside_is_active or not self.main) else self.main

    @property
    def in_front(self) -> SessionView | None:
        """The active view, or None while a source or a running recording is shown in its place."""
        return None if self.isHidden() else self.active

    @property
    def chosen_kernel(self) -> str | None:
        """The shown name of the kernel that is chosen in the view in front, if there is one."""
        return self.in_front.chosen_kernel if self.in_front else None

    def show_main(self, entry: Entry | None) -> None:
        self._beside_is_active &= bool(self.main and entry and entry.key == self.main.entry.key)
        self.main = self._replace(self.main, entry, 0)
        self._announce()

    def show_beside(self, entry: Entry | None) -> None:
        """It opens on the view that the first shows."""
        before = self.beside
        self.beside = self._replace(self.beside, entry, 1)
        if self.beside and self.beside is not before:
            self.beside.header.close_button.show()
            self.beside.header.close_button.clicked.connect(lambda: self.show_beside(None))
            self.setSizes([self.width()] * self.count())
            if self.main:
                self.beside.show_tab(self.main.visited.current)
        self._announce()

    def shut_down(self) -> None:
        for view in filter(None, (self.main, self.beside)):
            view.end_replay()

    def _replace(self, old: SessionView | None, entry: Entry | None, place: int) -> SessionView | None:
        peers = tuple(self._workspace.entries)
        if old and entry and entry.has_events_of(old.entry):
            old.update_entry(entry, peers)
            return old
        if old:
            self._left_at[place, old.entry.key] = old.filter_bar.history, old.visited, old.comparison.choice
        sizes, new = self.sizes(), None
        if entry:
            new = SessionView(entry, peers, self._tasks, self._preferences, *self._left_at.get((place, entry.key), ()))
        if old:
            old.close_down()
        if new:
            self.insertWidget(place, new)
            new.changed.connect(self.changed)
            new.source_wanted.connect(self.source_wanted)
            new.menu_wanted.connect(self.menu_wanted)
        if old:
            old.setParent(self.parentWidget())
            self.setSizes(sizes)
        return new

    def _follow_workspace(self) -> None:
        if self.main and (entry := self._workspace.current(self.main.entry)):
            self.show_main(entry)
        if self.beside:
            self.show_beside(self._workspace.current(self.beside.entry))

    def _on_focus(self, _: QWidget | None, new: QWidget | None) -> None:
        if self.beside and new and self.isAncestorOf(new):
            self._beside_is_active = self.beside.isAncestorOf(new)
            self._announce()

    def _announce(self) -> None:
        for view in filter(None, (self.main, self.beside)):
            view.header.show_active(view is self.active)
        self.changed.emit()
