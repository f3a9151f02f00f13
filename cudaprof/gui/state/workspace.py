"""What the window has open: one project, and trace files beside it."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from cudaprof.collector.settings import Settings
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session


@dataclass(frozen=True)
class Entry:
    """A run of a session, as the tree lists it."""

    file: ProjectFile
    session: Session
    run: int = 1

    @classmethod
    def first_of(cls, file: ProjectFile, session: Session) -> "Entry":
        return cls(file, session, session.runs[0])

    @property
    def session_key(self) -> tuple[ProjectFile, str]:
        return self.file, self.session.id

    @property
    def key(self) -> tuple[ProjectFile, str, int]:
        return self.file, self.session.id, self.run

    def has_events_of(self, other: "Entry") -> bool:
        """Whether at most its name or its note differs."""
        return self == replace(other, session=replace(other.session, name=self.session.name, note=self.session.note))


class Workspace(QObject):
    """Sessions are stored as they are made. Only the settings, and files without a project, can be unsaved."""

    changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.file: ProjectFile | None = None
        self.project = Project()
        self.settings: Settings | None = None
        self.files: list[Entry] = []

    @property
    def saved_settings(self) -> Settings | None:
        """A project made in a terminal has none of its own, and goes on from its last recording."""
        recorded = [replace(each.settings, frame=None) for each in self.project.sessions if each.settings]
        return self.project.settings or (recorded[-1] if recorded else None)

    @property
    def placed_settings(self) -> Settings | None:
        return self.file.placed(self.settings) if self.file and self.settings else self.settings

    @property
    def modified(self) -> bool:
        return self.settings != self.saved_settings

    @property
    def entries(self) -> list[Entry]:
        file = self.file
        own = [Entry.first_of(file, session) for session in self.project.sessions] if file else []
        return own + self.files

    def current(self, entry: Entry) -> Entry | None:
        """The same run as it is now, unless it is gone."""
        runs = (replace(other, run=run) for other in self.entries for run in other.session.runs)
        return next((other for other in runs if other.key == entry.key), None)

    def show_project(self, file: ProjectFile | None, project: Project) -> None:
        keep_settings = file == self.file and file is not None and self.modified
        self.file, self.project = file, project
        if not keep_settings:
            self.settings = self.saved_settings
        self.changed.emit()

    def set_settings(self, settings: Settings | None) -> None:
        """Takes settings that the user made, which therefore run without a question."""
        self.take_stored_settings(settings)
        Request(self.placed_settings).agree()

    def take_stored_settings(self, settings: Settings | None) -> None:
        """Takes settings that come from a project, wholly or in part. Choosing them is no agreement to run them."""
        self.settings = settings
        self.changed.emit()

    def set_files(self, files: list[Entry]) -> None:
        self.files = list({entry.key: entry for entry in files}.values())
        self.changed.emit()
