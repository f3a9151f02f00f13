"""The plan of breakpoints and watches. It changes at once in the window, and is stored in the background."""

from collections.abc import Callable
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from cudaprof.debugger.plan import Plan
from cudaprof.errors import CudaprofError
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import agree_to_edit
from cudaprof.project.editing import edit_plan
from cudaprof.project.file import ProjectFile

Edit = Callable[[Plan], Plan]


class PlanKeeper(QObject):
    """Holds the open project's `plan`. A plan made without a project goes into the next project, if that has none.

    The edits are stored, and not their result, so that what another window has stored meanwhile is kept.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self.plan = Plan()
        self._workspace = workspace
        self._tasks = tasks
        self._file: ProjectFile | None = None
        self._last_read = Plan()  # The plan as it was last taken from the project.
        # A file has an entry while a task is writing to it. The entry lists the edits that wait for that task to end.
        self._waiting_edits: dict[ProjectFile, list[Edit]] = {}
        workspace.changed.connect(self._follow_project)

    def edit(self, edit: Edit) -> None:
        """Applies the user's edit. The function `edit` is called again later, on another thread, on the stored plan."""
        edited = edit(self.plan)
        if edited == self.plan:
            return
        agree_to_edit(self.plan, edited)  # What the user has added needs no further consent.
        self.plan = edited
        if self._file in self._waiting_edits:
            self._waiting_edits[self._file].append(edit)
        elif self._file:
            self._start_storing(self._file, [edit])
        self.changed.emit()

    def shut_down(self) -> None:
        """Stores the edits that still wait. Call this after the background tasks have ended."""
        for file, edits in self._waiting_edits.items():
            if edits:
                with suppress(CudaprofError):  # The window is closing, and can no longer show an error.
                    _store(file, edits)
        self._waiting_edits = {}

    def _start_storing(self, file: ProjectFile, edits: list[Edit]) -> None:
        def on_done(_: object) -> None:
            if later_edits := self._waiting_edits.pop(file):
                self._start_storing(file, later_edits)

        def on_failure(why: str) -> None:
            self._tasks.failed.emit(f"Breakpoints and watches will not be kept. {why}")
            on_done(None)

        self._waiting_edits[file] = []
        self._tasks.start(self, "Saving", lambda _: _store(file, edits), on_done, on_failure, cancellable=False)

    def _follow_project(self) -> None:
        """Takes the plan from the project, if another project was opened or someone else has changed the plan."""
        file = self._workspace.file
        stored = Plan()
        if file:
            stored = self._workspace.project.debugging.placed(file.path.parent)
        is_being_written = file in self._waiting_edits  # The file then lags behind `plan`.
        if file == self._file and (stored == self._last_read or is_being_written):
            return
        previous_plan = self.plan
        had_no_project = self._file is None
        self._file = file
        self._last_read = stored
        self.plan = stored
        if had_no_project and stored == Plan():
            self.edit(lambda _: previous_plan)
        self.changed.emit()


def _store(file: ProjectFile, edits: list[Edit]) -> None:
    def apply_all(plan: Plan) -> Plan:
        for edit in edits:
            plan = edit(plan)
        return plan

    if not file.path.exists():  # Writing would bring back a project that was deleted meanwhile.
        return
    edit_plan(file, apply_all)
