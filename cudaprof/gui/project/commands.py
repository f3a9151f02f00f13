"""What the File menu does to projects."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.compiler.locating import is_source
from cudaprof.gui.dialogs import files, questions
from cudaprof.gui.project.watcher import ProjectWatcher
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.project.consent import Request
from cudaprof.project.copying import copy_project, copy_session, moved
from cudaprof.project.deleting import delete_project, left_behind
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.project.packing import pack, variable_names
from cudaprof.results.units import counted
from cudaprof.sessions.importing import import_file
from cudaprof.sessions.opening import Source
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.sessions.sample import sample_project
from cudaprof.system.progress import Progress

Then = Callable[[], object]
ABANDON = "Abandon the Run and Delete"
_LEAVE_VALUES_OUT = "Leave Values Out"
_INCLUDE_VALUES = "Include Values"


def _nothing() -> None:
    pass


class ProjectCommands(QObject):
    session_wanted = Signal(str)
    code_wanted = Signal(Path)
    opening = Signal()
    created = Signal()
    mended = Signal(str)
    packed = Signal(str)

    def __init__(self, window: QWidget, workspace: Workspace, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(window)
        self._window = window
        self._workspace = workspace
        self._tasks = tasks
        self._preferences = preferences
        self._complaint = ""
        self.watcher = ProjectWatcher(workspace, self)
        self.watcher.changed.connect(self._catch_up)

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

    def open_folder(self) -> None:
        self.open_sources([Source(path) for path in files.ask_for_folder(self._window, "Open Folder", self._folder)])

    def open_on_host(self) -> None:
        typed = questions.ask_text(self._window, "Open on a Host", "HOST:PATH of a trace, a project or a .cu file", "")
        if typed and typed.strip():
            self.open_sources([Source.parse(typed.strip())])

    def pack(self) -> None:
        file = self._workspace.file
        project = self._workspace.project
        path = file and files.ask_to_save(self._window, "Pack", file.path.with_suffix(".cpz"), files.PACKS)
        if not file or not path:
            return
        with_values = False
        if names := variable_names(project, project.sessions):
            question = "Put the values of the environment variables into the pack?"
            detail = f"They may be secrets: {', '.join(names)}. A session without them asks for them to run again."
            choice = questions.choose(self._window, question, detail, _LEAVE_VALUES_OUT, _INCLUDE_VALUES)
            if not choice:
                return
            with_values = choice == _INCLUDE_VALUES

        def done(contents: str) -> None:
            self.packed.emit(f"Packed into {path}. {contents}")

        work = partial(pack, file, project.sessions, path, is_whole=True, with_values=with_values)
        self._tasks.start(self._tasks, "Packing", work, done)

    def open_sample(self) -> None:
        self.opening.emit()
        self.after_saving(lambda: self._change("Opening the sample", lambda _: (sample_project(), None)))

    def open_sources(self, sources: Sequence[Source]) -> None:
        code = [source for source in sources if is_source(source.path)]
        if sources := [source for source in sources if source not in code]:
            self.opening.emit()
        for source in code:
            self._tasks.start(
                self, f"Opening {source}", source.code, self.code_wanted.emit
            ) if source.host else self.code_wanted.emit(source.path)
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
        def work(progress: Progress) -> tuple[list[Entry], str]:
            file = source.project_file(progress)
            project = file.read()
            shown = project.sessions[-1] if source.session_name is None else project.session(source.session_name)
            return [Entry(file, session) for session in project.sessions], shown.id

        def done(opened: tuple[list[Entry], str]) -> None:
            self._workspace.set_files([*self._workspace.files, *opened[0]])
            self.session_wanted.emit(opened[1])

        self._tasks.start(self, f"Opening {source.path.name}", work, done)

    def import_files(self, paths: Sequence[Path] = ()) -> None:
        paths = paths or files.ask_to_open(self._window, "Import", self._folder, files.TRACES)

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
        was_agreed = Request(workspace.placed_settings).is_agreed

        def work(progress: Progress) -> tuple[ProjectFile, str | None]:
            file = ProjectFile.named(path)
            if settings and was_agreed:  # Their folder counts from the project's from here on.
                Request(file.placed(settings)).agree()
            file.change(lambda project: replace(project, settings=settings or project.settings))
            copies = [copy_session(entry.file, entry.session, file, progress) for entry in adopted]
            return file, copies[-1].id if copies else None

        def done() -> None:
            workspace.set_files([entry for entry in workspace.files if entry not in adopted])
            self._tasks.said.emit(f"Saved {ProjectFile.named(path).path}.")
            then()

        self._change("Saving", work, done)

    def save_as(self, shown: str | None = None) -> None:
        """`shown` names the session to turn to in the copy."""
        source, settings = self._workspace.file, self._workspace.settings
        if not source:
            self.save()
        elif path := self._ask_for_project("Save Project As"):

            def work(progress: Progress) -> tuple[ProjectFile, str | None]:
                copy_project(source, file := ProjectFile.named(path), progress)
                copy = file.change(lambda project: replace(project, settings=moved(settings, source, file)))
                return file, next((session.id for session in copy.sessions if session.name == shown), None)

            self._change("Copying the project", work, lambda: self._tasks.said.emit("The window now shows the copy."))

    def delete(self) -> None:
        file, sessions = self._workspace.file, counted(len(self._workspace.project.sessions), "session")
        assert file
        detail = f"{file.path} and its {sessions} are removed for good. Programs and imported files stay."
        unfetched = left_behind(self._workspace.project.sessions)
        button = ABANDON if unfetched else "Delete"
        if not questions.choose(self._window, "Delete this project?", detail + unfetched, button):
            return

        def done(kept: Path | None) -> None:
            self.watcher.timer.start()
            self._preferences.forget_project(file.path)
            if self._workspace.file == file:
                self._workspace.show_project(None, Project())
            self._tasks.said.emit(f"Deleted {file.path}." + f" {kept} was kept: it may hold other files." * bool(kept))

        def failed(message: str) -> None:
            self.watcher.timer.start()
            self._tasks.failed.emit(message)

        self.watcher.timer.stop()
        self._tasks.abandon(self)
        abandon = button == ABANDON
        self._tasks.start(self, "Deleting", lambda _: delete_project(file, abandon), done, failed, cancellable=False)

    def edit(self, doing: str, work: Callable[[ProjectFile], object]) -> None:
        if file := self._workspace.file:

            def run(_: Progress) -> tuple[ProjectFile, None]:
                work(file)
                return file, None

            self._change(doing, run)

    def _catch_up(self) -> None:
        file = self._workspace.file
        assert file

        def failed(message: str) -> None:
            self.mended.emit(self._complaint)
            self._complaint = message
            self._tasks.failed.emit(message)

        def done(project: Project) -> None:
            self.mended.emit(self._complaint)
            if file == self._workspace.file and project != self._workspace.project:
                known = {session.id for session in self._workspace.project.sessions}
                self._workspace.show_project(file, project)
                for session in (session for session in project.sessions if session.id not in known):
                    self._tasks.said.emit(f'The session "{session.name}" was added to the project.')

        self._tasks.start(self, "Reading the project", partial(read_recovered, file), done, failed, slot="catch up")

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
            self._workspace.take_stored_settings(self._workspace.saved_settings)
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
