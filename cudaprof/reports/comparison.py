"""A comparison as JSON, for a terminal, and as a report to pass on.

A *group* is a row that sums up several kernels, its *members*. A *turn* is one run of each of two commands.
The two *sides* are the base session and the new one. `basis` is a phrase such as "per steady step".
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison, Quantity
from cudaprof.analysis.compare.criteria import Grouping, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.noise import CHANGED, CONFIDENCE, Change
from cudaprof.reports.document import Block, Cell, Grid, Heading, Paragraph, as_html, as_markdown
from cudaprof.reports.page_format import PageFormat, format_of
from cudaprof.reports.text import cut_lines, grid_text, table_text
from cudaprof.results.columns import NAME
from cudaprof.results.shortening import shorten
from cudaprof.results.table import Record, Table
from cudaprof.results.units import ABSENT, Unit, counted, duration, one_line, show
from cudaprof.system.files import writing_output

ROWS_FOR_READING = 15
INTERVAL = f"{CONFIDENCE:.0%} interval"
_IN_TERMINAL = ("name", "verdict", "base_ns", "new_ns", "change_ns", "change_percent", "contribution_percent")
_TIME_KEYS = ("base_ns", "new_ns")
_NUMBER_TITLES = ("Base", "New", "Difference", "Change", INTERVAL, "Of the change")
_NAME_CHARACTERS = 70
_MEMBERS_FOR_READING = 6
# A line is listed if it changed by this share of the time of all lines.
_NOTABLE_SHARE = 0.005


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
        "members": comparison.tables.members.records(),
        "warnings": list(comparison.warnings),
    }


def _warm_up_ns(side: Side) -> float | None:
    if not all(run.has_elapsed_time for run in side.runs):
        return None
    return fmean(run.warm_up_ns for run in side.runs)


def _measured_elapsed(comparison: Comparison) -> Quantity | None:
    """Returns the elapsed time with its measured change. The judged change may leave out the host's noise."""
    elapsed = comparison.elapsed
    return Quantity(elapsed.base_ns, elapsed.new_ns, elapsed.measured) if elapsed else None


