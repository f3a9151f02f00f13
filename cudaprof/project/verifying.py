"""Checks a session's stored files before they are passed on or replayed."""

from dataclasses import replace
from pathlib import Path

from cudaprof.project.contents import needed_files
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Session
from cudaprof.trace.checksums import require_intact, with_checksums
from cudaprof.trace.soundness import require_sound


def require_intact_session(file: ProjectFile, session: Session) -> None:
    """Raises if a table or a capture is missing, or disagrees with its checksum."""
    for stored in needed_files(file, session):
        require_intact(stored.path, stored.checksum)


def verified(file: ProjectFile, session: Session) -> Session:
    """Returns the session, or raises if it is damaged. Tables without checksums are read in full, and get them."""
    require_intact_session(file, session)
    for outcome in session.all_outcomes:
        if not _has_checksums(outcome):
            folder = file.run_folder(session.id, outcome.run)
            require_sound(folder, outcome.manifest.processes)
            session = session.with_outcome(replace(outcome, manifest=with_checksums(folder, outcome.manifest)))
    return session


def intact_capture(file: ProjectFile, session: Session) -> Path:
    """Returns the path of a frame's capture, after checking the file against its checksum."""
    path = file.capture(session.id)
    require_intact(path, session.outcomes[0].manifest.capture_checksum)
    return path


def has_checksums(session: Session) -> bool:
    """Tells whether all tables have checksums, which are stored since version 5 of the format."""
    return all(map(_has_checksums, session.all_outcomes))


def _has_checksums(outcome: Outcome) -> bool:
    return all(process.checksums for process in outcome.manifest.processes)
