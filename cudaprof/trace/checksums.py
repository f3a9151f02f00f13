"""Tells whether a stored file is still as it was written.

Parquet's own checksums cover only the pages, and DuckDB does not read them. So a project keeps the CRC-32 of each file.
"""

import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.trace.manifest import CAPTURE_FILE, FRAME_TOOL, Manifest, StoredProcess

# After each piece, a thread may have to wait for the GIL. So pieces are large.
_PIECE_BYTES = 1 << 21
_CHECKING_THREADS = 4
_MOST_REMEMBERED = 1 << 14


class DamagedData(CudaprofError):
    """A stored file is no longer as it was written."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} is damaged: {cause}. Restore it from a copy, or record or import the session again.")
        self._parts = (path, cause)

    def __reduce__(self) -> tuple[type["DamagedData"], tuple[Path, str]]:
        """Lets the error be pickled on its way back from a worker."""
        return DamagedData, self._parts


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb", buffering=0) as file:
        while piece := file.read(_PIECE_BYTES):
            crc = zlib.crc32(piece, crc)
    return crc


def with_checksums(folder: Path, manifest: Manifest) -> Manifest:
    """Adds the checksums of a run's files in `folder`. Call it once nothing will rewrite them."""
    processes = []
    for process in manifest.processes:
        checksums = tuple((table, checksum(process.path(folder, table))) for table in process.tables)
        processes.append(replace(process, checksums=checksums))
    if manifest.tool == FRAME_TOOL:
        manifest = replace(manifest, capture_checksum=checksum(folder / CAPTURE_FILE))
    return replace(manifest, processes=tuple(processes))


def require_tables(folder: Path, processes: Iterable[StoredProcess]) -> None:
    """Raises unless every table of these processes is there and agrees with its checksum."""
    with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
        checks = [
            pool.submit(require_intact, process.path(folder, table), process.checksum(table))
            for process in processes
            for table in process.tables
        ]
    for check in checks:
        check.result()


def require_intact(path: Path, expected: int | None) -> None:
    """Raises if the file is missing or has changed. `expected` is None in projects from before format 5."""
    if not path.is_file():
        raise CudaprofError(f"{path} is missing. A project needs its .data folder beside it; move both together.")
    if expected is None:
        return
    status = path.stat()
    version = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    if _checksum_of_version(path, version) != expected:
        raise DamagedData(path, "it has changed since it was stored")


@lru_cache(_MOST_REMEMBERED)
def _checksum_of_version(path: Path, _version: tuple[int, ...]) -> int:
    """Remembers checksums, since comparisons and trends open a run several times. `_version` is for the cache's key."""
    return checksum(path)
