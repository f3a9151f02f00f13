import sys

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument, StepOption
from cudaprof.trace.filter import Filter

ROWS_FOR_READING = 20


def steps(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    step_range: StepOption = None,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Find the phases and the repeating step, and split the step's time by cause."""
    from cudaprof.analysis.findings.budget import main_account
    from cudaprof.analysis.findings.recording_cost import recording_cost
    from cudaprof.analysis.steps.phases import find_phases, why_no_steps
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.steps import steps_json, steps_text
    from cudaprof.reports.text import table_text
    from cudaprof.sessions.opening import open_source

    if step_range:
        step_range = terminal.valid_text(step_range)
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        phases = find_phases(opened.trace, step_range, progress)
        account = None if format is Format.CSV else main_account(opened.trace, step_range, progress)
        budget = account.budget if account else {}
        cost = recording_cost(account) if account else None
    if format is Format.JSON:
        terminal.print_json(steps_json(phases, budget, cost) | {"warnings": list(map(str, opened.problems))})
    elif phases and phases.main:
        table = phases.main.table()
        if format is Format.CSV:
            write_csv(table.batches(table.rows()), sys.stdout.buffer)
        else:
            print(f"{steps_text(phases, budget, cost)}\n\n{table_text(table, table.rows()[:ROWS_FOR_READING])}")
            if len(table) > ROWS_FOR_READING:
                print(f"… and {len(table) - ROWS_FOR_READING:,} more. --format csv prints all.")
    sys.stdout.flush()
    if not phases or not phases.main:
        terminal.notice(why_no_steps(opened.trace))
    terminal.warn(opened.problems)
