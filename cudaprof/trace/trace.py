"""A stored run, open for SQL."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.system.progress import Progress
from cudaprof.trace.checksums import DamagedData, require_tables
from cudaprof.trace.database import Database, is_out_of_memory
from cudaprof.trace.declaration import NAME
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.ids import hash64
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import ResultStore, SharedResults
from cudaprof.trace.schema import ALLOCATION_FAILURES, ALLOCATIONS, DRAWS, STACKS, STALL_SAMPLES, STORED_TABLES, TOTALS
from cudaprof.trace.soundness import require_sound
from cudaprof.trace.terms import CUDA_TERMS, FRAME_TERMS, Terms
from cudaprof.trace.views import ColumnsByTable, During, Narrowing, ProcessFiles, ViewMaker

STREAMED_ROWS = 1 << 18
# If a trace's files are smaller than this in all, handing work to other threads costs more than it saves.
_ONE_THREAD_BYTES = 1 << 18
_READ_ERRORS = (duckdb.Error, pa.ArrowException, OSError, UnicodeError)
# Errors that point to the data. A mistake in a query raises none of these.
_DATA_ERRORS = (duckdb.IOException, duckdb.InvalidInputException, duckdb.DataError, OSError)


class Trace:
    """Has a view of each stored table, with one clock and one numbering of processes and devices.

    The view `work` unites kernels, memcopies and memsets. Queries may come from several threads.
    Unless the trace offers `Need.TIMESTAMPS`, start times give only the order of the work.
    The tables that an extra pass stored hold that pass's rows, whichever run is open.
    A graphics frame's draws, dispatches and copies stand in `kernels`, end to end after its last API call.
    """

    def __init__(
        self,
        folder: Path,
        processes: Sequence[StoredProcess],
        *passes: tuple[Path, Sequence[StoredProcess]],
        gpus: Sequence[Gpu] = (),
    ) -> None:
        """`passes` has the folder and processes of each extra pass: a further run, such as one that reads counters."""
        self.folder = folder
        # The GPUs with all their attributes, which only the session knows. `identity` joins them to `devices`.
        self.gpus = gpus
        self._files: list[ProcessFiles] = []
        for run_folder, run_processes in ((folder, processes), *passes):
            require_tables(run_folder, run_processes)
            self._files += [ProcessFiles(run_folder, process) for process in run_processes]
        self._has_checksums = all(files.process.checksums for files in self._files)

        # `narrowed` replaces these five attributes. All the others describe the files, and hold under any filter.
        self._whole: Trace | None = None  # This is None in the whole trace itself.
        self.filter = Filter()
        self._database = Database(self._is_small())
        # What analyses have worked out from this trace.
        self.results = SharedResults()
        self._views = self._make_views(Narrowing(), known_columns={})

        # Set in a part that was cut out to save time. Its steps are then sought in it alone, and not in the whole run.
        self.is_excerpt = False
        # Where results that took long are kept for the next time that the run is opened.
        self.store = ResultStore()
        self._stored_columns = self._views.stored_columns
        # `require_tables` has found any damage in files with checksums. Older projects have no checksums, so
        # their files are searched for two kinds of damage that would make no query fail.
        if not self._has_checksums:
            self._require_intact_column_names()
            self._require_named_events()
        self._stored_tables_and_fields = self._find_tables_and_optional_fields()
        # The needs of views and analyses that this trace meets.
        self.offers = self._met_needs()

    @property
    def whole(self) -> "Trace":
        """The trace before any filter."""
        return self._whole or self

    @property
    def small_results(self) -> SharedResults:
        """The cache for results that take little memory, such as the summary.

        All traces of a run that have no filter share the whole trace's cache. A filtered trace uses its own.
        """
        return self.results if self.filter else self.whole.results

    @property
    def stored_processes(self) -> dict[int, StoredProcess]:
        """The processes in `folder` by their `process_id`. The processes of extra passes are left out."""
        processes = [files.process for files in self._files if files.folder == self.folder]
        return {hash64(process.key): process for process in processes}

    def has(self, name: str) -> bool:
        """Tells whether the table, or the optional field, of this name was stored."""
        return name in self._stored_tables_and_fields

    @property
    def terms(self) -> Terms:
        """The words in which users know this trace's events."""
        return FRAME_TERMS if Need.FRAME in self.offers else CUDA_TERMS

    def narrowed(self, narrowing: Narrowing) -> "Trace":
        """Returns a new trace with the rows of the whole trace that a filter keeps.

        The new trace has its own `results`, even if the filter is empty, so that they are freed with it.
        It shares with the whole trace all that describes the files, such as `folder`, `gpus` and `offers`.
        If the filter is empty, it shares the database too.
        """
        trace = copy.copy(self.whole)
        trace._whole = self.whole
        trace.results = SharedResults()
        if narrowing.filter:
            trace.filter = narrowing.filter
            trace._database = Database(self._is_small())
            trace._views = trace._make_views(narrowing, known_columns=self._stored_columns)
        return trace

    def is_narrowed(self, table: str) -> bool:
        """Tells whether the filter may hide rows of this stored table."""
        return self._views.is_narrowed(table)

    def rows_during(self, view: str, span: Span, by_launch: bool = False) -> str:
        """Returns a subquery of a view's rows that overlap the span or, `by_launch`, whose launch calls do.

        Its cost follows the span, while a condition on the view itself may have to read all rows.
        """
        return self._views.rows_during(view, During(span, by_launch))

    def rows_starting_in(self, view: str, span: Span) -> str:
        """Does what `rows_during` does, without the rows that began before the span."""
        return self._views.rows_during(view, During(span, only_starts=True))

    def files_of(self, table: str) -> list[tuple[Path, int]]:
        """Returns each file of a table, and what must be added to its times to put them on the session's clock."""
        return self._views.files_of(table)

    def query(
        self, sql: str, progress: Progress | None = None, given: Mapping[str, pa.Table] | None = None
    ) -> pa.Table:
        """Returns the result of a query. `given` holds further tables that the query reads, by name."""
        with self._damage_checking_cursor(progress or Progress()) as cursor:
            for name, table in (given or {}).items():
                cursor.register(name, table)
            result = cursor.sql(sql)
            return pa.table({}) if result is None else result.to_arrow_table()

    def batches(self, sql: str, progress: Progress) -> Iterator[pa.RecordBatch]:
        """Yields in batches a result that is too large to hold twice."""
        with (
            self._damage_checking_cursor(progress) as cursor,
            cursor.sql(sql).to_arrow_reader(STREAMED_ROWS) as reader,
        ):
            for batch in reader:
                progress.check()
                yield batch

    @contextmanager
    def cursor(self, progress: Progress) -> Iterator[duckdb.DuckDBPyConnection]:
        """Gives a cursor for SQL that the user wrote, and so may be wrong.

        Running out of memory becomes a `CudaprofError`. Every other error is raised unchanged.
        """
        with self._database.connection.cursor() as cursor, progress.interruptible(cursor.interrupt):
            cursor.execute("SET enable_progress_bar = false")
            try:
                yield cursor
            except _READ_ERRORS as error:
                if is_out_of_memory(error):
                    raise self._database.out_of_memory() from error
                raise

    @contextmanager
    def _damage_checking_cursor(self, progress: Progress) -> Iterator[duckdb.DuckDBPyConnection]:
        """Wraps `cursor` for our own SQL. That SQL should not fail, so an error starts a search for damaged files."""
        with self.cursor(progress) as cursor:
            try:
                yield cursor
            except _READ_ERRORS as error:
                if not is_out_of_memory(error) and not isinstance(error, duckdb.InterruptException):
                    self._raise_if_data_is_at_fault(error)
                raise

    def _raise_if_data_is_at_fault(self, error: Exception) -> None:
        """Raises an error for the user if the files caused a query's `error`. Returns if our SQL is to blame."""
        self._require_sound_files()
        cause = str(error).partition("\n")[0]
        if not self._has_checksums:  # Damage cannot be ruled out then.
            raise DamagedData(self.folder, cause) from error
        if isinstance(error, _DATA_ERRORS):
            raise CudaprofError(f"The data in {self.folder} cannot be read: {cause}.") from error

    def _require_sound_files(self) -> None:
        for files in self._files:
            require_sound(files.folder, [files.process])

    def _require_intact_column_names(self) -> None:
        """Checks the files if any has an unknown column. A column with a damaged name would otherwise read as null."""
        if any(columns - STORED_TABLES[table].field_names for table, columns in self._stored_columns.items()):
            self._require_sound_files()

    def _require_named_events(self) -> None:
        """Raises if an event's `name_id` has no text in `names`. Code that reads query results expects a name."""
        tables = [table for table in STORED_TABLES.values() if table.has_times and table.has(NAME)]
        used_ids = " UNION ".join(f"SELECT DISTINCT name_id FROM {table.name}" for table in tables)
        unnamed = self.query(f"""
            FROM ({used_ids}) used ANTI JOIN (FROM names WHERE name IS NOT NULL) USING (name_id)
            WHERE used.name_id IS NOT NULL""")
        if len(unnamed):
            raise DamagedData(self.folder, "the names of some events are lost")

    def _met_needs(self) -> frozenset[Need]:
        met = {Need.FRAME if self.has(DRAWS.name) else Need.CUDA_RUN}
        processes_without_clock = self.query("FROM processes WHERE NOT has_clock")
        if not len(processes_without_clock):
            met.add(Need.TIMESTAMPS)
        if not self.has(TOTALS.name):
            met.add(Need.SINGLE_CALLS)
        if self.has(STACKS.name):
            met.add(Need.STACKS)
        if self.has(ALLOCATIONS.name) or self.has(ALLOCATION_FAILURES.name):
            met.add(Need.MEMORY)
        if self.has(STALL_SAMPLES.name):
            met.add(Need.STALLS)
        return frozenset(met)

    def _find_tables_and_optional_fields(self) -> set[str]:
        names = set(self._stored_columns)
        for table, columns in self._stored_columns.items():
            optional = {field.name for field in STORED_TABLES[table].fields if field.is_optional}
            names |= optional & columns
        return names

    def _make_views(self, narrowing: Narrowing, known_columns: ColumnsByTable) -> ViewMaker:
        """Fills the new database with views of the rows that are kept."""
        with self._damage_checking_cursor(Progress()) as cursor:
            maker = ViewMaker(self._database, cursor, self._files, known_columns)
            maker.make_views(narrowing)
        return maker

    def _is_small(self) -> bool:
        total_bytes = 0
        for files in self._files:
            for table in files.process.tables:
                total_bytes += files.process.path(files.folder, table).stat().st_size
                if total_bytes >= _ONE_THREAD_BYTES:
                    return False
        return True
