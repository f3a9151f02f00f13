"""Writes a run's events for other tools."""

import gzip
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from cudaprof.analysis.query.sql import run_sql, whole_table
from cudaprof.analysis.query.user_tables import user_tables
from cudaprof.errors import CudaprofError, choice
from cudaprof.reports.chrome import write_chrome
from cudaprof.reports.spreadsheet import write_csv
from cudaprof.system.files import writing_output
from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import WORK
from cudaprof.trace.trace import Trace


class ExportFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    CHROME = "chrome"


ALL_TABLES = "all"
_FORMATS_BY_SUFFIX = {".csv": ExportFormat.CSV, ".parquet": ExportFormat.PARQUET, ".json": ExportFormat.CHROME}
_GZIP_LEVEL = 3


def export(
    trace: Trace,
    path: Path,
    table: str | None,
    format: str | None,
    inputs: Collection[Path],
    progress: Progress,
    access: int,
) -> None:
    """Writes a table, or the timeline, to `path`. For `ALL_TABLES`, `path` is a folder.

    A file whose name ends in .gz is gzipped. The files in `inputs` are never replaced.
    `access` is the session's mask of permissions, so that the export has no more readers than the session.
    """
    export_format = _choose_format(path, format)
    is_timeline = export_format is ExportFormat.CHROME
    if is_timeline and table:
        raise CudaprofError("A Chrome trace holds the whole timeline. A table is chosen only for CSV and Parquet.")
    names_only_a_folder = path.is_dir() and not table and not is_timeline
    if table == ALL_TABLES or names_only_a_folder:
        path.mkdir(parents=True, exist_ok=True)
        for name in user_tables():
            export(trace, path / f"{name}.{export_format}", name, export_format, inputs, progress, access)
        return
    require_not_read(path, inputs)

    sql = whole_table(trace, table or _default_table(trace), progress)
    progress.report(f"Exporting {path.name}")
    with _open_output(path, access) as file:
        if is_timeline:
            write_chrome(trace, file, progress)
        elif export_format is ExportFormat.CSV:
            write_csv(run_sql(trace, sql, progress), file)
        else:
            _write_parquet(run_sql(trace, sql, progress), file)


def require_not_read(path: Path, inputs: Collection[Path]) -> None:
    """Raises if writing to `path` would replace one of the `inputs`."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise CudaprofError(f"{path} is a file that is read, and would be lost. Choose another name.")


def _choose_format(path: Path, named: str | None) -> ExportFormat:
    """Returns the format that the user named, as in "chrome" or "json", or else the format of the path's suffix."""
    if named:
        return _FORMATS_BY_SUFFIX.get(f".{named}") or choice(ExportFormat, named, "format")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS_BY_SUFFIX:
        raise CudaprofError(f"{path} tells no format. End it in .csv, .parquet or .json, or name the format.")
    return _FORMATS_BY_SUFFIX[suffix]


def _default_table(trace: Trace) -> str:
    """Returns `work`, unless the session has only totals, in which case `work` would have no rows."""
    if trace.has("totals") and not trace.has("kernels"):
        return "totals"
    return WORK


@contextmanager
def _open_output(path: Path, access: int) -> Iterator[BinaryIO]:
    with writing_output(path, access) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile(filename="", mode="wb", compresslevel=_GZIP_LEVEL, fileobj=file) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield file


def _write_parquet(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    first = next(batches)
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
