"""What the Profile menu does: settings, Start and Stop."""

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.project_commands import ProjectCommands
from cudaprof.gui.recorder import Recorder
from cudaprof.gui.tasks import Tasks
from cudaprof.gui.workspace import Workspace
from cudaprof.hardware import driver
from cudaprof.project.recording import Recorded

NO_DRIVER = "Unable to load cuda library. CUDA Visual Profiler device features will be disabled."


class ProfileCommands(QObject):
    driver_checked = Signal()

    def __init__(self, window: QWidget, workspace: Workspace, tasks: Tasks, projects: ProjectCommands) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._tasks = tasks
        self._projects = projects
        self._session_name: str | None = None
        self.why_no_device = "Looking for the NVIDIA driver."
        self.recorder = Recorder(tasks, self)
        self.recorder.finished.connect(self._on_finished)
        self.recorder.failed.connect(self._on_failure)
        projects.created.connect(self.edit_settings)
        tasks.start(self, "Looking for the driver", lambda _: driver.cuda_version(), self._on_driver, cancellable=False)

    @property
    def why_no_start(self) -> str:
        return self.why_no_device or ("A recording is running." if self.recorder.running else "")

    def _on_driver(self, version: driver.CudaVersion | None) -> None:
        self.why_no_device = "" if version else f"{NO_DRIVER} No NVIDIA driver was found on this machine."
        self.driver_checked.emit()

    def edit_settings(self) -> None:
        workspace = self._workspace
        dialog = SettingsDialog(
            self._window, workspace.settings, self._session_name, workspace.project, self.why_no_start
        )
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        def accepted() -> None:
            self._session_name = dialog.session_name
            workspace.set_settings(dialog.settings)
            if dialog.start_wanted:
                self.start()

        dialog.accepted.connect(accepted)
        dialog.open()

    def start(self) -> None:
        if self._workspace.settings:
            self._projects.with_project(self._record)
        else:
            self.edit_settings()

    def _record(self) -> None:
        file, settings = self._workspace.file, self._workspace.settings
        if file and settings and not self.recorder.running:
            self.recorder.start(file, settings, self._session_name)

    def _on_finished(self, recorded: Recorded) -> None:
        self._session_name = None
        if recorded.storing_error:
            self._tasks.failed.emit(recorded.storing_error)
        self._projects.reload(recorded.session.id)

    def _on_failure(self, message: str) -> None:
        self._tasks.failed.emit(message)
        self._projects.reload()
