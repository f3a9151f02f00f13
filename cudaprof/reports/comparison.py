"""A comparison as JSON, for a terminal, and as a report to pass on."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cudaprof.analysis.comparability import Side
from cudaprof.analysis.comparison import Comparison, Quantity
from cudaprof.analysis.noise import CHANGED, CONFIDENCE, Change
from cudaprof.errors import CudaprofError
from cudaprof.files import replacing
from cudaprof.reports.document import Block, Cell, Grid, Heading, Paragraph, as_html, as_markdown
from cudaprof.reports.text import grid_text, table_text
from cudaprof.trace.criteria import Grouping, Metric
from cudaprof.trace.shortening import shorten
from cudaprof.trace.table import Table
from cudaprof.trace.units import ABSENT, Unit, counted, duration, one_line, show

ROWS_FOR_READING = 15
_TITLES = {Grouping.KERNELS: "Kernels and copies", Grouping.FAMILIES: "Families", Grouping.RANGES: "NVTX ranges"}
_OF_FRAMES = _TITLES | {Grouping.KERNELS: "Draws and copies", Grouping.RANGES: "Markers"}
_IN_TERMINAL = ("name", "verdict", "base_ns", "new_ns", "change_ns", "change_percent", "contribution_percent")
_NAME_CHARACTERS = 70
INTERVAL = f"{CONFIDENCE:.0%} interval"


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    def quantity(own: Quantity | None) -> dict[str, Any] | None:
        return {"base_ns": own.base_ns, "new_ns": own.new_ns, **change(own.change)} if own else None

    def change(own: Change) -> dict[str, Any]:
        percents = {"change_percent": own.percent, "low_percent": own.low, "high_percent": own.high}
        return {"verdict": str(own.verdict), **percents}

    def side(own: Side) -> dict[str, Any]:
        return {"session": own.name, "runs": len(own.runs), "steps": len(own.steps) if own.steps else None}

    return {
        **change(comparison.judged),
        "headline": comparison.headline,
        "metric": str(comparison.criteria.metric),
        "tolerance_percent": comparison.criteria.tolerance,
        "kernel_time_change_percent": comparison.kernels.change.percent,
        "step_time_change_percent": comparison.step and comparison.step.change.percent,
        "per_step": comparison.per_step,
        "base": side(comparison.base),
        "new": side(comparison.new),
        "kernel_time": quantity(comparison.kernels),
        "gpu_time": quantity(comparison.gpu),
        "step_time": quantity(comparison.step),
        **{str(key): comparison.table(key).records() for key in Grouping},
        "warnings": list(comparison.warnings),
    }


def interval(low: float | None, high: float | None) -> str:
    return ABSENT if low is None or high is None else f"{show(low, Unit.CHANGE)} to {show(high, Unit.CHANGE)}"


def judged_by(comparison: Comparison) -> str:
    if comparison.criteria.metric is Metric.STEP:
        return "the steady step"
    return f"{comparison.noun} time" + " with the changed copies" * comparison.copies_count + f" {comparison.basis}"


def method(comparison: Comparison) -> str:
    """What was judged, and where the noise is known from."""
    criteria, runs = comparison.criteria, (len(comparison.base.runs), len(comparison.new.runs))
    noise = "the built-in noise floor" if max(runs) == 1 else f"the noise of {runs[0]} and {counted(runs[1], 'run')}"
    only = f", only {criteria.filter}" * bool(criteria.filter)
    return f"Judged by {judged_by(comparison)}{only}, with {noise} and a tolerance of {criteria.tolerance:g}%."


def quantities(comparison: Comparison) -> dict[str, Quantity]:
    found = {
        f"{comparison.noun.title()}s {comparison.basis}": comparison.kernels,
        "With the changed copies": comparison.gpu if comparison.copies_count else None,
        "Steady step": comparison.step,
    }
    return {title: quantity for title, quantity in found.items() if quantity}


def _title(comparison: Comparison, key: Grouping) -> str:
    return f"{(_OF_FRAMES if comparison.new.is_frame else _TITLES)[key]}, {comparison.basis}"


def _totals(comparison: Comparison) -> Grid:
    rows = [
        [
            *(Cell(title), Cell(str(own.change.verdict), mood=own.change.verdict)),
            *map(Cell, (duration(own.base_ns), duration(own.new_ns), show(own.change.percent, Unit.CHANGE))),
            Cell(interval(own.change.low, own.change.high)),
        ]
        for title, own in quantities(comparison).items()
    ]
    return Grid(("Total", "Verdict", "Base", "New", "Change", INTERVAL), rows, numbers=range(2, 6))


def _left_out(rest: list[dict[str, Any]]) -> str:
    decided = sum(row["verdict"] in CHANGED for row in rest)
    return f"… and {len(rest):,} more, with smaller differences; {decided or 'none'} of them faster or slower."


def comparison_text(comparison: Comparison, groupings: list[Grouping], most_rows: int | None, width: int | None) -> str:
    heading = f"{comparison.new.name} against {comparison.base.name}: {comparison.verdict}"
    sections = ["\n".join(map(one_line, (heading, comparison.headline))), grid_text(_totals(comparison))]
    for key in groupings:
        if len(table := comparison.table(key)):
            sections.append("\n".join([_title(comparison, key), *_lines(table, most_rows, width)]))
    return "\n\n".join([*sections, one_line(method(comparison))])


def _lines(table: Table, most_rows: int | None, width: int | None) -> Iterator[str]:
    records = table.records()
    shown = records[:most_rows]
    only = (table.columns[0].key, *_IN_TERMINAL)
    header, *lines = table_text(table, table.rows()[: len(shown)], width, only).split("\n")
    yield header
    for line, row in zip(lines, shown, strict=True):
        yield line
        if row.get("why"):
            yield " " * header.rindex("Name") + f"↳ {one_line(row['why'])}"
    if rest := records[len(shown) :]:
        yield _left_out(rest)


def _changes(table: Table, most_rows: int | None) -> Iterator[Block]:
    first, records = table.columns[0], table.records()
    shown, has_why = records[:most_rows], "why" in records[0]
    names = [name for row in shown for name in (row[first.key], row.get("replaces")) if name]
    short = shorten(names, _NAME_CHARACTERS) if first.unit is Unit.NAME else {}
    longest_ns = max(row[key] or 0 for row in shown for key in ("base_ns", "new_ns")) or math.inf
    rows = []
    for row in shown:
        name = row[first.key]
        whole = name + f"\n\nReplaces {row['replaces']}" if row.get("replaces") else name
        rows.append(
            [
                Cell(short.get(name, name), is_code=True, whole=whole),
                Cell(row["verdict"], mood=row["verdict"]),
                *(Cell(show(row[k], Unit.DURATION), bar=(row[k] or 0) / longest_ns) for k in ("base_ns", "new_ns")),
                Cell(show(row["change_ns"], Unit.DIFFERENCE)),
                Cell(show(row["change_percent"], Unit.CHANGE)),
                Cell(interval(row["low_percent"], row["high_percent"])),
                Cell(show(row["contribution_percent"], Unit.PERCENT)),
                *[Cell(row.get("why") or "")] * has_why,
            ]
        )
    titles = (first.title, "Verdict", "Base", "New", "Difference", "Change", INTERVAL, "Of the change")
    yield Grid((*titles, *["Why"] * has_why), rows, numbers=range(2, 8))
    if rest := records[len(shown) :]:
        yield Paragraph(_left_out(rest))


def _report(comparison: Comparison, most_rows: int | None, failure: str) -> Iterator[Block]:
    yield Heading(f"{comparison.new.name} against {comparison.base.name}: {comparison.verdict}", 2)
    yield Paragraph(comparison.headline[:1].upper() + comparison.headline[1:], strong=True)
    yield from [Paragraph(f"The gate failed. {failure}", strong=True)] * bool(failure)
    yield from (Paragraph(f"Warning: {warning}") for warning in comparison.warnings)
    yield _totals(comparison)
    yield Paragraph(method(comparison))
    for key in Grouping:
        if len(table := comparison.table(key)):
            yield Heading(_title(comparison, key), 3)
            yield from _changes(table, most_rows)
    sessions = [
        [Cell(role), *(Cell(str(fact or ABSENT)) for fact in (side.name, len(side.runs), side.steps, side.devices))]
        for role, side in (("Base", comparison.base), ("New", comparison.new))
    ]
    yield Heading("Sessions", 3)
    yield Grid(("Side", "Session", "Runs", "Steps", "Devices"), sessions, numbers=[2])


def comparison_markdown(comparison: Comparison, most_rows: int | None = ROWS_FOR_READING, failure: str = "") -> str:
    return as_markdown(_report(comparison, most_rows, failure))


def comparison_html(comparison: Comparison, failure: str = "") -> str:
    return as_html(_report(comparison, None, failure))


def require_report_name(path: Path) -> None:
    if path.suffix.lower() not in (".md", ".html"):
        raise CudaprofError(f"{path} must end in .md or .html.")


def write_report(
    comparison: Comparison, path: Path, most_rows: int | None = ROWS_FOR_READING, failure: str = ""
) -> None:
    """Markdown has up to `most_rows` in each table. HTML has all."""
    require_report_name(path)
    if path.suffix.lower() == ".html":
        text = comparison_html(comparison, failure)
    else:
        text = comparison_markdown(comparison, most_rows, failure)
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))
