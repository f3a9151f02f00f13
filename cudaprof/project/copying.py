"""Copies sessions and projects. The data is copied before the target's .cpj names it, so a copy that fails or is
cancelled leaves the target as it was.

Nobody may read a copy who may not read its original.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace

from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, new_session_id
from cudaprof.project.model import Project, Session
from cudaprof.project.verifying import has_checksums, verified
from cudaprof.project.withholding import Withholding, variables_of
from cudaprof.system.files import access_of, create
from cudaprof.system.progress import Progress


def moved(settings: Settings | None, source: ProjectFile, target: ProjectFile) -> Settings | None:
    """Returns the settings as the target project must hold them, so that the program still runs where it did."""
    if settings is None:
        return None
    return target.portable(source.placed(settings))


def copy_session(source: ProjectFile, session: Session, target: ProjectFile, progress: Progress) -> Session:
    """Copies a session into the target, under a name that is free there, and returns the copy."""
    session = replace(session, settings=moved(session.settings, source, target))
    return copy_sessions(source, [session], target, progress)[0]


def copy_sessions(
    source: ProjectFile, sessions: Sequence[Session], target: ProjectFile, progress: Progress, name: str | None = None
) -> list[Session]:
    """Copies all the sessions or none, with their settings as given. `name` is for a single session.

    If more users may read the target's .cpj than the source's, the values of environment variables are left out.
    """
    has_more_readers = target.path.exists() and access_of(target.path) & ~access_of(source.path)
    if has_more_readers:
        withholding = Withholding(variables_of(source.read()))
        sessions = [withholding.session(session) for session in sessions]
    return _copy(source, sessions, target, lambda project, copies: project.with_new_sessions(copies, name), progress)


def copy_project(source: ProjectFile, target: ProjectFile, progress: Progress) -> None:
    """Copies a whole project to a path where there is none yet."""

    def require_free() -> None:
        if target.path.exists():
            raise CudaprofError(f"{target.path} exists, and its sessions would be lost. Choose another name.")

    require_free()
    project = source.read()

    def make_project(_: Project, copies: Sequence[Session]) -> Project:
        require_free()  # Another process may have made one while we copied.
        plan = project.debugging.placed(source.path.parent).portable(target.path.parent)
        return Project(moved(project.settings, source, target), tuple(copies), plan)

    sessions = [replace(session, settings=moved(session.settings, source, target)) for session in project.sessions]
    _copy(source, sessions, target, make_project, progress)


def _copy(
    source: ProjectFile,
    sessions: Sequence[Session],
    target: ProjectFile,
    add: Callable[[Project, Sequence[Session]], Project],
    progress: Progress,
) -> list[Session]:
    """Copies the sessions' files, and then has `add` put the copies into the project. Returns the copies as stored."""
    target.read_or_new()  # Refuses a target that is no project, before the long work.
    copies = []
    for done, session in enumerate(sessions):
        if session.pending:
            raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored, or fetch it.')
        progress.report("Checking the sessions", done / len(sessions))
        copies.append(replace(verified(source, session), id=new_session_id()))
    with target.adding([copy.id for copy in copies], source.access):
        for done, (session, copy) in enumerate(zip(sessions, copies, strict=True)):
            progress.report("Copying the sessions", done / len(sessions))
            try:
                _copy_files(source, session.id, target, copy.id, progress)
            except OSError as error:
                raise target.write_error(error) from error
            # `verified` gave the copy checksums. The copied digest (the stored overview) lacks them, and is stale.
            if not has_checksums(session):
                for run in copy.runs:
                    write_digest(target, copy, run)
        project = target.change(lambda project: add(project, copies), source.access)
    stored = {session.id: session for session in project.sessions}
    return [stored[copy.id] for copy in copies]


def _copy_files(source: ProjectFile, session_id: str, target: ProjectFile, copy_id: str, progress: Progress) -> None:
    old_folder = source.session_folder(session_id)
    arrivals = source.arrivals(session_id)
    new_folder = target.make_session_folder(copy_id, source.session_access(session_id))
    for path in old_folder.rglob("*"):
        # `arrivals` lists the ranks that have joined the session. It is left out, so that no late rank joins the copy.
        if not source.confined(path).is_file() or path == arrivals:
            continue
        progress.check()
        copied = new_folder / path.relative_to(old_folder)
        copied.parent.mkdir(parents=True, exist_ok=True)
        with path.open("rb") as original, create(copied, access_of(path)) as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fsync(copy.fileno())
