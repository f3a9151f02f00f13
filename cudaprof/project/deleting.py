"""Deletes sessions and projects. Only files that the project names are removed; whatever else lies there stays."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import Timeout

from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError
from cudaprof.project.file import DiskFull, ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.system.files import remove_partials


def delete_session(file: ProjectFile, session_id: str, abandon: bool = False) -> None:
    """Deletes a session. The project forgets it first, so that a kill leaves at worst some unused files.

    A session that is yet to be fetched from a remote host is deleted only if the user chose to `abandon` it.
    """
    deleted = []  # Receives the session as it is while the project is locked.

    def forget(project: Project) -> Project:
        deleted.append(project.session_by_id(session_id))
        _require_deletable(file, deleted, abandon)
        return project.without_session(session_id)

    try:
        file.change(forget)
    except DiskFull:
        _delete_on_full_disk(file, file.read().session_by_id(session_id), abandon)
        return
    _remove_data(file, deleted[0])


def _delete_on_full_disk(file: ProjectFile, session: Session, abandon: bool) -> None:
    """Removes the data first, to make room for the new .cpj. If that is not enough, the backup is removed too."""
    _require_deletable(file, [session], abandon)
    _remove_data(file, session)
    with suppress(DiskFull):
        file.change(lambda project: project.without_session(session.id))
        return
    file.backup.unlink(missing_ok=True)
    try:
        file.change(lambda project: project.without_session(session.id))
    except DiskFull as error:
        raise CudaprofError(
            f'The data of "{session.name}" is deleted, but the disk is still too full to take it out of {file.path}. '
            "Make more room, and delete it again."
        ) from error


def delete_project(file: ProjectFile, abandon: bool = False) -> Path | None:
    """Deletes a project. Returns the data folder if it is kept, because it holds other files or lies behind a link."""
    file.read()  # Refuses a file that is no project before a lock is made beside it.
    with ExitStack() as held:
        with suppress(DiskFull):  # Then no other writer can take the lock or save the project either.
            held.enter_context(file.locked())
        sessions = file.read().sessions
        _require_deletable(file, sessions, abandon)
        for path in (file.backup, file.path):
            remove_partials(path)
            path.unlink(missing_ok=True)
    folder = file.data_folder
    if folder.is_symlink():
        kept = folder.resolve()
        folder.unlink()
        return kept
    for session in sessions:
        _remove_data(file, session)
    with suppress(CudaprofError):  # They are links out of the project.
        shutil.rmtree(file.snapshot_folder, ignore_errors=True)  # What a snapshot that was killed has left.
        _remove(file, file.snapshot_lock)
    _remove(file, file.lock)
    return folder if folder.exists() else None


def left_behind(sessions: Iterable[Session]) -> str:
    """Returns a sentence for each session that is still on a remote host. Deleting never connects to the host."""
    return "".join(
        f' "{session.name}" has not been fetched: its program may run on, and its recording stays on {session.host}, '
        f"in {session.host_folder or '~/.cache/cudaprof'}/runs."
        for session in sessions
        if session.host and session.pending
    )


def require_fetched(sessions: Iterable[Session]) -> None:
    """Raises if a session is still on a remote host. Once it is deleted, nothing could stop or remove that run."""
    left = left_behind(sessions)
    if left:
        raise CudaprofError(
            f"Nothing was deleted.{left} `cudaprof fetch --stop` ends both. If the host is gone, delete with --abandon."
        )


def _require_deletable(file: ProjectFile, sessions: Sequence[Session], abandon: bool) -> None:
    for session in sessions:
        _require_ended(file, session)
    if not abandon:
        require_fetched(sessions)


def _require_ended(file: ProjectFile, session: Session) -> None:
    for outcome in session.all_outcomes:
        if outcome.pending and _is_recording(file.spool(session.id, outcome)):
            raise CudaprofError(f'"{session.name}" is still being recorded. Stop that first.')


def _is_recording(spool: SpoolFolder) -> bool:
    if not spool.path.is_dir():
        return False
    try:
        with spool.lock():
            return spool.program_is_running()
    except Timeout:  # Its recorder holds the lock.
        return True


def _remove_data(file: ProjectFile, session: Session) -> None:
    """Removes a session's files. A path that links out of the project raises `CudaprofError`, and is skipped."""
    with suppress(CudaprofError):
        _remove(file, file.arrivals(session.id))
    for outcome in session.all_outcomes:
        with suppress(CudaprofError):
            shutil.rmtree(file.spool(session.id, outcome).path, ignore_errors=True)
            for stored in outcome.stored_files(file.run_folder(session.id, outcome.run)):
                _remove(file, stored.path)
            _remove(file, file.digest(session.id, outcome.run))
            _remove(file, file.stored_results(session.id, outcome.run))
            _remove(file, file.log(session.id, outcome))


def _remove(file: ProjectFile, path: Path) -> None:
    """Removes a file, and the folders that this leaves empty."""
    file.confined(path.parent)  # Raises if a link leads out of the project.
    path.unlink(missing_ok=True)
    for folder in path.parents:
        if folder.is_relative_to(file.data_folder):
            with suppress(OSError):  # It is not empty.
                folder.rmdir()
