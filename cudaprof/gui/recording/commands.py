"""What the Profile menu does: settings, Start and Stop."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.collector.availability import unavailable_collectors
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.dialogs.properties import DevicesDialog
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.recording.recorder import Recorder
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.hardware import driver
from cudaprof.hardware.devices import find_gpus
from cudaprof.project.consent import Request
from cudaprof.project.model import Recorded
from cudaprof.system.progress import Progress

NO_DRIVER = "Unable to load cuda library. CUDA Visual Profiler device features will be disabled."
_ELSEWHERE = "To record on another, name it as the host in Session Settings."


class ProfileCommands(QObject):
    """Knows whether a recording can start, asks for the user's consent, and starts it.

    Each `why_…` is a reason for the user, or "" if nothing is in the way.
    `why_no_device` is "" once a driver is found. The window sets `why_occupied` to a function that
    returns why another feature, such as the debugger, rules a recording out.
    """

    driver_checked = Signal()

    def __init__(self, parent: QWidget, workspace: Workspace, tasks: Tasks, projects: ProjectCommands) -> None:
        super().__init__(parent)
        self._dialog_parent = parent
        self._workspace = workspace
        self._tasks = tasks
        self._projects = projects
        self._session_name: str | None = None  # For the next recording only.
        self._unavailable: dict[Collector, str] = {}
        self.why_no_device = "Looking for the NVIDIA driver."
        self.why_occupied: Callable[[], str] = lambda: ""
        self.recorder = Recorder(tasks, self)
        self.recorder.finished.connect(self._on_finished)
        self.recorder.failed.connect(self._on_failure)
        projects.created.connect(self.edit_settings)
        tasks.start(self, "Looking for the driver", lambda _: driver.cuda_version(), self._on_driver, cancellable=False)

    def actions(self) -> Iterator[Action]:
        yield Action("settings", "Session S&ettings…", self.edit_settings, "Ctrl+,", icon="settings")
        yield Action("start", "&Start", self.start, "F5", icon="start", why_not=lambda: self.why_no_start)
        yield Action("stop", "S&top", self.recorder.stop, "Shift+F5", icon="stop", why_not=self._why_no_stop)
        yield Action("devices", "&Device Properties", self.show_devices, why_not=lambda: self.why_no_device)

    @property
    def why_no_start(self) -> str:
        return self.why_not_recorded(self._workspace.settings)

    @property
    def why_busy(self) -> str:
        return self.why_occupied() or self.recorder.why_busy

    def why_not_recorded(self, settings: Settings | None) -> str:
        """Returns why a recording with these settings cannot start now, or "" if it can."""
        # Neither recording on another host nor capturing a graphics frame needs CUDA on this machine.
        needs_no_cuda_here = settings and (settings.host or settings.frame is not None)
        if needs_no_cuda_here:
            return self.why_busy
        return self.why_no_device or self.why_busy

    def _why_no_stop(self) -> str:
        if self.recorder.running:
            return ""
        return self.why_no_device or "Nothing is being recorded."

    def _on_driver(self, version: driver.CudaVersion | None) -> None:
        if version:
            self.why_no_device = ""
            self._tasks.start(
                self, "Listing the devices", _find_unavailable_collectors, self._unavailable.update, cancellable=False
            )
        else:
            self.why_no_device = f"{NO_DRIVER} No NVIDIA driver was found on this machine. {_ELSEWHERE}"
        self.driver_checked.emit()

    def show_devices(self) -> None:
        DevicesDialog(self._dialog_parent, self._tasks).show()

    def edit_settings(self) -> None:
        workspace = self._workspace
        dialog = SettingsDialog(
            self._dialog_parent,
            workspace.settings,
            self._session_name,
            workspace.project,
            why_no_device=self.why_no_device,
            why_busy=self.why_busy,
            unavailable=self._unavailable,
        )
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        # The dialog's fields can hide part of their text. So OK counts as consent to run the new settings only if
        # the old ones had consent: `set_settings` records it, and `take_stored_settings` does not.
        was_agreed = Request(workspace.placed_settings).is_agreed

        def accepted() -> None:
            self._session_name = dialog.session_name
            if was_agreed:
                workspace.set_settings(dialog.settings)
            else:
                workspace.take_stored_settings(dialog.settings)
            if dialog.start_wanted:
                self.start()

        dialog.accepted.connect(accepted)
        dialog.open()

    def start(self) -> None:
        """Records with the present settings, or asks for some if there are none."""
        if self._workspace.settings:
            self._projects.with_project(lambda: self.record(self._workspace.settings, self._session_name))
        else:
            self.edit_settings()

    def record(self, settings: Settings | None, name: str | None = None) -> None:
        file = self._workspace.file
        if not file or not settings or self.recorder.running:
            return
        is_agreed = self.may_run("Run this program?", Request(file.placed(settings)))
        # Another recording may have started while the question was open.
        if is_agreed and not self.recorder.running:
            self.recorder.start(file, settings, name, keep_settings=settings == self._workspace.settings)

    def record_in_project(self, settings: Settings) -> None:
        """Records with the settings. If no project is open, it first asks where to save one."""
        self._projects.with_project(lambda: self.record(settings))

    def may_run(self, question: str, request: Request) -> bool:
        """Returns whether every environment variable has its value and the user consents, asking if need be."""
        try:
            if request.settings:
                request.settings.require_values()
        except CudaprofError as error:
            self._tasks.failed.emit(str(error))
            return False
        return obtain_consent(self._dialog_parent, question, request)

    def _on_finished(self, recorded: Recorded) -> None:
        self._session_name = None
        if recorded.storing_error:
            self._tasks.failed.emit(recorded.storing_error)
        self._projects.reload(recorded.session.id)

    def _on_failure(self, message: str) -> None:
        self._tasks.failed.emit(message)
        self._projects.reload()


def _find_unavailable_collectors(_: Progress) -> dict[Collector, str]:
    """Returns the collectors that cannot work on this machine, each with the reason."""
    try:
        return unavailable_collectors(find_gpus().gpus)
    except CudaprofError:  # No device is visible here, but a session's own environment may reveal one.
        return unavailable_collectors([])
