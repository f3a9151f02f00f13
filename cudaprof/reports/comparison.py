"""A comparison as JSON, for a terminal, and as a report to pass on.

The two *sides* are the base session and the new one. A *turn* is one run of each of two commands. `basis` is a phrase
such as "per steady step". `changes.py` and `changed_lines.py` lay out the tables.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison, Quantity
from cudaprof.analysis.compare.criteria import Grouping, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.noise import Change
from cudaprof.reports.changed_lines import line_blocks
from cudaprof.reports.changed_peak import peak_blocks, peak_title
from cudaprof.reports.changes import (
    INTERVAL,
    after_name_and_verdict,
    interval,
    members_of_groups,
    report_table,
    terminal_table,
)
from cudaprof.reports.document import Block, Cell, Grid, Heading, Paragraph, as_html, as_markdown
from cudaprof.reports.page_format import PageFormat, format_of
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results.units import ABSENT, Unit, counted, duration, one_line, show
from cudaprof.system.files import writing_output

ROWS_FOR_READING = 15


def _change_json(change: Change) -> dict[str, Any]:
    return {
        "verdict": str(change.verdict),
        "change_percent": change.percent,
        "low_percent": change.low,
        "high_percent": change.high,
    }


def _quantity_json(quantity: Quantity | None) -> dict[str, Any] | None:
    if not quantity:
        return None
    return {"base_ns": quantity.base_ns, "new_ns": quantity.new_ns, **_change_json(quantity.change)}


def _side_json(side: Side) -> dict[str, Any]:
    steps = len(side.steps) if side.steps else None
    return {"session": side.name, "runs": len(side.runs), "steps": steps, "warm_up_ns": _warm_up_ns(side)}


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    return {
        **_change_json(comparison.judged),
        "headline": headline(comparison),
        "metric": str(comparison.metric),
        "unseen_percent": comparison.unseen_percent,
        "tolerance_percent": comparison.criteria.tolerance,
        "kernel_time_change_percent": comparison.kernels.change.percent,
        "step_time_change_percent": comparison.step.change.percent if comparison.step else None,
        "per_step": comparison.per_step,
        "in_turns": comparison.in_turns,
        "base": _side_json(comparison.base),
        "new": _side_json(comparison.new),
        "elapsed_time": _quantity_json(_measured_elapsed(comparison)),
        "kernel_time": _quantity_json(comparison.kernels),
        "gpu_time": _quantity_json(comparison.gpu),
        "step_time": _quantity_json(comparison.step),
        **{str(grouping): comparison.table(grouping).records() for grouping in Grouping},
        **peak_json(comparison),
        "members": comparison.tables.members.records(),
        "warnings": list(comparison.warnings),
    }


def peak_json(comparison: Comparison) -> dict[str, Any]:
    """Returns the peaks of memory, each None if its session has no allocations, and their lines."""
    peaks = {}
    for role, side in (("base", comparison.base), ("new", comparison.new)):
        peaks[role] = max((run.peak.bytes for run in side.runs if run.peak), default=None)
    return {"peak_bytes": peaks, "peak_lines": comparison.peak.lines.records() if comparison.peak else []}


def _warm_up_ns(side: Side) -> float | None:
    if not all(run.has_elapsed_time for run in side.runs):
        return None
    return fmean(run.warm_up_ns for run in side.runs)


def _measured_elapsed(comparison: Comparison) -> Quantity | None:
    """Returns the elapsed time with its measured change. The judged change may leave out the host's noise."""
    elapsed = comparison.elapsed
    return Quantity(elapsed.base_ns, elapsed.new_ns, elapsed.measured) if elapsed else None


def _judged_by(comparison: Comparison) -> str:
    if comparison.metric is Metric.STEP:
        return "the median steady step"
    if comparison.metric is Metric.ELAPSED:
        return f"the elapsed time {comparison.basis}"
    copies = " with the changed copies" if comparison.copies_count else ""
    return f"{comparison.noun} time{copies} {comparison.basis}"


def method(comparison: Comparison) -> str:
    """Says what was judged, where the noise is known from, and what was left out."""
    criteria = comparison.criteria
    base_runs = len(comparison.base.runs)
    new_runs = len(comparison.new.runs)
    noise = "the built-in noise floor"
    if comparison.in_turns:
        noise = f"the noise of {counted(base_runs, 'turn')}"
    elif max(base_runs, new_runs) > 1:
        noise = f"the noise of {base_runs} and {counted(new_runs, 'run')}"
    only = f", only {criteria.filter}" if criteria.filter else ""
    sentences = [f"Judged by {_judged_by(comparison)}{only}, with {noise} and a tolerance of {criteria.tolerance:g}%."]

    if comparison.kernels_decide:
        sentences.append("The rest did not move beyond its noise, so the kernels' part of that time decides.")
    if comparison.elapsed and comparison.elapsed.is_host_speed_removed:
        sentences.append("The changes allow for how quick the host was in each run, which its launch calls show.")
    before_ns = _warm_up_ns(comparison.base)
    after_ns = _warm_up_ns(comparison.new)
    if comparison.leaves_warm_up_out and before_ns is not None and after_ns is not None and (before_ns or after_ns):
        sentences.append(f"Set-up and warm-up are left out: {duration(before_ns)} and {duration(after_ns)}.")
    return " ".join(sentences)


