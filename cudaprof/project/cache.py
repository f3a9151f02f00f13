"""Keeps the conversions of files that were opened by themselves, each as a project."""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.classic import classic_sessions
from cudaprof.project.classic_signs import is_classic
from cudaprof.project.file import ProjectFile
from cudaprof.project.importing import import_file, require_file
from cudaprof.project.packing import files_of_session, is_pack, unpack
from cudaprof.readers.formats import files_in

MOST_BYTES = 4 << 30
# Raise this when a reader's results change, so that files are read again.
READERS_VERSION = 4
_PROJECT = "trace.cpj"
_PARTIAL = "partial-"
_ABANDONED_S = 24 * 3600


def cache_folder() -> Path:
    return Path(os.environ.get("CUDAPROF_CACHE") or platformdirs.user_cache_path("cudaprof")).absolute() / "imports"


def converted(source: Path, progress: Progress) -> ProjectFile:
    require_file(source)
    identity = _identity(source, progress)
    entry = cache_folder() / hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
    file = ProjectFile(entry / _PROJECT)
    if not _is_whole(file):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=cache_folder()) as partial:
            Path(partial, "entry").mkdir()
            new = ProjectFile(Path(partial, "entry", _PROJECT))
            unpack(source, new, progress) if is_pack(source) else import_file(new, source, None, progress)
            if _identity(source, progress) != identity:
                raise CudaprofError(f"{source} changed while it was read. Open it once it is complete.")
            if not _is_whole(file):  # Another process may have been quicker.
                shutil.rmtree(entry, ignore_errors=True)
                with suppress(OSError):
                    Path(partial, "entry").rename(entry)
        _evict(entry, source)
    with suppress(OSError):
        os.utime(entry)
    return file


def files_of(source: Path, progress: Progress) -> list[Path]:
    """All that go into its conversion."""
    if is_classic(source):
        return [source, *(log.path for session in classic_sessions(source, progress) for log in session.logs)]
    return files_in(source) if source.is_dir() else [source]


def _identity(source: Path, progress: Progress) -> tuple[object, ...]:
    parts = files_of(source, progress)
    states = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for path in parts]
    return READERS_VERSION, source.resolve(), states


def _is_whole(file: ProjectFile) -> bool:
    """Cleaners of cache folders remove single files."""
    try:
        sessions = file.read().sessions
    except CudaprofError:
        return False
    return all(path.exists() for session in sessions for path, needed in files_of_session(file, session) if needed)


def _evict(keep: Path, source: Path) -> None:
    """The least recently opened go first."""
    with suppress(FileNotFoundError):  # Another process is evicting too.
        total = 0
        for entry in sorted(cache_folder().iterdir(), key=lambda entry: -entry.stat().st_mtime):
            if entry.name.startswith(_PARTIAL):
                unwanted = time.time() - entry.stat().st_mtime > _ABANDONED_S
            else:
                total += sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
                unwanted = total > MOST_BYTES and entry != keep and not source.is_relative_to(entry)
            if unwanted:
                shutil.rmtree(entry, ignore_errors=True)
