"""A step's or a kernel's time in each session of a project."""

from collections.abc import Callable, Iterable
from itertools import compress
from statistics import median
from typing import Any

import pyarrow as pa

from cudaprof.analysis.events.labels import matching
from cudaprof.analysis.frames.draws import are_times_meaningful, frame_events
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.summary.totals import totals_table
from cudaprof.errors import CudaprofError, explain
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.results import columns
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.results.units import Unit, one_line
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.patterns import parse_patterns
from cudaprof.trace.trace import Trace

Measure = Callable[[Trace, Progress], float | None]
ERROR = columns.Column("error", "Error", Unit.TEXT, "Why the session cannot be read, if it cannot.")
_TYPES = {
    columns.SESSION: pa.string(),
    columns.PLACE: pa.int64(),
    columns.RUNS: pa.int64(),
    columns.TIME: pa.float64(),
    columns.FASTEST: pa.float64(),
    columns.SLOWEST: pa.float64(),
    columns.SINCE: pa.float64(),
    ERROR: pa.string(),
}
COLUMNS = tuple(_TYPES)


def step_time(trace: Trace, progress: Progress) -> float | None:
    """Returns the mean nanoseconds of a loop's step after the warm-up, or None. A graphics frame is one step."""
    if Need.FRAME in trace.offers:
        return _frame_time(trace, progress)
    steps = find_steps(trace, None, progress)
    return steps.elapsed_ns if steps else None


def _frame_time(trace: Trace, progress: Progress) -> float | None:
    if not are_times_meaningful(trace):
        return None
    work = [event for event in frame_events(trace, progress) if event["kind"] != "marker"]
    return float(sum(event["gpu_ns"] or 0 for event in work))


def call_time(words: str, style: NameStyle) -> Measure:
    """Returns a function that measures the mean time of a call. `words` picks the work, as a `Filter.name` does."""
    parse_patterns(words)  # A bad expression is refused before any session is opened.

    def measure(trace: Trace, progress: Progress) -> float | None:
        timed = [row for row in totals_table(trace, style, progress).records() if row["mean_ns"]]
        names = pa.array([row["name"] for row in timed], pa.string())
        rows = list(compress(timed, matching(names, words)))
        timed_calls = sum(row["total_ns"] / row["mean_ns"] for row in rows)
        if not timed_calls:
            return None
        return float(sum(row["total_ns"] for row in rows) / timed_calls)

    return measure


def trend(
    sessions: Iterable[tuple[ProjectFile, Session]], measure: Measure, progress: Progress, known: OpenRun | None = None
) -> Table:
    """Returns a row for each stored session, with the median of its runs and the change since the session before.

    A session that lacks what is measured has no time, and one that cannot be read has an error in its place.
    `known` is a run that is open already, with no filter.
    """
    stored = [(file, session) for file, session in sessions if not session.pending]
    rows = []
    previous_ns = None
    for place, (file, session) in enumerate(stored, 1):
        progress.report(f"Measuring {session.name}", (place - 1) / len(stored))
        row: dict[str, Any] = {"session": session.name, "number": place, "runs": len(session.runs)}
        rows.append(row)
        try:
            measured = [measure(open_run(file, session, run, known).trace, progress) for run in session.runs]
        except (CudaprofError, OSError) as error:
            row["error"] = one_line(explain(error))
            continue
        times_ns = [time_ns for time_ns in measured if time_ns]
        if times_ns:
            median_ns = median(times_ns)
            row.update(time_ns=median_ns, least_ns=min(times_ns), most_ns=max(times_ns))
            if previous_ns:
                row["change_percent"] = 100 * (median_ns / previous_ns - 1)
            previous_ns = median_ns
    schema = pa.schema({column.key: arrow_type for column, arrow_type in _TYPES.items()})
    return Table.of(COLUMNS, pa.Table.from_pylist(rows, schema), Order(columns.PLACE.key))
