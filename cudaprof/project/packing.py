"""A *pack* is a project as one zip archive. Only the files that the packed .cpj names are ever unpacked."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cudaprof.debugger.plan import Plan
from cudaprof.errors import CudaprofError
from cudaprof.project import cpj
from cudaprof.project.contents import all_paths, needed_files
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.project.verifying import verified
from cudaprof.project.withheld_lines import WithheldLines
from cudaprof.project.withholding import Withholding, variables_of
from cudaprof.system.files import access_of, writing_output
from cudaprof.system.progress import Progress
from cudaprof.trace.schema import CUBINS, SASS, SOURCE_LINES, STACKS

PROJECT = "project.cpj"
LARGEST_PROJECT_BYTES = 64 << 20
_LOG_SUFFIX = ".log"
_ZIP_SIGNATURE = b"PK\x03\x04"
# What `zipfile` raises for a damaged archive.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeError)


def is_pack(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE


def _name_in_pack(file: ProjectFile, path: Path) -> str:
    return f"project.data/{path.relative_to(file.data_folder).as_posix()}"


def variable_names(project: Project, sessions: Sequence[Session]) -> list[str]:
    """Lists the environment variables that have values in the project's own settings or in these sessions."""
    return sorted({name for name, _ in variables_of(replace(project, sessions=tuple(sessions)))})


