import sys

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption, RunOption, SourceArgument, StepOption
from cudaprof.trace.filter import Filter


def findings(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    source: SourceArgument,
    step_range: StepOption = None,
    run: RunOption = 1,
    format: FormatOption = Format.TABLE,
) -> None:
    """Say what to fix first, ranked by the time that it should save."""
    from cudaprof.analysis.findings import ranking
    from cudaprof.analysis.steps.phases import find_steps
    from cudaprof.reports.steps import finding_records, findings_text
    from cudaprof.sessions.opening import open_source

    if step_range:
        step_range = terminal.valid_text(step_range)
    with terminal.progress_bar() as progress:
        opened = open_source(source, run, progress).filtered(wanted, progress)
        assessment = ranking.assess(opened.trace, step_range, progress)
        has_steps = bool(find_steps(opened.trace, step_range, progress))
    ranked = assessment.findings
    if format is Format.JSON:
        warnings = list(map(str, opened.problems))
        is_per_step = has_steps and all(finding.is_per_step for finding in ranked)
        terminal.print_json({"findings": finding_records(ranked), "per_step": is_per_step, "warnings": warnings})
    elif format is Format.CSV:
        terminal.print_csv(finding_records(ranked))
    elif ranked:
        print(findings_text(ranked, terminal.width_of(sys.stdout)), flush=True)
    if assessment.why_none:
        terminal.notice(assessment.why_none)
    terminal.warn(opened.problems)
