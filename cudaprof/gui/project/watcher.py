"""Notices what others, such as a terminal, do to the open project."""

from PySide6.QtCore import QObject, QTimer, Signal

from cudaprof.gui.state.workspace import Workspace

POLL_MS = 700


class ProjectWatcher(QObject):
    """It polls, since no notification comes when another host writes to a shared folder."""

    changed = Signal()

    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._seen: object = None
        self.timer = QTimer(self, interval=POLL_MS)
        self.timer.timeout.connect(self._look)
        self.timer.start()

    def _look(self) -> None:
        if not (file := self._workspace.file):
            return
        try:
            status = file.path.stat()
            state: object = (file, status.st_ino, status.st_mtime_ns, status.st_size)
        except OSError:
            state = file
        if state != self._seen:
            self._seen = state
            self.changed.emit()
