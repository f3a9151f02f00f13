import sys
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import one_line


def trend(
    project: Annotated[Path, typer.Argument(help="A .cpj file.")] = Path("cudaprof.cpj"),
    name: Annotated[
        str, typer.Option(metavar="WORDS", help='A call of the kernels with these words, or this "exact name".')
    ] = "",
    names: NamesOption = NameStyle.FULL,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show the steady step's time, or a kernel's, in each of a project's sessions."""
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.text import table_text
    from cudaprof.sessions import trends
    from cudaprof.sessions.opening import project_sessions

    name = terminal.valid_text(name.strip())
    with terminal.progress_bar() as progress:
        measure = trends.call_time(name, names) if name else trends.step_time
        table = trends.trend(project_sessions(project, progress), measure, progress)
    if format is Format.JSON:
        terminal.print_json({"sessions": table.records()})
    elif format is Format.CSV:
        write_csv(table.batches(table.rows()), sys.stdout.buffer)
    else:
        figures = tuple(column.key for column in table.columns if column is not trends.ERROR)
        print(table_text(table, table.rows(), only=figures))
    sys.stdout.flush()
    for row in table.records():
        if row["error"]:
            terminal.notice(one_line(f'warning: "{row["session"]}" was not measured. {row["error"]}'))
    if not any(row["time_ns"] or row["error"] for row in table.records()):
        sought = f"a kernel with the name {name}" if name else "a repeating step"
        terminal.notice(f"No session has {sought}.")
