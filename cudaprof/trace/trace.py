"""A stored run, open for SQL."""

import copy
import glob
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb.func import PythonUDFType

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.checksums import DamagedData, require_tables
from cudaprof.trace.database import Database, is_out_of_memory
from cudaprof.trace.filter import Filter
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import SharedResults
from cudaprof.trace.schema import EVENT_TABLES, EXTRAS, SCHEMAS, TIME_COLUMNS, WORK_KINDS, WORK_TABLES
from cudaprof.trace.soundness import require_sound
from cudaprof.trace.terms import CUDA_TERMS, FRAME_TERMS, Terms
from cudaprof.trace.writer import hash64

STREAMED_ROWS = 1 << 18
# CPU time is what the host would have spent had it waited: the launch call, and the GPU time after it returned.
_WORK_TIMES = """
    end_ns - start_ns AS gpu_ns,
    CASE first_of_launch WHEN true THEN launch_end_ns - launch_start_ns WHEN false THEN 0 ELSE stated_call_ns END
        AS call_ns,
    coalesce(stated_cpu_ns,
        CASE WHEN end_ns IS NOT NULL THEN call_ns + greatest(0, end_ns - greatest(start_ns, launch_end_ns)) END
    ) AS cpu_ns
"""
_SQL_TYPES = {pa.int32(): "INTEGER", pa.int64(): "BIGINT", pa.float64(): "DOUBLE", pa.bool_(): "BOOLEAN"}
_SHIFTS = pa.schema([("process_id", pa.int64()), ("shift_ns", pa.int64())])
# Below this, handing work to other threads costs more than it saves.
_ONE_THREAD_BYTES = 1 << 18
_NAMED_TABLES = ("kernels", "api_calls", "ranges")
_READ_ERRORS = (duckdb.Error, pa.ArrowException, OSError, UnicodeError)


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Narrowing:
    """A filter in SQL: a condition for each event table, and the tables and the function that those use."""

    filter: Filter = field(default_factory=Filter)
    conditions: Mapping[str, str] = field(default_factory=dict)
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    in_range: Callable[[pa.Array, pa.Array], pa.Array] | None = None


