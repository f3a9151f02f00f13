"""Read-only access to another tool's SQLite database, in which any table or column may be missing."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error
from adbc_driver_sqlite import connect

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.sqlite_pages import Irregular, table_batches
from cudaprof.readers.lookup import joined_batch
from cudaprof.system.threads import one_ahead
from cudaprof.trace.writer import BATCH_ROWS

# Maps our names of columns to the file's, or to SQL expressions. A column that the file lacks reads as null.
Wanted = Mapping[str, str]
# Returns the text that has an id, if there is one.
Strings = Callable[[int | None], str | None]

# A condition in SQL that is always true.
ALL_ROWS = "1"
_THREADS = min(os.cpu_count() or 1, 4)
# A row of events takes at least this many bytes of a file.
_LEAST_ROW_BYTES = 8


class SqliteFile:
    """An open database. A table that it lacks has no rows."""

    def __init__(self, path: Path, uri: str, database: sqlite3.Connection) -> None:
        self.path = path
        self._uri = uri
        self._database = database
        listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.tables = {name for (name,) in listed}

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        return {name for _, name, *_ in self._database.execute(f"PRAGMA table_info({table})")}

    def rows(self, table: str, where: str = ALL_ROWS, **wanted: str) -> list[dict[str, Any]]:
        """Returns rows as Python objects, which suits only small results."""
        if table not in self.tables:
            return []
        cursor = self._database.execute(self._select(table, wanted, where))
        return [dict(zip(wanted, row, strict=True)) for row in cursor]

    def values(self, table: str, column: str, where: str = ALL_ROWS) -> list[Any]:
        """Returns one column, or the result of an expression, as Python objects."""
        return [row["value"] for row in self.rows(table, where, value=column)]

    def first(self, table: str, column: str, where: str = ALL_ROWS) -> Any:
        """Returns the value in the first row that fits, or None if there is no such row."""
        values = self.values(table, column, f"{where} LIMIT 1")
        return values[0] if values else None

    def estimated_rows(self, table: str) -> int:
        """Returns the highest rowid, which unlike a count needs no pass over the table."""
        return self.first(table, "max(rowid)") or 0

    def strings(self, table: str, key: str) -> Strings:
        """Returns a function that looks up a text by its id, so that texts which no event uses are never read."""

        @cache
        def string(number: int | None) -> str | None:
            if not isinstance(number, int):
                return None
            texts = self.values(table, "value", f"{key} = {number:d}")
            return str(texts[0]) if texts else None

        return string

    def batches(self, table: str, wanted: Wanted, where: str = ALL_ROWS) -> Iterator[pa.RecordBatch]:
        """Gives a large table in its own order. Other threads read ahead."""
        given_rows = 0
        places = self._places(table, wanted) if where == ALL_ROWS else None
        if places:
            with suppress(Irregular):
                for batch in one_ahead(_joined(self._decoded(table, places))):
                    given_rows += len(batch)
                    yield batch
                return
        yield from self._fetched(table, wanted, where, skipped_rows=given_rows)

    def ordered(self, table: str, wanted: Wanted, where: str, by: str) -> Iterator[pa.RecordBatch]:
        """Gives a large table in the order of one column. Equal values keep the table's own order."""
        return self.query(f"{self._select(table, wanted, where)} ORDER BY {by}, rowid")

    def query(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Gives the result of a query for integers and blobs. A column of nulls is taken for integers."""
        with (
            connect(self._uri) as database,
            AdbcConnection(database) as connection,
            AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            statement.set_sql_query(sql)
            stream, _ = statement.execute_query()
            with pa.RecordBatchReader.from_stream(stream) as reader:
                for column in reader.schema:
                    if column.type not in (pa.int64(), pa.binary()):
                        raise sqlite3.DatabaseError(f"a value for {column.name} is no integer")
                try:
                    yield from (batch for batch in reader if len(batch))
                except OSError as error:  # Callers would take an OSError for a failure to write.
                    raise sqlite3.DatabaseError(error) from error

    def _select(self, table: str, wanted: Wanted, where: str) -> str:
        present = self.columns(table)
        selected = []
        for name, source in wanted.items():
            is_missing = source.isidentifier() and source not in present
            selected.append(f'{"NULL" if is_missing else source} AS "{name}"')
        return f"SELECT {', '.join(selected)} FROM {table} WHERE {where}"

    def _places(self, table: str, wanted: Wanted) -> dict[str, int | None] | None:
        """Returns each wanted column's place in the table's records, or None unless all are plain integers."""
        if table not in self.tables or not all(source.isidentifier() for source in wanted.values()):
            return None
        places = {}
        for place, name, declared_type, *_, is_key in self._database.execute(f"PRAGMA table_info({table})"):
            # A key may be stored as the rowid, and other types turn stored integers into something else.
            if name in wanted.values() and (is_key or "INT" not in declared_type.upper()):
                return None
            places[name] = place
        return {name: places.get(source) for name, source in wanted.items()}

    def _decoded(self, table: str, places: Mapping[str, int | None]) -> Iterator[pa.RecordBatch]:
        """Returns the rows as they are decoded from the file's pages. Another thread may go through them."""
        (root_page,) = self._database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
        return table_batches(self.path, root_page, len(self.columns(table)), places)

    def _fetched(self, table: str, wanted: Wanted, where: str, skipped_rows: int) -> Iterator[pa.RecordBatch]:
        """Gives the rows as SQLite reads them. Each of several threads fetches a stretch of rowids."""
        sql = self._select(table, wanted, f"({where})")

        def fetch(first: int, last: int) -> list[pa.RecordBatch]:
            return list(self.query(f"{sql} AND rowid BETWEEN {first} AND {last}"))

        pending: deque[Future[list[pa.RecordBatch]]] = deque()
        with ThreadPoolExecutor(_THREADS, "cudaprof-sqlite") as pool:
            for first, last in self._stretches(table, skipped_rows):
                pending.append(pool.submit(fetch, first, last))
                if len(pending) > _THREADS:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()

    def _stretches(self, table: str, skipped_rows: int) -> list[tuple[int, int]]:
        """Divides a table into stretches of about a batch, and returns the first and the last rowid of each."""
        firsts = self.values(table, "(rowid)", f"{ALL_ROWS} ORDER BY rowid LIMIT 1 OFFSET {skipped_rows}")
        if not firsts:
            return []
        (first,) = firsts
        end = self.estimated_rows(table) + 1
        # Rowids may have huge gaps, so the file's size bounds the number of stretches.
        most_stretches = self.path.stat().st_size // (_LEAST_ROW_BYTES * BATCH_ROWS) + 1
        step = max(BATCH_ROWS, (end - first) // most_stretches)
        return [(start, min(start + step, end) - 1) for start in range(first, end, step)]


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins small batches into ones of up to `BATCH_ROWS`."""
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        if pending and sum(map(len, pending)) + len(batch) > BATCH_ROWS:
            yield joined_batch(pending)
            pending = []
        pending.append(batch)
    if pending:
        yield joined_batch(pending)


@contextmanager
def open_sqlite(path: Path) -> Iterator[SqliteFile]:
    """Opens a database without changing it. Any error of SQLite meanwhile is reported as damage."""
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield SqliteFile(path, uri, database)
    except (sqlite3.DatabaseError, Error, UnicodeDecodeError) as error:
        raise CudaprofError(f"{path} is damaged or cut short ({error}). Export or copy it again.") from error
