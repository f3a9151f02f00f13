"""The terms in which a stored table is declared. The declarations themselves are in schema.py."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import pyarrow as pa

INT32 = pa.int32()
INT64 = pa.int64()
FLOAT = pa.float64()
BOOL = pa.bool_()
TEXT = pa.string()
BYTES = pa.binary()
# Text that takes only a few different values.
CHOICE = pa.dictionary(pa.int8(), pa.string())

_SQL_TYPES = {
    INT32: "INTEGER",
    INT64: "BIGINT",
    FLOAT: "DOUBLE",
    BOOL: "BOOLEAN",
    TEXT: "VARCHAR",
    BYTES: "BLOB",
    CHOICE: "VARCHAR",
}


@dataclass(frozen=True)
class Field:
    """A stored column. It reads as null from a file that lacks it."""

    name: str
    type: pa.DataType
    explanation: str
    # A moment on the process's clock, which is moved onto the session's clock when it is read.
    is_time: bool = False
    # Stored only if the source has such values, so that `Trace.has` can tell whether it did.
    is_optional: bool = False
    # For the id of an entry in `names`: the column in which users see that entry's text.
    shown_as: str | None = None
    # Kept out of users' SQL and exports.
    is_internal: bool = False

    @property
    def sql_type(self) -> str:
        return _SQL_TYPES[self.type]


@dataclass(frozen=True)
class Computed:
    """A column that SQL works out from others."""

    name: str
    sql: str
    explanation: str


@dataclass(frozen=True)
class SqlView:
    """A table as users query and export it, with names in place of ids."""

    name: str
    # Completes "A row for each ...".
    row_is: str
    # Each is a column of the stored table, a field's `shown_as`, `pid`, `rank`, or a computed one.
    columns: tuple[str | Computed, ...]
    # Shows only the rows whose entry in `names` has this `kind`.
    name_kind: str | None = None
    # An export adds a column for each counter of the row's `counter_set`.
    exports_counters: bool = False

    @property
    def column_names(self) -> list[str]:
        return [column if isinstance(column, str) else column.name for column in self.columns]


class Rows(Enum):
    """How a table's rows lie in time. It decides what a filter and a selection keep of them."""

    # Each lasts from `start_ns` to `end_ns`.
    INTERVALS = auto()
    # Intervals that enclose other events. One that was never closed has no end.
    RANGES = auto()
    # Each exists from `start_ns` to `end_ns`. A time before or after what the source covers is null.
    LIFETIMES = auto()
    # Each happens at `time_ns`.
    POINTS = auto()
    # Each is a reading at `time_ns`, and holds until the next reading with the same process, device and name.
    SAMPLES = auto()
    # Each sums up the whole run, so a filter by time keeps none.
    TOTALS = auto()
    # They describe the run or its events, so a filter keeps all.
    FACTS = auto()


PROCESS_ID = Field("process_id", INT64, "The process that the row belongs to.", is_internal=True)
START = Field("start_ns", INT64, "When it began.", is_time=True)
END = Field("end_ns", INT64, "When it ended. A range that was never closed has no end.", is_time=True)
_BIRTH = replace(START, explanation="When it was allocated, or null if that was before the source began.")
_DEATH = replace(END, explanation="When it was freed, or null if it was still live when the source ended.")
TIME = Field("time_ns", INT64, "When it happened or was read.", is_time=True)
DURATION = Computed("duration_ns", "end_ns - start_ns", "From its start to its end.")

# The writer, the filter and the selection recognise the following fields in any table that lists them.
NAME = Field("name_id", INT64, "Its name.", shown_as="name")
DEVICE = Field("device", INT32, "The number of the GPU.")
STREAM = Field("stream", INT64, "The id of the CUDA stream.")
THREAD = Field("thread", INT64, "The id of the host thread.")
CORRELATION = Field("correlation", INT64, "The id that a CUDA call shares with what it launched.")
LAUNCH_START = Field("launch_start_ns", INT64, "When the launch call began.", is_time=True)
LAUNCH_END = Field("launch_end_ns", INT64, "When the launch call returned.", is_time=True)
LAUNCH_THREAD = Field("launch_thread", INT64, "The thread that made the launch call.")
# Readers give the correlation, and the writer looks the other three fields up in `api_calls`.
LAUNCH = (CORRELATION, LAUNCH_START, LAUNCH_END, LAUNCH_THREAD)
# GPU work has the stack of its launch call, unless the reader gives it another, as for a node of a graph.
STACK = Field("stack_id", INT64, "The row of `stacks` with the code that caused it.", is_optional=True)

# What users see in place of `process_id`.
PROCESS_COLUMNS = ("process", "pid", "rank")
# The view that unites all kinds of GPU work.
WORK = "work"

_TIME_FIELDS = {
    Rows.INTERVALS: (START, END),
    Rows.RANGES: (START, END),
    Rows.LIFETIMES: (_BIRTH, _DEATH),
    Rows.POINTS: (TIME,),
    Rows.SAMPLES: (TIME,),
    Rows.TOTALS: (),
    Rows.FACTS: (),
}


