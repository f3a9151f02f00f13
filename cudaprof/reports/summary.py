"""What `summary` prints, and `record` when it is done."""

import html
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.counters.kernels import metrics_by_name, metrics_table
from cudaprof.analysis.frames.draws import frame_totals
from cudaprof.analysis.summary.overview import device_times
from cudaprof.analysis.summary.tables import api_table, summary_table
from cudaprof.reports.text import table_text
from cudaprof.results.table import Table
from cudaprof.results.units import counted, duration, one_line
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

_BRIEF = ("name", "calls", "untimed_calls", "failed_calls", "total_ns", "share_percent", "mean_ns")
_SPREAD = (*_BRIEF, "median_ns", "min_ns", "max_ns")
_SPREAD_NEEDS_WIDTH = 110
_BRIEF_COUNTERS = ("name", "bound", "sm_percent", "memory_percent", "achieved_occupancy_percent", "dram_bytes_per_s")
_COUNTERS_NEED_WIDTH = 150
_NOTEBOOK_WIDTH, _NOTEBOOK_ROWS = 109, 15


def summary_json(opened: OpenRun, style: NameStyle, progress: Progress) -> dict[str, Any]:
    work, session = _records(summary_table(opened.trace, style, progress)), opened.session
    counted = metrics_by_name(opened.trace, style, progress)

    def of_kind(kind: str, *without: str) -> list[dict[str, Any]]:
        return [{k: v for k, v in row.items() if k not in ("kind", *without)} for row in work if row["kind"] == kind]

    return {
        "session": opened.session.name,
        "run": opened.run,
        "runs": len(opened.session.runs),
        "selection": str(session.settings.selection) or None if session.settings else None,
        "complete": not any(problem.incomplete for problem in opened.problems),
        "kernels": [row | counted.get(row["name"], {}) | row for row in of_kind("kernel", "total_bytes")],
        "memcopies": [{"direction": row["name"].split()[-1]} | row for row in of_kind("memcopy")],
        "memsets": of_kind("memset"),
        "graphs": of_kind("graph", "total_bytes"),
        "api": [{"failed_calls": 0} | row for row in _records(api_table(opened.trace, style, progress), untimed=False)],
        "devices": [asdict(device) for device in device_times(opened.trace, progress).devices],
        "warnings": [str(problem) for problem in opened.problems],
    }


def _records(table: Table, untimed: bool = True) -> list[dict[str, Any]]:
    always = {"untimed_calls": 0} if untimed else {}
    return [row | {k: row.get(k, v) for k, v in always.items()} for row in table.records()]


def totals(trace: Trace, summary: Table) -> str:
    """As in "43 kernels in 91.2 µs, 7 memcopies in 480 µs"."""
    if trace.is_frame:
        return frame_totals(trace)
    groups = summary.records()
    parts = []
    for kind, plural in (("kernel", None), ("graph", None), ("memcopy", "memcopies"), ("memset", None)):
        if rows := [row for row in groups if row["kind"] == kind]:
            times = [row["total_ns"] for row in rows if row["total_ns"] is not None]
            count = counted(sum(row["calls"] for row in rows), kind, plural)
            parts.append(f"{count} in {duration(sum(times))}" if times else count)
    return ", ".join(parts) or "No GPU work"


def device_list(names: list[str | None]) -> str:
    known = [name or "an unnamed GPU" for name in names]
    return ", ".join(
        f"{known.count(name)} × {name}" if known.count(name) > 1 else name for name in dict.fromkeys(known)
    )


def summary_text(
    opened: OpenRun, style: NameStyle, width: int | None, most_rows: int | None, progress: Progress
) -> str:
    """With `most_rows` it is the brief form, without API calls."""
    session = opened.session
    work = summary_table(opened.trace, style, progress)
    run = f", run {opened.run} of {len(session.runs)}" if len(session.runs) > 1 else ""
    ranks = f", {session.rank_count} ranks" if session.rank_count > 1 else ""
    gpus = f" on {device_list(session.device_names)}" if session.device_names else ""
    limits = [session.selected_part, f"showing only {opened.trace.filter}" * bool(opened.trace.filter)]
    heading = one_line("; ".join([f"{session.name}{gpus}{ranks}{run}", *filter(None, limits)]))
    sections = [
        f"{heading}\n{'Nothing is stored yet' if session.pending and not len(work) else totals(opened.trace, work)}"
    ]
    only = _SPREAD if width is None or width >= _SPREAD_NEEDS_WIDTH else _BRIEF
    if len(work):
        left_out = len(work) - (most_rows or len(work))
        more = f"\n… and {left_out:,} more" if left_out > 0 else ""
        sections.append(table_text(work, work.rows()[:most_rows], width, only) + more)
    if len(counted := metrics_table(opened.trace, style, progress)):
        only_counted = None if width is None or width >= _COUNTERS_NEED_WIDTH else _BRIEF_COUNTERS
        sections.append("Counters\n" + table_text(counted, counted.rows()[:most_rows], width, only_counted))
    if most_rows is None and len(api := api_table(opened.trace, style, progress)):
        sections.append("API calls\n" + table_text(api, api.rows(), width, only))
    return "\n\n".join(sections)


def summary_html(opened: OpenRun, progress: Progress) -> str:
    """What a notebook shows."""
    text = summary_text(opened, NameStyle.FULL, _NOTEBOOK_WIDTH, _NOTEBOOK_ROWS, progress)
    return "<pre>{}</pre>".format(html.escape("\n".join([text, *(f"Warning: {each}" for each in opened.problems)])))
