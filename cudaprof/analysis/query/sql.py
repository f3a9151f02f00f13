"""Runs users' queries on their tables."""

import itertools
import re
from collections.abc import Iterator

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.query.user_tables import SCHEMA, define_user_tables, user_tables
from cudaprof.errors import CudaprofError
from cudaprof.results.columns import Column, Total
from cudaprof.results.table import UNSORTED, Table
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.database import is_out_of_memory
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import COUNTED, COUNTERS
from cudaprof.trace.trace import STREAMED_ROWS, Trace

# Sorting holds each row with its name in memory, which for 10 million kernels takes 9 GB.
MOST_SORTED_ROWS = 1_000_000
# The sum of integers is a HUGEINT, which Arrow lacks.
_INTEGER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "HUGEINT")
_FRACTION_TYPE = re.compile(r"FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
# A column whose name has one of these words holds moments, ids, launch settings, averages or rates. It gets no total.
_WORDS_WITHOUT_TOTAL = re.compile(
    r"start|end|until|origin|id|pid|process|thread|rank|device|stream|context|correlation|line|address"
    r"|grid|block|registers|occupancy|avg|mean|average|median|quantile|p\d+|stddev|per|ratio|rate"
)
_LARGEST_SUM = 2**63 - 1


@remembered
def table_columns(trace: Trace, progress: Progress) -> dict[str, list[str]]:
    """Returns the columns of each of the users' tables."""
    define_user_tables(trace, progress)
    return {name: trace.query(f"FROM {SCHEMA}.{name} LIMIT 0", progress).column_names for name in user_tables()}


def whole_table(trace: Trace, name: str, progress: Progress) -> str:
    """Returns a query for all of a table, with its counters as columns.

    Unless they are very many, events come in the order of their starts.
    """
    tables = user_tables()
    if name not in tables:
        raise CudaprofError(f'There is no table "{name}". There are: {", ".join(tables)}.')
    table = tables[name]

    sort_columns = []
    has_timestamps = Need.TIMESTAMPS in trace.offers
    if has_timestamps and table.start_column and _count_rows(trace, name, progress) <= MOST_SORTED_ROWS:
        sort_columns.append(table.start_column)

    # Counters belong to the counter pass (a separate run, in the table `counted`) if there was one, else to this run.
    lists_counter_pass = name == COUNTED.name
    owns_counters = lists_counter_pass if trace.has(COUNTED.name) else not lists_counter_pass
    if table.exports_counters and owns_counters and trace.has(COUNTERS.name):
        _define_counter_columns(trace, progress)
        # A join may reorder the rows, so they are numbered before it.
        return f"""SELECT * EXCLUDE (place) FROM (SELECT *, row_number() OVER () AS place FROM {name})
                   LEFT JOIN main.counter_columns USING (counter_set)
                   ORDER BY {", ".join([*sort_columns, "place"])}"""
    if sort_columns:
        return f"FROM {name} ORDER BY {', '.join(sort_columns)}"
    return f"FROM {name}"


def _count_rows(trace: Trace, table: str, progress: Progress) -> int:
    result, _ = first_rows(trace, f"SELECT count(*) AS row_count FROM {table}", most=1, progress=progress)
    return int(result["row_count"][0].as_py())


def _define_counter_columns(trace: Trace, progress: Progress) -> None:
    """Makes `counter_columns`, with a row for each counter set (one launch's values) and a column for each counter."""
    values = counters(trace, progress)
    wide = pa.table({"counter_set": values.sets} | values.of(values.sets))
    trace.query("CREATE TABLE IF NOT EXISTS counter_columns AS FROM wide", progress, {"wide": wide})


def run_sql(trace: Trace, sql: str, progress: Progress, most: int | None = None) -> Iterator[pa.RecordBatch]:
    """Yields the result of a user's query, in at least one batch and at most `most` rows.

    Columns have distinct names, and are integers, doubles, booleans or text.
    """
    define_user_tables(trace, progress)
    with trace.cursor(progress) as cursor:
        try:
            for batch in _result_batches(cursor, sql, most):
                progress.check()
                yield batch
        except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
            if is_out_of_memory(error):
                raise  # `Trace.cursor` gives this error its message.
            raise CudaprofError(f"The query failed. {_cause(error)}") from error


def _result_batches(cursor: duckdb.DuckDBPyConnection, sql: str, most: int | None) -> Iterator[pa.RecordBatch]:
    statement_types = [statement.type for statement in cursor.extract_statements(sql)]
    if statement_types != [duckdb.StatementType.SELECT]:
        raise CudaprofError("Give one query that only reads, such as: SELECT name, gpu_ns FROM kernels")
    cursor.execute(f"SET search_path = '{SCHEMA}'")
    result = cursor.sql(sql)
    if most is not None:
        result = result.limit(most)

    names = _made_distinct(result.columns)
    # The result's own names may repeat, so its columns are taken by their places: #1, #2 and so on.
    casts = [f"#{place}::{_plain_type(str(kind))} AS c{place}" for place, kind in enumerate(result.types, 1)]
    with result.project(", ".join(casts)).to_arrow_reader(STREAMED_ROWS) as reader:
        is_empty = True
        for batch in reader:
            is_empty = False
            yield batch.rename_columns(names)
        if is_empty:
            yield pa.RecordBatch.from_pylist([], reader.schema).rename_columns(names)


def _cause(error: Exception) -> str:
    """Returns DuckDB's message on one line, without its quotation of the query."""
    message = str(error).partition("\n\nLINE")[0]
    message = " ".join(message.split())
    if message.startswith("Catalog Error: Table"):
        # DuckDB's guess may be a table that is not meant for users.
        without_guess = message.partition(" Did you")[0]
        return f"{without_guess} The tables are: {', '.join(user_tables())}."
    return message


def _plain_type(sql_type: str) -> str:
    if sql_type in _INTEGER_TYPES:
        return "BIGINT"
    if _FRACTION_TYPE.fullmatch(sql_type):
        return "DOUBLE"
    if sql_type == "BOOLEAN":
        return sql_type
    return "VARCHAR"


def _made_distinct(names: list[str]) -> list[str]:
    """Returns the names, with _1, _2 and so on after those that repeat."""
    distinct: list[str] = []
    for name in names:
        numbers = itertools.count(1)
        candidate = name
        while candidate in distinct:
            candidate = f"{name}_{next(numbers)}"
        distinct.append(candidate)
    return distinct


def first_rows(trace: Trace, sql: str, most: int | None, progress: Progress) -> tuple[pa.Table, bool]:
    """Returns the first `most` rows of a query's result, or all for None, and whether there are more."""
    limit = None if most is None else most + 1
    rows = pa.Table.from_batches(list(run_sql(trace, sql, progress, limit)))
    has_more = most is not None and len(rows) > most
    return rows[:most], has_more


def for_reading(result: pa.Table) -> Table:
    """Makes a table to show. Values stay exact, since only the query's author knows their units."""
    arrays = {}
    columns = []
    for name, values in zip(result.column_names, result.columns, strict=True):
        total = None
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            unit = Unit.EXACT
            total = _total_of(name, values)
            arrays[name] = values
        else:
            unit = Unit.NAME if name == "name" and not values.null_count else Unit.TEXT
            arrays[name] = values.cast(pa.string())
        columns.append(Column(name, name, unit, "A column of the query's result.", total=total))
    return Table.of(tuple(columns), pa.table(arrays), UNSORTED)


def _total_of(name: str, values: pa.ChunkedArray) -> Total | None:
    """Tells how the numbers in a column of a query's result combine, going by the words of its name."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    if "min" in words:
        return Total.LEAST
    if "max" in words:
        return Total.MOST
    if any(_WORDS_WITHOUT_TOTAL.fullmatch(word) for word in words):
        return None
    could_overflow = (pc.sum(pc.abs(values.cast(pa.float64(), safe=False))).as_py() or 0) > _LARGEST_SUM
    return None if could_overflow else Total.SUM
