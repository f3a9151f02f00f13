"""Copies of a host's traces and projects, in the cache. Only what has changed is copied again."""

import hashlib
import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path

from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError
from cudaprof.project import cpj
from cudaprof.project.contents import all_paths, needed_files
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Session
from cudaprof.readers.classic.signs import is_classic
from cudaprof.readers.spool.binaries import SYMBOLS_FILE, fetch_symbols
from cudaprof.readers.spool.env_folder import spools_in
from cudaprof.sessions.cache import cache_folder
from cudaprof.system.files import PRIVATE, PUBLIC, access_of_mode, make_private_folder, restrict, write_durably
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, on_host, shell_words
from cudaprof.system.remote.transfer import HostFile, download, list_files, within
from cudaprof.trace.checksums import require_intact

_READ_ONLY = 0o444


def resolved(host: Host, path: str, progress: Progress) -> str:
    """Returns the absolute path on the host, with links followed."""
    status, output, _ = host.attempt(shell_words("readlink", "-en", on_host(path)), progress)
    if status or not output.startswith(b"/") or b"\0" in output:
        raise CudaprofError(f"{path} does not exist on {host}.")
    return posixpath.normpath(os.fsdecode(output))


def mirrored(host: Host, path: str, progress: Progress) -> Path:
    """Brings the copy of a host's file, folder or project up to date, and returns its path."""
    path = resolved(host, path, progress)
    entry = cache_folder() / f"host-{hashlib.sha256(ascii((host, path)).encode()).hexdigest()[:24]}"
    copy = within(entry, posixpath.basename(path))
    originals = _files_at(host, path, progress)
    parent = posixpath.dirname(path)
    # Each of the host's files, by the path of its copy.
    copies = {within(entry, original.path.removeprefix(parent)): original for original in originals}
    for folder in (cache_folder(), entry):
        make_private_folder(folder)
    download(host, copies, progress)
    access = _access_on(host, path, progress)
    restrict(copy, access)
    os.utime(entry)  # Eviction goes by this date.
    if is_classic(copy):  # A project of the Visual Profiler.
        copies |= _logs_of_classic_project(host, parent, copy, progress)
        download(host, copies, progress)
    elif copy.is_file() and copy.suffix.lower() == SUFFIX:
        return _mirror_project(host, originals[0], ProjectFile(copy), access, progress)
    for cached in list(entry.rglob("*")):  # Removes the copies of files that the host no longer has.
        if cached.is_file() and cached not in copies and cached.name != SYMBOLS_FILE:
            cached.unlink()
    if copy.is_dir():
        fetch_symbols(spools_in(copy) or [], host, progress)
    return copy


def _files_at(host: Host, path: str, progress: Progress) -> list[HostFile]:
    """Lists the file itself, the files of a folder, or the spools of a folder that `cudaprof env` made."""
    files = list_files(host, [path], progress, "-maxdepth", "1", "!", "-name", "*.partial")
    if not files:
        files = list_files(host, [f"{path}/spool"], progress, "-maxdepth", "1")
    if not files:
        raise CudaprofError(f"{path} on {host} is no file, and no folder with files.")
    return files


def _logs_of_classic_project(host: Host, folder: str, copy: Path, progress: Progress) -> dict[Path, HostFile]:
    """Finds the CSV files that hold a Visual Profiler project's events, by the paths of their copies."""
    logs = {}
    for original in list_files(host, [folder], progress, "-maxdepth", "1", "-iname", "*.csv"):
        name = posixpath.basename(original.path)
        if name.lower().startswith(f"{copy.stem.lower()}_"):
            logs[within(copy.parent, name)] = original
    return logs


def _access_on(host: Host, path: str, progress: Progress) -> int:
    """Returns a mask of permissions for our copy, which shuts out whoever may not read the path on its host."""
    paths = [path]
    if path.lower().endswith(SUFFIX):
        paths.append(f"{path[: -len(SUFFIX)]}.data")
    _, output, _ = host.attempt(shell_words("stat", "-L", "-c", "%a", *paths), progress)
    modes = re.findall(rb"(?m)^[0-7]{1,4}$", output)
    access = PUBLIC if modes else PRIVATE
    for mode in modes:
        access &= access_of_mode(int(mode, 8))
    return access


def _mirror_project(host: Host, original: HostFile, copy: ProjectFile, access: int, progress: Progress) -> Path:
    """Makes a read-only project whose settings name the host, since its programs and sources are there."""

    def seen_from_here(settings: Settings | None) -> Settings | None:
        if not settings or settings.host or settings.collector is Collector.NSYS:
            return settings
        folder = posixpath.join(posixpath.dirname(original.path), settings.working_folder or "")
        return replace(settings, host=host.name, working_folder=folder, source_map=())

    project = copy.read()
    # The copy of the .cpj stays as the host has it, so the adjusted project gets a folder of its own.
    file = ProjectFile(copy.path.parent / "here" / copy.path.name)
    sessions = [session for session in project.sessions if not session.pending]
    named = {path for session in sessions for path in all_paths(file, session)}
    data_folder = f"{original.path[: -len(SUFFIX)]}.data"
    wanted = {}
    for host_file in list_files(host, [data_folder], progress):
        path = within(file.data_folder, host_file.path.removeprefix(data_folder))
        if path in named:
            wanted[path] = host_file
    for session in sessions:
        _discard_damaged(file, session)
    download(host, wanted, progress)
    moved = tuple(replace(session, settings=seen_from_here(session.settings)) for session in sessions)
    file.path.parent.mkdir(exist_ok=True)
    write_durably(file.path, cpj.serialize(replace(project, sessions=moved)))
    restrict(file.path, access & _READ_ONLY)
    return file.path


def _discard_damaged(file: ProjectFile, session: Session) -> None:
    """Removes copies that were damaged here. With size and date unchanged, they would never be fetched again."""
    for stored in needed_files(file, session):
        _discard_unless_intact(stored.path, stored.checksum)


def _discard_unless_intact(path: Path, checksum: int | None) -> None:
    try:
        require_intact(path, checksum)
    except CudaprofError:
        path.unlink(missing_ok=True)
