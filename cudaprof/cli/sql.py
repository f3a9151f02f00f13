import sys
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument
from cudaprof.cli.table import ROWS_FOR_READING
from cudaprof.trace.filter import Filter


def sql(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    query: Annotated[
        str | None, typer.Argument(help="A SELECT in DuckDB's SQL. Without one, lists the tables.")
    ] = None,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Query a session's events with SQL."""
    from cudaprof.analysis.query.sql import first_rows, for_reading, run_sql, table_columns
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.text import table_text
    from cudaprof.sessions.opening import open_source

    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
    if query is None:
        listed = table_columns(opened.trace, progress).items()
        shown = [{"Table": name, "Columns": " ".join(columns)} for name, columns in listed]
        records = [{"name": name, "columns": columns} for name, columns in listed]
        terminal.print_records("tables", records, format, shown)
    elif format is Format.TABLE:
        result, has_more = first_rows(opened.trace, terminal.valid_text(query), ROWS_FOR_READING, progress)
        table = for_reading(result)
        print(table_text(table, table.rows(), terminal.width_of(sys.stdout)), flush=True)
        if has_more:
            terminal.notice(f"These are the first {len(result):,} rows. --format csv prints all.")
    elif format is Format.CSV:
        write_csv(run_sql(opened.trace, terminal.valid_text(query), progress), sys.stdout.buffer)
    else:
        terminal.print_json_rows(run_sql(opened.trace, terminal.valid_text(query), progress), opened.problems)
    sys.stdout.flush()
    terminal.warn(opened.problems)
