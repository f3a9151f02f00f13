"""Profile > Snapshot, which stores a part of a job that stands by."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.collector.standby.signs import has_flight_recorder
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.dialogs.snapshot import SnapshotDialog
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.gui.views.live.commands import LiveCommands
from cudaprof.project.model import Session
from cudaprof.readers.spool.header import SPOOL_FOLDER
from cudaprof.sessions.snapshots import jobs
from cudaprof.system.progress import Progress

_NO_JOB = "No program stands by. Start one with Long Jobs in Session Settings, or select its session."


class SnapshotCommands(QObject):
    """Takes one snapshot at a time, and then selects it. A job is a session, or a folder of `cudaprof env`."""

    changed = Signal()

    def __init__(
        self,
        parent: QWidget,
        *,
        live: LiveCommands,
        workspace: Workspace,
        projects: ProjectCommands,
        tasks: Tasks,
        preferences: Preferences,
    ) -> None:
        super().__init__(parent)
        self._dialog_parent = parent
        self._live = live
        self._workspace = workspace
        self._projects = projects
        self._tasks = tasks
        self._preferences = preferences
        self._is_taking = False

    def actions(self) -> Iterator[Action]:
        yield Action("snapshot", "S&napshot…", self._ask, "F8", why_not=self._why_not)

    def _why_not(self) -> str:
        if self._is_taking:
            return "A snapshot is being taken."
        return "" if self._live.standing_job else _NO_JOB

    def _ask(self) -> None:
        job = self._live.standing_job
        if not job:
            return
        name = job.name if isinstance(job, Session) else _as_named(job).name
        dialog = SnapshotDialog(self._dialog_parent, name, _has_past(job), self._preferences)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def accepted() -> None:
            self._projects.with_project(partial(self._take, job, dialog.seconds, dialog.steps))

        dialog.accepted.connect(accepted)
        dialog.open()

    def _take(self, job: Session | Path, seconds: float | None, steps: int | None) -> None:
        file = self._workspace.file
        request = jobs.connection_request(job) if isinstance(job, Session) else None
        if not file:
            return
        if request and not obtain_consent(self._dialog_parent, "Connect to this host to take a snapshot?", request):
            return

        def take(progress: Progress) -> Session:
            from cudaprof.sessions.snapshots.taking import Length, take_snapshot

            if isinstance(job, Session):
                found = jobs.job_of_session(file, job, progress)
            else:
                found = jobs.job_in_folder(_as_named(job), None, progress)
            return take_snapshot(file, found, Length(seconds, steps), None, progress)

        def done(stored: Session) -> None:
            self._set_taking(False)
            if self._workspace.file == file:
                self._projects.reload(stored.id)

        def failed(message: str) -> None:
            self._set_taking(False)
            self._tasks.failed.emit(message)

        self._set_taking(True)
        self._tasks.start(self, "Taking a snapshot", take, done, failed, on_cancel=partial(self._set_taking, False))

    def _set_taking(self, is_taking: bool) -> None:
        self._is_taking = is_taking
        self.changed.emit()


def _as_named(spools: Path) -> Path:
    """Returns the folder that was given to `cudaprof env`, after which the snapshots are called."""
    return spools.parent if spools.name == SPOOL_FOLDER else spools


def _has_past(job: Session | Path) -> bool:
    if isinstance(job, Session):
        return bool(job.settings and job.settings.flight_recorder_s)
    with suppress(OSError):
        return has_flight_recorder([path.name for path in job.iterdir()])
    return False
