"""Read-only access to another tool's SQLite database, in which any table or column may be missing."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error
from adbc_driver_sqlite import connect

from cudaprof.errors import CudaprofError
from cudaprof.trace.writer import BATCH_ROWS


class SqliteFile:
    def __init__(self, uri: str, database: sqlite3.Connection) -> None:
        self._uri = uri
        self._database = database
        self.tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def columns(self, table: str) -> set[str]:
        return (
            {row[1] for row in self._database.execute(f"PRAGMA table_info({table})")} if table in self.tables else set()
        )

    def _select(self, table: str, wanted: Mapping[str, str], where: str) -> str:
        """`wanted` maps our names to theirs, or to SQL. Their columns that the file lacks are null."""
        present = self.columns(table)
        values = (
            f'{"NULL" if value.isidentifier() and value not in present else value} AS "{key}"'
            for key, value in wanted.items()
        )
        return f"SELECT {', '.join(values)} FROM {table} WHERE {where}"

    def rows(self, table: str, where: str = "1", **wanted: str) -> list[dict[str, Any]]:
        """For small results."""
        if table not in self.tables:
            return []
        found = self._database.execute(self._select(table, wanted, where))
        return [dict(zip(wanted, row, strict=True)) for row in found]

    def batches(self, table: str, wanted: Mapping[str, str], where: str = "1") -> Iterator[pa.RecordBatch]:
        """For events. Types are inferred from the first batch, and a column of nulls is taken for integers."""
        if table not in self.tables:
            return
        with connect(self._uri) as database, AdbcConnection(database) as link, AdbcStatement(link) as statement:
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            statement.set_sql_query(self._select(table, wanted, where))
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                try:
                    yield from reader
                except OSError as error:  # Not to be taken for a failure to write.
                    raise sqlite3.DatabaseError(error) from error

    def estimated_rows(self, table: str) -> int:
        return sum(row["last"] or 0 for row in self.rows(table, last="max(rowid)"))


@contextmanager
def open_sqlite(path: Path) -> Iterator[SqliteFile]:
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield SqliteFile(uri, database)
    except (sqlite3.DatabaseError, Error, pa.ArrowInvalid) as error:
        raise CudaprofError(f"{path} is damaged or cut short ({error}). Export or copy it again.") from error
