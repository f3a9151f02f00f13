"""What the window's own recording has told of itself."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cudaprof.analysis.live.counting import KernelRate
from cudaprof.analysis.live.picture import Phase, Picture
from cudaprof.collector.control import Status
from cudaprof.gui.recording.recorder import Recorder
from cudaprof.gui.state.workspace import Workspace
from cudaprof.gui.views.live.follower import Sight
from cudaprof.project.model import Session

MOST_COMMAND_CHARACTERS = 400


class OwnRun(QObject):
    """`title` and `remark` word how far it has come. A run on a host has a `sight_of_host` and no `folder`."""

    advanced = Signal()
    # Its `folder` may be another.
    moved = Signal()
    # It stands by, and the project now lists the session with this id.
    listed = Signal(str)

    def __init__(self, recorder: Recorder, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._recorder = recorder
        self._workspace = workspace
        self._on_started("")
        recorder.started.connect(self._on_started)
        recorder.progressed.connect(self._on_progress)
        recorder.noticed.connect(self._on_notice)

    @property
    def folder(self) -> Path | None:
        """Where its spools are, unless it is an extra pass."""
        status = self._status if self._recorder.running else None
        return status.spool if status and not status.extra_pass else None

    @property
    def session(self) -> Session | None:
        """Its session, if it stands by and has been `listed`."""
        if not self._recorder.running:
            return None
        sessions = self._workspace.project.sessions
        return next((session for session in sessions if session.id == self._session_id and session.stands_by), None)

    def _on_started(self, command_line: str) -> None:
        self.title = "Starting the program"
        self.remark = command_line[:MOST_COMMAND_CHARACTERS]
        self.sight_of_host: Sight | None = None
        self._status: Status | None = None
        self._rate = KernelRate()
        self._session_id: str | None = None

    def _on_progress(self, text: str, status: Status) -> None:
        if not self._recorder.running:
            return
        is_new_run = not self._status or self._status.run != status.run
        self.title = text
        self._status = status
        if is_new_run:
            self._rate = KernelRate()
            self.sight_of_host = None
            self.moved.emit()
        if self._recorder.stands_by and not self._session_id:
            self._look_for_session(status)
        if status.spool is None and status.kernels is not None and not status.extra_pass:
            self.sight_of_host = Sight.of(self._picture_of_host(status.elapsed_s, status.kernels))
        self.advanced.emit()

    def _look_for_session(self, status: Status) -> None:
        for entry in self._workspace.project_entries:
            if entry.session.stands_by and status.log.is_relative_to(entry.file.session_folder(entry.session.id)):
                self._session_id = entry.session.id
                self.listed.emit(entry.session.id)
                self.moved.emit()

    def _picture_of_host(self, elapsed_s: float, kernels: int) -> Picture:
        settings = self.session.settings if self.session else None
        if settings and not settings.flight_recorder_s:
            return Picture(Phase.STANDING_BY, kernels)
        return self._rate.picture(elapsed_s, kernels)

    def _on_notice(self, message: str) -> None:
        self.remark = message
        self.advanced.emit()
