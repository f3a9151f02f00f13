import sys
import textwrap
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SchedulerOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

ROWS_FOR_READING = 20
_WIDEST_PARAGRAPH = 120


def communication(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    each_call: Annotated[bool, typer.Option("--each-call", help="List each call on each rank, in order.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="At most N rows; 0 for all. As a table, 20 unless given.")
    ] = None,
    run: RunOption = 1,
    scheduler: SchedulerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """List NCCL's collectives with their size, bandwidth and waiting, and name a late rank with its line."""
    from cudaprof.analysis.communication.table import NO_COLLECTIVES, collectives_table
    from cudaprof.reports.communication import Verdict, collectives_text
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.sessions.opening import open_source
    from cudaprof.system.workers import on_cluster

    with terminal.progress_bar() as progress, on_cluster(scheduler):
        opened = open_source(source, run, progress).filtered(wanted, progress)
        table = collectives_table(opened.trace, NameStyle.FULL, progress, each_call)
        verdict = Verdict.of(opened.trace, progress)
    if limit is None and format is Format.TABLE:
        limit = ROWS_FOR_READING
    rows = table.rows()[: limit or None]

    if format is Format.JSON:
        listed = {"collectives": table.take(rows).to_pylist(), "warnings": list(map(str, opened.problems))}
        terminal.print_json(verdict.json() | listed)
    elif format is Format.CSV:
        write_csv(table.batches(rows), sys.stdout.buffer)
    elif len(rows):
        print(textwrap.fill(verdict.text, min(terminal.width_of(sys.stdout) or _WIDEST_PARAGRAPH, _WIDEST_PARAGRAPH)))
        if verdict.quotation:
            print(f"  > {verdict.quotation}")
        print(f"\n{collectives_text(table, rows)}")
    sys.stdout.flush()
    if not len(table):
        terminal.notice(f"No kernel of NCCL's has {wanted}." if wanted else NO_COLLECTIVES)
    elif format is Format.TABLE and len(rows) < len(table):
        terminal.notice(f"These are the first {len(rows):,} of {len(table):,} rows. --limit 0 prints all.")
    for note in verdict.notes:
        terminal.notice(note)
    terminal.warn(opened.problems)
