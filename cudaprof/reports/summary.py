"""What `summary` prints, and `record` when it is done."""

import html
from collections import Counter
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.frames.draws import frame_totals
from cudaprof.analysis.summary.counted_kernels import metrics_by_name, metrics_table
from cudaprof.analysis.summary.overview import device_times
from cudaprof.analysis.summary.tables import api_table, summary_table
from cudaprof.reports.text import table_text
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Record, Table
from cudaprof.results.units import counted, duration, one_line
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# Keys of the columns that are shown. Each `_WIDTH_FOR_...` is the least terminal width that gets more columns.
_BRIEF = ("name", "calls", "untimed_calls", "failed_calls", "total_ns", "share_percent", "mean_ns")
_WITH_SPREAD = (*_BRIEF, "median_ns", "min_ns", "max_ns")
_WIDTH_FOR_SPREAD = 110
_BRIEF_COUNTERS = ("name", "bound", "sm_percent", "memory_percent", "achieved_occupancy_percent", "dram_bytes_per_s")
_WIDTH_FOR_ALL_COUNTERS = 150
_NOTEBOOK_WIDTH = 109
_NOTEBOOK_ROWS = 15
_PLURALS = {"kernel": "kernels", "graph": "graphs", "memcopy": "memcopies", "memset": "memsets"}


def summary_json(opened: OpenRun, style: NameStyle, progress: Progress) -> dict[str, Any]:
    """Returns what `summary --format json` prints. It has the same keys whatever the source lacks."""
    session = opened.session
    work = summary_table(opened.trace, style, progress).records()
    metrics = metrics_by_name(opened.trace, style, progress)
    kernels = _rows_of_kind(work, "kernel", has_bytes=False)
    for row in kernels:
        for key, value in metrics.get(row["name"], {}).items():
            row.setdefault(key, value)
    selection = str(session.settings.selection) if session.settings else ""
    return {
        "session": session.name,
        "run": opened.run,
        "runs": len(session.runs),
        "selection": selection or None,
        "complete": not any(problem.incomplete for problem in opened.problems),
        "kernels": kernels,
        "memcopies": [_with_direction(row) for row in _rows_of_kind(work, "memcopy")],
        "memsets": _rows_of_kind(work, "memset"),
        "graphs": _rows_of_kind(work, "graph", has_bytes=False),
        "api": [{"failed_calls": 0} | row for row in api_table(opened.trace, style, progress).records()],
        "devices": [asdict(device) for device in device_times(opened.trace, progress).devices],
        "warnings": [str(problem) for problem in opened.problems],
    }


def _with_direction(copies: Record) -> Record:
    return {"direction": copies["name"].removeprefix("memcpy ")} | copies


def _rows_of_kind(work: list[Record], kind: str, has_bytes: bool = True) -> list[Record]:
    rows = [dict(row) for row in work if row["kind"] == kind]
    for row in rows:
        del row["kind"]
        row.setdefault("untimed_calls", 0)  # The table lacks that column if all calls have times.
        if not has_bytes:
            row.pop("total_bytes", None)
    return rows


def totals(trace: Trace, summary: Table) -> str:
    """Sums up the GPU work, as in "43 kernels in 91.2 µs, 7 memcopies in 480 µs"."""
    if Need.FRAME in trace.offers:
        return frame_totals(trace)
    work = summary.records()
    parts = []
    for kind, plural in _PLURALS.items():
        rows = [row for row in work if row["kind"] == kind]
        if not rows:
            continue
        count = counted(sum(row["calls"] for row in rows), kind, plural)
        times_ns = [row["total_ns"] for row in rows if row["total_ns"] is not None]
        parts.append(f"{count} in {duration(sum(times_ns))}" if times_ns else count)
    return ", ".join(parts) or "No GPU work"


def device_list(names: list[str | None]) -> str:
    """Lists devices, as in "8 × NVIDIA H100, Tesla T4"."""
    counts = Counter(name or "an unnamed GPU" for name in names)
    return ", ".join(name if count == 1 else f"{count} × {name}" for name, count in counts.items())


def summary_text(
    opened: OpenRun, style: NameStyle, width: int | None, most_rows: int | None, progress: Progress
) -> str:
    """Returns the summary for a terminal. With `most_rows` it is the brief form, without API calls."""
    work = summary_table(opened.trace, style, progress)
    if opened.session.pending and not len(work):
        sections = [f"{heading(opened)}\nNothing is stored yet"]
    else:
        sections = [f"{heading(opened)}\n{totals(opened.trace, work)}"]

    shown_columns = _WITH_SPREAD if _has_room(width, _WIDTH_FOR_SPREAD) else _BRIEF
    if len(work):
        text = table_text(work, work.rows()[:most_rows], width, shown_columns)
        if most_rows and len(work) > most_rows:
            text += f"\n… and {len(work) - most_rows:,} more"
        sections.append(text)

    metrics = metrics_table(opened.trace, style, progress)
    if len(metrics):
        shown_metrics = None if _has_room(width, _WIDTH_FOR_ALL_COUNTERS) else _BRIEF_COUNTERS
        sections.append("Counters\n" + table_text(metrics, metrics.rows()[:most_rows], width, shown_metrics))

    if most_rows is None:
        api = api_table(opened.trace, style, progress)
        if len(api):
            sections.append("API calls\n" + table_text(api, api.rows(), width, shown_columns))
    return "\n\n".join(sections)


def _has_room(width: int | None, needed: int) -> bool:
    return width is None or width >= needed


def heading(opened: OpenRun) -> str:
    """Names the run, its devices, and the part of it that is shown."""
    session = opened.session
    text = session.name
    if session.device_names:
        text += f" on {device_list(session.device_names)}"
    if session.rank_count > 1:
        text += f", {session.rank_count} ranks"
    if len(session.runs) > 1:
        text += f", run {opened.run} of {len(session.runs)}"
    if session.selected_part:
        text += f"; {session.selected_part}"
    if opened.trace.filter:
        text += f"; showing only {opened.trace.filter}"
    return one_line(text)


def summary_html(opened: OpenRun, progress: Progress) -> str:
    """Returns the summary as a notebook shows it."""
    lines = [summary_text(opened, NameStyle.FULL, _NOTEBOOK_WIDTH, _NOTEBOOK_ROWS, progress)]
    lines += [f"Warning: {problem}" for problem in opened.problems]
    text = "\n".join(lines)
    return f"<pre>{html.escape(text)}</pre>"
