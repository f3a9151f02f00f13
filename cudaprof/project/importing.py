"""Imports other tools' files into a project."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.classic import classic_sessions
from cudaprof.project.classic_signs import is_classic
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.readers.formats import read_file
from cudaprof.trace.census import gpu_problems
from cudaprof.trace.manifest import Manifest


def require_file(path: Path) -> None:
    """Or a folder of ranks."""
    if not path.is_file() and not path.is_dir():
        raise CudaprofError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.is_file():
        path.open("rb").close()


@dataclass(frozen=True)
class _Planned:
    """The session's name is a suggestion."""

    session: Session
    read: Callable[[Path, Progress], Manifest]


def _plan(source: Path, only: str | None, progress: Progress) -> list[_Planned]:
    origin = source.resolve().name if source.is_dir() else source.name
    if not is_classic(source):
        stem = origin if source.is_dir() else re.sub(r"(\.pt\.trace)?\.json(\.gz)?$|(?<=.)\.[^.]*$", "", origin)
        return [_Planned(new_session(stem, imported_from=origin), partial(read_file, source))]
    found = classic_sessions(source, progress)
    if only is not None and not any(old.name == only for old in found):
        raise CudaprofError(f'{source} has no session "{only}". It has: {", ".join(old.name for old in found)}.')
    fresh = [
        (new_session(old.name, imported_from=origin, note=old.note), old) for old in found if only in (None, old.name)
    ]
    return [_Planned(replace(new, created=old.created or new.created), old.read) for new, old in fresh]


def import_file(file: ProjectFile, source: Path, name: str | None, progress: Progress) -> Session:
    """Of several sessions, it gives the last."""
    return import_sessions(file, source, name, progress)[-1]


def import_sessions(
    file: ProjectFile, source: Path, name: str | None, progress: Progress, only: str | None = None
) -> list[Session]:
    """An old project brings all its sessions, or `only` one. After a failure or a cancel, the project is as it was."""
    require_file(source)
    file.read_or_new().new_name(name, "")
    planned, sessions = _plan(source, only, progress), list[Session]()
    if name is not None and len(planned) > 1:
        raise CudaprofError(f"--session names one session, but {source} has {len(planned)}. Choose one with ::NAME.")
    had_data = file.data_folder.exists()

    def add(project: Project) -> Project:
        for session in sessions:
            project = project.with_session(replace(session, name=project.new_name(name, session.name)))
        return project

    try:
        sessions += [_stored(file, each, progress) for each in planned]
        project = file.change(add)
        return [project.session_by_id(session.id) for session in sessions]
    except BaseException:
        for each in planned:
            if not file.names_session(each.session.id):
                shutil.rmtree(file.session_folder(each.session.id), ignore_errors=True)
        if not had_data and file.data_folder.is_dir() and not any(file.data_folder.iterdir()):
            file.data_folder.rmdir()
        raise


def _stored(file: ProjectFile, planned: _Planned, progress: Progress) -> Session:
    folder = file.run_folder(planned.session.id, 1)
    try:
        folder.mkdir(parents=True)
        manifest = planned.read(folder, progress)
        problems = (*manifest.problems, *gpu_problems(folder, manifest.processes))
        sync(folder.glob("*/*.parquet"))
    except OSError as error:
        if error.filename and not str(error.filename).startswith(str(file.data_folder)) and folder.exists():
            raise  # It is an input that cannot be read.
        raise file.write_error(error) from error
    session = planned.session.with_outcome(Outcome(1, manifest=replace(manifest, problems=problems)))
    write_digest(file, session, 1)
    return session
