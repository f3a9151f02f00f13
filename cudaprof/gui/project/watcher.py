"""Follows what other processes, such as cudaprof in a terminal, do to the open project."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.sessions.recording.recovery import read_recovered

_POLL_MS = 700


class ProjectWatcher(QObject):
    """Reads the project again when its file changes.

    It polls, since no notification comes when another host writes to a shared folder.
    `mended` carries the message of an earlier failure to read the project, so that its banner can be withdrawn.
    """

    mended = Signal(str)

    def __init__(self, workspace: Workspace, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._tasks = tasks
        self._last_fingerprint: object = None
        self._last_failure = ""
        self.timer = QTimer(self, interval=_POLL_MS)
        self.timer.timeout.connect(self._poll)
        self.timer.start()

    def _poll(self) -> None:
        file = self._workspace.file
        if not file:
            return
        fingerprint = _fingerprint(file)
        if fingerprint != self._last_fingerprint:
            self._last_fingerprint = fingerprint
            read = partial(read_recovered, file)
            done = partial(self._on_read, file)
            self._tasks.start(self, "Reading the project", read, done, self._on_failure, slot="catch up")

    def _on_read(self, file: ProjectFile, project: Project) -> None:
        self.mended.emit(self._last_failure)
        if file != self._workspace.file or project == self._workspace.project:
            return
        known_ids = {session.id for session in self._workspace.project.sessions}
        self._workspace.show_project(file, project)
        for session in project.sessions:
            if session.id not in known_ids:
                self._tasks.said.emit(f'The session "{session.name}" was added to the project.')

    def _on_failure(self, message: str) -> None:
        self.mended.emit(self._last_failure)
        self._last_failure = message
        self._tasks.failed.emit(message)


def _fingerprint(file: ProjectFile) -> object:
    """Returns a value that changes when the file is written, replaced or removed."""
    try:
        status = file.path.stat()
    except OSError:  # The read that follows reports the fault.
        return file
    return file, status.st_ino, status.st_mtime_ns, status.st_size
