"""Read-only access to another tool's SQLite database, in which any table or column may be missing."""

import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error
from adbc_driver_sqlite import connect

from cudaprof.errors import CudaprofError
from cudaprof.readers.lookup import columns_of
from cudaprof.trace.writer import BATCH_ROWS

# Small columns, with their bits, that are fetched as one integer. Fetching a value costs more than SQLite's shifts.
Pack = Mapping[str, int]

_READERS = min(os.cpu_count() or 1, 4)
_LEAST_ROW_BYTES = 8


class SqliteFile:
    def __init__(self, path: Path, uri: str, database: sqlite3.Connection) -> None:
        self.path, self._uri = path, uri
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

    def batches(
        self, table: str, wanted: Mapping[str, str], where: str = "1", packs: Sequence[Pack] = ()
    ) -> Iterator[pa.RecordBatch]:
        """For events, in the table's order. Several threads read ahead, each a stretch of it."""
        for span in self.rows(table, first="min(rowid)"):
            if (first := span["first"]) is None:
                return
            present, after = self.columns(table), self.estimated_rows(table) + 1
            packs = [pack for pack in packs if all(wanted.get(key) in present for key in pack)]
            selects = [self._select(table, own, f"({where})") for own in (_packed(wanted, packs), wanted)]
            most_stretches = self.path.stat().st_size // (_LEAST_ROW_BYTES * BATCH_ROWS) + 1
            step = max(BATCH_ROWS, (after - first) // most_stretches)
            pending: deque[Future[list[pa.RecordBatch]]] = deque()
            with ThreadPoolExecutor(_READERS, "cudaprof-sqlite") as pool:
                for start in range(first, after, step):
                    within = f" AND rowid BETWEEN {start} AND {min(start + step, after) - 1}"
                    pending.append(pool.submit(self._stretch, selects[0] + within, selects[1] + within, packs))
                    if len(pending) > _READERS:
                        yield from pending.popleft().result()
                while pending:
                    yield from pending.popleft().result()

    def _stretch(self, packed: str, plain: str, packs: Sequence[Pack]) -> list[pa.RecordBatch]:
        """A null or a negative number spoils its whole pack."""
        batches = list(self.query(packed))
        for values in (batch[next(iter(pack))] for batch in batches for pack in packs):
            if values.null_count or values.to_numpy().min() < 0:
                return list(self.query(plain))
        return [_unpacked(batch, packs) for batch in batches]

    def query(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Columns must be integers or blobs. A column of nulls is taken for integers."""
        with connect(self._uri) as database, AdbcConnection(database) as link, AdbcStatement(link) as statement:
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                if odd := [each.name for each in reader.schema if each.type not in (pa.int64(), pa.binary())]:
                    raise sqlite3.DatabaseError(f"a value for {odd[0]} is no integer")
                try:
                    yield from filter(len, reader)
                except OSError as error:  # Not to be taken for a failure to write.
                    raise sqlite3.DatabaseError(error) from error

    def strings(self, table: str, key: str) -> Callable[[int | None], str | None]:
        """Looks texts up one by one, so that those which no event refers to are never read."""

        @cache
        def string(number: int | None) -> str | None:
            found = self.rows(table, f"{key} = {number:d}", text="value") if isinstance(number, int) else []
            return str(found[0]["text"]) if found else None

        return string

    def estimated_rows(self, table: str) -> int:
        return sum(row["last"] or 0 for row in self.rows(table, last="max(rowid)"))


def _packed(wanted: Mapping[str, str], packs: Sequence[Pack]) -> dict[str, str]:
    selected = {key: value for key, value in wanted.items() if not any(key in pack for pack in packs)}
    for pack in packs:
        first, *others = pack
        selected[first] = reduce(lambda sql, key: f"({sql} << {pack[key]} | {wanted[key]})", others, wanted[first])
    return selected


def _unpacked(batch: pa.RecordBatch, packs: Sequence[Pack]) -> pa.RecordBatch:
    columns = columns_of(batch)
    for pack in packs:
        values, below = columns[next(iter(pack))].to_numpy(), sum(pack.values())
        for key, bits in pack.items():
            below -= bits
            columns[key] = values >> below & (1 << bits) - 1
    return pa.record_batch(columns)


@contextmanager
def open_sqlite(path: Path) -> Iterator[SqliteFile]:
    uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            yield SqliteFile(path, uri, database)
    except (sqlite3.DatabaseError, Error, UnicodeDecodeError) as error:
        raise CudaprofError(f"{path} is damaged or cut short ({error}). Export or copy it again.") from error
