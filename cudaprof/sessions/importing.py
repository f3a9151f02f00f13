"""Imports other tools' files into a project."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.frames.reading import is_capture, read_capture
from cudaprof.project.aligning import aligned
from cudaprof.project.consent import Capture, Request
from cudaprof.project.copying import copy_sessions
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Outcome, Session
from cudaprof.project.packing import is_pack, unpack
from cudaprof.readers.classic.project import classic_sessions
from cudaprof.readers.classic.signs import is_classic
from cudaprof.readers.formats import files_in, read_file
from cudaprof.readers.spool.env_folder import recorded_runs, spools_in
from cudaprof.system.files import PUBLIC, access_of
from cudaprof.system.progress import Progress
from cudaprof.trace.census import gpu_problems
from cudaprof.trace.checksums import with_checksums
from cudaprof.trace.manifest import FRAME_TOOL, Manifest

# A session is named after its file, without these suffixes: all of .pt.trace.json.gz, or else the last suffix.
_SUFFIXES = re.compile(r"(\.pt\.trace)?\.(json|pickle|pkl)(\.gz)?$|(?<=.)\.[^.]*$")


def require_file(path: Path) -> None:
    """Raises unless the path is a file that can be read, or a folder, which may hold ranks."""
    if path.is_file():
        path.open("rb").close()
    elif not path.exists():
        raise CudaprofError(f"{path} does not exist.")
    elif not path.is_dir():
        raise CudaprofError(f"{path} is not a file.")


@dataclass(frozen=True)
class Planned:
    """A session to be imported, whose name is a suggestion. `read` writes its tables into a folder."""

    session: Session
    read: Callable[[Path, Progress], Manifest]


def files_of(source: Path, progress: Progress) -> list[Path]:
    """Lists all the files that go into an import of `source`."""
    if is_classic(source):  # A project of the Visual Profiler, whose events are in separate logs.
        logs = [log.path for session in classic_sessions(source, progress) for log in session.logs]
        return [source, *logs]
    if source.is_dir():
        return files_in(source)
    return [source]


def _plan(source: Path, modified_ns: int, only: str | None, progress: Progress) -> list[Planned]:
    """Lists the sessions in a source, or `only` the one of that name. `modified_ns` dates those that have no date."""
    origin = source.resolve().name if source.is_dir() else source.name

    def plan(
        name: str, read: Callable[[Path, Progress], Manifest], note: str = "", created: datetime | None = None
    ) -> Planned:
        session = new_session(name, imported_from=origin, note=note)
        return Planned(replace(session, created=created or _date(modified_ns) or session.created), read)

    spools = spools_in(source) if source.is_dir() else None
    if spools is not None:  # The folder holds our own collector's raw files, perhaps of several runs.
        planned = []
        for number, run in enumerate(recorded_runs(source, spools), 1):
            name = origin if number == 1 else f"{origin}-{number}"
            planned.append(plan(name, run.read, created=run.started))
    elif is_classic(source):
        planned = [plan(old.name, old.read, old.note, old.created) for old in classic_sessions(source, progress)]
    else:
        name = origin if source.is_dir() else _SUFFIXES.sub("", origin)
        read = read_capture if is_capture(source) else read_file
        return [plan(name, partial(read, source))]
    names = [candidate.session.name for candidate in planned]
    if only is not None and only not in names:
        raise CudaprofError(f'{source} has no session "{only}". It has: {", ".join(names)}.')
    return [candidate for candidate in planned if only in (None, candidate.session.name)]


def _date(since_1970_ns: int | None) -> datetime | None:
    """Returns the local date, or None for a time that no calendar holds, as in a damaged file."""
    if since_1970_ns is not None:
        with suppress(OverflowError, OSError, ValueError):
            return datetime.fromtimestamp(since_1970_ns // 10**9).astimezone()
    return None


def import_file(file: ProjectFile, source: Path, name: str | None, progress: Progress) -> Session:
    """Imports a source, and returns its last session."""
    return import_sessions(file, source, name, progress)[-1]


def import_sessions(
    file: ProjectFile, source: Path, name: str | None, progress: Progress, only: str | None = None
) -> list[Session]:
    """Imports all sessions of a source, or `only` one. After a failure or a cancel, the project is as it was."""
    require_file(source)
    file.read_or_new().require_free_name(name)  # Before the long work.
    if is_pack(source):
        with TemporaryDirectory(prefix="cudaprof-") as scratch:
            unpacked = ProjectFile(Path(scratch, "packed.cpj").resolve())
            unpack(source, unpacked, progress)
            return adopt_sessions(file, unpacked, name, progress, only)
    inputs = [path for path in files_of(source, progress) if path.exists()] or [source]
    planned = _plan(source, min(path.stat().st_mtime_ns for path in inputs), only, progress)
    if name is not None and len(planned) > 1:
        raise CudaprofError(f"--session names one session, but {source} has {len(planned)}. Choose one with ::NAME.")
    return add_sessions(file, planned, name, progress, access_of(source, *inputs))


def add_sessions(
    file: ProjectFile, planned: list[Planned], name: str | None, progress: Progress, access: int = PUBLIC
) -> list[Session]:
    """Adds all the planned sessions or none. `access` masks the permissions of their data, and of a new project."""
    with file.adding([plan.session.id for plan in planned], access):
        sessions = [_store(file, plan, access, progress) for plan in planned]
        project = file.change(lambda project: project.with_new_sessions(sessions, name), access)
    return [project.session_by_id(session.id) for session in sessions]


def adopt_sessions(
    file: ProjectFile, other: ProjectFile, name: str | None, progress: Progress, only: str | None
) -> list[Session]:
    """Copies sessions from a temporary project, such as an unpacked one. Relative folders stay as they are."""
    sessions = other.read().sessions if only is None else (other.read().session(only),)
    if name is not None and len(sessions) > 1:
        raise CudaprofError(f"--session names one session, but there are {len(sessions)}. Choose one with ::NAME.")
    return copy_sessions(other, sessions, file, progress, name)


def _store(file: ProjectFile, planned: Planned, access: int, progress: Progress) -> Session:
    """Writes a planned session's files, and returns the session. The project does not name it yet."""
    folder = file.run_folder(planned.session.id, 1)
    try:
        file.make_session_folder(planned.session.id, access)
        folder.mkdir()
        manifest = planned.read(folder, progress)
        manifest = with_checksums(folder, aligned(folder, manifest, progress))
        is_snapshot = planned.session.snapshot is not None
        problems = (*manifest.problems, *gpu_problems(folder, manifest.processes, is_snapshot=is_snapshot))
        sync([*folder.glob("*/*.parquet"), *folder.glob("*.rdc")])
        if manifest.tool == FRAME_TOOL:  # The user has captured this frame, or has named its .rdc file.
            Request(capture=Capture.at(file.capture(planned.session.id))).agree()
    except OSError as error:
        is_outside_project = error.filename and not str(error.filename).startswith(str(file.data_folder))
        if is_outside_project and folder.exists():
            raise  # It is an input that cannot be read.
        raise file.write_error(error) from error
    session = replace(planned.session, created=_date(manifest.captured_ns) or planned.session.created)
    session = session.with_outcome(Outcome(1, manifest=replace(manifest, problems=problems, captured_ns=None)))
    write_digest(file, session, 1)
    return session
