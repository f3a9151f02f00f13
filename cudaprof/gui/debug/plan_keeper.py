"""The breakpoints and watches: they change at once in the window, and are stored in the project behind it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce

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
    """Those set without a project go into the next one that has none of its own."""

    changed = Signal()

    def __init__(self, workspace: Workspace, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._workspace, self._tasks = workspace, tasks
        self.plan, self._seen = Plan(), Plan()
        self._file: ProjectFile | None = None
        self._unstored: dict[ProjectFile, list[Edit]] = {}
        workspace.changed.connect(self._follow_project)

    def edit(self, edit: Edit) -> None:
        if (plan := edit(self.plan)) == self.plan:
            return
        agree_to_edit(self.plan, plan)
        self.plan = plan
        if file := self._file:
            is_storing = file in self._unstored
            self._unstored.setdefault(file, []).append(edit)
            if not is_storing:
                self._store(file)
        self.changed.emit()

    def _store(self, file: ProjectFile) -> None:
        edits, self._unstored[file] = self._unstored[file], []

        def stored(failure: str = "") -> None:
            if failure:
                self._tasks.failed.emit(f"Breakpoints and watches will not be kept. {failure}")
            self._store(file) if self._unstored[file] else self._unstored.pop(file)

        work = partial(_apply, file, edits)
        self._tasks.start(self, "Saving", lambda _: work(), lambda _: stored(), stored, cancellable=False)

    def shut_down(self) -> None:
        """After the tasks have ended."""
        for file, edits in self._unstored.items():
            with suppress(CudaprofError):
                if edits:
                    _apply(file, edits)
        self._unstored = {}

    def _follow_project(self) -> None:
        file, project = self._workspace.file, self._workspace.project
        stored = project.debugging.placed(file.path.parent) if file else Plan()
        if file == self._file and (stored == self._seen or file in self._unstored):
            return
        homeless = self.plan if not self._file and stored == Plan() else stored
        self._file, self._seen, self.plan = file, stored, stored
        self.edit(lambda _: homeless)
        self.changed.emit()


def _apply(file: ProjectFile, edits: list[Edit]) -> None:
    if file.path.exists():  # Or a project that was deleted meanwhile would come back.
        edit_plan(file, lambda stored: reduce(lambda plan, edit: edit(plan), edits, stored))
