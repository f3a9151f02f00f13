"""A project as one file. It is a zip archive, of which only the files that its project names are ever unpacked."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.files import replacing
from cudaprof.progress import Progress
from cudaprof.project import cpj
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.trace.manifest import require_tables

PROJECT = "project.cpj"
LARGEST_PROJECT_BYTES = 64 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeError)


def is_pack(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def files_of_session(file: ProjectFile, session: Session) -> Iterator[tuple[Path, bool]]:
    """Each with whether the session needs it."""
    for outcome in session.passes:
        folder = file.run_folder(session.id, outcome.run)
        for process in outcome.manifest.processes:
            yield from ((file.own(process.path(folder, table)), True) for table in process.tables)
        yield file.log(session.id, outcome), False
    yield from [(file.capture(session.id), True)] * session.is_frame
    yield from ((file.digest(session.id, run), False) for run in session.runs)


def _name_in_pack(file: ProjectFile, path: Path) -> str:
    return f"project.data/{path.relative_to(file.data_folder).as_posix()}"


def pack(file: ProjectFile, sessions: Sequence[Session], target: Path, progress: Progress, is_whole: bool) -> None:
    """Unless it `is_whole`, the project's own settings and breakpoints are left out."""
    if target.suffix.lower() == SUFFIX or target.resolve().is_relative_to(file.data_folder.resolve()):
        raise CudaprofError(f"{target} would be taken for a project, or a part of one. Name it as in runs.cpz.")
    if target.is_file() and target.stat().st_size and target.suffix.lower() != ".cpz":
        raise CudaprofError(f"{target} exists, and only a .cpz is replaced. Choose another name.")
    if not sessions:
        raise CudaprofError(f"{file.path} has no sessions to pack.")
    for session in sessions:
        if session.pending:
            raise CudaprofError(f'"{session.name}" is still being recorded, or is yet to be fetched.')
        for run in {outcome.run for outcome in session.passes}:
            require_tables(file.run_folder(session.id, run), session.processes(run))
    paths = [path for session in sessions for path, _ in files_of_session(file, session) if path.is_file()]
    with (
        replacing(target) as packed,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        archive.writestr(
            PROJECT, cpj.serialize(replace(file.read() if is_whole else Project(), sessions=tuple(sessions)))
        )
        for done, path in enumerate(paths):
            progress.report("Packing", done / len(paths))
            archive.write(path, _name_in_pack(file, path), zipfile.ZIP_STORED if path.suffix == ".parquet" else None)


def unpack(source: Path, file: ProjectFile, progress: Progress) -> Project:
    """Into a new project, in a folder that exists."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = {member.filename: member for member in archive.infolist()}
            if any(m.header_offset < 0 or m.compress_type > zipfile.ZIP_DEFLATED for m in members.values()):
                raise zipfile.BadZipFile("its list of files is wrong")
            if PROJECT not in members or members[PROJECT].file_size > LARGEST_PROJECT_BYTES:
                raise CudaprofError(f"{source} is a zip archive that `cudaprof pack` did not make. Unpack it first.")
            project = cpj.parse(archive.read(PROJECT), source)
            wanted = dict(each for session in project.sessions for each in files_of_session(file, session))
            if lost := next(
                (p for p, needed in wanted.items() if needed and _name_in_pack(file, p) not in members), None
            ):
                raise zipfile.BadZipFile(f"it lacks {_name_in_pack(file, lost)}")
            found = {path: members[name] for path in wanted if (name := _name_in_pack(file, path)) in members}
            if sum(member.file_size for member in found.values()) > shutil.disk_usage(file.path.parent).free:
                raise CudaprofError(f"{source} holds more than there is room for in {file.path.parent}.")
            for done, (path, member) in enumerate(found.items()):
                progress.report("Unpacking", done / len(found))
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, path.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except _DAMAGE as error:
        raise CudaprofError(f"{source} is damaged or cut short: {error}. Copy it again.") from error
    if not project.sessions:
        raise CudaprofError(f"{source} has no sessions.")
    return file.change(lambda _: project)
