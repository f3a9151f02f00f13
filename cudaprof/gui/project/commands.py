"""What the File menu does to projects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.compiler.locating import is_editable
from cudaprof.gui.dialogs import files, questions
from cudaprof.gui.project.ordering import Then, in_name_order, in_turn, nothing
from cudaprof.gui.project.watcher import ProjectWatcher
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.project.consent import Request
from cudaprof.project.copying import copy_project, copy_session, moved
from cudaprof.project.deleting import delete_project, left_behind
from cudaprof.project.editing import move_session
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.project.packing import pack, variable_names
from cudaprof.results.units import counted
from cudaprof.sessions.opening import Source
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.sessions.sample import sample_project
from cudaprof.system.progress import Progress

T = TypeVar("T")
ABANDON = "Abandon the Run and Delete"
_LEAVE_VALUES_OUT = "Leave Values Out"
_INCLUDE_VALUES = "Include Values"
_SAVE = "Save"
_DISCARD = "Discard"


@dataclass(frozen=True)
class _Destination:
    """The project that the window shows after a change, and the session that it selects, if any."""

    file: ProjectFile
    session_id: str | None = None


@dataclass(frozen=True)
class _OpenedTrace:
    """The sessions of a trace file, and the id of the one to select."""

    entries: list[Entry]
    shown_id: str


class ProjectCommands(QObject):
    """Opens, saves and changes projects. The work runs off the UI thread, and ends in a change of the workspace.

    The workspace is what the window has open: `file` is the project's file, and `files` are the sessions of trace
    files opened beside it. A `Source` is any path that can be opened, whether a project, a trace or source code.
    """

    # The session with this id is to be selected.
    session_wanted = Signal(str)
    # This source file is to be opened in the editor.
    code_wanted = Signal(Path)
    # A project or a trace is about to be opened.
    opening = Signal()
    # Another project has been read, and is soon to be shown. This has its file, the project, and any wanted session.
    arriving = Signal(object, object, object)
    # The workspace is about to take this other project, or None.
    switching = Signal(object)
    # This project is gone.
    deleted = Signal(object)
    # A new project is open, and has no settings yet.
    created = Signal()
    # The project was packed into one file. The message says what that file holds.
    packed = Signal(str)

    def __init__(self, parent: QWidget, workspace: Workspace, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(parent)
        self._dialog_parent = parent
        self._workspace = workspace
        self._tasks = tasks
        self._preferences = preferences
        self.watcher = ProjectWatcher(workspace, tasks, self)

    @property
    def _folder(self) -> Path:
        return self._workspace.file.path.parent if self._workspace.file else Path.cwd()

    def new(self) -> None:
        def create() -> None:
            if path := self._ask_for_project("New Project"):
                self._change("Creating the project", lambda _: _Destination(_create(path)), self.created.emit)

        self.after_saving(create)

    def open(self) -> None:
        paths = files.ask_to_open(self._dialog_parent, "Open", self._folder, files.ANY_SOURCE)
        self.open_sources([Source(path) for path in in_name_order(paths)])

    def open_folder(self) -> None:
        paths = files.ask_for_folder(self._dialog_parent, "Open Folder", self._folder)
        self.open_sources([Source(path) for path in paths])

    def open_on_host(self) -> None:
        prompt = "HOST:PATH of a trace, a project or a .cu file"
        typed = questions.ask_text(self._dialog_parent, "Open on a Host", prompt, "")
        if typed and typed.strip():
            self.open_sources([Source.parse(typed.strip())])

    def open_sample(self) -> None:
        self.opening.emit()
        self.after_saving(lambda: self._change("Opening the sample", lambda _: _Destination(sample_project())))

    def open_sources(self, sources: Sequence[Source]) -> None:
        """Opens any mix of source code, trace files and one project. The traces are listed in the order given."""
        code = [source for source in sources if is_editable(source.path)]
        projects = [source for source in sources if source not in code and source.is_project]
        traces = [source for source in sources if source not in code and not source.is_project]
        if projects or traces:
            self.opening.emit()
        for source in code:
            self._open_code(source)
        if len({source.path for source in projects}) > 1:
            self._tasks.failed.emit(f"A window holds one project. Only {projects[0].path} was opened.")
        steps = [partial(self._open_trace, source) for source in traces]
        if projects:
            self.after_saving(lambda: in_turn([partial(self._open_project, projects[0]), *steps]))
        else:
            in_turn(steps)

    def open_recent(self, source: str) -> None:
        self.open_sources([Source.parse(source)])

    def reopen_traces(self, paths: Sequence[Path], then: Then) -> None:
        """Lists the traces that were open beside the project, without selecting any. Then it calls `then`."""
        in_turn([partial(self._reopen_trace, self._workspace.file, path) for path in paths], then)

    def _open_code(self, source: Source) -> None:
        if source.host:
            self._tasks.start(self, f"Opening {source}", source.editable_path, self.code_wanted.emit)
        else:
            self.code_wanted.emit(source.path)

    def _open_project(self, source: Source, afterwards: Then) -> None:
        def work(progress: Progress) -> _Destination:
            file = source.project_file(progress)
            if not source.session_name:
                return _Destination(file)
            return _Destination(file, file.read().session(source.session_name).id)

        self._forget_if_gone(source)
        self._change("Opening the project", work, afterwards, after_failure=afterwards)

    def _open_trace(self, source: Source, afterwards: Then) -> None:
        """Lists the file's sessions beside the project, and selects the one that is named or else the last."""

        def done(opened: _OpenedTrace) -> None:
            self._preferences.remember_source(_recent_name(source))
            self._workspace.set_files([*self._workspace.files, *opened.entries])
            self.session_wanted.emit(opened.shown_id)
            afterwards()

        self._forget_if_gone(source)
        self._start(f"Opening {source.path.name}", partial(_read_trace, source), done, afterwards)

    def _reopen_trace(self, beside: ProjectFile | None, path: Path, afterwards: Then) -> None:
        def done(opened: _OpenedTrace) -> None:
            if self._workspace.file == beside:  # Otherwise the user has left the project meanwhile.
                self._workspace.set_files([*self._workspace.files, *opened.entries])
            afterwards()

        def failed(message: str) -> None:
            self._tasks.said.emit(f"{path.name} was open beside this project, but is left out. {message}")
            afterwards()

        self._tasks.start(self, f"Opening {path.name}", partial(_read_trace, Source(path)), done, failed)

    def _forget_if_gone(self, source: Source) -> None:
        if not source.host and not source.path.exists():
            self._preferences.forget_source(_recent_name(source))

    def import_files(self, paths: Sequence[Path] = ()) -> None:
        """Imports traces into the project, in the order of their names. Without `paths`, it asks for them."""
        paths = paths or files.ask_to_open(self._dialog_parent, "Import", self._folder, files.TRACES)

        def import_all() -> None:
            assert self._workspace.file
            in_turn([partial(self._import_one, self._workspace.file, path) for path in in_name_order(paths)])

        if paths:
            self.with_project(import_all)

    def _import_one(self, file: ProjectFile, path: Path, afterwards: Then) -> None:
        def done(session_id: str) -> None:
            # A project that the user has left meanwhile gets its sessions all the same, but is not opened again.
            if self._workspace.file == file:
                self.reload(session_id, afterwards)
            else:
                afterwards()

        self._start(f"Importing {path.name}", partial(_import, file, path), done, afterwards)

    def move(self, entry: Entry, index: int) -> None:
        """Gives a session this index among those of the project, or among the opened files."""
        if entry.file == self._workspace.file:
            self.edit("Moving the session", lambda file: move_session(file, entry.session.id, index))
        else:
            moved_entries = [other for other in self._workspace.files if other.session_key == entry.session_key]
            others = [other for other in self._workspace.files if other not in moved_entries]
            self._workspace.set_files([*others[:index], *moved_entries, *others[index:]])

    def save(self, then: Then = nothing) -> None:
        """Saves the settings, and calls `then`. With no project open, it makes one and copies the opened files in."""
        workspace = self._workspace
        if workspace.file:
            path: Path | None = workspace.file.path
            files_to_copy = []
        else:
            path = self._ask_for_project("Save Project")
            files_to_copy = workspace.files
        if not path:
            return
        settings = workspace.settings
        was_agreed = Request(workspace.placed_settings).is_agreed

        def work(progress: Progress) -> _Destination:
            file = ProjectFile.named(path)
            # The user's consent to run the settings includes their working folder. That folder is now relative
            # to the project's folder, so the consent is recorded again.
            if settings and was_agreed:
                Request(file.placed(settings)).agree()
            file.change(lambda project: replace(project, settings=settings or project.settings))
            copies = [copy_session(entry.file, entry.session, file, progress) for entry in files_to_copy]
            return _Destination(file, copies[-1].id if copies else None)

        def done() -> None:
            workspace.set_files([entry for entry in workspace.files if entry not in files_to_copy])
            self._tasks.said.emit(f"Saved {ProjectFile.named(path).path}.")
            then()

        self._change("Saving", work, done)

    def save_as(self, session_name: str | None = None) -> None:
        """Copies the project and turns to the copy, in which the session of that name is selected."""
        original = self._workspace.file
        settings = self._workspace.settings
        if not original:
            self.save()
            return
        path = self._ask_for_project("Save Project As")
        if not path:
            return

        def work(progress: Progress) -> _Destination:
            file = ProjectFile.named(path)
            copy_project(original, file, progress)
            copy = file.change(lambda project: replace(project, settings=moved(settings, original, file)))
            for session in copy.sessions:
                if session.name == session_name:
                    return _Destination(file, session.id)
            return _Destination(file)

        self._change("Copying the project", work, lambda: self._tasks.said.emit("The window now shows the copy."))

    def pack(self) -> None:
        file = self._workspace.file
        project = self._workspace.project
        if not file:
            return
        path = files.ask_to_save(self._dialog_parent, "Pack", file.path.with_suffix(".cpz"), files.PACKS)
        if not path:
            return
        with_values = False
        if names := variable_names(project, project.sessions):
            question = "Put the values of the environment variables into the pack?"
            detail = f"They may be secrets: {', '.join(names)}. A session without them asks for them to run again."
            choice = questions.choose(self._dialog_parent, question, detail, _LEAVE_VALUES_OUT, _INCLUDE_VALUES)
            if not choice:
                return
            with_values = choice == _INCLUDE_VALUES

        def done(contents: str) -> None:
            self.packed.emit(f"Packed into {path}. {contents}")

        work = partial(pack, file, project.sessions, path, is_whole=True, with_values=with_values)
        # The task's owner is `Tasks` itself, as in `Tasks.start_job`, so that `abandon(self)` does not drop it.
        self._tasks.start(self._tasks, "Packing", work, done)

    def delete(self) -> None:
        file = self._workspace.file
        assert file
        sessions = self._workspace.project.sessions
        unfetched_warning = left_behind(sessions)  # This is empty unless a recording is still on its host.
        abandon_runs = bool(unfetched_warning)
        detail = (
            f"{file.path} and its {counted(len(sessions), 'session')} are removed for good. "
            f"Programs and imported files stay.{unfetched_warning}"
        )
        button = ABANDON if abandon_runs else "Delete"
        if not questions.choose(self._dialog_parent, "Delete this project?", detail, button):
            return

        def done(kept_folder: Path | None) -> None:
            self.watcher.timer.start()
            self._preferences.forget_source(str(file.path))
            if self._workspace.file == file:
                self._workspace.show_project(None, Project())
            self.deleted.emit(file)
            message = f"Deleted {file.path}."
            if kept_folder:
                message += f" {kept_folder} was kept: it may hold other files."
            self._tasks.said.emit(message)

        def failed(message: str) -> None:
            self.watcher.timer.start()
            self._tasks.failed.emit(message)

        # The watcher would report the missing file as a fault.
        self.watcher.timer.stop()
        self._tasks.abandon(self)
        self._tasks.start(
            self, "Deleting", lambda _: delete_project(file, abandon_runs), done, failed, cancellable=False
        )

    def edit(self, doing: str, change: Callable[[ProjectFile], object]) -> None:
        """Applies a change to the project's file, and shows the result."""
        file = self._workspace.file
        if not file:
            return

        def work(_: Progress) -> _Destination:
            change(file)
            return _Destination(file)

        self._change(doing, work)

    def close(self) -> None:
        def forget() -> None:
            self.switching.emit(None)
            self._workspace.set_files([])
            self._workspace.show_project(None, Project())

        self.after_saving(forget)

    def reload(self, session_id: str | None = None, then: Then = nothing) -> None:
        """Reads the project again, and selects the session if one is given."""
        if file := self._workspace.file:
            self._change("Reading the project", lambda _: _Destination(file, session_id), then)

    def with_project(self, then: Then) -> None:
        """Calls `then` once a project is open. If none is, the user is asked where to save one."""
        if self._workspace.file:
            then()
        else:
            self.save(then)

    def after_saving(self, then: Then) -> None:
        """Calls `then` once unsaved settings are saved or discarded. If the user cancels, it is never called."""
        if not self._workspace.modified:
            then()
            return
        detail = "They have changed since the last save."
        choice = questions.choose(self._dialog_parent, "Save the session settings?", detail, _SAVE, _DISCARD)
        if choice == _SAVE:
            self.save(then)
        elif choice == _DISCARD:
            self._workspace.take_stored_settings(self._workspace.saved_settings)
            then()

    def _ask_for_project(self, title: str) -> Path | None:
        """Asks for a project's path. An existing project is added to, so the dialog does not ask about replacing."""
        suggested = self._folder / "project.cpj"
        return files.ask_to_save(self._dialog_parent, title, suggested, files.PROJECTS, replacing=False)

    def _change(
        self, doing: str, work: Callable[[Progress], _Destination], then: Then = nothing, after_failure: Then = nothing
    ) -> None:
        """Does the work off the UI thread, shows the project that it returns, and calls `then`."""
        file_at_start = self._workspace.file

        def work_and_read(progress: Progress) -> tuple[_Destination, Project]:
            destination = work(progress)
            project = read_recovered(destination.file, progress)
            if destination.file != file_at_start:
                announce = partial(self.arriving.emit, destination.file, project, destination.session_id)
                self._tasks.call_on_ui_thread(announce, progress)
            return destination, project

        def done(result: tuple[_Destination, Project]) -> None:
            destination, project = result
            # A project that the user has closed or left meanwhile is not opened again.
            user_has_left = self._workspace.file != file_at_start
            if user_has_left and destination.file == file_at_start:
                return
            self._preferences.remember_source(str(destination.file.path))
            if destination.file != self._workspace.file:
                self.switching.emit(destination.file)
            self._workspace.show_project(destination.file, project)
            if destination.session_id:
                self.session_wanted.emit(destination.session_id)
            then()

        self._start(doing, work_and_read, done, after_failure)

    def _start(self, doing: str, work: Callable[[Progress], T], done: Callable[[T], None], after_failure: Then) -> None:
        """Starts a task. A failure is reported, and `after_failure` follows it. Nothing follows the user's Cancel."""

        def failed(message: str) -> None:
            self._tasks.failed.emit(message)
            after_failure()

        self._tasks.start(self, doing, work, done, failed, on_cancel=nothing)


def _recent_name(source: Source) -> str:
    """Returns the text under which a source is listed as recent, which holds in any working folder."""
    return str(source) if source.host else str(source.path.absolute())


def _read_trace(source: Source, progress: Progress) -> _OpenedTrace:
    file = source.project_file(progress)  # A trace file is opened as a project of its own.
    project = file.read()
    shown = project.sessions[-1] if source.session_name is None else project.session(source.session_name)
    # A host's file has no such path, so reopening a project never connects anywhere.
    trace_path = None if source.host else source.path.absolute()
    return _OpenedTrace([Entry(file, session, trace_path=trace_path) for session in project.sessions], shown.id)


def _create(path: Path) -> ProjectFile:
    file = ProjectFile.named(path)
    # A change creates the file if it is missing, even a change that alters nothing.
    file.change(lambda project: project)
    return file


def _import(file: ProjectFile, path: Path, progress: Progress) -> str:
    """Imports a trace, and returns the id of its session."""
    # This imports every reader, which the first screen of a stored project does without.
    from cudaprof.sessions.importing import import_file

    return import_file(file, path, name=None, progress=progress).id
