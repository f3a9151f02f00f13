from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument
from cudaprof.cli.table import table
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter


def ranges(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Print the tree of NVTX ranges, each with its CPU time and the GPU work launched inside it."""
    from cudaprof.analysis.ranges.tree import ranges_table
    from cudaprof.sessions.opening import open_source

    if format is not Format.JSON:
        table(wanted, source, "ranges", run=run, format=format)
        return
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        tree = ranges_table(opened.trace, NameStyle.FULL, progress)
    rows = tree.rows()
    records = tree.take(rows).to_pylist()
    for row, record in zip(rows, records, strict=True):
        record["path"] = tree.path(row)
    terminal.print_json({"ranges": records, "warnings": list(map(str, opened.problems))})
    terminal.warn(opened.problems)
