"""Looks for damage in tables that were stored without checksums, by reading them through."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from cudaprof.trace.checksums import DamagedData, require_intact
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import SCHEMAS
from cudaprof.trace.writer import BATCH_ROWS, read_parquet


def require_sound(folder: Path, processes: Iterable[StoredProcess]) -> None:
    """Checks each table against its checksum, or else reads it. Reading finds most damage, but not a changed number."""
    for process in processes:
        for table in process.tables:
            path = process.path(folder, table)
            require_intact(path, process.checksum(table))
            if process.checksum(table) is None:
                _read_through(path, table)


def _read_through(path: Path, table: str) -> None:
    try:
        with read_parquet(path) as file:
            if table in SCHEMAS and (lacking := set(SCHEMAS[table].names) - set(file.schema_arrow.names)):
                raise DamagedData(path, f"it lacks the column {min(lacking)}")
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                batch.validate(full=True)
    except (PermissionError, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DamagedData(path, str(error).partition("\n")[0].rstrip(". ")) from error
