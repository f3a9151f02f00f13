import sys

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SchedulerOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter


def ranks(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    scheduler: SchedulerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show each rank's compute, communication and idle time, and name the straggler."""
    from cudaprof.analysis.ranks.table import find_ranks
    from cudaprof.reports import ranks as reports
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.text import table_text
    from cudaprof.results.units import one_line
    from cudaprof.sessions.opening import open_source
    from cudaprof.system.workers import on_cluster

    with terminal.progress_bar() as progress, on_cluster(scheduler):
        opened = open_source(source, run, progress).filtered(wanted, progress)
        compared = find_ranks(opened.trace, names, progress)
    table = compared.table
    if format is Format.JSON:
        terminal.print_json(reports.ranks_json(compared) | {"warnings": list(map(str, opened.problems))})
    elif format is Format.CSV:
        write_csv(table.batches(table.rows()), sys.stdout.buffer)
    else:
        print(f"{table_text(table, table.rows())}\n\n{reports.verdict(compared)}")
        width = terminal.width_of(sys.stdout)
        if compared.straggler:
            for kernel in compared.straggler.kernels:
                print(f"  {reports.excess(kernel)}  {one_line(kernel.name)}"[:width])
        print(reports.clocks(compared))
    sys.stdout.flush()
    terminal.warn(opened.problems)
