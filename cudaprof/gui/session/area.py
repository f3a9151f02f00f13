"""The session that is selected in the list of sessions, and perhaps a second one beside it."""

from collections.abc import Hashable, Mapping
from enum import IntEnum

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from cudaprof.gui.session import destinations
from cudaprof.gui.session.declaration import PaneContext, View
from cudaprof.gui.session.view import Bookmark, SessionView
from cudaprof.gui.state.history import History
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace


class _Side(IntEnum):
    """A side of the splitter. Its value is its index there."""

    MAIN = 0
    BESIDE = 1


class SessionViews(QSplitter):
    """Shows up to two sessions, and passes on the signals of their `SessionView`s.

    An `Entry` is one run of a session. A `View` is the declaration of one tab, such as the timeline.
    """

    changed = Signal()
    menu_wanted = Signal(QPoint)
    source_wanted = Signal(str, object)

    def __init__(self, views: Mapping[str, View], workspace: Workspace, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=10)
        self.main: SessionView | None = None
        self.beside: SessionView | None = None
        self._views = views
        self._workspace = workspace
        self._tasks = tasks
        self._preferences = preferences
        self._beside_is_active = False
        self._bookmarks: dict[tuple[_Side, Hashable], Bookmark] = {}
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._on_focus)
        workspace.changed.connect(self._follow_workspace)

    @property
    def active(self) -> SessionView | None:
        """The view that commands apply to."""
        if self.beside and (self._beside_is_active or not self.main):
            return self.beside
        return self.main

    @property
    def in_front(self) -> SessionView | None:
        """The active view, or None while a source or a running recording is shown in its place."""
        return None if self.isHidden() else self.active

    @property
    def chosen_kernel(self) -> str | None:
        """The shown name of the kernel that is chosen in the view in front, if there is one."""
        return self.in_front.chosen_kernel if self.in_front else None

    @property
    def open_views(self) -> list[SessionView]:
        return [view for view in (self.main, self.beside) if view]

    def show_main(self, entry: Entry | None) -> None:
        """Shows a run on the left. If the run is a different one, the left becomes the active side."""
        is_same_run = self.main and entry and entry.key == self.main.entry.key
        if not is_same_run:
            self._beside_is_active = False
        self.main = self._replace(self.main, entry, _Side.MAIN)
        self._announce()

    def show_beside(self, entry: Entry | None) -> None:
        """Shows a run on the right, at first in the same view as the left. None closes that side."""
        before = self.beside
        self.beside = self._replace(self.beside, entry, _Side.BESIDE)
        if self.beside and self.beside is not before:
            self.beside.header.close_button.show()
            self.beside.header.close_button.clicked.connect(lambda: self.show_beside(None))
            self.setSizes([self.width()] * self.count())  # Qt scales these down to equal shares.
            # `current` is the left side's tab, which the other session may lack.
            if self.main and not self.main.current.why_absent(self.beside.entry.session):
                self.beside.show_tab(self.main.current.key)
        self._announce()

    def shut_down(self) -> None:
        for view in self.open_views:
            view.shut_down()

    def _replace(self, old: SessionView | None, entry: Entry | None, side: _Side) -> SessionView | None:
        """Puts a view of `entry` on this side, and returns it. The old one stays if it shows the same events."""
        peers = tuple(self._workspace.entries)
        if old and entry and entry.has_events_of(old.entry):
            old.update_entry(entry, peers)
            return old

        sizes = self.sizes()
        new = None
        if entry:
            context = PaneContext(entry, self._tasks, self._preferences)
            new = SessionView(self._views, context, peers, self._bookmark(entry, side))
        if old:
            old.close_down()
        if new:
            self.insertWidget(side, new)
            new.changed.connect(self.changed)
            new.source_wanted.connect(self.source_wanted)
            new.menu_wanted.connect(self.menu_wanted)
        if old:
            # Qt deletes the old view only later, but it must give up its place in the splitter now.
            old.setParent(self.parentWidget())
            self.setSizes(sizes)
        return new

    def _bookmark(self, entry: Entry, side: _Side) -> Bookmark:
        """Returns the tab, filter and comparison that the user left the run with on this side, or else the defaults."""
        at_start = Bookmark(visited=History(destinations.first_view(self._views, entry.session)))
        return self._bookmarks.setdefault((side, entry.key), at_start)

    def _follow_workspace(self) -> None:
        if self.main:
            main_entry = self._workspace.current(self.main.entry)
            # If the run is gone, the list of sessions selects another.
            if main_entry:
                self.show_main(main_entry)
        if self.beside:
            self.show_beside(self._workspace.current(self.beside.entry))

    def _on_focus(self, _: QWidget | None, focused: QWidget | None) -> None:
        if self.beside and focused and self.isAncestorOf(focused):
            self._beside_is_active = self.beside.isAncestorOf(focused)
            self._announce()

    def _announce(self) -> None:
        for view in self.open_views:
            view.header.show_active(view is self.active)
        self.changed.emit()
