"""Checks a session's stored files before they are passed on or replayed."""

from dataclasses import replace
from pathlib import Path

from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Session
from cudaprof.trace.checksums import require_intact, with_checksums
from cudaprof.trace.soundness import require_sound


def verified(file: ProjectFile, session: Session) -> Session:
    """Raises if a table or a capture is missing or damaged. A session that had no checksums is returned with them."""
    if session.is_frame:
        intact_capture(file, session)
    for outcome in session.passes:
        folder = file.run_folder(session.id, outcome.run)
        for process in outcome.manifest.processes:
            for table in process.tables:
                file.own(process.path(folder, table))
        require_sound(folder, outcome.manifest.processes)
    unsummed = [outcome for outcome in session.passes if not _has_checksums(outcome)]
    for outcome in unsummed:
        manifest = with_checksums(file.run_folder(session.id, outcome.run), outcome.manifest)
        session = session.with_outcome(replace(outcome, manifest=manifest))
    return session


def intact_capture(file: ProjectFile, session: Session) -> Path:
    """The path of a frame's capture, which has been checked against its checksum."""
    path = file.capture(session.id)
    require_intact(path, session.outcomes[0].manifest.capture_checksum)
    return path


def _has_checksums(outcome: Outcome) -> bool:
    return all(process.checksums for process in outcome.manifest.processes)
