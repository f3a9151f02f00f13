"""Caches the conversions of files that were opened without being imported into a project.

Each *entry* is a folder with one project, which only this user can reach.
"""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.packing import is_pack, unpack
from cudaprof.project.verifying import require_intact_session
from cudaprof.resources import RESOURCES
from cudaprof.system.files import PRIVATE, make_private_folder
from cudaprof.system.progress import Progress

MOST_BYTES = 4 << 30
_PACKAGE = Path(__file__).parent.parent
# A conversion may depend on any code outside these folders, and on the lists of API names for nvprof's files.
_NOT_CONVERTING = ("gui", "cli", "__pycache__")
_API_NAME_LISTS = "cupti-*.txt"
_PROJECT = "trace.cpj"
# Marks a folder in which an entry is being built. After `_ABANDONED_S`, such a folder counts as left over.
_PARTIAL_PREFIX = "partial-"
_ABANDONED_S = 24 * 3600


def cache_folder() -> Path:
    return Path(os.environ.get("CUDAPROF_CACHE") or platformdirs.user_cache_path("cudaprof")).absolute() / "imports"


def converted(source: Path, progress: Progress) -> ProjectFile:
    """Returns the cached project of a file. A file is converted first if it is new, or it or cudaprof has changed."""
    # The readers are imported only where they are used, since the window starts with `cache_folder` alone.
    from cudaprof.sessions.importing import require_file

    require_file(source)
    identity = _identity(source, progress)
    entry = cache_folder() / hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
    file = ProjectFile(entry / _PROJECT)
    make_private_folder(cache_folder())
    if not _is_intact(file):
        _convert(source, identity, file, progress)
        _evict(entry, source)
    with suppress(OSError):  # A cache that cannot be written to can still be read.
        os.utime(entry)  # Eviction goes by this date.
    return file


def _convert(source: Path, identity: tuple[object, ...], cached: ProjectFile, progress: Progress) -> None:
    """Builds the entry aside and then renames it, so that no other process sees half of one."""
    from cudaprof.sessions.importing import import_file

    with tempfile.TemporaryDirectory(prefix=_PARTIAL_PREFIX, dir=cache_folder()) as partial:
        new_entry = Path(partial, "entry")
        new_entry.mkdir(PRIVATE)
        new = ProjectFile(new_entry / _PROJECT)
        if is_pack(source):
            unpack(source, new, progress)
        else:
            import_file(new, source, None, progress)
        if _identity(source, progress) != identity:
            raise CudaprofError(f"{source} changed while it was read. Open it once it is complete.")
        if not _is_intact(cached):  # Another process may have been quicker.
            shutil.rmtree(cached.path.parent, ignore_errors=True)
            with suppress(OSError):  # Another process may have made the entry since that check.
                new_entry.rename(cached.path.parent)


def _identity(source: Path, progress: Progress) -> tuple[object, ...]:
    """Returns a value that changes whenever a conversion of the source might."""
    from cudaprof.sessions.importing import files_of

    states = []
    for path in files_of(source, progress):
        status = path.stat()
        states.append((path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _code_version(), source.resolve(), states


@cache
def _code_version() -> str:
    """Returns a hash of the paths, sizes and dates of the code that converts files. Reading it all would be slower."""
    paths = [str(path) for path in RESOURCES.glob(_API_NAME_LISTS)]
    for folder, subfolders, names in os.walk(_PACKAGE):
        subfolders[:] = [name for name in subfolders if name not in _NOT_CONVERTING]
        paths += [f"{folder}/{name}" for name in names if name.endswith(".py")]
    states = []
    for path in sorted(paths):
        with suppress(FileNotFoundError):  # An editor's lock may be a link to nowhere.
            status = os.stat(path)  # noqa: PTH116
            states.append((path, status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(states).encode()).hexdigest()


def _is_intact(file: ProjectFile) -> bool:
    """Tells whether an entry has all its files intact. Programs that clean caches may remove single files."""
    try:
        for session in file.read().sessions:
            require_intact_session(file, session)
    except CudaprofError:
        return False
    return True


def _evict(keep: Path, source: Path) -> None:
    """Removes entries until the cache is within its size, the least recently opened first.

    The entry to `keep` stays, and so does an entry that contains `source`: hosts' files are copied into the cache.
    """
    with suppress(FileNotFoundError):  # Another process is evicting too.
        total_bytes = 0
        for entry in sorted(cache_folder().iterdir(), key=lambda entry: -entry.stat().st_mtime):
            if entry.name.startswith(_PARTIAL_PREFIX):
                unwanted = time.time() - entry.stat().st_mtime > _ABANDONED_S
            else:
                total_bytes += sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
                unwanted = total_bytes > MOST_BYTES and entry != keep and not source.is_relative_to(entry)
            if unwanted:
                shutil.rmtree(entry, ignore_errors=True)
