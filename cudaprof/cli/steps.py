import sys

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument, StepOption
from cudaprof.trace.filter import Filter

ROWS_FOR_READING = 50


def steps(
    wanted: Filter,
    source: SourceArgument,
    step_range: StepOption = None,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find the repeating step, and split it into kernels, copies and idle time."""
    from cudaprof.analysis.steps import find_steps, why_no_steps
    from cudaprof.project.source import open_source
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.steps import steady_step, steps_json
    from cudaprof.reports.text import table_text
    from cudaprof.trace.units import one_line

    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        found = find_steps(opened.trace, step_range and terminal.valid_text(step_range), progress)
    if format is Format.JSON:
        terminal.print_json(steps_json(found) | {"warnings": list(map(str, opened.problems))})
    elif found and format is Format.CSV:
        write_csv((table := found.table()).batches(table.rows()), sys.stdout.buffer)
    elif found:
        rows = table_text(table := found.table(), table.rows()[:ROWS_FOR_READING])
        print(f"{steady_step(found)}\n{one_line(str(found))}\n\n{rows}")
        if len(found) > ROWS_FOR_READING:
            print(f"… and {len(found) - ROWS_FOR_READING:,} more. --format csv prints all.")
    sys.stdout.flush()
    if not found:
        terminal.notice(why_no_steps(opened.trace))
    terminal.warn(opened.problems)
