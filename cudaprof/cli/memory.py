import sys
from typing import TYPE_CHECKING, Annotated

import typer

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument, StepOption
from cudaprof.errors import CudaprofError
from cudaprof.trace.filter import Filter

if TYPE_CHECKING:
    from cudaprof.results.table import Table


def memory(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    by: Annotated[MemoryGrouping | None, typer.Option(help="What a row is. Default: line, your innermost one.")] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="List what is live at this time, such as 2.5s. Default: the peak."),
    ] = None,
    flame: Annotated[bool, typer.Option("--flame", help="Print the flame graph, as an indented tree.")] = False,
    libraries: Annotated[bool, typer.Option("--libraries", help="With --flame, also show libraries' frames.")] = False,
    pinned: Annotated[bool, typer.Option("--pinned", help="Show the host's pinned memory, not a GPU's.")] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="At most N rows; 0 for all. As a table, a screenful.")
    ] = None,
    step_range: StepOption = None,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show what holds the GPU's memory, what leaks, and why it ran out."""
    from cudaprof.analysis.memory.holdings import holdings_at
    from cudaprof.analysis.memory.overview import checked_moment, main_heap, memory_overview
    from cudaprof.analysis.memory.tables import holdings_table, holdings_tree
    from cudaprof.analysis.memory.usage import usage_at
    from cudaprof.reports import memory as report
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.sessions.opening import open_source
    from cudaprof.trace.needs import Need

    if by and flame:
        raise CudaprofError("Give only one of --by and --flame.")
    if libraries and not flame:
        raise CudaprofError("--libraries is for --flame.")
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        trace = opened.trace
        heap = main_heap(trace, progress, pinned=pinned)
        overview = memory_overview(trace, heap, step_range and terminal.valid_text(step_range), progress)
        holdings = overview.peak
        if at is not None:
            holdings = holdings_at(trace, heap, checked_moment(trace, heap, at, progress), progress)
        usage = usage_at(trace, heap, holdings.time_ns, progress)
    if by is None and format is Format.TABLE:
        by = report.telling_grouping(holdings)
    if flame:
        table: Table = holdings_tree(holdings, with_libraries=libraries)
    else:
        table = holdings_table(holdings, by or MemoryGrouping.LINE, overview.growth if at is None else None)
    if limit is None and format is Format.TABLE:
        limit = report.TREE_ROWS_FOR_READING if flame else report.ROWS_FOR_READING
    rows = report.largest_rows(table, limit)

    has_times = Need.TIMESTAMPS in trace.offers
    width = terminal.width_of(sys.stdout)
    if format is Format.JSON:
        rest = {"rows": table.take(rows).to_pylist(), "warnings": list(map(str, opened.problems))}
        terminal.print_json(report.memory_json(overview, has_times) | rest)
    elif format is Format.CSV:
        write_csv(table.batches(rows), sys.stdout.buffer)
    else:
        if at is None:
            heading = report.overview_text(overview, has_times, width)
        else:
            heading = report.moment_text(holdings, usage, width)
        sections = [heading, report.holdings_text(table, rows, width) if len(rows) else ""]
        if overview.out_of_memory and at is None:
            sections.append(report.out_of_memory_text(overview.out_of_memory, width, shown=holdings))
        sections.append(report.heaps_text(overview))
        print("\n\n".join(filter(None, sections)))
    sys.stdout.flush()
    terminal.warn(opened.problems)