def interval(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return ABSENT
    return f"{show(low, Unit.CHANGE)} to {show(high, Unit.CHANGE)}"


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
    return Grid(("Total", "Verdict", *number_titles), rows, numbers=_after_name_and_verdict(number_titles))


def _first_rows(table: Table, most_rows: int | None) -> tuple[list[Record], str]:
    """Returns the rows to show, and a line about the rows left out, which is empty if there are none."""
    rows = table.rows()
    shown = table.take(rows[:most_rows]).to_pylist()
    if len(shown) == len(rows):
        return shown, ""
    verdicts = table.take(rows[len(shown) :])["verdict"]
    changed_count = pc.is_in(verdicts, pa.array([str(verdict) for verdict in CHANGED])).true_count
    return (
        shown,
        f"… and {len(verdicts):,} more, with smaller differences; {changed_count or 'none'} of them faster or slower.",
    )


def _members_of_groups(comparison: Comparison) -> dict[str, list[Record]]:
    members = defaultdict(list)
    for member in comparison.tables.members.records():
        members[member["group"]].append(member)
    return members


def comparison_text(comparison: Comparison, groupings: list[Grouping], most_rows: int | None, width: int | None) -> str:
    sections = [f"{one_line(_heading(comparison))}\n{one_line(headline(comparison))}", grid_text(_totals(comparison))]
    for grouping in groupings:
        table = comparison.table(grouping)
        if grouping is Grouping.LINES:
            if changed := _changed_lines(comparison, most_rows):
                sections.append(f"{_title(comparison, grouping)}\n{cut_lines(grid_text(_line_grid(changed)), width)}")
        elif len(table):
            lines = _terminal_table(table, _members_of_groups(comparison), most_rows, width)
            sections.append("\n".join([_title(comparison, grouping), *lines]))
    return "\n\n".join([*sections, one_line(method(comparison))])


def _terminal_table(
    table: Table, members: dict[str, list[Record]], most_rows: int | None, width: int | None
) -> Iterator[str]:
    """Yields a table of changes for the terminal. Under a row stand its reason and, for a group, its members."""
    shown, rest = _first_rows(table, most_rows)
    only = (table.columns[0].key, *_IN_TERMINAL)
    header, *lines = table_text(table, table.rows()[: len(shown)], width, only).split("\n")
    yield header
    for line, row in zip(lines, shown, strict=True):
        yield line
        if not row.get("why"):
            continue
        indent = " " * header.rindex(NAME.title)  # Names are the last column.
        yield f"{indent}↳ {one_line(row['why'])}"
        group = members.get(row["name"], [])
        listed = group if most_rows is None else group[:_MEMBERS_FOR_READING]
        short_names = shorten([member["name"] for member in listed], _NAME_CHARACTERS)
        for member in listed:
            times = " → ".join(show(member[key], Unit.DURATION) for key in _TIME_KEYS)
            yield f"{indent}  · {one_line(short_names[member['name']])}: {times}"
        if len(listed) < len(group):
            yield f"{indent}  · and {len(group) - len(listed):,} more; --limit 0 prints all"
    if rest:
        yield rest


def _report_table(table: Table, members: dict[str, list[Record]], most_rows: int | None) -> Iterator[Block]:
    """Yields a table of changes for a report, in which a group's members follow it as rows."""
    name_column = table.columns[0]
    shown, rest = _first_rows(table, most_rows)
    # Each row, with its name and the name's prefix.
    listed: list[tuple[Record, str, str]] = []
    for row in shown:
        name = row[name_column.key]
        listed.append((row, name, ""))
        listed += [(member, member["name"], "· ") for member in members.get(name, ())]
    short_names: dict[str, str] = {}
    if name_column.unit is Unit.NAME:
        short_names = shorten([name for _, name, _ in listed], _NAME_CHARACTERS)
    longest_ns = max(row[key] or 0 for row in shown for key in _TIME_KEYS)
    has_why = "why" in shown[0]

    rows = []
    for row, name, prefix in listed:
        tooltip = name
        if row.get("replaces"):
            tooltip += f"\n\nReplaces {row['replaces']}"
        verdict = row.get("verdict", "")
        cells = [
            Cell(prefix + short_names.get(name, name), is_code=True, tooltip=tooltip),
            Cell(verdict, css_class=verdict),
            *_number_cells(row, longest_ns),
        ]
        if has_why:
            cells.append(Cell(row.get("why") or ""))
        rows.append(cells)

    titles = [name_column.title, "Verdict", *_NUMBER_TITLES]
    if has_why:
        titles.append("Why")
    yield Grid(titles, rows, numbers=_after_name_and_verdict(_NUMBER_TITLES))
    if rest:
        yield Paragraph(rest)


def _changed_lines(comparison: Comparison, most_rows: int | None) -> list[Record]:
    """Returns the first lines whose change is worth reading or, without `most_rows`, all lines."""
    records = comparison.tables.lines.records()
    if most_rows is None:
        return records
    least_ns = _NOTABLE_SHARE * sum(max(record[key] for key in _TIME_KEYS) for record in records)
    return [record for record in records[:most_rows] if abs(record["change_ns"]) >= least_ns]


def _line_grid(records: list[Record]) -> Grid:
    rows = []
    for record in records:
        times = [Cell(duration(record[key])) for key in _TIME_KEYS]
        changes = [Cell(show(record["change_ns"], Unit.DIFFERENCE)), Cell(show(record["change_percent"], Unit.CHANGE))]
        source = Cell(record["text"] or "", is_code=bool(record["text"]), tooltip=record["base_text"] or "")
        rows.append([Cell(record["name"], tooltip=record["file"]), Cell(_edit_of(record)), *times, *changes, source])
    number_titles = ("Base", "New", "Difference", "Change")
    return Grid(("Line", "Edit", *number_titles, "Source"), rows, numbers=_after_name_and_verdict(number_titles))


def _edit_of(record: Record) -> str:
    """Says in a few words how a line differs from its old self."""
    if record["base_site"] is None:
        return "new"
    if not record["new_ns"]:
        return "gone"
    words = []
    if record["text"] and record["base_text"] and record["text"] != record["base_text"]:
        words.append("edited")
    if record["base_site"] != record["name"]:
        words.append(f"was {record['base_site']}")
    return ", ".join(words)


def _number_cells(row: Record, longest_ns: float) -> list[Cell]:
    """Returns a cell for each of `_NUMBER_TITLES`. A time of `longest_ns` fills its cell with its bar."""
    time_cells = []
    for key in _TIME_KEYS:
        bar = (row[key] or 0) / longest_ns if longest_ns else 0
        time_cells.append(Cell(show(row[key], Unit.DURATION), bar=bar))
    return [
        *time_cells,
        Cell(show(row["change_ns"], Unit.DIFFERENCE)),
        Cell(show(row.get("change_percent"), Unit.CHANGE)),
        Cell(interval(row.get("low_percent"), row.get("high_percent"))),
        Cell(show(row.get("contribution_percent"), Unit.PERCENT)),
    ]


def _after_name_and_verdict(titles: Sequence[str]) -> range:
    """Returns the indices of these columns in a grid whose first two columns are the name and the verdict."""
    return range(2, 2 + len(titles))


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
        if grouping is Grouping.LINES:
            if changed := _changed_lines(comparison, most_rows):
                yield Heading(_title(comparison, grouping), level=3)
                yield _line_grid(changed)
        elif len(table):
            yield Heading(_title(comparison, grouping), level=3)
            yield from _report_table(table, _members_of_groups(comparison), most_rows)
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
