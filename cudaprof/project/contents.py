"""Which files make up a session. Whatever checks, packs, mirrors or deletes a session goes by this list."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Session


@dataclass(frozen=True)
class StoredFile:
    """A file that the project names. One that is not needed, such as a log, may be absent."""

    path: Path
    is_needed: bool
    checksum: int | None = None


def files_of_session(file: ProjectFile, session: Session) -> Iterator[StoredFile]:
    """Yields the files of all runs and passes. Raises at a link that leads out of the project."""
    for outcome in session.passes:
        for stored in files_of_outcome(file, session, outcome):
            file.own(stored.path)
            yield stored


def files_of_outcome(file: ProjectFile, session: Session, outcome: Outcome) -> Iterator[StoredFile]:
    """Yields what one recorder, or one import, stored of one run."""
    folder = file.run_folder(session.id, outcome.run)
    for process in outcome.manifest.processes:
        for table in process.tables:
            yield StoredFile(process.path(folder, table), is_needed=True, checksum=process.checksum(table))
    if session.is_frame:
        yield StoredFile(file.capture(session.id), is_needed=True, checksum=outcome.manifest.capture_checksum)
    yield StoredFile(file.digest(session.id, outcome.run), is_needed=False)
    yield StoredFile(file.log(session.id, outcome), is_needed=False)
