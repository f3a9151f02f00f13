"""Reads the files of a run's ranks side by side."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.workers import spread
from cudaprof.trace.manifest import Manifest

T = TypeVar("T")
# Takes a file, its number among all, and the folder for its tables.
ReadPart = Callable[[Path, int, Path, Progress], tuple[Manifest, T]]


def read_parts(read: ReadPart[T], paths: Sequence[Path], folder: Path, progress: Progress) -> tuple[Manifest, list[T]]:
    """Each attempt writes into a folder of its own, so a worker that dies, or is only thought dead, spoils nothing."""
    (attempts := folder.absolute() / "attempts").mkdir(parents=True, exist_ok=True)
    try:
        total_bytes, numbered = sum(path.stat().st_size for path in paths), list(enumerate(map(Path.absolute, paths)))
        parts = spread(partial(_attempt, read, attempts), numbered, total_bytes, "Reading the ranks", progress)
        for own, manifest, _ in parts:
            for process in manifest.processes:
                for table in process.tables:
                    (folder / table).mkdir(exist_ok=True)
                    process.path(own, table).replace(process.path(folder, table))
    finally:
        shutil.rmtree(attempts, ignore_errors=True)
    return merged(manifest for _, manifest, _ in parts), [found for _, _, found in parts]


def _attempt(read: ReadPart[T], attempts: Path, item: tuple[int, Path], progress: Progress) -> tuple[Path, Manifest, T]:
    number, path = item
    if unseen := next((each for each in (path, attempts) if not each.exists()), None):
        raise CudaprofError(
            f"A worker does not see {unseen}. Keep the files, the project and the cache on a shared disk."
        )
    own = Path(tempfile.mkdtemp(dir=attempts))
    return own, *read(path, number, own, progress)


def merged(parts: Iterable[Manifest]) -> Manifest:
    manifests = list(parts)
    return Manifest(
        tuple(process for each in manifests for process in each.processes),
        tuple(dict.fromkeys(gpu for each in manifests for gpu in each.devices)),
        tuple(dict.fromkeys(problem for each in manifests for problem in each.problems)),
        next((each.tool for each in manifests if each.tool), None),
        min((part.captured_ns for part in manifests if part.captured_ns), default=None),
    )
