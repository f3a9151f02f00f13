"""Decides which recording the live page shows, and keeps the page up to date."""

from collections.abc import Iterator
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.analysis.live.counting import KernelRate
from cudaprof.analysis.live.picture import Phase
from cudaprof.collector.control import Status
from cudaprof.collector.settings import Collector
from cudaprof.gui.dialogs import files
from cudaprof.gui.look.colours import Colours
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.recording.recorder import Recorder
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.views.live.follower import Follower, Sight
from cudaprof.gui.views.live.page import LivePage
from cudaprof.readers.spool.header import SELECTION_FILE, SPOOL_FOLDER
from cudaprof.results.units import counted
from cudaprof.sessions.opening import Source

_MOST_COMMAND_CHARACTERS = 400
_BUTTONS = ("capture-next", "stop", "open-watched", "stop-watching")
_TITLES = {
    Phase.WAITING: "Waiting for a program to use CUDA",
    Phase.STANDING_BY: "Standing by",
    Phase.ENDED: "No program is recording now",
}


class LiveCommands(QObject):
    """Shows the window's own recording, or else a folder that the user watches, or else the selected session.

    That session must be one which another process is recording. `changed` tells that `is_live` may have changed.
    """

    changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        *,
        recorder: Recorder,
        views: SessionViews,
        projects: ProjectCommands,
        preferences: Preferences,
    ) -> None:
        super().__init__(parent)
        self._dialog_parent = parent
        self._recorder = recorder
        self._views = views
        self._projects = projects
        self._preferences = preferences
        self._is_shut_down = False
        self._watched: Path | None = None
        self._follower: Follower | None = None
        self._stopped: list[Follower] = []
        self._sight: Sight | None = None
        # These are of the window's own recording.
        self._status: Status | None = None
        self._rate = KernelRate()
        self._progress_text = ""
        self._remark = ""

        recorder.started.connect(self._on_started)
        recorder.progressed.connect(self._on_progress)
        recorder.noticed.connect(self._on_notice)
        projects.opening.connect(self.stop_watching)

    def actions(self) -> Iterator[Action]:
        def why_not_watching() -> str:
            return "" if self._watched else "No folder is being watched."

        yield Action("watch-folder", "&Watch a Folder…", self._choose_folder, why_not=lambda: self._recorder.why_busy)
        yield Action("open-watched", "&Open What Is Recorded", self._open_watched, why_not=why_not_watching)
        yield Action("stop-watching", "Stop Watc&hing", self.stop_watching, why_not=why_not_watching)

    def make_page(self, actions: Actions) -> LivePage:
        self._actions = actions
        self.page = LivePage([actions[key] for key in _BUTTONS])
        return self.page

    @property
    def is_live(self) -> bool:
        return self._recorder.running or self._folder is not None

    def watch(self, folder: Path) -> None:
        """Shows a folder that `cudaprof env` has prepared, or the folder of spools in it."""
        is_prepared = (folder / SPOOL_FOLDER / SELECTION_FILE).exists() or any((folder / SPOOL_FOLDER).glob("*.spool"))
        self._watched = folder / SPOOL_FOLDER if is_prepared else folder
        self.changed.emit()

    def stop_watching(self) -> None:
        if self._watched:
            self._watched = None
            self.changed.emit()

    def refresh(self, is_shown: bool) -> None:
        """Follows the folder that is now meant. While another page hides this one, nothing is read."""
        folder = self._folder
        if folder != (self._follower.folder if self._follower else None):
            self._follow(folder)
        if self._follower:
            self._follower.is_wanted = is_shown
            self._follower.style = self._preferences.name_style
        self._show()

    def shut_down(self) -> None:
        self._is_shut_down = True
        self._follow(None)
        for follower in self._stopped:
            follower.wait()

    @property
    def _entry(self) -> Entry | None:
        """The selected run, if another process on this machine or its shared disk is recording it."""
        entry = self._views.main.entry if self._views.main and not self._views.beside else None
        settings = entry.session.settings if entry else None
        if not entry or not settings or settings.host or settings.collector is not Collector.CUPTI:
            return None
        outcomes = entry.session.outcomes_of(entry.run)
        return entry if outcomes and all(outcome.pending for outcome in outcomes) else None

    @property
    def _folder(self) -> Path | None:
        """The folder that has the spools to be shown, or the folders that have them."""
        if self._recorder.running:
            return self._status.spool if self._status and not self._status.extra_pass else None
        if self._watched:
            return self._watched
        entry = self._entry
        return entry.file.run_folder(entry.session.id, entry.run) if entry else None

    def _follow(self, folder: Path | None) -> None:
        if self._follower:
            self._follower.stop()
            self._stopped.append(self._follower)
            self._sight = None
        for ended in [follower for follower in self._stopped if follower.wait(0)]:
            self._stopped.remove(ended)
            ended.deleteLater()
        self._follower = None
        if folder and not self._is_shut_down:
            self._sight = None
            self._follower = Follower(folder, self._preferences.name_style, self)
            self._follower.seen.connect(self._on_sight)

    def _show(self) -> None:
        picture = self._sight.picture if self._sight else None
        if self._recorder.running:
            title = self._progress_text
            detail = self._remark
            buttons = ["capture-next", "stop"] if self._recorder.awaits_capture else ["stop"]
            if picture and picture.phase is Phase.STANDING_BY:
                title = _TITLES[picture.phase]
        else:
            title = "Reading what has been recorded"
            if picture:
                title = _TITLES.get(picture.phase, f"Recording: {counted(picture.kernels, 'kernel')}")
            detail = self._others_detail()
            buttons = ["open-watched", "stop-watching"] if self._watched else []
        if picture and picture.remark and not picture.gauges:
            detail = picture.remark
        self.page.say(title, detail)
        self.page.offer([self._actions[key] for key in buttons])
        self.page.show_sight(self._sight, Colours(self._preferences.colours))

    def _others_detail(self) -> str:
        if self._watched:
            return str(self._watched)
        entry = self._entry
        if not entry or not entry.session.settings:
            return ""
        if self._sight and self._sight.picture.phase is Phase.ENDED:
            return "Its recorder stores the run. If that was killed, the run is stored when the project is next opened."
        return f"Started outside this window: {entry.session.settings.command_line[:_MOST_COMMAND_CHARACTERS]}"

    def _choose_folder(self) -> None:
        for folder in files.ask_for_folder(self._dialog_parent, "Watch a Folder of cudaprof env", Path.cwd()):
            self.watch(folder)

    def _open_watched(self) -> None:
        if self._watched:
            self._projects.open_sources([Source(self._watched)])

    def _on_sight(self, sight: Sight) -> None:
        self._sight = sight
        self._show()

    def _on_started(self, command_line: str) -> None:
        self._watched = None
        self._status = None
        self._sight = None
        self._progress_text = "Starting the program"
        self._remark = command_line[:_MOST_COMMAND_CHARACTERS]

    def _on_progress(self, text: str, status: Status) -> None:
        if not self._recorder.running:
            return
        is_new_run = not self._status or (self._status.run, self._status.spool) != (status.run, status.spool)
        self._progress_text = text
        self._status = status
        if is_new_run:
            self._rate = KernelRate()
            self._sight = None
            self.changed.emit()
        is_on_host = status.spool is None and status.kernels is not None
        if is_on_host and not status.extra_pass:
            self._sight = Sight.of(self._rate.picture(status.elapsed_s, status.kernels or 0))
        self._show()

    def _on_notice(self, message: str) -> None:
        self._remark = message
        self._show()