class Trace:
    """Has a view of each stored table, with one clock and one numbering of processes and devices.

    The view `work` unites kernels, memcopies and memsets. Queries may come from several threads.
    Unless it `has_clock`, start times give only the order of the work.
    The launches in `counted` are those of the session's counter pass, and not of this run.
    """

    def __init__(
        self,
        folder: Path,
        processes: Sequence[StoredProcess],
        counter_pass: tuple[Path, Sequence[StoredProcess]] = (Path(), ()),
    ) -> None:
        self._folder = folder
        self._stored = [(own, process) for own, some in ((folder, processes), counter_pass) for process in some]
        self._whole: Trace | None = None
        self._held = {table for _, process in self._stored for table in process.tables}
        self.results = SharedResults()
        require_tables(folder, processes)
        require_tables(*counter_pass)
        self._has_checksums = all(process.checksums for _, process in self._stored)
        self._connect(Narrowing())
        if not self._has_checksums:
            self._require_names()

    @property
    def whole(self) -> "Trace":
        """The trace before any filter."""
        return self._whole or self

    @property
    def small_results(self) -> SharedResults:
        """For small results, which a trace without a filter shares with the whole."""
        return (self if self.filter else self.whole).results

    @property
    def stored(self) -> tuple[Path, dict[int, StoredProcess]]:
        """The run's folder and its processes, by their process_id, for work that is done on each by itself."""
        return self._folder.absolute(), {hash64(p.key): p for own, p in self._stored if own == self._folder}

    def has(self, key: str) -> bool:
        """Whether this table, or this one of the extra columns, was stored."""
        return key in self._held

    @property
    def is_frame(self) -> bool:
        """A graphics frame's draws, dispatches and copies stand in `kernels`, end to end after its last API call."""
        return self.has("draws")

    @property
    def offers(self) -> frozenset[Need]:
        """The needs of views and analyses that this trace meets."""
        offered = {Need.FRAME if self.is_frame else Need.CUDA_RUN}
        if self.has_clock:
            offered.add(Need.TIMESTAMPS)
        if not self.has("totals"):
            offered.add(Need.SINGLE_CALLS)
        return frozenset(offered)

    @property
    def terms(self) -> Terms:
        """The words in which users know this trace's events."""
        return FRAME_TERMS if self.is_frame else CUDA_TERMS

    def narrowed(self, narrowing: Narrowing) -> "Trace":
        """Has a memory of its own even without a filter, so what is worked out from it goes when it does."""
        trace = copy.copy(self.whole)
        trace._whole, trace.results = self.whole, SharedResults()
        if narrowing.filter:
            trace._connect(narrowing)
        return trace

    def query(
        self, sql: str, progress: Progress | None = None, given: Mapping[str, pa.Table] | None = None
    ) -> pa.Table:
        """`given` holds further tables for this query, by name."""
        with self._cursor(progress or Progress(), given or {}) as cursor:
            result = cursor.sql(sql)
            return pa.table({}) if result is None else result.to_arrow_table()

    def batches(self, sql: str, progress: Progress) -> Iterator[pa.RecordBatch]:
        """For results too large to hold twice."""
        with self._cursor(progress, {}) as cursor, cursor.sql(sql).to_arrow_reader(STREAMED_ROWS) as reader:
            for batch in reader:
                progress.check()
                yield batch

    @contextmanager
    def cursor(self, progress: Progress) -> Iterator[duckdb.DuckDBPyConnection]:
        """For a query whose errors are not ours to explain."""
        with self._database.connection.cursor() as cursor, progress.interruptible(cursor.interrupt):
            cursor.execute("SET enable_progress_bar = false")
            try:
                yield cursor
            except _READ_ERRORS as error:
                if is_out_of_memory(error):
                    raise self._database.out_of_memory() from error
                raise

    @contextmanager
    def _cursor(self, progress: Progress, given: Mapping[str, pa.Table]) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.cursor(progress) as cursor:
            for name, table in given.items():
                cursor.register(name, table)
            try:
                yield cursor
            except _READ_ERRORS as error:
                if is_out_of_memory(error) or isinstance(error, duckdb.InterruptException):
                    raise
                self._explain(error)
                raise

    def _explain(self, error: Exception) -> None:
        """Raises an error for the user, unless the files are sound and the fault is therefore in our query."""
        for folder, process in self._stored:
            require_sound(folder, [process])
        cause = str(error).partition("\n")[0]
        if not self._has_checksums:
            raise DamagedData(self._folder, cause) from error
        if isinstance(error, duckdb.IOException | duckdb.InvalidInputException | duckdb.DataError | OSError):
            raise CudaprofError(f"The data in {self._folder} cannot be read: {cause}.") from error

    def _require_names(self) -> None:
        """Damage to the id of a name passes every query, and would trip the code that takes their results."""
        used_ids = " UNION ".join(f"SELECT DISTINCT name_id FROM {table}" for table in _NAMED_TABLES)
        unnamed = self.query(f"""
            FROM ({used_ids}) used ANTI JOIN (FROM names WHERE name IS NOT NULL) USING (name_id)
            WHERE used.name_id IS NOT NULL""")
        if len(unnamed):
            raise DamagedData(self._folder, "the names of some events are lost")

    def _connect(self, narrowing: Narrowing) -> None:
        self.filter = narrowing.filter
        paths = (process.path(folder, table) for folder, process in self._stored for table in process.tables)
        is_small = all(size < _ONE_THREAD_BYTES for size in itertools.accumulate(p.stat().st_size for p in paths))
        self._database = Database(is_small)
        self._define_processes()
        self._define_devices()
        self._run(f"CREATE VIEW names AS SELECT DISTINCT ON (name_id) * FROM {self._source('names')}")
        self._run(f"CREATE VIEW draws AS FROM {self._source('draws')}")
        self._run(f"CREATE VIEW counters AS FROM {self._source('counters')}")
        self._run(f"""CREATE VIEW counted AS SELECT launch.* EXCLUDE (process_id, identity), device
                      FROM {self._source("counted")} launch LEFT JOIN devices USING (identity)""")
        for name, table in narrowing.tables.items():
            self._run(f"CREATE TABLE {name} AS FROM given", given=table)
        if narrowing.in_range:
            self._database.connection.create_function(
                "in_range", narrowing.in_range, ["bigint", "bigint"], "boolean", type=PythonUDFType.ARROW
            )
        for table in WORK_TABLES:
            self._define_events(table, narrowing.conditions.get(table, "true"))
        kinds = (
            f"SELECT '{kind}' AS kind, * FROM {table}" for kind, table in zip(WORK_KINDS, WORK_TABLES, strict=True)
        )
        self._run(f"CREATE VIEW work AS {' UNION ALL BY NAME '.join(kinds)}")
        for table in (*EVENT_TABLES[len(WORK_TABLES) :], "totals"):
            self._define_events(table, narrowing.conditions.get(table, "true"))

    def _run(self, sql: str, **given: pa.Table) -> None:
        self.query(sql, given=given)

    def _source(self, table: str) -> str:
        paths = [
            process.path(Path(self._database.folder_name(folder)), table)
            for folder, process in self._stored
            if table in process.tables
        ]
        extras = list(EXTRAS.get(table, ()))
        if not paths:
            self._run(
                f"CREATE TABLE no_{table} AS FROM empty", empty=pa.schema([*SCHEMAS[table], *extras]).empty_table()
            )
            return f"no_{table}"
        listed = ", ".join(quoted(glob.escape(str(path))) for path in paths)
        files = f"read_parquet([{listed}], hive_partitioning = false, union_by_name = {len(paths) > 1})"
        present = self.query(f"DESCRIBE FROM {files}")["column_name"].to_pylist() if extras else []
        self._held.update(extra.name for extra in extras if extra.name in present)
        absent = (f", NULL::{_SQL_TYPES[extra.type]} AS {extra.name}" for extra in extras if extra.name not in present)
        return f"(SELECT *{''.join(absent)} FROM {files})"

    def _define_processes(self) -> None:
        shifts = {hash64(process.key): process.shift_ns for _, process in self._stored if process.shift_ns}
        self._run(
            f"""CREATE TABLE processes AS
                SELECT (row_number() OVER (ORDER BY rank, origin_ns, pid, process_id) - 1)::INTEGER AS process, *,
                       origin_ns + shift_ns - min(origin_ns + shift_ns) OVER () AS offset_ns
                FROM (SELECT stored.*, coalesce(shift_ns, 0) AS shift_ns
                      FROM {self._source("processes")} stored LEFT JOIN shifts USING (process_id))""",
            shifts=pa.table([list(shifts), list(shifts.values())], _SHIFTS),
        )
        processes = self.query("SELECT offset_ns, has_clock FROM processes")
        self._offsets_ns = processes["offset_ns"].to_pylist()
        self.has_clock = False not in processes["has_clock"].to_pylist()

    def _define_devices(self) -> None:
        """Two processes may call one GPU by different numbers, or two GPUs by the same."""
        self._run(f"""
            CREATE TABLE seen_devices AS
            SELECT process, seen.* FROM {self._source("devices")} seen JOIN processes USING (process_id)""")
        seen = self.query("SELECT identity, number, ordinal FROM seen_devices ORDER BY process, number").to_pylist()
        numbers: dict[str, int] = {}
        for device in seen:
            free = (number for number in itertools.count(device["number"]) if number not in numbers.values())
            numbers.setdefault(device["identity"], next(free))
        self._renumbered = any(device["ordinal"] not in (None, numbers[device["identity"]]) for device in seen)
        numbered = pa.table(
            {"identity": pa.array(list(numbers), pa.string()), "device": pa.array(numbers.values(), pa.int32())}
        )
        self._run(
            """CREATE TABLE devices AS
               SELECT DISTINCT ON (device) device, identity, name, major, minor, multiprocessors, memory_bytes
               FROM seen_devices JOIN numbered USING (identity) ORDER BY device""",
            numbered=numbered,
        )

    def _define_events(self, table: str, condition: str) -> None:
        # Joins are left out where they would change nothing, which is the common case of one process.
        keys = [each.name for each in (*SCHEMAS[table], *EXTRAS.get(table, ()))]
        columns = {key: f"event.{key}" for key in keys if key != "process_id"}
        source = f"{self._source(table)} event"
        if len(self._offsets_ns) > 1:
            source += " JOIN processes USING (process_id)"
        if any(self._offsets_ns):
            columns |= {key: f"event.{key} + offset_ns" for key in TIME_COLUMNS if key in columns}
        if self._renumbered and table in WORK_TABLES:
            source += """ LEFT JOIN (SELECT process_id AS owner, ordinal, device FROM seen_devices JOIN devices
                          USING (identity)) known ON owner = event.process_id AND ordinal = event.device"""
            columns["device"] = "known.device"
        columns["process"] = "process" if len(self._offsets_ns) > 1 else "0"
        listed = ", ".join(f"{value} AS {key}" for key, value in columns.items())
        derived = _WORK_TIMES if table in WORK_TABLES else "end_ns - start_ns AS duration_ns" * (table != "totals")
        self._run(f"CREATE VIEW {table} AS SELECT *, {derived} FROM (SELECT {listed} FROM {source}) WHERE {condition}")
