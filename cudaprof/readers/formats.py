"""Recognises a file by its content, and hands it to its reader."""

from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.readers.nsys_program import export_sqlite
from cudaprof.readers.nsys_sqlite import is_nsys_export, read_nsys_sqlite
from cudaprof.readers.sqlite_file import open_sqlite
from cudaprof.trace.manifest import Manifest

_READABLE = "cudaprof reads its own .cpj projects, and Nsight Systems' .sqlite and .nsys-rep files."


def read_file(path: Path, folder: Path, progress: Progress, rank: int | None = None) -> Manifest:
    """Writes the file's tables into `folder`, which must exist."""
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"SQLite format 3"):
        with open_sqlite(path) as database:
            if not is_nsys_export(database):
                raise CudaprofError(f"{path} is a SQLite database, but not one from Nsight Systems. {_READABLE}")
            return read_nsys_sqlite(database, folder, progress, rank)
    if start.startswith(b"NVIDIA Tegra Profiler Report"):
        with TemporaryDirectory(prefix="cudaprof-") as scratch:
            export = Path(scratch, "export.sqlite")
            export_sqlite(path, export, progress)
            return read_file(export, folder, progress, rank)
    if b"<cpj" in start:
        raise CudaprofError(f"{path} is a project. Open it under a name that ends in .cpj, or use `cudaprof copy`.")
    if not start:
        raise CudaprofError(f"{path} is empty. The profiler that wrote it may have been interrupted.")
    if start.startswith(b"version https://git-lfs"):
        raise CudaprofError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    raise CudaprofError(f"{path} is in a format that cudaprof does not know. {_READABLE}")
