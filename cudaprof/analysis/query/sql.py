"""The tables that users query and export, with names in place of ids. docs/sql.md describes them."""

import re
from collections.abc import Iterator

import duckdb
import pyarrow as pa

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.summary.occupancies import SHARED_BYTES
from cudaprof.errors import CudaprofError
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit
from cudaprof.system.progress import Progress
from cudaprof.trace.database import is_out_of_memory
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import STREAMED_ROWS, Trace

TABLE_NAMES = (
    *("work", "kernels", "graphs", "memcopies", "memsets", "api_calls", "ranges"),
    *("activities", "counters", "counted", "totals", "draws", "devices", "processes"),
)
# Sorting holds each row with its name in memory, which for 10 million kernels takes 9 GB.
MOST_SORTED_ROWS = 1_000_000
_WHO = "process, pid, rank"
_NAMED = "LEFT JOIN main.names USING (name_id) JOIN main.processes USING (process)"
_LAUNCH = f"""grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, static_shared_bytes, dynamic_shared_bytes,
    {SHARED_BYTES} AS shared_bytes, local_bytes, barriers, counter_set"""
_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")


def _definitions(has_clock: bool) -> Iterator[tuple[str, str]]:
    times = "start_ns, end_ns" if has_clock else "NULL::BIGINT AS start_ns, NULL::BIGINT AS end_ns"
    work = f"""{times}, gpu_ns, cpu_ns, call_ns, device, context, stream, graph, correlation, launch_start_ns,
        launch_end_ns, launch_thread, operator, {_WHO}"""
    operator = "LEFT JOIN (SELECT name_id AS operator_id, name AS operator FROM main.names) USING (operator_id)"
    transfers = f"{operator} JOIN main.processes USING (process)"
    kernels = f"main.kernels {_NAMED} {operator}"
    copy = "'memcpy ' || coalesce(direction, 'unknown')"
    yield "kernels", f"SELECT name, {work}, {_LAUNCH}, communicator, mangled FROM {kernels} WHERE kind = 'kernel'"
    yield "graphs", f"SELECT name, {work} FROM {kernels} WHERE kind = 'graph'"
    memory = "bytes, direction, source_memory, target_memory"
    yield "memcopies", f"SELECT {copy} AS name, {work}, {memory} FROM main.memcopies {transfers}"
    yield "memsets", f"SELECT 'memset' AS name, {work}, bytes, target_memory FROM main.memsets {transfers}"
    kinds = {"kernel": "kernels", "graph": "graphs", "memcopy": "memcopies", "memset": "memsets"}
    yield "work", " UNION ALL BY NAME ".join(f"SELECT '{kind}' AS kind, * FROM shown.{t}" for kind, t in kinds.items())
    event = f"name, start_ns, end_ns, duration_ns, thread, {_WHO}"
    yield "api_calls", f"SELECT {event}, correlation, result FROM main.api_calls {_NAMED}"
    domain = "LEFT JOIN (SELECT name_id AS domain_id, name AS domain FROM main.names) USING (domain_id)"
    yield "ranges", f"SELECT {event}, style, domain FROM main.ranges {_NAMED} {domain}"
    yield "activities", f"SELECT {event}, api, role, unit FROM main.activities {_NAMED}"
    launch = ", ".join((*CONFIGURATION, *VARIANT))
    yield "counted", f"SELECT name, device, {launch}, counter_set FROM main.counted JOIN main.names USING (name_id)"
    yield "counters", "SELECT counter_set, counter, unit, value FROM main.counters"
    name = f"CASE totals.kind WHEN 'memcopy' THEN {copy} WHEN 'memset' THEN 'memset' ELSE name END AS name"
    names = "LEFT JOIN (SELECT name_id, name FROM main.names) USING (name_id)"
    sums = "totals.kind, calls, total_ns, min_ns, max_ns, total_bytes, counter_set"
    yield "totals", f"SELECT {name}, {sums}, {_WHO} FROM main.totals {_NAMED}"
    yield (
        "draws",
        f"SELECT * EXCLUDE (process_id, name_id) FROM main.draws {names}",
    )
    yield "devices", "SELECT device, name, major, minor, multiprocessors, memory_bytes FROM main.devices"
    yield "processes", f"SELECT {_WHO}, program, host FROM main.processes"


def table_columns(trace: Trace, progress: Progress) -> dict[str, list[str]]:
    return _define(trace if trace.filter else trace.whole, progress)


