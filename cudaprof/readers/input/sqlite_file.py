"""Read-only access to another tool's SQLite database, in which any table or column may be missing."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error
from adbc_driver_sqlite import connect

from cudaprof.errors import CudaprofError
from cudaprof.readers.lookup import columns_of
from cudaprof.trace.writer import BATCH_ROWS

# Maps our names of columns to the file's, or to SQL expressions. A column that the file lacks reads as null.
Wanted = Mapping[str, str]
# Small columns, with their widths in bits, that are fetched as one integer. Fetching a value
# costs more than SQLite's shifts.
Pack = Mapping[str, int]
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

    def batches(
        self, table: str, wanted: Wanted, where: str = ALL_ROWS, packs: Sequence[Pack] = ()
    ) -> Iterator[pa.RecordBatch]:
        """Gives a large table in its own order. Several threads read ahead, each a stretch of rowids."""
        stretches = self._stretches(table)
        present = self.columns(table)
        # A pack is of use only if the table has all its columns.
        packs = [pack for pack in packs if all(wanted.get(key) in present for key in pack)]
        packed_sql = self._select(table, _packed(wanted, packs), f"({where})")
        plain_sql = self._select(table, wanted, f"({where})")
        pending: deque[Future[list[pa.RecordBatch]]] = deque()
        with ThreadPoolExecutor(_THREADS, "cudaprof-sqlite") as pool:
            for first, last in stretches:
                within = f" AND rowid BETWEEN {first} AND {last}"
                pending.append(pool.submit(self._fetch, packed_sql + within, plain_sql + within, packs))
                if len(pending) > _THREADS:
                    yield from pending.popleft().result()
            while pending:
                yield from pending.popleft().result()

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

    def _stretches(self, table: str) -> list[tuple[int, int]]:
        """Divides a table into stretches of about a batch, and returns the first and the last rowid of each."""
        first = self.first(table, "min(rowid)")
        if first is None:
            return []
        end = self.estimated_rows(table) + 1
        # Rowids may have huge gaps, so the file's size bounds the number of stretches.
        most_stretches = self.path.stat().st_size // (_LEAST_ROW_BYTES * BATCH_ROWS) + 1
        step = max(BATCH_ROWS, (end - first) // most_stretches)
        return [(start, min(start + step, end) - 1) for start in range(first, end, step)]

    def _fetch(self, packed_sql: str, plain_sql: str, packs: Sequence[Pack]) -> list[pa.RecordBatch]:
        """Fetches a stretch with packed columns, and again unpacked if a null or a negative number spoilt a pack."""
        batches = list(self.query(packed_sql))
        for batch in batches:
            for pack in packs:
                values = batch[_carrier(pack)]
                if values.null_count or values.to_numpy().min() < 0:
                    return list(self.query(plain_sql))
        return [_unpacked(batch, packs) for batch in batches]


def _carrier(pack: Pack) -> str:
    """Returns the name under which a pack is fetched, which is that of its first column, in the highest bits."""
    return next(iter(pack))


def _packed(wanted: Wanted, packs: Sequence[Pack]) -> Wanted:
    """Replaces the columns of each pack by one expression that holds them all."""
    selected = dict(wanted)
    for pack in packs:
        carrier, *others = pack
        sql = selected.pop(carrier)
        for key in others:
            sql = f"({sql} << {pack[key]} | {selected.pop(key)})"
        selected[carrier] = sql
    return selected


def _unpacked(batch: pa.RecordBatch, packs: Sequence[Pack]) -> pa.RecordBatch:
    columns = columns_of(batch)
    for pack in packs:
        # Arrow's memory is reused from batch to batch, where NumPy's would be cleared by the system each time.
        carrier, *others = pack
        for key in reversed(others):
            mask = (1 << pack[key]) - 1
            columns[key] = pc.bit_wise_and(columns[carrier], pa.scalar(mask, pa.int64()))
            columns[carrier] = pc.shift_right(columns[carrier], pa.scalar(pack[key], pa.int64()))
    return pa.record_batch(columns)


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
