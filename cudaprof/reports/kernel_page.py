"""A kernel's page as JSON and as text."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.callers import GROUPINGS
from cudaprof.analysis.kernel.changes import Change, base_shares_of_lines, changes, summary
from cudaprof.analysis.kernel.results import KernelPage, Part
from cudaprof.analysis.stalls.reasons import reason_of
from cudaprof.analysis.stalls.results import LineStalls
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results import columns as c
from cudaprof.results.shortening import in_sentence
from cudaprof.results.units import Unit, counted, one_line, show
from cudaprof.sessions.kernel_pages import KernelPages

_MOST_CALLERS = 3
_MOST_LISTED = 5
_INDENT = "  "


def pages_json(pages: KernelPages) -> dict[str, Any]:
    """Returns the page's keys, and beside them `base` with the same keys, and `changes`."""
    changed = changes(pages.base, pages.new).values() if pages.base else ()
    return _page_json(pages.new) | {
        "base": _page_json(pages.base) if pages.base else None,
        "changes": [
            {"key": change.column.key, "base": change.base, "new": change.new, "change_percent": change.percent}
            for change in changed
        ],
    }


def _page_json(page: KernelPage) -> dict[str, Any]:
    return {
        "name": page.name,
        "variant": page.variant.key,
        "variants": [variant._asdict() for variant in page.variants],
        "verdict": page.verdict,
        "advice": page.advice,
        "figures": {column.key: page.figures.get(column) for column in f.ALL},
        "occupancy_advice": page.occupancy_advice,
        "histogram": [counts._asdict() for counts in page.histogram],
        "callers": [_without(asdict(caller), "stack_ids") | {"by": str(caller.by)} for caller in page.callers],
        "roofs": {**page.roofline.peaks, "DRAM": page.roofline.dram_bytes_per_s} if page.roofline else None,
        "stalls": [stall._asdict() | {"words": reason_of(stall.reason).words} for stall in page.stalls],
        "lines": list(map(_line_json, page.lines)),
        "absent": {str(part): why for part, why in page.absent.items()},
    }


def _line_json(line: LineStalls) -> dict[str, Any]:
    assert line.place
    cost = line.cost
    return line.place._asdict() | {"text": line.text, "share_percent": cost.share_percent, "reason": cost.reason}


def _without(record: dict[str, Any], unwanted: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != unwanted}


def figure_records(pages: KernelPages) -> list[dict[str, Any]]:
    """Returns a record for each figure, with the base's value if a base was chosen."""
    records = []
    for column in f.ALL:
        record = {"key": column.key, "value": _exact(pages.new, column)}
        if pages.base_name is not None:
            record["base"] = _exact(pages.base, column) if pages.base else None
        records.append(record)
    return records


def _exact(page: KernelPage, column: c.Column) -> Any:
    value = page.figures.get(column)
    return show(value, column.unit) if value and column.unit is Unit.EXTENT else value


def variant_suffix(page: KernelPage) -> str:
    """Returns what follows the kernel's name if the page is about only some of its launches."""
    return f", variant {page.variant.key}" if page.traits else ""


def against_base(pages: KernelPages) -> str:
    """Returns a sentence about the main changes, or "" if no base was chosen."""
    if pages.base_name is None:
        return ""
    if not pages.base:
        return f"The base, {one_line(pages.base_name)}, has no such kernel."
    return f"Against {one_line(pages.base_name)}: {summary(pages.base, pages.new)}."


def pages_text(pages: KernelPages, width: int | None) -> str:
    """Lays the page out for a terminal. Tables are cut to the `width`, and sentences are not."""
    page = pages.new
    heading = [one_line(in_sentence(page.name)) + variant_suffix(page), page.verdict, page.advice, against_base(pages)]
    sections = (
        ("Launches", Part.SPREAD, _figures_grid(pages, f.LAUNCHES)),
        ("Launched by", Part.CALLERS, _callers_grid(page)),
        ("Throughput", Part.BOUND, _figures_grid(pages, f.LIMITS)),
        ("Occupancy", Part.OCCUPANCY, _figures_grid(pages, f.OCCUPANCY)),
        ("Traffic of a launch", Part.TRAFFIC, _traffic_grid(pages)),
        ("Accesses", None, _figures_grid(pages, f.ACCESSES)),
        ("Roofline", Part.ROOFLINE, _figures_grid(pages, f.ARITHMETIC)),
        ("Hottest lines", Part.LINES, _lines_grid(pages)),
        ("Stall reasons", Part.STALLS, _stalls_grid(pages)),
    )
    texts = ["\n".join(filter(None, heading))]
    remarks: dict[Part | None, str | None] = {Part.OCCUPANCY: page.occupancy_advice, Part.TRAFFIC: page.traffic_remark}
    for title, part, grid in sections:
        notes = [_INDENT + one_line(note) for note in (remarks.get(part), part and page.why_absent(part)) if note]
        if grid.rows or notes:
            texts.append("\n".join([_section_text(title, grid, width), *notes]))
    if len(page.variants) > 1:
        texts.append(_section_text("Variants, for --variant", _variants_grid(page), width))
    return "\n\n".join(texts)


