import sys
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

ROWS_FOR_READING = 10


def gaps(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    start_up: Annotated[
        bool, typer.Option("--start-up", help="Also list the gaps of set-up, compilation, autotuning and warm-up.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="At most N gaps; 0 for the 1000 longest. As a table, 10 unless given."),
    ] = None,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """List the longest gaps in the GPU's work, with their cause and line."""
    from cudaprof.analysis.catalogue import GAPS
    from cudaprof.analysis.gaps.table import longest_gaps
    from cudaprof.reports.gaps import gaps_json, gaps_text, start_up_note
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.sessions.opening import open_source

    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        longest = longest_gaps(opened.trace, names, progress, with_start_up=start_up)
    if limit is None and format is Format.TABLE:
        limit = ROWS_FOR_READING
    rows = longest.table.rows()[: limit or None]

    if format is Format.JSON:
        terminal.print_json(gaps_json(longest, rows) | {"warnings": list(map(str, opened.problems))})
    elif format is Format.CSV:
        write_csv(longest.table.batches(rows), sys.stdout.buffer)
    elif len(rows):
        print(gaps_text(longest, rows, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    if not len(rows):
        terminal.notice(f"No gap has {wanted}." if wanted else GAPS.why_empty(opened.trace))
    if longest.left_out.count:
        terminal.notice(start_up_note(longest.left_out))
    terminal.warn(opened.problems)
