import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cudaprof.analysis.compare.criteria import MOST_TURNS, TOLERANCE_PERCENT, Criteria, Grouping, Metric, parse_percent
from cudaprof.cli import terminal
from cudaprof.cli.options import NamesOption, output_option
from cudaprof.cli.stalls import KERNELS_FOR_READING
from cudaprof.errors import CudaprofError
from cudaprof.reports.page_format import format_of
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

if TYPE_CHECKING:
    from cudaprof.analysis.compare.comparison import Comparison
    from cudaprof.analysis.stalls.changes import KernelChange
    from cudaprof.sessions.turns import Plan


class ReportFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


def compare(
    wanted: Filter,  # Not an option: `filtering.with_filter` makes it from --span, --device and the like.
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="The session before the change, with all its repeats; or its command.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The session or command after it.")],
    commands: Annotated[
        bool, typer.Option("--commands", help="BASE and NEW are commands. Record them in turns until it is decided.")
    ] = False,
    turns: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"With --commands, run each at most N times. Default: {MOST_TURNS}."),
    ] = None,
    project: Annotated[
        Path | None, output_option("--project", "-p", help="With --commands, where the runs go. Default: cudaprof.cpj.")
    ] = None,
    folders: Annotated[
        list[str] | None,
        typer.Option("--cwd", metavar="FOLDER", help="With --commands, where both run; or twice, where each does."),
    ] = None,
    metric: Annotated[
        Metric, typer.Option(help="What decides: the elapsed time, kernel time, or the median step.")
    ] = Metric.ELAPSED,
    tolerance: Annotated[
        str, typer.Option(metavar="PERCENT", help="A change within this is the same.")
    ] = f"{TOLERANCE_PERCENT:g}%",
    fail_above: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Exit 1 unless NEW is surely no more than this slower.")
    ] = None,
    fail_above_memory: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Exit 1 if NEW's peak of memory is more than this higher.")
    ] = None,
    by: Annotated[Grouping | None, typer.Option(help="In a table or CSV, print only these rows.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Rows of a table or of Markdown; 0 for all. Default: 15.")
    ] = None,
    stalls: Annotated[
        bool, typer.Option("--stalls", help="Also say what changed inside kernels: stalls by line, and the SASS.")
    ] = False,
    step_range: Annotated[
        str | None, typer.Option(metavar="NAME", help="The NVTX range that is the step. Else it is found out.")
    ] = None,
    reports: Annotated[list[Path] | None, output_option("--report", help="Also write a .md or .html report.")] = None,
    names: NamesOption = NameStyle.FULL,
    format: Annotated[ReportFormat, typer.Option(help="csv and json keep exact values.")] = ReportFormat.TABLE,
) -> None:
    """Say whether NEW is faster or slower than BASE, or the same, and why."""
    from cudaprof.reports import comparison as report
    from cudaprof.sessions.comparing import compare_sessions, compare_stalls
    from cudaprof.sessions.opening import find_session

    if step_range:
        step_range = terminal.valid_text(step_range)
    criteria = Criteria(metric, parse_percent(tolerance), style=names, filter=wanted, step_range=step_range)
    gate = None if fail_above is None else parse_percent(fail_above)
    memory_gate = None if fail_above_memory is None else parse_percent(fail_above_memory)
    for path in reports or ():
        format_of(path)  # A bad name must fail before any run is recorded.
    if stalls and (commands or format not in (ReportFormat.TABLE, ReportFormat.JSON)):
        raise CudaprofError("--stalls compares two recorded sessions, as a table or as JSON.")
    inner_changes = None
    if commands:
        comparison = _in_turns(_plan(base, new, folders or [], criteria, turns=turns, gate=gate), project)
    elif turns or project or folders:
        raise CudaprofError("--turns, --project and --cwd are for --commands.")
    else:
        with terminal.progress_bar() as progress:
            base_session = find_session(base, progress)
            new_session = find_session(new, progress)
            comparison = compare_sessions(base_session, new_session, criteria, progress)
            if stalls:
                inner_changes = compare_stalls(base_session, new_session, wanted, progress)

    failure = _gate_failure(comparison, gate, memory_gate)
    has_gate = gate is not None or memory_gate is not None
    _print(comparison, format, by, limit, failure, has_gate=has_gate, inner_changes=inner_changes)
    if by is Grouping.LINES and not len(comparison.tables.lines):
        terminal.notice("No lines can be compared. Both sessions need stacks, and line numbers in both or neither.")
    terminal.warn(comparison.warnings)
    for path in reports or ():
        report.write_report(comparison, path, _most_rows(limit), failure)
    if failure:
        terminal.notice(f"the gate failed. {failure}")
        raise typer.Exit(terminal.GATE_FAILED)


