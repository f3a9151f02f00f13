"""Reads the files of a run's ranks in parallel. Each file is called a part."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.system.progress import Progress
from cudaprof.system.workers import spread
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess

T = TypeVar("T")
# Takes a file, its number among all, and the folder for its tables. Returns its manifest,
# and whatever else the caller wants to know of the file.
ReadPart = Callable[[Path, int, Path, Progress], tuple[Manifest, T]]


@dataclass(frozen=True)
class _Part(Generic[T]):
    """One file that has been read. Its tables are still in `folder`."""

    folder: Path
    manifest: Manifest
    result: T


def read_parts(read: ReadPart[T], paths: Sequence[Path], folder: Path, progress: Progress) -> tuple[Manifest, list[T]]:
    """Reads all files into `folder`. Returns their joint manifest, and what else `read` gave for each.

    Each attempt to read a file writes into a folder of its own, so a worker that dies, or is only thought dead,
    spoils nothing.
    """
    attempts = folder.absolute() / "attempts"
    attempts.mkdir(parents=True, exist_ok=True)
    try:
        total_bytes = sum(path.stat().st_size for path in paths)
        numbered = list(enumerate(path.absolute() for path in paths))
        attempt = partial(_attempt, read, attempts)
        parts = spread(attempt, numbered, total_bytes, "Reading the ranks", progress)
        for part in parts:
            _move_tables(part, folder)
    finally:
        shutil.rmtree(attempts, ignore_errors=True)
    return merged([part.manifest for part in parts]), [part.result for part in parts]


def _attempt(read: ReadPart[T], attempts: Path, numbered: tuple[int, Path], progress: Progress) -> _Part[T]:
    number, path = numbered
    for needed in (path, attempts):
        if not needed.exists():
            raise CudaprofError(
                f"A worker does not see {needed}. Keep the files, the project and the cache on a shared disk."
            )
    folder = Path(tempfile.mkdtemp(dir=attempts))
    manifest, result = read(path, number, folder, progress)
    return _Part(folder, manifest, result)


def _move_tables(part: _Part[T], folder: Path) -> None:
    for process in part.manifest.processes:
        for table in process.tables:
            (folder / table).mkdir(exist_ok=True)
            process.path(part.folder, table).replace(process.path(folder, table))


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """Returns one manifest for all parts, which has each device and each problem once."""
    processes: list[StoredProcess] = []
    devices: list[Gpu] = []
    problems: list[Problem] = []
    for manifest in manifests:
        processes += manifest.processes
        devices += manifest.devices
        problems += manifest.problems
    tools = [manifest.tool for manifest in manifests if manifest.tool]
    dates_ns = [manifest.captured_ns for manifest in manifests if manifest.captured_ns]
    return Manifest(
        processes=tuple(processes),
        devices=tuple(dict.fromkeys(devices)),
        problems=tuple(dict.fromkeys(problems)),
        tool=tools[0] if tools else None,
        captured_ns=min(dates_ns, default=None),
    )
