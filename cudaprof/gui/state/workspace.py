"""What the window has open: one project, and trace files beside it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cudaprof.collector.settings import Settings
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session


@dataclass(frozen=True)
class Entry:
    """One run of a session, with the project file that holds it. A session has a run for each repeat."""

    file: ProjectFile
    session: Session
    run: int = 1
    # The file on this machine that was opened, if the session is not one of the project's.
    trace_path: Path | None = field(default=None, compare=False)

    @classmethod
    def first_of(cls, file: ProjectFile, session: Session) -> "Entry":
        return cls(file, session, session.runs[0])

    @property
    def session_key(self) -> tuple[ProjectFile, str]:
        return self.file, self.session.id

    @property
    def key(self) -> tuple[ProjectFile, str, int]:
        return self.file, self.session.id, self.run

    def name_among(self, entries: Sequence["Entry"]) -> str:
        """Returns the session's name. Among namesakes, it adds the part of the file's path that differs."""
        name = self.session.name
        namesakes = [entry for entry in entries if entry.session.name == name]
        if not self.trace_path or len(namesakes) <= 1:
            return name
        paths = {entry.trace_path.absolute() for entry in namesakes if entry.trace_path}
        path = self.trace_path.absolute()
        if len(paths) <= 1:
            return f"{name} ({path.name})"
        differing = path.relative_to(os.path.commonpath([other.parent for other in paths]))
        if len({other.name for other in paths}) == 1 and len(differing.parts) > 1:
            differing = differing.parent
        return f"{name} ({differing})"

    def has_events_of(self, other: "Entry") -> bool:
        """Returns whether the other entry differs from this one at most in its session's name or note."""
        renamed = replace(other.session, name=self.session.name, note=self.session.note)
        return self == replace(other, session=renamed)


class Workspace(QObject):
    """Holds the project, the settings for the next recording, and the sessions of other opened `files`.

    `file` is where the `project` is stored, and None while none is open.
    Sessions are stored as they are made. Only the settings, and files without a project, can be unsaved.
    """

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.file: ProjectFile | None = None
        self.project = Project()
        self.settings: Settings | None = None
        self.files: list[Entry] = []

    @property
    def saved_settings(self) -> Settings | None:
        """The project's settings. A project made in a terminal has none, so its last recording's stand in."""
        if self.project.settings:
            return self.project.settings
        for session in reversed(self.project.sessions):
            if session.settings:
                # The Start button is to record a run, even if that session captured a graphics frame.
                return replace(session.settings, frame=None)
        return None

    @property
    def placed_settings(self) -> Settings | None:
        """The settings as they would run, with a relative working folder taken from the project's folder."""
        if self.file and self.settings:
            return self.file.placed(self.settings)
        return self.settings

    @property
    def modified(self) -> bool:
        return self.settings != self.saved_settings

    @property
    def entries(self) -> list[Entry]:
        """The first run of each session of the project, and then of each opened file."""
        return self.project_entries + self.files

    @property
    def project_entries(self) -> list[Entry]:
        if not self.file:
            return []
        return [Entry.first_of(self.file, session) for session in self.project.sessions]

    def listed_with(self, entry: Entry) -> list[Entry]:
        """Returns the list that a session belongs to: the project's sessions, or the opened files."""
        return self.project_entries if entry.file == self.file else self.files

    def index_of(self, entry: Entry) -> int:
        """Returns a session's index in its list. For a session that is gone, that is the list's length."""
        keys = [listed.session_key for listed in self.listed_with(entry)]
        return keys.index(entry.session_key) if entry.session_key in keys else len(keys)

    def current(self, entry: Entry) -> Entry | None:
        """Returns an up-to-date entry for the same run, or None if the run is gone."""
        for listed in self.entries:
            if listed.session_key == entry.session_key and entry.run in listed.session.runs:
                return replace(listed, run=entry.run)
        return None

    def show_project(self, file: ProjectFile | None, project: Project) -> None:
        """Takes a project that was read. Unsaved settings are kept if the same project was open already."""
        keep_settings = file is not None and file == self.file and self.modified
        self.file = file
        self.project = project
        if not keep_settings:
            self.settings = self.saved_settings
        self.changed.emit()

    def set_settings(self, settings: Settings | None) -> None:
        """Takes settings that the user made, and remembers them as agreed to, so they run without asking."""
        self.take_stored_settings(settings)
        Request(self.placed_settings).agree()

    def take_stored_settings(self, settings: Settings | None) -> None:
        """Takes settings that come from a project, wholly or in part. Choosing them is no agreement to run them."""
        self.settings = settings
        self.changed.emit()

    def set_files(self, files: list[Entry]) -> None:
        without_duplicates = {entry.key: entry for entry in files}
        self.files = list(without_duplicates.values())
        self.changed.emit()