@dataclass(frozen=True)
class StoredTable:
    """All there is to know of a table in order to write, read, filter, cut, query and export it.

    A `Trace` has an internal SQL view of the table, for our own queries. Users query its `views`, which build on that.
    """

    name: str
    # Completes "A row for each ...".
    row_is: str
    rows: Rows
    # `process_id` and the times that `rows` implies are added to these.
    fields: tuple[Field, ...]
    # With None, users get one view, named as the table is. A column that no view lists is added to every view.
    views: tuple[SqlView, ...] | None = None
    # SQL for the name of a row that has no `name_id`.
    name_sql: str | None = None
    obeys_name_filter: bool = True
    # Set for the tables of memory. They cover a process's whole life, and so do not tell when its events begin and end.
    is_of_memory: bool = False
    # Set for GPU work, whose rows are also in `work` with this as their `kind`.
    work_kind: str | None = None
    # Further columns of the internal view. Each may use the columns before it.
    computed: tuple[Computed, ...] = ()
    # For `Rows.FACTS`: the query that makes the internal view. {stored} stands for the files' rows.
    facts_sql: str = "FROM {stored}"
    # False for `names`, whose rows all processes share.
    has_process: bool = True

    def __post_init__(self) -> None:
        """Refuses a repeated field, and any time, device or stream that the filter would silently ignore."""
        names = [field.name for field in self.all_fields]
        if len(set(names)) < len(names):
            raise ValueError(f"{self.name} has a field twice. Its process and its times come with `rows`.")
        moments = (START.name, END.name, TIME.name)
        if not self.has_times and any(field.is_time or field.name in moments for field in self.fields):
            raise ValueError(f"{self.name} has times, so its rows must be intervals, ranges, points or samples.")
        if self.rows is Rows.FACTS and (self.has(DEVICE) or self.has(STREAM)):
            raise ValueError(f"{self.name} has a device or a stream, so its rows cannot be mere facts.")

    @cached_property
    def all_fields(self) -> tuple[Field, ...]:
        """Every stored column, in the order of the files."""
        process_fields = (PROCESS_ID,) if self.has_process else ()
        return (*process_fields, *_TIME_FIELDS[self.rows], *self.fields)

    @cached_property
    def field_names(self) -> frozenset[str]:
        return frozenset(field.name for field in self.all_fields)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([(field.name, field.type) for field in self.all_fields])

    def has(self, field: Field) -> bool:
        return field.name in self.field_names

    @property
    def has_times(self) -> bool:
        return bool(_TIME_FIELDS[self.rows])

    @property
    def has_events(self) -> bool:
        """Whether its times tell when a run begins and ends. Readings and memory go on while nothing happens."""
        return self.has_times and not self.is_of_memory and self.rows is not Rows.SAMPLES

    @property
    def has_launch(self) -> bool:
        return self.has(LAUNCH_START)

    @property
    def start_column(self) -> str:
        """The column that tells when a row begins. Only a table with times has one."""
        return START.name if self.has(START) else TIME.name

    @property
    def end_column(self) -> str:
        """The column that tells when a row ends, which for a point or a sample is when it begins."""
        return END.name if self.has(END) else TIME.name

    @property
    def series_columns(self) -> list[str]:
        """The columns that tell one series of samples from another in the same process."""
        return [field.name for field in (DEVICE, NAME) if self.has(field)]

    @property
    def all_computed(self) -> tuple[Computed, ...]:
        """The computed columns that `rows` implies, followed by the declared ones."""
        if self.rows is Rows.SAMPLES:
            # The internal view has the process's number, `process`, in place of the stored `process_id`.
            series = ", ".join(["process", *self.series_columns])
            next_time = f"lead(time_ns) OVER (PARTITION BY {series} ORDER BY time_ns)"
            return (Computed("until_ns", next_time, "When the next reading was taken."), *self.computed)
        # GPU work has several durations, and names them itself.
        if self.has(END) and not self.work_kind:
            return (DURATION, *self.computed)
        return self.computed

    @property
    def all_views(self) -> tuple[SqlView, ...]:
        """The views that users have of this table. Together they show every column that is not internal."""
        if self.views is None:
            return (SqlView(self.name, self.row_is, self._shown_columns),)
        listed = {name for view in self.views for name in view.column_names}
        unlisted = [name for name in self._shown_columns if name not in listed]
        return tuple(replace(view, columns=(*view.columns, *unlisted)) for view in self.views)

    @property
    def _shown_columns(self) -> tuple[str, ...]:
        columns = []
        if self.has(NAME) or self.name_sql:
            columns.append("name")
        for field in self.all_fields:
            if not field.is_internal and field.name != NAME.name:
                columns.append(field.shown_as or field.name)
        if self.rows is not Rows.FACTS:
            columns += [column.name for column in self.all_computed]
            columns += PROCESS_COLUMNS
        return tuple(columns)


def by_name(*tables: StoredTable) -> dict[str, StoredTable]:
    """Returns the tables by their names. It refuses two tables or two views of one name, since one would be lost."""
    table_names = [table.name for table in tables]
    view_names = [view.name for table in tables for view in table.all_views]
    for names in (table_names, view_names):
        for name in names:
            if name == WORK:
                raise ValueError(f"The name {WORK} is declared twice, since the view of all GPU work has it.")
            if names.count(name) > 1:
                raise ValueError(f"The table or view {name} is declared twice.")
    return dict(zip(table_names, tables, strict=True))
