"""What the File menu does to projects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.gui.dialogs import files, questions
from cudaprof.gui.preferences import Preferences
from cudaprof.gui.tasks import Tasks
from cudaprof.gui.workspace import Entry, Workspace
from cudaprof.progress import Progress
from cudaprof.project.copying import copy_session
from cudaprof.project.file import ProjectFile
from cudaprof.project.importing import import_file
from cudaprof.project.model import Project
from cudaprof.project.recovery import read_recovered
from cudaprof.project.sample import sample_project
from cudaprof.project.source import Source

Then = Callable[[], object]


def _nothing() -> None:
    pass


class ProjectCommands(QObject):
    session_wanted = Signal(str)
    created = Signal()

    def __init__(self, window: QWidget, workspace: Workspace, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._tasks = tasks
        self._preferences = preferences

    @property
    def _folder(self) -> Path:
        return self._workspace.file.path.parent if self._workspace.file else Path.cwd()

    def new(self) -> None:
        def create() -> None:
            if path := self._ask_for_project("New Project"):
                self._change("Creating the project", lambda _: (_created(path), None), self.created.emit)

        self.after_saving(create)

    def open(self) -> None:
        self.open_sources(
            [Source(path) for path in files.ask_to_open(self._window, "Open", self._folder, files.ANY_SOURCE)]
        )

    def open_sample(self) -> None:
        self.after_saving(lambda: self._change("Opening the sample", lambda _: (sample_project(), None)))

    def open_sources(self, sources: Sequence[Source]) -> None:
        projects = [source for source in sources if source.is_project]
        if len({source.path for source in projects}) > 1:
            self._tasks.failed.emit(f"A window holds one project. Only {projects[0].path} was opened.")
        if projects:
            self.after_saving(lambda: self._open_project(projects[0]))
        for source in sources:
            if not source.is_project:
                self._open_file(source)

    def _open_project(self, source: Source) -> None:
        def work(progress: Progress) -> tuple[ProjectFile, str | None]:
            file = source.project_file(progress)
            return file, source.session_name and file.read().session(source.session_name).id

        if not source.path.exists():
            self._preferences.forget_project(source.path)
        self._change("Opening the project", work)

    def _open_file(self, source: Source) -> None:
        def work(progress: Progress) -> Entry:
            file = source.project_file(progress)
            return Entry(file, file.read().sessions[0])

        def done(entry: Entry) -> None:
            self._workspace.set_files([*self._workspace.files, entry])
            self.session_wanted.emit(entry.session.id)

        self._tasks.start(self, f"Opening {source.path.name}", work, done)

    def import_files(self) -> None:
        paths = files.ask_to_open(self._window, "Import", self._folder, files.TRACES)

        def add(path: Path, file: ProjectFile) -> None:
            self._change(f"Importing {path.name}", lambda progress: (file, import_file(file, path, None, progress).id))

        def add_all() -> None:
            assert self._workspace.file
            for path in paths:
                add(path, self._workspace.file)

        if paths:
            self.with_project(add_all)

    def save(self, then: Then = _nothing) -> None:
        """Without a project, it makes one of the settings and the opened files."""
        workspace = self._workspace
        path = workspace.file.path if workspace.file else self._ask_for_project("Save Project")
        if not path:
            return
        settings, adopted = workspace.settings, [] if workspace.file else workspace.files

        def work(progress: Progress) -> tuple[ProjectFile, str | None]:
            file = ProjectFile.named(path)
            file.change(lambda project: replace(project, settings=settings or project.settings))
            copies = [copy_session(entry.file, entry.session, file, progress) for entry in adopted]
            return file, copies[-1].id if copies else None

        def done() -> None:
            workspace.set_files([entry for entry in workspace.files if entry not in adopted])
            self._tasks.said.emit(f"Saved {path}.")
            then()

        self._change("Saving", work, done)

    def close(self) -> None:
        def forget() -> None:
            self._workspace.set_files([])
            self._workspace.show_project(None, Project())

        self.after_saving(forget)

    def reload(self, session_id: str | None = None) -> None:
        if file := self._workspace.file:
            self._change("Reading the project", lambda _: (file, session_id))

    def with_project(self, then: Then) -> None:
        then() if self._workspace.file else self.save(then)

    def after_saving(self, then: Then) -> None:
        """Asks about unsaved settings first. Cancel drops `then`."""
        if not self._workspace.modified:
            then()
            return
        choice = questions.choose(
            self._window, "Save the session settings?", "They have changed since the last save.", "Save", "Discard"
        )
        if choice == "Save":
            self.save(then)
        elif choice == "Discard":
            self._workspace.set_settings(self._workspace.saved_settings)
            then()

    def _ask_for_project(self, title: str) -> Path | None:
        """An existing project is added to, never replaced."""
        return files.ask_to_save(self._window, title, self._folder / "project.cpj", files.PROJECTS, replacing=False)

    def _change(
        self, doing: str, work: Callable[[Progress], tuple[ProjectFile, str | None]], then: Then = _nothing
    ) -> None:
        """`work` gives the project to show afterwards, and perhaps a session to select."""
        before = self._workspace.file

        def run(progress: Progress) -> tuple[ProjectFile, Project, str | None]:
            file, session_id = work(progress)
            return file, read_recovered(file, progress), session_id

        def done(result: tuple[ProjectFile, Project, str | None]) -> None:
            file, project, session_id = result
            if file == before != self._workspace.file:  # The user has since turned to another project.
                return
            self._preferences.remember_project(file.path)
            self._workspace.show_project(file, project)
            if session_id:
                self.session_wanted.emit(session_id)
            then()

        self._tasks.start(self, doing, run, done)


def _created(path: Path) -> ProjectFile:
    file = ProjectFile.named(path)
    file.change(lambda project: project)
    return file
