import sys
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, NamesOption, RunOption, SourceArgument
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

KERNELS_FOR_READING = 5


def stalls(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    sass: Annotated[bool, typer.Option("--sass", help="List every instruction. --name chooses the kernel.")] = False,
    start_up: Annotated[
        bool, typer.Option("--start-up", help="Also weigh set-up and autotuning, and so list all variants.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="At most N kernels; 0 for all. As a table 5, or 1 with --sass."),
    ] = None,
    names: NamesOption = NameStyle.FULL,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say what each source line of a kernel waits for. It needs `record --counters stalls`."""
    import pyarrow as pa

    from cudaprof.analysis.stalls.table import NO_STALLS, weighed_stalls
    from cudaprof.reports import stalls as report
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.sessions.opening import open_source
    from cudaprof.trace.needs import UnmetNeed

    if limit is None and format is Format.TABLE:
        limit = 1 if sass else KERNELS_FOR_READING
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        try:
            found = weighed_stalls(opened.trace, names, progress, with_start_up=start_up, most=limit or None)
        except UnmetNeed:
            terminal.warn(opened.problems)  # They tell why a pass that was asked for has no samples.
            raise
    kernels = found.kernels
    table = found.table()

    if format is Format.JSON:
        records = [report.kernel_record(kernel, sass) for kernel in kernels]
        warnings = list(map(str, opened.problems))
        terminal.print_json({"lines": table.records(), "kernels": records, "warnings": warnings})
    elif format is Format.CSV and sass and kernels:
        instructions = [record for kernel in kernels for record in report.instruction_records(kernel)]
        write_csv(iter([pa.RecordBatch.from_pylist(instructions)]), sys.stdout.buffer)
    elif format is Format.CSV:
        write_csv(table.batches(table.rows()), sys.stdout.buffer)
    elif kernels:
        print(report.stalls_text(kernels, sass, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    if not kernels:
        terminal.notice(f"No sampled kernel has {wanted}." if wanted else NO_STALLS)
    for note in report.notes(found):
        terminal.notice(note)
    terminal.warn(opened.problems)
