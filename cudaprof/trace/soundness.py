"""Looks for damage in tables that were stored without checksums, by reading them through."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from cudaprof.trace.checksums import DamagedData, require_intact
from cudaprof.trace.declaration import StoredTable
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.writer import BATCH_ROWS, read_parquet


def require_sound(folder: Path, processes: Iterable[StoredProcess]) -> None:
    """Raises unless each table agrees with its checksum or, if it has none, can be read to its end.

    Reading finds most damage, but not a changed number.
    """
    for process in processes:
        for table in process.tables:
            path = process.path(folder, table)
            require_intact(path, process.checksum(table))
            if process.checksum(table) is None:
                _read_through(path, table)


def _read_through(path: Path, table: str) -> None:
    try:
        with read_parquet(path) as file:
            if table in STORED_TABLES:
                _require_intact_column_names(path, STORED_TABLES[table], set(file.schema_arrow.names))
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                batch.validate(full=True)
    except (PermissionError, MemoryError):
        raise  # These say nothing about the file's content.
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DamagedData(path, str(error).partition("\n")[0].rstrip(". ")) from error


def _require_intact_column_names(path: Path, table: StoredTable, columns: set[str]) -> None:
    """Raises if a file both lacks a column and has an unknown one. A file that only lacks a column may just be old."""
    has_unknown_column = bool(columns - table.field_names)
    lacking = [field.name for field in table.all_fields if not field.is_optional and field.name not in columns]
    if has_unknown_column and lacking:
        raise DamagedData(path, f"it lacks the column {min(lacking)}")
