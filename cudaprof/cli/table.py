"""The command `table`.

It narrows a table in two ways. `wanted` picks the events from which the table is built, and so changes its sums.
`row_words` only hides rows of the finished table.
"""

import sys
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

ROWS_FOR_READING = 1000
# Importing `analysis.catalogue` would slow every command's start, so this repeats its keys. A test compares the two.
TABLES_HELP = (
    "summary, kernels, memcopies, api, ranges or calls; with stacks, also lines, functions, modules, operators, shapes"
    " or flame; with timestamps, also gaps or collectives; when sampled, also stalls; of a frame, also draws or states."
)


def table(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    key: Annotated[str, typer.Argument(metavar="[TABLE]", help=TABLES_HELP)] = "summary",
    sort: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column's key or title. Amounts sort largest first.")
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Sort the other way.")] = False,
    row_words: Annotated[
        str,
        typer.Option(
            "--filter", metavar="WORDS", help="Keep rows with all these words, one|another, or re:EXPRESSION."
        ),
    ] = "",
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="At most N rows; 0 for all. As a table, 1000 unless given.")
    ] = None,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print one table, sorted and filtered."""
    from cudaprof.analysis.catalogue import table_kind
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.text import table_text
    from cudaprof.results.table import Order
    from cudaprof.sessions.opening import open_source

    kind = table_kind(key)
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        result = kind.build(opened.trace, names, progress)
    order = Order.natural(result.column(sort)) if sort else result.order
    if reverse:
        order = Order(order.key, not order.descending)
    matching = result.rows(order, terminal.valid_text(row_words))
    rows = matching[: _most_rows(limit, format)]

    if format is Format.CSV:
        write_csv(result.batches(rows), sys.stdout.buffer)
    elif format is Format.JSON:
        terminal.print_json_rows(result.batches(rows), opened.problems)
    elif len(rows):
        print(table_text(result, rows, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    if not len(result):
        terminal.notice(f"Nothing has {wanted}." if wanted else kind.why_empty(opened.trace))
    elif not len(matching):
        terminal.notice(f'No row has "{row_words}".')
    elif limit is None and len(rows) < len(matching):
        terminal.notice(f"These are the first {len(rows):,} of {len(matching):,} rows. --limit 0 prints all.")
    terminal.warn(opened.problems)


def _most_rows(limit: int | None, format: Format) -> int | None:
    """Returns how many rows to print, or None for all. Without --limit, only a table for people is cut short."""
    if limit is None and format is Format.TABLE:
        return ROWS_FOR_READING
    return limit or None
