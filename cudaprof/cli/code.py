import sys
from typing import TYPE_CHECKING, Annotated

import typer

from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SourceArgument
from cudaprof.errors import CudaprofError
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

if TYPE_CHECKING:
    from cudaprof.results.table import Rows, Table
    from cudaprof.sessions.opening import OpenRun


def code(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    by: Annotated[CodeGrouping | None, typer.Option(help="What a row is. Default: line, your innermost one.")] = None,
    flame: Annotated[bool, typer.Option("--flame", help="Print the flame graph, as an indented tree.")] = False,
    libraries: Annotated[bool, typer.Option("--libraries", help="With --flame, also show libraries' frames.")] = False,
    file: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print this source file, with time in its margin.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="At most N rows; 0 for all. As a table, a screenful.")
    ] = None,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show which of your lines, functions, modules or operators the GPU's time goes to."""
    from cudaprof.sessions.opening import open_source

    if [by is not None, flame, file is not None].count(True) > 1:
        raise CudaprofError("Give only one of --by, --flame and --file.")
    if libraries and not flame:
        raise CudaprofError("--libraries is for --flame.")
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
    if file is not None:
        _print_file(opened, terminal.valid_text(file), limit, format)
    elif flame:
        _print_flame(opened, names, libraries, limit, format)
    else:
        _print_table(opened, by or CodeGrouping.LINE, names, limit, format)
    terminal.warn(opened.problems)


def _print_table(opened: "OpenRun", by: CodeGrouping, names: NameStyle, limit: int | None, format: Format) -> None:
    from cudaprof.analysis.catalogue import table_kind
    from cudaprof.analysis.code.tables import most_time_first, why_only_leftovers
    from cudaprof.reports.code import code_text

    with terminal.progress_bar() as progress:
        table = table_kind(by.table_key).build(opened.trace, names, progress)
    if format is not Format.TABLE:
        _print_exact(opened, table, most_time_first(table), limit, format)
    elif len(table):
        print(code_text(table, by, limit, terminal.width_of(sys.stdout)), flush=True)
    _explain_if_empty(opened, table, by.table_key)
    if reason := why_only_leftovers(table, by):
        terminal.notice(reason)


def _print_flame(opened: "OpenRun", names: NameStyle, libraries: bool, limit: int | None, format: Format) -> None:
    from cudaprof.analysis.code.flame import flame_tree
    from cudaprof.reports.code import flame_text

    with terminal.progress_bar() as progress:
        tree = flame_tree(opened.trace, names, progress, with_libraries=libraries)
    if format is not Format.TABLE:
        _print_exact(opened, tree, tree.rows(), limit, format)
    elif len(tree):
        print(flame_text(tree, limit, terminal.width_of(sys.stdout)), flush=True)
    _explain_if_empty(opened, tree, "flame")


def _print_file(opened: "OpenRun", name: str, limit: int | None, format: Format) -> None:
    from cudaprof.analysis.code.margin import file_called, margin_table, source_text
    from cudaprof.reports.code import margin_text

    with terminal.progress_bar() as progress:
        file = file_called(opened.trace, name, progress)
        margin = margin_table(opened.trace, file, progress)
    if format is not Format.TABLE:
        _print_exact(opened, margin, margin.rows(), limit, format)
        return
    source = source_text(opened.trace, file, progress)
    print(margin_text(margin, source, terminal.width_of(sys.stdout)), flush=True)
    if not source.is_whole:
        terminal.notice(f"Only the lines that the session kept are shown: {file} is not known to be here as it ran.")


def _print_exact(opened: "OpenRun", table: "Table", rows: "Rows", limit: int | None, format: Format) -> None:
    from cudaprof.reports.spreadsheet import write_csv

    batches = table.batches(rows[: limit or None])
    if format is Format.CSV:
        write_csv(batches, sys.stdout.buffer)
    else:
        terminal.print_json_rows(batches, opened.problems)
    sys.stdout.flush()


def _explain_if_empty(opened: "OpenRun", table: "Table", key: str) -> None:
    from cudaprof.analysis.catalogue import table_kind
    from cudaprof.analysis.code.charges import knows_code

    trace = opened.trace
    if len(table):
        return
    if trace.filter and knows_code(trace):
        terminal.notice(f"Nothing has {trace.filter}.")
    else:
        terminal.notice(table_kind(key).why_empty(trace))
