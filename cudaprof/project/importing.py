"""Imports other tools' files into a project."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.frames.reading import is_capture, read_capture
from cudaprof.progress import Progress
from cudaprof.project.aligning import aligned
from cudaprof.project.classic import classic_sessions
from cudaprof.project.classic_signs import is_classic
from cudaprof.project.copying import copy_session
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.project.packing import is_pack, unpack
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
class Planned:
    """The session's name is a suggestion."""

    session: Session
    read: Callable[[Path, Progress], Manifest]


def _plan(source: Path, only: str | None, progress: Progress) -> list[Planned]:
    origin = source.resolve().name if source.is_dir() else source.name
    if not is_classic(source):
        stem = origin if source.is_dir() else re.sub(r"(\.pt\.trace)?\.json(\.gz)?$|(?<=.)\.[^.]*$", "", origin)
        return [
            Planned(
                new_session(stem, imported_from=origin),
                partial(read_capture if is_capture(source) else read_file, source),
            )
        ]
    found = classic_sessions(source, progress)
    if only is not None and not any(old.name == only for old in found):
        raise CudaprofError(f'{source} has no session "{only}". It has: {", ".join(old.name for old in found)}.')
    fresh = [
        (new_session(old.name, imported_from=origin, note=old.note), old) for old in found if only in (None, old.name)
    ]
    return [Planned(replace(new, created=old.created or new.created), old.read) for new, old in fresh]


def import_file(file: ProjectFile, source: Path, name: str | None, progress: Progress) -> Session:
    """Of several sessions, it gives the last."""
    return import_sessions(file, source, name, progress)[-1]


def import_sessions(
    file: ProjectFile, source: Path, name: str | None, progress: Progress, only: str | None = None
) -> list[Session]:
    """An old project brings all its sessions, or `only` one. After a failure or a cancel, the project is as it was."""
    require_file(source)
    file.read_or_new().new_name(name, "")
    if is_pack(source):
        with TemporaryDirectory(prefix="cudaprof-") as scratch:
            unpack(source, unpacked := ProjectFile(Path(scratch, "packed.cpj").resolve()), progress)
            return adopt_sessions(file, unpacked, name, progress, only)
    planned = _plan(source, only, progress)
    if name is not None and len(planned) > 1:
        raise CudaprofError(f"--session names one session, but {source} has {len(planned)}. Choose one with ::NAME.")
    return add_sessions(file, planned, name, progress)


def add_sessions(file: ProjectFile, planned: list[Planned], name: str | None, progress: Progress) -> list[Session]:
    had_data, sessions = file.data_folder.exists(), list[Session]()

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


def adopt_sessions(
    file: ProjectFile, other: ProjectFile, name: str | None, progress: Progress, only: str | None
) -> list[Session]:
    """Of a copy that will not stay, so their folders count from this project's."""
    sessions = other.read().sessions if only is None else (other.read().session(only),)
    if name is not None and len(sessions) > 1:
        raise CudaprofError(f"--session names one session, but there are {len(sessions)}. Choose one with ::NAME.")
    return [copy_session(other, replace(s, name=name or s.name), file, progress, in_place=False) for s in sessions]


def _stored(file: ProjectFile, planned: Planned, progress: Progress) -> Session:
    folder = file.run_folder(planned.session.id, 1)
    try:
        folder.mkdir(parents=True)
        manifest = aligned(folder, planned.read(folder, progress), progress)
        problems = (*manifest.problems, *gpu_problems(folder, manifest.processes))
        sync([*folder.glob("*/*.parquet"), *folder.glob("*.rdc")])
    except OSError as error:
        if error.filename and not str(error.filename).startswith(str(file.data_folder)) and folder.exists():
            raise  # It is an input that cannot be read.
        raise file.write_error(error) from error
    session = planned.session.with_outcome(Outcome(1, manifest=replace(manifest, problems=problems)))
    write_digest(file, session, 1)
    return session