@remembered
def _define(trace: Trace, progress: Progress) -> dict[str, list[str]]:
    trace.query("CREATE SCHEMA IF NOT EXISTS shown")
    for name, sql in _definitions(trace.has_clock):
        trace.query(f"CREATE OR REPLACE VIEW shown.{name} AS {sql}", progress)
    return {name: trace.query(f"FROM shown.{name} LIMIT 0", progress).column_names for name in TABLE_NAMES}


def whole_table(trace: Trace, name: str, progress: Progress) -> str:
    """A query for it. Unless they are very many, events come in the order of their starts."""
    if name not in TABLE_NAMES:
        raise CudaprofError(f'There is no table "{name}". There are: {", ".join(TABLE_NAMES)}.')
    in_order = name in TABLE_NAMES[: TABLE_NAMES.index("counters")] and trace.has_clock
    if in_order:
        in_order = first_rows(trace, f"SELECT count(*) FROM {name}", 1, progress)[0][0][0].as_py() <= MOST_SORTED_ROWS
    if not trace.has("counters") or name not in (
        ("counted",) if trace.has("counted") else ("work", "kernels", "totals")
    ):
        return f"FROM {name}" + " ORDER BY start_ns" * in_order
    counted = counters(trace, progress)
    wide = pa.table({"counter_set": counted.sets} | counted.of(counted.sets))
    trace.query("CREATE TABLE IF NOT EXISTS counter_columns AS FROM wide", progress, {"wide": wide})
    return f"""SELECT * EXCLUDE (place) FROM (SELECT *, row_number() OVER () AS place FROM {name})
               LEFT JOIN main.counter_columns USING (counter_set) ORDER BY {"start_ns, " * in_order}place"""


def run_sql(trace: Trace, sql: str, progress: Progress, most: int | None = None) -> Iterator[pa.RecordBatch]:
    """At least one batch. Columns have distinct names, and are integers, doubles, booleans or text."""
    table_columns(trace, progress)
    with trace.cursor(progress) as cursor:
        try:
            statements = cursor.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise CudaprofError("Give one query that only reads, such as: SELECT name, gpu_ns FROM kernels")
            cursor.execute("SET search_path = 'shown'")
            result = cursor.sql(sql) if most is None else cursor.sql(sql).limit(most)
            names = _distinct(result.columns)
            plain = ", ".join(f"#{at}::{_plain_type(str(kind))} AS c{at}" for at, kind in enumerate(result.types, 1))
            with result.project(plain).to_arrow_reader(STREAMED_ROWS) as reader:
                batch = None
                for batch in reader:
                    progress.check()
                    yield batch.rename_columns(names)
                if batch is None:
                    yield pa.RecordBatch.from_pylist([], reader.schema).rename_columns(names)
        except (duckdb.Error, OSError, pa.ArrowInvalid) as error:
            if is_out_of_memory(error):
                raise
            cause = " ".join(str(error).partition("\n\nLINE")[0].split())
            tables = f" The tables are: {', '.join(TABLE_NAMES)}." * cause.startswith("Catalog Error: Table")
            raise CudaprofError(
                f"The query failed. {cause.partition(' Did you')[0] if tables else cause}{tables}"
            ) from error


def _plain_type(kind: str) -> str:
    """The sum of integers is a HUGEINT, which Arrow lacks."""
    if kind in (*_INTEGERS, "HUGEINT"):
        return "BIGINT"
    if kind in ("FLOAT", "DOUBLE") or re.fullmatch(r"DECIMAL\(\d+,\d+\)", kind):
        return "DOUBLE"
    return kind if kind == "BOOLEAN" else "VARCHAR"


def _distinct(names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" if number else name for number in range(len(names) + 1))
        found.append(next(each for each in numbered if each not in found))
    return found


def first_rows(trace: Trace, sql: str, most: int | None, progress: Progress) -> tuple[pa.Table, bool]:
    """And whether there are more."""
    found = pa.Table.from_batches(list(run_sql(trace, sql, progress, most and most + 1)))
    return found[:most], most is not None and len(found) > most


def for_reading(result: pa.Table) -> Table:
    """Values stay exact, since only the query's author knows their units."""
    arrays, columns = {}, []
    for name, values in zip(result.column_names, result.columns, strict=True):
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        unit = Unit.EXACT if is_number else Unit.NAME if name == "name" and not values.null_count else Unit.TEXT
        arrays[name] = values if is_number else values.cast(pa.string())
        columns.append(Column(name, name, unit, "A column of the query's result."))
    return Table.of(tuple(columns), pa.table(arrays), Order(""))
