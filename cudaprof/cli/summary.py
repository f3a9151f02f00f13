import sys

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SchedulerOption, SourceArgument
from cudaprof.cli.table import table
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter


def summary(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    scheduler: SchedulerOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Show where the time went: kernels, copies, memsets and API calls."""
    from cudaprof.analysis.memory.sources import ONLY_MEMORY, has_only_memory
    from cudaprof.reports.memory import closing_memory_text
    from cudaprof.reports.summary import heading, summary_json, summary_text
    from cudaprof.sessions.opening import open_source
    from cudaprof.system.workers import on_cluster

    if format is Format.CSV:
        with on_cluster(scheduler):
            table(wanted, source, "summary", names=names, run=run, format=format)
        return
    with terminal.progress_bar() as progress, on_cluster(scheduler):
        opened = open_source(source, run, progress).filtered(wanted, progress)
    width = terminal.width_of(sys.stdout)
    if format is Format.JSON:
        terminal.print_json(summary_json(opened, names, progress))
    elif has_only_memory(opened.trace):
        memory = closing_memory_text(opened.trace, width, progress)
        print(f"{heading(opened)}\n{memory}".rstrip(), flush=True)
    else:
        print(summary_text(opened, names, width, None, progress), flush=True)
    if has_only_memory(opened.trace):
        terminal.notice(ONLY_MEMORY)
    terminal.warn(opened.problems)
