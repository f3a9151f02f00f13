"""When a trace's events begin and end."""

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

NO_CLOCK = "This session has durations, but no timestamps."
ONLY_TOTALS = "This session has totals, but no single calls."


@remembered
def extent(trace: Trace, tables: tuple[str, ...], progress: Progress) -> Span | None:
    parts = (f"SELECT min(start_ns) AS first, greatest(max(start_ns), max(end_ns)) AS last FROM {t}" for t in tables)
    (found,) = trace.query(
        f"SELECT min(first) AS first, max(last) AS last FROM ({' UNION ALL '.join(parts)})", progress
    ).to_pylist()
    return None if found["first"] is None else Span(found["first"], found["last"])


def require_clock(trace: Trace) -> None:
    if not trace.has_clock:
        raise CudaprofError(why_no_timeline(trace))


def why_no_timeline(trace: Trace) -> str:
    return ONLY_TOTALS if trace.has("totals") else f"{NO_CLOCK} The height and width plots show its calls in order."
