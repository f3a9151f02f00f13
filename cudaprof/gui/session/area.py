"""The session that is selected in the list of sessions, and perhaps a second one beside it."""

from collections.abc import Hashable, Mapping
from enum import IntEnum

from PySide6.QtCore import QPoint, QSignalBlocker, Signal
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from cudaprof.gui.session.declaration import PaneContext, View
from cudaprof.gui.session.link import Link
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.places import Places
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace

# This many runs that the user has left keep their widgets. Earlier ones keep only their `RunPlace`.
_MOST_RESTING = 16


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
    line_wanted = Signal(str, object, object)

    def __init__(
        self, views: Mapping[str, View], workspace: Workspace, tasks: Tasks, preferences: Preferences, places: Places
    ) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=10)
        self.main: SessionView | None = None
        self.beside: SessionView | None = None
        self.is_linked = True
        self._link: Link | None = None
        self._places = places
        self._views = views
        self._workspace = workspace
        self._tasks = tasks
        self._preferences = preferences
        self._beside_is_active = False
        # The views of the runs that the user has left, by their entries' keys. The one left last comes last.
        self._resting: dict[Hashable, SessionView] = {}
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

    def prepare(self, entry: Entry) -> None:
        """Makes a resting view of a run, if there is none. Doing so ahead halves the stall when the run is shown."""
        resting = self._resting.get(entry.key)
        if not resting or not entry.has_events_of(resting.entry):
            self._discard(entry.key)
            view = self._new_view(entry)
            view.setParent(self.parentWidget())
            view.hide()
            self._resting[entry.key] = view

    def show_main(self, entry: Entry | None) -> None:
        """Shows a run on the left. If the run is a different one, the left becomes the active side."""
        is_same_run = self.main and entry and entry.key == self.main.entry.key
        if not is_same_run:
            self._beside_is_active = False
        self.main = self._replace(self.main, entry, _Side.MAIN)
        self._link_sides(leader=self.beside, follower=self.main)
        self._announce()

    def show_beside(self, entry: Entry | None) -> None:
        """Shows a run on the right. None closes that side."""
        before = self.beside
        self.beside = self._replace(self.beside, entry, _Side.BESIDE)
        if self.beside and self.beside is not before:
            self.setSizes([self.width()] * self.count())  # Qt scales these down to equal shares.
        self._link_sides(leader=self.main, follower=self.beside)
        self._announce()

    def set_linked(self, is_linked: bool) -> None:
        """Sets whether both sides follow each other. On linking, the active side leads."""
        self.is_linked = is_linked
        self._link_sides(leader=self.active, follower=self._inactive, keeps_offset=True)
        self._announce()

    def focus_other_side(self) -> None:
        if other := self._inactive:
            self._beside_is_active = other is self.beside
            other.focus_pane()
            self._announce()

    def keep_places(self) -> None:
        """Notes the user's place in the runs that are shown. Those of the others were noted when they were left."""
        # If both sides show the same run, the left one counts.
        for view in reversed(self.open_views):
            self._places.keep(view.entry, view.place)

    def shut_down(self) -> None:
        for view in (*self.open_views, *self._resting.values()):
            view.shut_down()

    @property
    def _inactive(self) -> SessionView | None:
        return self.main if self.active is self.beside else self.beside

    def _link_sides(self, leader: SessionView | None, follower: SessionView | None, keeps_offset: bool = False) -> None:
        """Makes or ends the link. Two views that are linked already stay as they are."""
        if not self.is_linked:
            self._end_link()
        elif leader and follower and not self._link:
            self._link = Link(leader, follower, keeps_offset)

    def _end_link(self) -> None:
        if self._link:
            self._link.end()
            self._link = None

    def _replace(self, old: SessionView | None, entry: Entry | None, side: _Side) -> SessionView | None:
        """Puts a view of `entry` on this side, and returns it. The old one stays if it shows the same events."""
        peers = tuple(self._workspace.entries)
        if old and entry and entry.has_events_of(old.entry):
            old.update_entry(entry, peers)
            return old

        self._end_link()
        sizes = self.sizes()
        if old:
            self._put_to_rest(old)
        if not entry:
            return None
        new = self._view_of(entry, peers)
        new.header.show_side_buttons(side is _Side.BESIDE)
        self.insertWidget(side, new)
        new.show()
        if old:
            self.setSizes(sizes)
        return new

    def _put_to_rest(self, view: SessionView) -> None:
        self._places.keep(view.entry, view.place)
        with QSignalBlocker(view):
            view.put_to_rest()
        view.setParent(self.parentWidget())  # It must give up its place in the splitter.
        self._discard(view.entry.key)
        self._resting[view.entry.key] = view
        for key in list(self._resting)[:-_MOST_RESTING]:
            self._discard(key)

    def _discard(self, key: Hashable) -> None:
        if view := self._resting.pop(key, None):
            view.shut_down()  # One that was prepared and never shown may have a frame's pane.
            view.deleteLater()

    def _view_of(self, entry: Entry, peers: tuple[Entry, ...]) -> SessionView:
        """Returns the view that the user left the run in, or else a new one at the place that was kept."""
        self.prepare(entry)
        view = self._resting.pop(entry.key)
        with QSignalBlocker(view):
            view.wake(entry, peers)
        return view

    def _new_view(self, entry: Entry) -> SessionView:
        context = PaneContext(entry, self._tasks, self._preferences)
        view = SessionView(self._views, context, self._places.of_run(entry))
        view.changed.connect(self.changed)
        view.source_wanted.connect(self.source_wanted)
        view.line_wanted.connect(self.line_wanted)
        view.menu_wanted.connect(self.menu_wanted)
        view.header.close_button.clicked.connect(lambda: self.show_beside(None))
        view.header.link_button.clicked.connect(self.set_linked)
        return view

    def _follow_workspace(self) -> None:
        if self.main:
            main_entry = self._workspace.current(self.main.entry)
            # If the run is gone, the list of sessions selects another.
            if main_entry:
                self.show_main(main_entry)
        if self.beside:
            self.show_beside(self._workspace.current(self.beside.entry))
        for key, view in list(self._resting.items()):
            if not self._workspace.current(view.entry):
                self._discard(key)

    def _on_focus(self, _: QWidget | None, focused: QWidget | None) -> None:
        if self.beside and focused and self.isAncestorOf(focused):
            self._beside_is_active = self.beside.isAncestorOf(focused)
            self._announce()

    def _announce(self) -> None:
        for view in self.open_views:
            view.header.show_active(view is self.active)
            view.header.link_button.setChecked(self.is_linked)
        self.setFocusProxy(self.active)  # type: ignore[arg-type]
        self.changed.emit()