def _section_text(title: str, grid: Grid, width: int | None) -> str:
    """Lays out a grid under its title. A grid whose columns have no titles has no header."""
    lines = grid_text(grid).split("\n") if grid.rows else []
    return cut_lines("\n".join([title, *(_INDENT + line for line in lines if line)]), width)


def _grid(rows: Sequence[Sequence[str]], numbers: set[int], titles: Sequence[str] = ()) -> Grid:
    cells = [[Cell(text) for text in row] for row in rows]
    return Grid(titles or [""] * max(map(len, rows), default=0), cells, numbers)


def _figures_grid(pages: KernelPages, columns: Sequence[c.Column]) -> Grid:
    shown = [page for page in (pages.base, pages.new) if page]
    changed = changes(pages.base, pages.new) if pages.base else {}
    rows = []
    for column in columns:
        values = [page.figures.get(column) for page in shown]
        if any(value is not None for value in values):
            rows.append([f.title_of(column), *(show(value, column.unit) for value in values)])
            if pages.base:
                # A percentage of a percentage would mislead.
                is_told = column in changed and changed[column].is_visible and column.unit is not Unit.PERCENT
                percent = changed[column].percent if is_told else None
                rows[-1].append("" if percent is None else show(percent, Unit.CHANGE))
    return _grid(rows, {1, 2, 3}, ("", "Base", "New", "Change") if pages.base else ())


def _traffic_grid(pages: KernelPages) -> Grid:
    """Returns a row for each level of the memory system of which anything is known."""
    new = pages.new.figures
    base = pages.base.figures if pages.base else {}
    rows = []
    for level in f.LEVELS:
        columns = (level.read, level.written, level.traffic, level.rate, level.hits, level.busy)
        if any(new.get(column) or base.get(column) for column in level.columns):
            cells = [column and Change(column, base.get(column), new.get(column)) for column in columns]
            rows.append([level.title, *(cell.text if cell else "" for cell in cells)])
    titles = ("", "Read", "Written", "Both", "Rate", "Hits", "Busy")
    return _grid(rows, set(range(1, len(titles))), titles)


def _callers_grid(page: KernelPage) -> Grid:
    rows = []
    for grouping in GROUPINGS:
        for caller in page.callers_by(grouping)[:_MOST_CALLERS]:
            rows.append([show(caller.share_percent, Unit.PERCENT), grouping.title(), caller.name, caller.text or ""])
    return _grid(rows, {0})


def _stalls_grid(pages: KernelPages) -> Grid:
    base_shares = dict(pages.base.stalls) if pages.base else {}
    rows = []
    for reason, percent in pages.new.stalls[:_MOST_LISTED]:
        was = was_text(base_shares.get(reason, 0)) if base_shares else ""
        rows.append([show(percent, Unit.PERCENT), reason_of(reason).words, was])
    return _grid(rows, {0})


def _lines_grid(pages: KernelPages) -> Grid:
    base_shares = base_shares_of_lines(pages.base, pages.new) if pages.base else {}
    rows = []
    for line in pages.new.lines[:_MOST_LISTED]:
        was = was_text(base_shares[line.place]) if line.place in base_shares else ""
        reason = ", ".join(filter(None, [line.cost.reason_words, was]))
        rows.append([show(line.cost.share_percent, Unit.PERCENT), str(line.place), reason, (line.text or "").strip()])
    return _grid(rows, {0})


def was_text(base_percent: float) -> str:
    return f"was {show(base_percent, Unit.PERCENT)}"


def _variants_grid(page: KernelPage) -> Grid:
    listed = [
        variant for place, variant in enumerate(page.variants) if place <= _MOST_LISTED or variant is page.variant
    ]
    rows = []
    for variant in listed:
        title = f"{variant.title} (shown)" if variant is page.variant else variant.title
        rows.append([variant.key, show(variant.total_ns, Unit.DURATION), counted(variant.calls, "call"), title])
    return _grid(rows, {0, 1, 2})
