"""The tables that users query and export, with names in place of ids. docs/sql.md describes them."""

from dataclasses import dataclass

from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import NAME, WORK, Computed, SqlView, StoredTable
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import OPERATOR, PROCESSES, STORED_TABLES
from cudaprof.trace.trace import Trace

# The trace's own views have the same names, so the users' tables stand in a separate schema.
SCHEMA = "shown"


@dataclass(frozen=True)
class UserTable:
    """A table that users know by name, and what an export must know of it."""

    name: str
    # The column that tells when a row begins, if the rows have times.
    start_column: str | None
    exports_counters: bool


def user_tables() -> dict[str, UserTable]:
    """Returns the tables by name, in the order in which they are listed to users."""
    tables = {WORK: UserTable(WORK, "start_ns", exports_counters=True)}
    for stored in STORED_TABLES.values():
        start_column = stored.start_column if stored.has_times else None
        for view in stored.all_views:
            tables[view.name] = UserTable(view.name, start_column, view.exports_counters)
    return tables


def define_user_tables(trace: Trace, progress: Progress) -> None:
    """Makes the users' tables in the trace's database, if it lacks them."""
    # A trace without a filter shares its database with `trace.whole`.
    _define(trace if trace.filter else trace.whole, progress)


@remembered
def _define(trace: Trace, progress: Progress) -> None:
    queries = {}
    parts_of_work = []
    for stored in STORED_TABLES.values():
        for view in stored.all_views:
            queries[view.name] = _query(trace, stored, view)
            if stored.work_kind:
                kind = view.name_kind or stored.work_kind
                parts_of_work.append(f"SELECT '{kind}' AS kind, * FROM {SCHEMA}.{view.name}")
    queries[WORK] = " UNION ALL BY NAME ".join(parts_of_work)

    trace.query(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}")
    for name, query in queries.items():
        trace.query(f"CREATE OR REPLACE VIEW {SCHEMA}.{name} AS {query}", progress)


def _query(trace: Trace, stored: StoredTable, view: SqlView) -> str:
    source, sql_of_column = _joined(trace, stored, view)
    if stored.work_kind and Need.TIMESTAMPS not in trace.offers:
        # The stored times then give only the order of the work.
        sql_of_column |= {"start_ns": "NULL::BIGINT", "end_ns": "NULL::BIGINT"}
    if stored.is_of_memory and Need.TIMESTAMPS not in trace.offers:
        sql_of_column |= dict.fromkeys(("start_ns", "end_ns", "duration_ns", "time_ns"), "NULL::BIGINT")

    columns = []
    for column in view.columns:
        if isinstance(column, Computed):
            columns.append(f'{column.sql} AS "{column.name}"')
        elif column in sql_of_column:
            columns.append(f'{sql_of_column[column]} AS "{column}"')
        else:
            columns.append(f'stored."{column}"')

    query = f"SELECT {', '.join(columns)} FROM {source}"
    if view.name_kind:
        query += f" WHERE names.kind = '{view.name_kind}'"
    return query


def _joined(trace: Trace, stored: StoredTable, view: SqlView) -> tuple[str, dict[str, str]]:
    """Returns the stored table joined to the tables that its ids refer to, and SQL for each added column."""
    sql_of_column = {}
    source = f"main.{stored.name} stored"
    if stored.name_sql:
        source = f"(SELECT *, {stored.name_sql} AS stated_name FROM main.{stored.name}) stored"
        sql_of_column["name"] = "stated_name"
    if NAME in stored.fields:
        source += " LEFT JOIN main.names ON names.name_id = stored.name_id"
        sql_of_column["name"] = "coalesce(stated_name, names.name)" if stored.name_sql else "names.name"

    if "process" in view.columns and stored.name != PROCESSES.name:
        source += " JOIN main.processes ON processes.process = stored.process"
        sql_of_column |= {"pid": "processes.pid", "rank": "processes.rank"}

    for field in stored.fields:
        if not field.shown_as or field == NAME:
            continue
        if field == OPERATOR and Need.STACKS in trace.offers and not trace.has(field.name):
            # A recording holds an operator only once, in the stack of the work.
            source += " LEFT JOIN main.stacks ON stacks.stack_id = stored.stack_id"
            sql_of_column[field.shown_as] = "stacks.operator"
        else:
            alias = f"{field.shown_as}_names"
            source += f" LEFT JOIN main.names {alias} ON {alias}.name_id = stored.{field.name}"
            sql_of_column[field.shown_as] = f"{alias}.name"
    return source, sql_of_column
