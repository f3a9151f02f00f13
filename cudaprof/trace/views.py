"""Makes the SQL views of a run's files, with one clock and one numbering of processes and devices."""

import glob
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa

from cudaprof.trace.database import Database, quoted
from cudaprof.trace.declaration import DEVICE, LAUNCH_END, LAUNCH_START, PROCESS_ID, WORK, Rows, StoredTable
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.ids import hash64
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import API_CALLS, DEVICES, PROCESSES, STORED_TABLES

ColumnsByTable = Mapping[str, frozenset[str]]

_SHIFTS = pa.schema([("process_id", pa.int64()), ("shift_ns", pa.int64())])


@dataclass(frozen=True)
class Narrowing:
    """A filter in SQL."""

    filter: Filter = field(default_factory=Filter)
    # What a row must meet, by the name of its table.
    conditions: Mapping[str, str] = field(default_factory=dict)
    # Further tables that the conditions and the joins use, by name.
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    # A semi join that a row must also find a partner in, by the name of its table.
    joins: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ProcessFiles:
    """A stored process, and the folder of its run."""

    folder: Path
    process: StoredProcess


@dataclass(frozen=True)
class During:
    """Picks the rows that overlap a span or, `by_launch`, those whose launch call does."""

    span: Span
    by_launch: bool = False
    # Leaves out the rows that began before the span.
    only_starts: bool = False

    def condition(self, table: StoredTable, offset_ns: int) -> str:
        """Returns SQL for a file whose times lie `offset_ns` before the session's."""
        start = LAUNCH_START.name if self.by_launch else table.start_column
        end = LAUNCH_END.name if self.by_launch else table.end_column
        from_ns = self.span.start_ns - offset_ns
        starts_in_time = f"{start} < {self.span.end_ns - offset_ns}"
        if self.only_starts:
            return f"{start} >= {from_ns} AND {starts_in_time}"
        # The first test lets DuckDB skip row groups. The second drops what ends just as the span begins.
        tests = [f"{end} >= {from_ns}", f"{end} > {from_ns} OR {start} >= {from_ns}"]
        if table.rows is Rows.RANGES:
            tests = [f"{test} OR {end} IS NULL" for test in tests]  # The range was never closed.
        return " AND ".join(f"({test})" for test in [starts_in_time, *tests])


def _united_work(rows_of: Callable[[StoredTable], str]) -> str:
    tables = [table for table in STORED_TABLES.values() if table.work_kind]
    parts = [f"SELECT '{table.work_kind}' AS kind, * FROM {rows_of(table)}" for table in tables]
    return " UNION ALL BY NAME ".join(parts)


