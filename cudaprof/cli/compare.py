import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import NamesOption, output_option
from cudaprof.trace.criteria import TOLERANCE_PERCENT, Criteria, Grouping, Metric, parse_percent
from cudaprof.trace.filter import Filter
from cudaprof.trace.names import NameStyle


class ReportFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


def compare(
    wanted: Filter,
    base: Annotated[str, typer.Argument(metavar="BASE", help="The session before the change, with all its repeats.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The session after it.")],
    metric: Annotated[Metric, typer.Option(help="What decides: kernel time, or the steady step.")] = Metric.KERNELS,
    tolerance: Annotated[
        str, typer.Option(metavar="PERCENT", help="A change within this is the same.")
    ] = f"{TOLERANCE_PERCENT:g}%",
    fail_above: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Exit 1 unless NEW is surely no more than this slower.")
    ] = None,
    by: Annotated[Grouping | None, typer.Option(help="Print only this table.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Rows of a table or of Markdown: 15, or 0 for all.")
    ] = None,
    step_range: Annotated[
        str | None, typer.Option(metavar="NAME", help="The NVTX range that is the step. Else it is found out.")
    ] = None,
    reports: Annotated[list[Path] | None, output_option("--report", help="Also write a .md or .html report.")] = None,
    names: NamesOption = NameStyle.FULL,
    format: Annotated[ReportFormat, typer.Option(help="csv and json keep exact values.")] = ReportFormat.TABLE,
) -> None:
    """Say whether NEW is faster or slower than BASE, or the same, and why."""
    from cudaprof.project.comparing import compare_sessions
    from cudaprof.project.source import find_session
    from cudaprof.reports import comparison as report
    from cudaprof.reports.spreadsheet import write_csv

    criteria = Criteria(metric, parse_percent(tolerance), names, wanted, step_range and terminal.valid_text(step_range))
    gate = None if fail_above is None else parse_percent(fail_above)
    for path in reports or ():
        report.require_report_name(path)
    with terminal.progress_bar() as progress:
        comparison = compare_sessions(find_session(base, progress), find_session(new, progress), criteria, progress)
    failure = "" if gate is None else comparison.gate_failure(gate)
    most_rows = report.ROWS_FOR_READING if limit is None else limit or None

    if format is ReportFormat.JSON:
        terminal.print_json(report.comparison_json(comparison) | {"gate_passed": None if gate is None else not failure})
    elif format is ReportFormat.CSV:
        table = comparison.table(by or Grouping.KERNELS)
        write_csv(table.batches(table.rows()[: limit or None]), sys.stdout.buffer)
    elif format is ReportFormat.MARKDOWN:
        print(report.comparison_markdown(comparison, most_rows, failure), end="")
    elif format is ReportFormat.HTML:
        sys.stdout.buffer.write(report.comparison_html(comparison, failure).encode(errors="replace"))
    else:
        print(report.comparison_text(comparison, [by] if by else [*Grouping], most_rows, terminal.width_of(sys.stdout)))
    sys.stdout.flush()
    terminal.warn(comparison.warnings)
    for path in reports or ():
        report.write_report(comparison, path, most_rows, failure)
    if failure:
        terminal.notice(f"the gate failed. {failure}")
        raise typer.Exit(terminal.GATE_FAILED)