def turn_text(turn: int, comparison: Comparison) -> str:
    """Returns a line of progress after a turn: the change so far, or the verdict if there is no figure."""
    quantity = _measured_elapsed(comparison) if comparison.metric is Metric.ELAPSED else comparison.deciding
    if not quantity or comparison.obstacle:
        return f"Turn {turn}: {comparison.verdict}"
    change = quantity.change
    return f"Turn {turn}: {show(change.percent, Unit.CHANGE)} ({interval(change.low, change.high)})"


def quantities(comparison: Comparison) -> dict[str, Quantity]:
    """Returns the totals that are worth showing, by their titles."""
    by_kernels = comparison.metric is Metric.KERNELS
    by_title = {
        f"Elapsed {comparison.basis}": _measured_elapsed(comparison),
        "Its kernels' part": comparison.deciding if comparison.kernels_decide else None,
        f"{comparison.noun.title()}s {comparison.basis}": comparison.kernels,
        "With the changed copies": comparison.gpu if comparison.copies_count and by_kernels else None,
        "Median steady step": comparison.step if comparison.metric is Metric.STEP else None,
    }
    return {title: quantity for title, quantity in by_title.items() if quantity}


def _title(comparison: Comparison, grouping: Grouping) -> str:
    terms = comparison.new.terms
    subjects = {
        Grouping.KERNELS: f"{terms.work}s and copies",
        Grouping.FAMILIES: "families",
        Grouping.RANGES: f"{terms.range}s",
        Grouping.LINES: "lines that changed most",
    }
    subject = subjects[grouping]
    return f"{subject[0].upper()}{subject[1:]}, {comparison.basis}"


def _heading(comparison: Comparison) -> str:
    return f"{comparison.new.name} against {comparison.base.name}: {comparison.verdict}"


def _totals(comparison: Comparison) -> Grid:
    rows = []
    for title, quantity in quantities(comparison).items():
        change = quantity.change
        figures = (duration(quantity.base_ns), duration(quantity.new_ns), show(change.percent, Unit.CHANGE))
        verdict = Cell(str(change.verdict), css_class=change.verdict)
        rows.append([Cell(title), verdict, *map(Cell, figures), Cell(interval(change.low, change.high))])
    number_titles = ("Base", "New", "Change", INTERVAL)
    return Grid(("Total", "Verdict", *number_titles), rows, numbers=after_name_and_verdict(number_titles))


def comparison_text(comparison: Comparison, groupings: list[Grouping], most_rows: int | None, width: int | None) -> str:
    sections = [f"{one_line(_heading(comparison))}\n{one_line(headline(comparison))}", grid_text(_totals(comparison))]
    for grouping in groupings:
        table = comparison.table(grouping)
        if not len(table):
            continue
        if grouping is Grouping.LINES:
            lines = (_block_text(block, width) for block in line_blocks(table, most_rows))
            sections.append("\n".join([_title(comparison, grouping), *lines]))
        else:
            rows = terminal_table(table, members_of_groups(comparison), most_rows, width)
            sections.append("\n".join([_title(comparison, grouping), *rows]))
    if comparison.peak and len(groupings) > 1:
        lines = (_block_text(block, width) for block in peak_blocks(comparison.peak, most_rows))
        sections.append("\n".join([peak_title(comparison.peak), *lines]))
    return "\n\n".join([*sections, one_line(method(comparison))])


def _block_text(block: Grid | Paragraph, width: int | None) -> str:
    return cut_lines(grid_text(block), width) if isinstance(block, Grid) else block.text


def _session_cells(role: str, side: Side) -> list[Cell]:
    facts = (role, side.name, len(side.runs), side.steps, side.devices)
    return [Cell(str(fact or ABSENT)) for fact in facts]


def _report(comparison: Comparison, most_rows: int | None, failure: str) -> Iterator[Block]:
    yield Heading(_heading(comparison), level=2)
    yield Paragraph(headline(comparison), strong=True)
    if failure:
        yield Paragraph(f"The gate failed. {failure}", strong=True)
    yield from (Paragraph(f"Warning: {warning}") for warning in comparison.warnings)
    yield _totals(comparison)
    yield Paragraph(method(comparison))
    for grouping in Grouping:
        table = comparison.table(grouping)
        if not len(table):
            continue
        yield Heading(_title(comparison, grouping), level=3)
        if grouping is Grouping.LINES:
            yield from line_blocks(table, most_rows)
        else:
            yield from report_table(table, members_of_groups(comparison), most_rows)
    if comparison.peak:
        yield Heading(peak_title(comparison.peak), level=3)
        yield from peak_blocks(comparison.peak, most_rows)
    sessions = [_session_cells("Base", comparison.base), _session_cells("New", comparison.new)]
    yield Heading("Sessions", level=3)
    titles = ("Side", "Session", "Runs", "Steps", "Devices")
    yield Grid(titles, sessions, numbers=[titles.index("Runs")])


def comparison_markdown(comparison: Comparison, most_rows: int | None = ROWS_FOR_READING, failure: str = "") -> str:
    return as_markdown(_report(comparison, most_rows, failure))


def comparison_html(comparison: Comparison, failure: str = "") -> str:
    return as_html(_report(comparison, None, failure))


def write_report(
    comparison: Comparison, path: Path, most_rows: int | None = ROWS_FOR_READING, failure: str = ""
) -> None:
    """Writes Markdown with at most `most_rows` in each table, or HTML with all rows, by the path's suffix.

    `failure` says why the comparison failed its gate, the limit on slowdown. It is empty otherwise.
    """
    if format_of(path) is PageFormat.HTML:
        text = comparison_html(comparison, failure)
    else:
        text = comparison_markdown(comparison, most_rows, failure)
    with writing_output(path) as file:
        file.write(text.encode(errors="replace"))
