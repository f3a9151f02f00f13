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
from cudaprof.project.file import SUFFIX, ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.packing import files_of_session
from cudaprof.readers.classic.signs import is_classic
from cudaprof.sessions.cache import cache_folder
from cudaprof.system.files import PRIVATE, PUBLIC, access_of_mode, make_private_folder, restrict, write_durably
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, on_host, words
from cudaprof.system.remote.transfer import HostFile, download, list_files, within
from cudaprof.trace.checksums import require_intact

_READ_ONLY = 0o444


def resolved(host: Host, path: str, progress: Progress) -> str:
    status, said, _ = host.attempt(words("readlink", "-en", on_host(path)), progress)
    if status or not said.startswith(b"/") or b"\0" in said:
        raise CudaprofError(f"{path} does not exist on {host}.")
    return posixpath.normpath(os.fsdecode(said))


def mirrored(host: Host, path: str, progress: Progress) -> Path:
    path = resolved(host, path, progress)
    entry = cache_folder() / f"host-{hashlib.sha256(ascii((host, path)).encode()).hexdigest()[:24]}"
    copy = within(entry, posixpath.basename(path))
    listed = list_files(host, [path], progress, "-maxdepth", "1", "!", "-name", "*.partial")
    listed = listed or list_files(host, [f"{path}/spool"], progress, "-maxdepth", "1")
    if not (copies := {within(entry, f.path.removeprefix(posixpath.dirname(path))): f for f in listed}):
        raise CudaprofError(f"{path} on {host} is no file, and no folder with files.")
    for folder in (cache_folder(), entry):
        make_private_folder(folder)
    download(host, copies, progress)
    access = _access_on(host, path, progress)
    restrict(copy, access)
    os.utime(entry)
    if copy.is_file() and copy.suffix.lower() == SUFFIX and not is_classic(copy):
        return _project(host, listed[0], ProjectFile(copy), access, progress)
    if is_classic(copy):
        beside = list_files(host, [posixpath.dirname(path)], progress, "-maxdepth", "1", "-iname", "*.csv")
        logs = {within(entry, posixpath.basename(each.path)): each for each in beside}
        copies |= {log: each for log, each in logs.items() if log.name.lower().startswith(f"{copy.stem.lower()}_")}
        download(host, copies, progress)
    for outdated in [each for each in entry.rglob("*") if each.is_file() and each not in copies]:
        outdated.unlink()
    return copy


def _access_on(host: Host, path: str, progress: Progress) -> int:
    """Who may read it there, which whatever is copied from its mirror keeps to."""
    paths = [path]
    if path.lower().endswith(SUFFIX):
        paths.append(f"{path[: -len(SUFFIX)]}.data")
    _, said, _ = host.attempt(words("stat", "-L", "-c", "%a", *paths), progress)
    modes = re.findall(rb"(?m)^[0-7]{1,4}$", said)
    access = PUBLIC if modes else PRIVATE
    for mode in modes:
        access &= access_of_mode(int(mode, 8))
    return access


def _project(host: Host, original: HostFile, copy: ProjectFile, access: int, progress: Progress) -> Path:
    """It is read-only, and its settings name the host, where its programs and sources are."""

    def seen_from_here(settings: Settings | None) -> Settings | None:
        if not settings or settings.host or settings.collector is Collector.NSYS:
            return settings
        folder = posixpath.join(posixpath.dirname(original.path), settings.working_folder or "")
        return replace(settings, host=host.name, working_folder=folder, source_map=())

    project, file = copy.read(), ProjectFile(copy.path.parent / "here" / copy.path.name)
    data = f"{original.path[: -len(SUFFIX)]}.data"
    sessions = [session for session in project.sessions if not session.pending]
    named = {path for session in sessions for path, _ in files_of_session(file, session)}
    listed = {
        within(file.data_folder, each.path.removeprefix(data)): each for each in list_files(host, [data], progress)
    }
    for session in sessions:
        _discard_damaged(file, session)
    download(host, {path: each for path, each in listed.items() if path in named}, progress)
    moved = tuple(replace(session, settings=seen_from_here(session.settings)) for session in sessions)
    file.path.parent.mkdir(exist_ok=True)
    write_durably(file.path, cpj.serialize(replace(project, sessions=moved)))
    restrict(file.path, access & _READ_ONLY)
    return file.path


def _discard_damaged(file: ProjectFile, session: Session) -> None:
    """A copy that was damaged here still has its size and date, and would never be fetched again."""
    for outcome in session.passes:
        for process in outcome.manifest.processes:
            for table in process.tables:
                _discard_unless_intact(
                    process.path(file.run_folder(session.id, outcome.run), table), process.checksum(table)
                )
        if session.is_frame:
            _discard_unless_intact(file.capture(session.id), outcome.manifest.capture_checksum)


def _discard_unless_intact(path: Path, checksum: int | None) -> None:
    try:
        require_intact(path, checksum)
    except CudaprofError:
        path.unlink(missing_ok=True)
