"""Makes the SQL views of a run's files, with one clock and one numbering of processes and devices."""

import glob
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb.func import PythonUDFType

from cudaprof.trace.database import Database, quoted
from cudaprof.trace.declaration import DEVICE, PROCESS_ID, Rows, StoredTable
from cudaprof.trace.filter import Filter
from cudaprof.trace.ids import hash64
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import DEVICES, PROCESSES, STORED_TABLES

ColumnsByTable = Mapping[str, frozenset[str]]

_SHIFTS = pa.schema([("process_id", pa.int64()), ("shift_ns", pa.int64())])


@dataclass(frozen=True)
class Narrowing:
    """A filter in SQL."""

    filter: Filter = field(default_factory=Filter)
    # What a row must meet, by the name of its table.
    conditions: Mapping[str, str] = field(default_factory=dict)
    # Further tables that the conditions use, by name.
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    # The conditions call `in_range(thread, time)` to ask whether a thread was then in the filter's NVTX range.
    in_range: Callable[[pa.Array, pa.Array], pa.Array] | None = None


@dataclass(frozen=True)
class ProcessFiles:
    """A stored process, and the folder of its run."""

    folder: Path
    process: StoredProcess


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
        self._offsets_ns: list[int] = []
        self._devices_are_renumbered = False

    def make_views(self, narrowing: Narrowing) -> None:
        self._number_processes()
        self._number_devices()
        for name, table in narrowing.tables.items():
            self._run(f"CREATE TABLE {name} AS FROM given", given=table)
        if narrowing.in_range:
            self._database.connection.create_function(
                "in_range", narrowing.in_range, ["bigint", "bigint"], "boolean", type=PythonUDFType.ARROW
            )

        tables = [table for table in STORED_TABLES.values() if table.name not in (PROCESSES.name, DEVICES.name)]
        # The condition on API calls reads the views of the tables with launches, so those views are made first.
        for table in sorted(tables, key=lambda table: not table.has_launch):
            if table.rows is Rows.FACTS:
                query = table.facts_sql.format(stored=self._stored(table.name))
            else:
                query = f"FROM ({self._events(table)}) WHERE {narrowing.conditions.get(table.name, 'true')}"
            self._run(f"CREATE VIEW {table.name} AS {query}")

        work = [f"SELECT '{table.work_kind}' AS kind, * FROM {table.name}" for table in tables if table.work_kind]
        self._run(f"CREATE VIEW work AS {' UNION ALL BY NAME '.join(work)}")

    def _run(self, sql: str, **given: pa.Table) -> None:
        """Runs a statement, which may read the `given` tables by their keywords."""
        for name, table in given.items():
            self._cursor.register(name, table)
        self._cursor.execute(sql)

    def _stored(self, name: str) -> str:
        """Returns a subquery of the table's files, with every declared field. A field that they lack is null."""
        table = STORED_TABLES[name]
        paths = []
        for files in self._files:
            if table.name in files.process.tables:
                folder = Path(self._database.folder_name(files.folder))
                paths.append(quoted(glob.escape(str(files.process.path(folder, table.name)))))

        if paths:
            options = f"hive_partitioning = false, union_by_name = {len(paths) > 1}"
            source = f"FROM read_parquet([{', '.join(paths)}], {options})"
            if table.name not in self.stored_columns:
                self.stored_columns[table.name] = frozenset(self._cursor.sql(source).columns)
            present = self.stored_columns[table.name]
        else:
            source = "WHERE false"
            present = frozenset()

        columns = []
        for declared in table.all_fields:
            if declared.name in present:
                columns.append(f'"{declared.name}"')
            else:
                columns.append(f'NULL::{declared.sql_type} AS "{declared.name}"')
        return f"(SELECT {', '.join(columns)} {source})"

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
        offsets = self._cursor.execute("SELECT offset_ns FROM processes").fetchall()
        self._offsets_ns = [offset_ns for (offset_ns,) in offsets]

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

    def _events(self, table: StoredTable) -> str:
        """Returns a query for the table's rows, in the session's times and numbers.

        Joins are left out where they would change nothing, which is the common case of one process.
        """
        source = f"{self._stored(table.name)} event"
        # SQL for each column of the result, by its name.
        values = {}
        for declared in table.all_fields:
            values[declared.name] = f'event."{declared.name}"'
            if declared.is_time and any(self._offsets_ns):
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
