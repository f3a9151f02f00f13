"""A step's or a kernel's time in each session of a project."""

from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

import pyarrow as pa

from cudaprof.analysis.frames.draws import are_times_meaningful, frame_events
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.summary.overview import totals_table
from cudaprof.errors import CudaprofError, explain
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit, one_line
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import exact_name
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

Measure = Callable[[Trace, Progress], float | None]
ERROR = c.Column("error", "Error", Unit.TEXT, "Why the session cannot be read, if it cannot.")
COLUMNS = (c.SESSION, c.PLACE, c.RUNS, c.TIME, c.FASTEST, c.SLOWEST, c.SINCE, ERROR)
_TYPES = (pa.string(), pa.int64(), pa.int64(), *[pa.float64()] * 4, pa.string())


def step_time(trace: Trace, progress: Progress) -> float | None:
    if trace.is_frame:
        times = (row["gpu_ns"] or 0 for row in frame_events(trace, progress) if row["kind"] != "marker")
        return float(sum(times)) if are_times_meaningful(trace) else None
    steps = find_steps(trace, None, progress)
    return steps.elapsed_ns if steps else None


def call_time(words: str, style: NameStyle) -> Measure:
    """The mean of a call of the kernels or copies whose names have these words, or that have this name in quotes."""

    def measure(trace: Trace, progress: Progress) -> float | None:
        totals, name = totals_table(trace, style, progress), exact_name(words)
        rows = [row for row in totals.records() if row["mean_ns"]]
        if name is None:
            rows = [row for row in rows if all(word in row["name"].lower() for word in words.lower().split())]
        else:
            rows = [row for row in rows if row["name"] == name]
        calls = sum(row["total_ns"] / row["mean_ns"] for row in rows)  # Without those whose times were lost.
        return float(sum(row["total_ns"] for row in rows) / calls) if calls else None

    return measure


def trend(
    sessions: Iterable[tuple[ProjectFile, Session]], measure: Measure, progress: Progress, known: OpenRun | None = None
) -> Table:
    """A session that lacks what is measured has no time, and one that cannot be read has an error in its place.

    `known` is a run that is open already, with no filter.
    """
    stored = [(file, session) for file, session in sessions if not session.pending]
    rows: list[dict[str, Any]] = []
    before = None
    for place, (file, session) in enumerate(stored, 1):
        progress.report(f"Measuring {session.name}", (place - 1) / len(stored))
        rows.append({"session": session.name, "number": place, "runs": len(session.runs)})
        try:
            measured = [measure(open_run(file, session, run, known).trace, progress) for run in session.runs]
        except (CudaprofError, OSError) as error:
            rows[-1]["error"] = one_line(explain(error))
            continue
        times = list(filter(None, measured))
        if times:
            now = median(times)
            change = before and 100 * (now / before - 1)
            rows[-1] |= {"time_ns": now, "least_ns": min(times), "most_ns": max(times), "change_percent": change}
            before = now
    schema = pa.schema(zip((column.key for column in COLUMNS), _TYPES, strict=True))
    return Table.of(COLUMNS, pa.Table.from_pylist(rows, schema), Order(c.PLACE.key))
