"""Opens a project where the user left it: on the same sessions, with the same traces and sources beside it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.shell.session_tree import SessionTree
from cudaprof.gui.state.places import Places, ProjectPlace, RunName
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project

# A change is stored this much later, so that a crash loses little and a burst of changes is written once.
_SAVE_AFTER_MS = 2000


class Resumer(QObject):
    """Stores the user's place as it changes, and goes back to it when a project is opened."""

    def __init__(
        self,
        workspace: Workspace,
        views: SessionViews,
        sources: SourcePages,
        tree: SessionTree,
        projects: ProjectCommands,
        places: Places,
    ) -> None:
        super().__init__(views)
        self._workspace = workspace
        self._views = views
        self._sources = sources
        self._tree = tree
        self._projects = projects
        self._places = places
        # The project whose files are still being opened. Until they are, the window does not show its whole place.
        self._resuming: ProjectFile | None = None
        self._timer = QTimer(self, singleShot=True, interval=_SAVE_AFTER_MS)
        self._timer.timeout.connect(self.save)
        views.changed.connect(self._save_soon)
        sources.changed.connect(self._save_soon)
        workspace.changed.connect(self._save_soon)
        projects.arriving.connect(self._prepare)
        projects.switching.connect(self._on_switching)
        projects.deleted.connect(places.forget)

    def save(self) -> None:
        self._timer.stop()
        self._views.keep_places()
        file = self._workspace.file
        if file and file != self._resuming:
            self._note_project(self._places.of_project(file))
        self._places.write()

    def _save_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _note_project(self, place: ProjectPlace) -> None:
        views = self._views
        place.selected = RunName.of(views.main.entry) if views.main else None
        place.beside = RunName.of(views.beside.entry) if views.beside else None
        place.is_linked = views.is_linked
        paths = [str(entry.trace_path) for entry in self._workspace.files if entry.trace_path]
        place.files = list(dict.fromkeys(paths))
        place.sources = self._sources.places
        session_ids = {session.id for session in self._workspace.project.sessions}
        place.runs = {session_id: runs for session_id, runs in place.runs.items() if session_id in session_ids}

    def _prepare(self, file: ProjectFile, project: Project, session_id: str | None) -> None:
        if entry := self._places.first_shown(file, project, session_id):
            self._views.prepare(entry)

    def _on_switching(self, file: ProjectFile | None) -> None:
        self.save()
        self._resuming = file
        if file:
            place = replace(self._places.of_project(file))
            self._tree.awaited = place.selected
            # The workspace takes the project only after this signal.
            QTimer.singleShot(0, self, partial(self._reopen_files, file, place))

    def _reopen_files(self, file: ProjectFile, place: ProjectPlace) -> None:
        self._projects.reopen_traces([Path(path) for path in place.files], partial(self._reopen_sources, file, place))

    def _reopen_sources(self, file: ProjectFile, place: ProjectPlace) -> None:
        if file == self._resuming:
            self._sources.reopen(place.sources, partial(self._finish, file, place))

    def _finish(self, file: ProjectFile, place: ProjectPlace) -> None:
        if file != self._resuming:  # The user has gone on to another project.
            return
        self._resuming = None
        self._tree.awaited = None
        if not place.beside or self._views.beside:
            return
        for entry in self._workspace.entries:
            if place.beside.is_session_of(entry) and place.beside.run in entry.session.runs:
                self._views.set_linked(place.is_linked)
                self._views.show_beside(replace(entry, run=place.beside.run))
