from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import RunOption, SourceArgument, output_option
from cudaprof.trace.filter import Filter


def export(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    output: Annotated[Path, output_option("--output", "-o", help="A .csv or .parquet file, or .json for Perfetto.")],
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of the SQL tables; else all GPU work. With `all`, FILE is a folder."),
    ] = None,
    format: Annotated[
        str | None, typer.Option("--format", metavar="FORMAT", help="csv, parquet or chrome. Else by FILE's suffix.")
    ] = None,
    run: RunOption = 1,
) -> None:
    """Write the events as CSV, Parquet, or a Chrome trace that Perfetto opens."""
    from cudaprof.reports.export import export
    from cudaprof.sessions.opening import Source, open_source

    terminal.unwind_on_signals()
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        access = opened.file.session_access(opened.session.id)
        export(opened.trace, output, table, format, Source.parse(source).files(progress), progress, access)
    terminal.warn(opened.problems)
