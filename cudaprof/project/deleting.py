"""Deletes sessions and projects. Only files that the project names are removed; whatever else lies there stays."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session


def delete_session(file: ProjectFile, session_id: str) -> None:
    """The project forgets it first, so that a kill leaves at worst some files too many."""
    deleted = []

    def forget(project: Project) -> Project:
        deleted.append(project.session_by_id(session_id))
        _require_ended(file, deleted[0])
        return project.without_session(session_id)

    file.change(forget)
    _remove_data(file, deleted[0])


def delete_project(file: ProjectFile) -> Path | None:
    """Gives the data folder if it stays, as it does when it holds other files or is only linked to."""
    file.read()
    with file.locked():
        sessions = file.read().sessions
        for session in sessions:
            _require_ended(file, session)
        file.backup.unlink(missing_ok=True)
        file.path.unlink()
    folder = file.data_folder
    if folder.is_symlink():
        kept = folder.resolve()
        folder.unlink()
        return kept
    for session in sessions:
        _remove_data(file, session)
    _remove(file, file.lock)
    return folder if folder.exists() else None


def left_behind(sessions: Iterable[Session]) -> str:
    """A sentence for each that its host still has, since deleting connects nowhere."""
    return "".join(
        f' "{each.name}" has not been fetched: its program may run on, and its recording stays on {each.host}, in '
        f"{each.host_folder or '~/.cache/cudaprof'}/runs. `cudaprof fetch --stop` ends both."
        for each in sessions
        if each.host and each.pending
    )


def _require_ended(file: ProjectFile, session: Session) -> None:
    for spool in (file.spool(session.id, outcome) for outcome in session.passes if outcome.pending):
        with suppress(Timeout):
            if not spool.path.is_dir():
                continue
            with spool.lock():
                if not spool.program_is_running():
                    continue
        raise CudaprofError(f'"{session.name}" is still being recorded. Stop that first.')


def _remove_data(file: ProjectFile, session: Session) -> None:
    for outcome in session.passes:
        with suppress(CudaprofError):  # A link out of the project is not followed.
            folder = file.run_folder(session.id, outcome.run)
            shutil.rmtree(file.spool(session.id, outcome).path, ignore_errors=True)
            for process in outcome.manifest.processes:
                for table in process.tables:
                    _remove(file, process.path(folder, table))
            if session.is_frame:
                _remove(file, file.capture(session.id))
            _remove(file, file.digest(session.id, outcome.run))
            _remove(file, file.log(session.id, outcome))


def _remove(file: ProjectFile, path: Path) -> None:
    """With the folders that this leaves empty."""
    file.own(path.parent)
    path.unlink(missing_ok=True)
    for folder in path.parents:
        if folder.is_relative_to(file.data_folder):
            with suppress(OSError):
                folder.rmdir()
