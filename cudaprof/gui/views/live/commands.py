"""Decides which recording the live page shows, and keeps the page up to date."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.analysis.live.picture import Phase
from cudaprof.collector.settings import Collector
from cudaprof.collector.standby.mailboxes import REQUEST_FILE
from cudaprof.gui.dialogs import files
from cudaprof.gui.look.colours import Colours
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.recording.recorder import Recorder
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.gui.views.live.follower import Following, Sight
from cudaprof.gui.views.live.own_run import MOST_COMMAND_CHARACTERS, OwnRun
from cudaprof.gui.views.live.page import LivePage
from cudaprof.project.model import Session
from cudaprof.readers.spool.header import SELECTION_FILE, SPOOL_FOLDER
from cudaprof.results.units import counted
from cudaprof.sessions.opening import Source

_BUTTONS = ("capture-next", "snapshot", "stop", "open-watched", "stop-watching")
_TITLES = {
    Phase.WAITING: "Waiting for a program to use CUDA",
    Phase.STANDING_BY: "Standing by",
    Phase.ENDED: "No program is recording now",
}


class LiveCommands(QObject):
    """The live page shows the window's *own* recording, a folder that the user *watches*, or the selected session.

    That session must be one which another process is recording. `changed` tells that `is_live` may have changed.
    """

    changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        *,
        recorder: Recorder,
        workspace: Workspace,
        views: SessionViews,
        projects: ProjectCommands,
        preferences: Preferences,
    ) -> None:
        super().__init__(parent)
        self._dialog_parent = parent
        self._recorder = recorder
        self._workspace = workspace
        self._views = views
        self._projects = projects
        self._preferences = preferences
        self._own = OwnRun(recorder, workspace, self)
        self._following = Following(self)
        self._watched: Path | None = None
        self._watched_stands_by = False
        # The user may turn from a watched folder to a session, and back.
        self._shows_watched = False

        self._following.seen.connect(self._show)
        self._own.advanced.connect(self._show)
        self._own.moved.connect(self.changed)
        self._own.listed.connect(projects.session_wanted)
        recorder.started.connect(self.leave_watched)
        projects.opening.connect(self.leave_watched)
        projects.session_wanted.connect(self.leave_watched)

    def actions(self) -> Iterator[Action]:
        def why_not_watching() -> str:
            return "" if self._watched else "No folder is being watched."

        def why_no_live_view() -> str:
            return "" if self._own.session or self._watched or self._standing_sessions else "No job stands by."

        yield Action("to-live", "&Live View", self._turn_to_live, "Shift+F8", why_not=why_no_live_view)
        yield Action("watch-folder", "&Watch a Folder…", self._choose_folder, why_not=lambda: self._recorder.why_busy)
        yield Action("open-watched", "&Open What Is Recorded", self._open_watched, why_not=self._why_no_opening)
        yield Action("stop-watching", "Stop Watc&hing", self._stop_watching, why_not=why_not_watching)

    def make_page(self, actions: Actions) -> LivePage:
        self._actions = actions
        self.page = LivePage([actions[key] for key in _BUTTONS])
        return self.page

    @property
    def is_live(self) -> bool:
        return self._shows_own or self._shows_watched or self._entry is not None

    @property
    def standing_job(self) -> Session | Path | None:
        """The job that a snapshot is of: the one that is shown, or else the one that `to-live` would show."""
        if self._shows_own:
            return self._own.session
        if self._entry and not self._shows_watched:
            return self._entry.session if self._entry.session.stands_by else None
        if self._own.session:
            return self._own.session
        if self._watched:
            return self._watched if self._watched_stands_by else None
        standing = self._standing_sessions
        return standing[0] if len(standing) == 1 else None

    def watch(self, folder: Path) -> None:
        """Shows a folder that `cudaprof env` has prepared, or the folder of spools in it."""
        inner = folder / SPOOL_FOLDER
        self._watched = inner if (inner / SELECTION_FILE).exists() or any(inner.glob("*.spool")) else folder
        self._watched_stands_by = (self._watched / REQUEST_FILE).is_file()
        self._shows_watched = True
        self.changed.emit()

    def leave_watched(self) -> None:
        """Lets the selected session take the place of the watched folder."""
        if self._shows_watched:
            self._shows_watched = False
            self.changed.emit()

    def refresh(self, is_shown: bool) -> None:
        """Follows the folder that is now meant. While another page hides this one, nothing is read."""
        self._following.follow(self._folder, self._preferences.name_style, is_wanted=is_shown)
        self._show()

    def shut_down(self) -> None:
        self._following.shut_down()

    @property
    def _standing_sessions(self) -> list[Session]:
        return [session for session in self._workspace.project.sessions if session.stands_by]

    @property
    def _selected(self) -> Entry | None:
        return self._views.main.entry if self._views.main and not self._views.beside else None

    @property
    def _shows_own(self) -> bool:
        """The window's own recording hides all sessions, unless it stands by."""
        session = self._own.session
        if not session:
            return self._recorder.running
        return self._selected is not None and self._selected.session.id == session.id

    @property
    def _entry(self) -> Entry | None:
        """The selected run, if our collector is recording it where we can read that, or it stands by on a host."""
        entry = self._selected
        settings = entry.session.settings if entry else None
        if not entry or not settings or settings.collector is not Collector.CUPTI:
            return None
        if settings.host and not entry.session.stands_by:
            return None
        outcomes = entry.session.outcomes_of(entry.run)
        return entry if outcomes and all(outcome.pending for outcome in outcomes) else None

    @property
    def _folder(self) -> Path | None:
        """The folder that has the spools to be followed, or the folders that have them."""
        if self._shows_own:
            return self._own.folder
        entry = self._entry
        if entry and not self._shows_watched:
            return None if entry.session.host else entry.file.run_folder(entry.session.id, entry.run)
        return self._own.folder or self._watched

    def _show(self) -> None:
        sight = self._following.sight
        buttons = ["snapshot"] if self.standing_job else []
        if self._shows_own:
            sight = sight or self._own.sight_of_host
            title = self._own.title
            detail = self._own.remark
            buttons += ["capture-next", "stop"] if self._recorder.awaits_capture else ["stop"]
            if sight and sight.picture.phase is Phase.STANDING_BY:
                title = _TITLES[Phase.STANDING_BY]
        else:
            title, detail = self._words_for_others(sight)
            if self._shows_watched:
                buttons += ["stop-watching"] if self._watched_stands_by else ["open-watched", "stop-watching"]
        if sight and sight.picture.remark and not sight.picture.gauges:
            detail = sight.picture.remark
        self.page.say(title, detail)
        self.page.offer([self._actions[key] for key in buttons])
        self.page.show_sight(sight, Colours(self._preferences.colours))

    def _words_for_others(self, sight: Sight | None) -> tuple[str, str]:
        """Returns the title and the detail for a recording that is not the window's own."""
        title = "Reading what has been recorded"
        if sight:
            title = _TITLES.get(sight.picture.phase, f"Recording: {counted(sight.picture.kernels, 'kernel')}")
        entry = self._entry
        if self._shows_watched or not entry or not entry.session.settings:
            return title, str(self._watched or "")
        if entry.session.host:
            title = f"Standing by on {entry.session.host}"
        if sight and sight.picture.phase is Phase.ENDED:
            return title, "Its recorder stores the run. If that was killed, opening the project again stores it."
        return title, f"Started outside this window: {entry.session.settings.command_line[:MOST_COMMAND_CHARACTERS]}"

    def _why_no_opening(self) -> str:
        if not self._watched:
            return "No folder is being watched."
        if self._watched_stands_by:
            return "Its program stands by. Take a snapshot instead."
        return self._recorder.why_busy

    def _turn_to_live(self) -> None:
        if self._watched and not self._own.session:
            self.watch(self._watched)
        elif session := self._own.session or next(reversed(self._standing_sessions), None):
            self._views.show_beside(None)
            self._projects.session_wanted.emit(session.id)

    def _choose_folder(self) -> None:
        for folder in files.ask_for_folder(self._dialog_parent, "Watch a Folder of cudaprof env", Path.cwd()):
            self.watch(folder)

    def _open_watched(self) -> None:
        if self._watched:
            self._projects.open_sources([Source(self._watched)])

    def _stop_watching(self) -> None:
        self._watched = None
        self._shows_watched = False
        self.changed.emit()