def _gate_failure(comparison: "Comparison", gate: float | None, memory_gate: float | None) -> str:
    """Says why the gates on time and on memory fail, or returns "" if those that are given pass."""
    from cudaprof.analysis.compare.peaks import peak_gate_failure

    failures = []
    if gate is not None:
        failures.append(comparison.gate_failure(gate))
    if memory_gate is not None:
        failures.append(peak_gate_failure(comparison.peak, memory_gate))
    return " ".join(filter(None, failures))


def _most_rows(limit: int | None) -> int | None:
    """Returns how many rows of a table people get to read, or None for all."""
    from cudaprof.reports.comparison import ROWS_FOR_READING

    if limit is None:
        return ROWS_FOR_READING
    return limit or None


def _print(
    comparison: "Comparison",
    format: ReportFormat,
    by: Grouping | None,
    limit: int | None,
    failure: str,
    *,
    has_gate: bool,
    inner_changes: "list[KernelChange] | None",
) -> None:
    """Prints the comparison. `failure` says why the gate failed, or is empty."""
    from cudaprof.reports import comparison as report
    from cudaprof.reports.spreadsheet import write_csv
    from cudaprof.reports.stalls import change_record, changes_text

    if format is ReportFormat.JSON:
        gate_passed = not failure if has_gate else None
        document = report.comparison_json(comparison) | {"gate_passed": gate_passed}
        if inner_changes is not None:
            document["stalls"] = list(map(change_record, inner_changes))
        terminal.print_json(document)
    elif format is ReportFormat.CSV:
        table = comparison.table(by or Grouping.KERNELS)
        write_csv(table.batches(table.rows()[: limit or None]), sys.stdout.buffer)
    elif format is ReportFormat.MARKDOWN:
        print(report.comparison_markdown(comparison, _most_rows(limit), failure), end="")
    elif format is ReportFormat.HTML:
        sys.stdout.buffer.write(report.comparison_html(comparison, failure).encode(errors="replace"))
    else:
        groupings = [by] if by else list(Grouping)
        print(report.comparison_text(comparison, groupings, _most_rows(limit), terminal.width_of(sys.stdout)))
        if inner_changes is not None:
            shown = inner_changes[: KERNELS_FOR_READING if limit is None else limit or None]
            text = changes_text(shown, is_whole=limit == 0, width=terminal.width_of(sys.stdout))
            print(f"\n{text or 'No kernel was sampled in both sessions.'}")
    sys.stdout.flush()


def _plan(
    base: str, new: str, folders: list[str], criteria: Criteria, *, turns: int | None, gate: float | None
) -> "Plan":
    from cudaprof.sessions.turns import Plan, settings_of

    if len(folders) > 2:
        raise CudaprofError("Give --cwd once for both commands, or twice for one each.")
    base_settings = settings_of(base, folders[0] if folders else None)
    new_settings = settings_of(new, folders[-1] if folders else None)
    return Plan(base_settings, new_settings, criteria, most_turns=turns or MOST_TURNS, gate_percent=gate)


def _in_turns(plan: "Plan", project: Path | None) -> "Comparison":
    from cudaprof.collector.control import Control, Output
    from cudaprof.project.file import ProjectFile
    from cudaprof.reports.comparison import turn_text
    from cudaprof.sessions.turns import compare_in_turns
    from cudaprof.system.progress import Progress

    file = ProjectFile.named(project or Path("cudaprof.cpj"))
    # Standard output is the comparison's, and no run may use up the input of the next.
    control = Control(Output.LOG_ONLY, on_notice=terminal.notice)
    with control.forwarding_signals():
        comparison = compare_in_turns(
            file, plan, control, Progress(), lambda turn, so_far: terminal.notice(turn_text(turn, so_far))
        )
    terminal.notice(f'The runs are stored in {file.path}, as "{comparison.base.name}" and "{comparison.new.name}".')
    return comparison