def pack(
    file: ProjectFile,
    sessions: Sequence[Session],
    target: Path,
    progress: Progress,
    *,
    is_whole: bool,
    with_values: bool = False,
) -> str:
    """Writes the pack, and returns sentences that say what it holds.

    The project's own settings and breakpoints are included only if `is_whole`. The values of environment variables,
    which may be secrets, are included only if `with_values`.
    """
    _require_packable(file, sessions, target)
    checked = []
    access = file.access
    for done, session in enumerate(sessions):
        progress.report("Checking the sessions", done / len(sessions))
        checked.append(verified(file, session))
        access &= file.session_access(session.id)
    project = file.read()
    withholding = None if with_values else Withholding(variables_of(project))
    rewritten: dict[Path, bytes] = {}
    if withholding:
        lines = WithheldLines(file, withholding)
        checked = [lines.rewrite(session) for session in checked]
        rewritten = lines.contents
    packed = replace(project if is_whole else Project(), sessions=tuple(checked))
    paths = [path for session in sessions for path in all_paths(file, session) if path.is_file()]
    with (
        writing_output(target, access=access & access_of(*paths)) as written,
        zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        handed_on = withholding.project(packed) if withholding else packed
        archive.writestr(_member(file.path, PROJECT), cpj.serialize(handed_on))
        for done, path in enumerate(paths):
            progress.report("Packing", done / len(paths))
            if path in rewritten:
                archive.writestr(_member(path, _name_in_pack(file, path)), rewritten[path])
            else:
                _add_file(archive, path, _name_in_pack(file, path), withholding)
    return _describe_contents(packed, paths, with_values)


def _add_file(archive: zipfile.ZipFile, path: Path, name: str, withholding: Withholding | None) -> None:
    is_log = path.suffix == _LOG_SUFFIX
    # The stand-ins for withheld values may make a log longer, so a log gets zip64 in case it outgrows plain zip.
    with path.open("rb") as original, archive.open(_member(path, name), "w", force_zip64=is_log) as copy:
        if withholding and is_log:
            withholding.copy_output(original, copy)
        else:
            shutil.copyfileobj(original, copy)


def _require_packable(file: ProjectFile, sessions: Sequence[Session], target: Path) -> None:
    target = Path(os.path.realpath(target))  # What a link leads to is what would be replaced.
    if target.suffix.lower() == SUFFIX or target.is_relative_to(file.data_folder.resolve()):
        raise CudaprofError(f"{target} would be taken for a project, or a part of one. Name it as in runs.cpz.")
    if target.is_file() and target.stat().st_size and target.suffix.lower() != ".cpz":
        raise CudaprofError(f"{target} exists, and only a .cpz is replaced. Choose another name.")
    if not sessions:
        raise CudaprofError(f"{file.path} has no sessions to pack.")
    for session in sessions:
        if session.pending:
            raise CudaprofError(f'"{session.name}" is still being recorded, or is yet to be fetched.')


def _member(path: Path, name: str) -> zipfile.ZipInfo:
    """Describes a file with its date and permissions, which `unzip` restores. Parquet is compressed already."""
    member = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
    if path.suffix != ".parquet":
        member.compress_type = zipfile.ZIP_DEFLATED
    return member


def _describe_contents(packed: Project, paths: Sequence[Path], with_values: bool) -> str:
    parts = ["the events with their names", "the names of hosts and GPUs"]
    if packed.settings or any(session.settings for session in packed.sessions):
        parts.append("command lines and folders")
    outcomes = [outcome for session in packed.sessions for outcome in session.all_outcomes]
    tables = {table for outcome in outcomes for process in outcome.manifest.processes for table in process.tables}
    if STACKS.name in tables:
        parts.append("stacks with their files' paths")
    if SASS.name in tables or CUBINS.name in tables:
        parts.append("the sampled kernels' compiled code (cubins and SASS)")
    if SOURCE_LINES.name in tables:
        parts.append("the source lines that they name")
    if any(path.suffix == _LOG_SUFFIX and path.stat().st_size for path in paths):
        parts.append("the programs' output")
    if any(session.note for session in packed.sessions):
        parts.append("notes")
    parts += dict.fromkeys(extra.contents for outcome in outcomes for extra in outcome.extra_files)
    if packed.debugging != Plan():
        parts.append("breakpoints and watches")
    contents = f"It holds {', '.join(parts[:-1])}, and {parts[-1]}."
    names = ", ".join(variable_names(packed, packed.sessions))
    if not names:
        return contents
    if with_values:
        return f"{contents} It also holds the values of: {names}."
    return f"{contents} It leaves out the values of: {names}."


def unpack(source: Path, file: ProjectFile, progress: Progress) -> Project:
    """Makes a new project with the pack's permissions. Its folder must exist, and must be closed to other users."""
    try:
        with zipfile.ZipFile(source) as archive:
            members = _members_of(archive)
            if PROJECT not in members or members[PROJECT].file_size > LARGEST_PROJECT_BYTES:
                raise CudaprofError(f"{source} is a zip archive that `cudaprof pack` did not make. Unpack it first.")
            project = cpj.parse(archive.read(PROJECT), source)
            wanted = _named_members(file, project, members)
            if sum(member.file_size for member in wanted.values()) > shutil.disk_usage(file.path.parent).free:
                raise CudaprofError(f"{source} holds more than there is room for in {file.path.parent}.")
            for done, (path, member) in enumerate(wanted.items()):
                progress.report("Unpacking", done / len(wanted))
                path.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, path.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
    except _DAMAGE as error:
        raise CudaprofError(f"{source} is damaged or cut short: {error}. Copy it again.") from error
    if not project.sessions:
        raise CudaprofError(f"{source} has no sessions.")
    return file.change(lambda _: project, access_of(source))


def _members_of(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    for member in archive.infolist():
        is_packed_our_way = member.compress_type <= zipfile.ZIP_DEFLATED  # We only store or deflate.
        if member.header_offset < 0 or not is_packed_our_way:
            raise zipfile.BadZipFile("its list of files is wrong")
    return {member.filename: member for member in archive.infolist()}


def _named_members(
    file: ProjectFile, project: Project, members: dict[str, zipfile.ZipInfo]
) -> dict[Path, zipfile.ZipInfo]:
    """Returns the members that the project names, by the paths that they are to have."""
    named = {}
    for session in project.sessions:
        needed = {stored.path for stored in needed_files(file, session)}
        for path in all_paths(file, session):
            name = _name_in_pack(file, path)
            if name in members:
                named[path] = members[name]
            elif path in needed:
                raise zipfile.BadZipFile(f"it lacks {name}")
    return named