class ViewMaker:
    """Fills one database with a view of each declared table.

    `known_columns` is the `stored_columns` of an earlier maker for the same files, and spares looking at them again.
    """

    def __init__(
        self,
        database: Database,
        cursor: duckdb.DuckDBPyConnection,
        files: Sequence[ProcessFiles],
        known_columns: ColumnsByTable,
    ) -> None:
        self._database = database
        self._cursor = cursor
        self._files = files
        # The columns that each table's files have. It is complete once the views are made.
        self.stored_columns = dict(known_columns)
        # These two are found out while processes and devices are numbered, and tell `_events` what it can leave out.
        self._offsets_ns: dict[int, int] = {}
        self._devices_are_renumbered = False
        self._narrowing = Narrowing()

    def make_views(self, narrowing: Narrowing) -> None:
        self._narrowing = narrowing
        self._number_processes()
        self._number_devices()
        for name, table in narrowing.tables.items():
            self._run(f"CREATE TABLE {name} AS FROM given", given=table)

        tables = [table for table in STORED_TABLES.values() if table.name not in (PROCESSES.name, DEVICES.name)]
        # The condition on API calls reads the views of the tables with launches, so those views are made first.
        for table in sorted(tables, key=lambda table: not table.has_launch):
            if table.rows is Rows.FACTS:
                query = table.facts_sql.format(stored=self._stored(table.name))
            else:
                query = self._kept(table)
            self._run(f"CREATE VIEW {table.name} AS {query}")

        self._run(f"CREATE VIEW {WORK} AS {_united_work(lambda table: table.name)}")

    def rows_during(self, name: str, during: During) -> str:
        """Returns a subquery of those rows of a view that meet `during`. It reads only the row groups that hold any."""
        if name == WORK:
            return self._work_during(during)
        table = STORED_TABLES[name]
        if table is not API_CALLS:
            return f"({self._kept(table, during)})"
        # The condition on API calls reads the views of what they launched. Those too are cut to this time.
        launched = [
            f"{other.name} AS NOT MATERIALIZED {self.rows_during(other.name, During(during.span, by_launch=True))}"
            for other in STORED_TABLES.values()
            if other.has_launch
        ]
        return f"(WITH {', '.join(launched)} {self._kept(table, during)})"

    def _work_during(self, during: During) -> str:
        """All kinds of work have the same join. Making it once, and not for each, saves a third of a small query."""
        united = _united_work(lambda table: f"({self._kept(table, during, with_join=False)})")
        joins = [join for name, join in self._narrowing.joins.items() if STORED_TABLES[name].work_kind]
        return f"(FROM ({united}) {joins[0]})" if joins else f"({united})"

    def is_narrowed(self, name: str) -> bool:
        return name in self._narrowing.conditions or name in self._narrowing.joins

    def files_of(self, name: str) -> list[tuple[Path, int]]:
        """Returns each file of a table, and what must be added to its times to put them on the session's clock."""
        return [(files.process.path(files.folder, name), self._offset_ns(files)) for files in self._having(name)]

    def _having(self, name: str) -> list[ProcessFiles]:
        return [files for files in self._files if name in files.process.tables]

    def _offset_ns(self, files: ProcessFiles) -> int:
        return self._offsets_ns.get(hash64(files.process.key), 0)

    def _kept(self, table: StoredTable, during: During | None = None, with_join: bool = True) -> str:
        join = self._narrowing.joins.get(table.name, "") if with_join else ""
        condition = self._narrowing.conditions.get(table.name, "true")
        return f"FROM ({self._events(table, during)}) {join} WHERE {condition}"

    def _run(self, sql: str, **given: pa.Table) -> None:
        """Runs a statement, which may read the `given` tables by their keywords."""
        for name, table in given.items():
            self._cursor.register(name, table)
        self._cursor.execute(sql)

    def _stored(self, name: str, during: During | None = None) -> str:
        """Returns a subquery of the table's files, with every declared field. A field that they lack is null."""
        table = STORED_TABLES[name]
        all_files = self._having(name)
        source = "WHERE false"
        if all_files and during:
            # Each process has its own clock. DuckDB skips row groups only if stored times are compared to constants.
            parts = [
                f"{self._read(name, [files])} WHERE {during.condition(table, self._offset_ns(files))}"
                for files in all_files
            ]
            source = f"FROM ({' UNION ALL BY NAME '.join(parts)})"
        elif all_files:
            source = self._read(name, all_files)
            if name not in self.stored_columns:
                self.stored_columns[name] = frozenset(self._cursor.sql(source).columns)
        present = self.stored_columns.get(name, frozenset())

        columns = []
        for declared in table.all_fields:
            if declared.name in present:
                columns.append(f'"{declared.name}"')
            else:
                columns.append(f'NULL::{declared.sql_type} AS "{declared.name}"')
        return f"(SELECT {', '.join(columns)} {source})"

    def _read(self, name: str, all_files: Sequence[ProcessFiles]) -> str:
        paths = []
        for files in all_files:
            folder = Path(self._database.folder_name(files.folder))
            paths.append(quoted(glob.escape(str(files.process.path(folder, name)))))
        return f"FROM read_parquet([{', '.join(paths)}], hive_partitioning = false, union_by_name = {len(paths) > 1})"

    def _number_processes(self) -> None:
        """Makes `processes`. Adding a process's `offset_ns` to its times puts them on the session's clock."""
        processes = [files.process for files in self._files]
        shifts_ns = {hash64(process.key): process.shift_ns for process in processes if process.shift_ns}
        self._run(
            f"""CREATE TABLE processes AS
                SELECT (row_number() OVER (ORDER BY rank, origin_ns, pid, process_id) - 1)::INTEGER AS process, *,
                       origin_ns + shift_ns - min(origin_ns + shift_ns) OVER () AS offset_ns
                FROM (SELECT stored.*, coalesce(shift_ns, 0) AS shift_ns
                      FROM {self._stored(PROCESSES.name)} stored LEFT JOIN shifts USING (process_id))""",
            shifts=pa.table([list(shifts_ns), list(shifts_ns.values())], _SHIFTS),
        )
        self._offsets_ns = dict(self._cursor.execute("SELECT process_id, offset_ns FROM processes").fetchall())

    def _number_devices(self) -> None:
        """Makes `devices`. Two processes may call one GPU by different numbers, or two GPUs by the same."""
        self._run(f"""
            CREATE TABLE seen_devices AS
            SELECT process, seen.* FROM {self._stored(DEVICES.name)} seen JOIN processes USING (process_id)""")
        self._run("SELECT identity, number, ordinal FROM seen_devices ORDER BY process, number")
        # Each GPU gets its stored `number` or, if that is taken, the next free one. `ordinal` is the process's own
        # number for the GPU, which its events carry.
        numbers: dict[str, int] = {}
        for identity, wanted_number, ordinal in self._cursor.fetchall():
            if identity not in numbers:
                candidates = itertools.count(wanted_number)
                numbers[identity] = next(number for number in candidates if number not in numbers.values())
            if ordinal is not None and ordinal != numbers[identity]:
                self._devices_are_renumbered = True

        identities = pa.array(list(numbers), pa.string())
        self._run(
            """CREATE TABLE devices AS
               SELECT DISTINCT ON (device) device, seen.* EXCLUDE (process, process_id, ordinal, number)
               FROM seen_devices seen JOIN numbered USING (identity) ORDER BY device""",
            numbered=pa.table({"identity": identities, "device": pa.array(numbers.values(), pa.int32())}),
        )

    def _events(self, table: StoredTable, during: During | None) -> str:
        """Returns a query for the table's rows, in the session's times and numbers.

        Joins are left out where they would change nothing, which is the common case of one process.
        """
        source = f"{self._stored(table.name, during)} event"
        # SQL for each column of the result, by its name.
        values = {}
        for declared in table.all_fields:
            values[declared.name] = f'event."{declared.name}"'
            if declared.is_time and any(self._offsets_ns.values()):
                values[declared.name] += " + processes.offset_ns"
        del values[PROCESS_ID.name]

        values["process"] = "0"  # The number of a process that is alone.
        if len(self._offsets_ns) > 1:
            source += " JOIN processes USING (process_id)"
            values["process"] = "processes.process"
        if self._devices_are_renumbered and table.has(DEVICE):
            source += """ LEFT JOIN (SELECT process_id AS owner, ordinal, device
                                     FROM seen_devices JOIN devices USING (identity)) known
                          ON known.owner = event.process_id AND known.ordinal = event.device"""
            values[DEVICE.name] = "known.device"

        stored = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
        computed = "".join(f", {column.sql} AS {column.name}" for column in table.all_computed)
        return f"SELECT *{computed} FROM (SELECT {stored} FROM {source})"
