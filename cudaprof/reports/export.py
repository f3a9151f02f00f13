"""Writes a run's events for other tools."""

import gzip
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa
import pyarrow.parquet as pq

from cudaprof.analysis.query.sql import TABLE_NAMES, run_sql, whole_table
from cudaprof.errors import CudaprofError, choice
from cudaprof.reports.chrome import write_chrome
from cudaprof.reports.spreadsheet import write_csv
from cudaprof.system.files import writing_output
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


class ExportFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    CHROME = "chrome"


ALL_TABLES = "all"
_SUFFIXES = {".csv": ExportFormat.CSV, ".parquet": ExportFormat.PARQUET, ".json": ExportFormat.CHROME}


def export(
    trace: Trace,
    path: Path,
    table: str | None,
    format: str | None,
    inputs: Collection[Path],
    progress: Progress,
    access: int,
) -> None:
    """For `ALL_TABLES`, `path` is a folder. A name that ends in .gz is packed. `inputs` are never replaced.

    `access` is that of the session, so that a copy of its events has no more readers than it has.
    """
    named = _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if not (kind := (_SUFFIXES.get(f".{format}") or choice(ExportFormat, format, "format")) if format else named):
        raise CudaprofError(f"{path} tells no format. End it in .csv, .parquet or .json, or name the format.")
    if kind is ExportFormat.CHROME and table:
        raise CudaprofError("A Chrome trace holds the whole timeline. A table is chosen only for CSV and Parquet.")
    if table == ALL_TABLES or (path.is_dir() and not table and kind is not ExportFormat.CHROME):
        path.mkdir(parents=True, exist_ok=True)
        for name in TABLE_NAMES:
            export(trace, path / f"{name}.{kind}", name, kind, inputs, progress, access)
        return
    if path.exists() and any(read.exists() and path.samefile(read) for read in inputs):
        raise CudaprofError(f"{path} is a file that is read, and would be lost. Choose another name.")
    # A session without single calls would otherwise give a header and nothing else.
    sql = whole_table(
        trace, table or ("totals" if trace.has("totals") and not trace.has("kernels") else "work"), progress
    )
    progress.report(f"Exporting {path.name}")
    with writing_output(path, access) as target:
        packs = path.suffix.lower() == ".gz"
        with cast(BinaryIO, gzip.GzipFile("", "wb", 3, target)) if packs else nullcontext(target) as file:
            if kind is ExportFormat.CHROME:
                write_chrome(trace, file, progress)
            else:
                (write_csv if kind is ExportFormat.CSV else _write_parquet)(run_sql(trace, sql, progress), file)


def _write_parquet(batches: Iterator[pa.RecordBatch], file: BinaryIO) -> None:
    first = next(batches)
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
