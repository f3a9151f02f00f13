"""Keeps the conversions of files that were opened by themselves, each as a project that only this user can reach."""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.packing import is_pack, unpack
from cudaprof.project.verifying import require_intact_session
from cudaprof.sessions.importing import files_of, import_file, require_file
from cudaprof.system.files import PRIVATE, make_private_folder
from cudaprof.system.progress import Progress

MOST_BYTES = 4 << 30
# Raise this when a reader's results change, so that files are read again.
READERS_VERSION = 5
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
    make_private_folder(cache_folder())
    if not _is_whole(file):
        with tempfile.TemporaryDirectory(prefix=_PARTIAL, dir=cache_folder()) as partial:
            Path(partial, "entry").mkdir(PRIVATE)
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


def _identity(source: Path, progress: Progress) -> tuple[object, ...]:
    parts = files_of(source, progress)
    states = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for path in parts]
    return READERS_VERSION, source.resolve(), states


def _is_whole(file: ProjectFile) -> bool:
    """Cleaners of cache folders remove single files. What is lacking or damaged is made again from its source."""
    try:
        for session in file.read().sessions:
            require_intact_session(file, session)
    except CudaprofError:
        return False
    return True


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
