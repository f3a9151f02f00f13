"""Where on the timeline data was lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudaprof.analysis.events.extent import extent
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.manifest import Problem
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace

# After these, a process recorded nothing more.
_ENDINGS = ("cut_short", "disk_full", "write_failed", "other_profiler")
# The end of a run that was cut short may not be known. Its loss is then drawn this share of the trace long.
_TAIL = 0.03


@dataclass(frozen=True)
class Loss:
    """Unless it is `placed`, the data may be missing from anywhere in the span."""

    span: Span
    placed: bool
    message: str


def losses(trace: Trace, problems: Sequence[Problem], wall_ns: int | None, progress: Progress) -> Iterator[Loss]:
    """Untimed work is not among them. The timeline marks each such call where it was launched."""
    for problem in problems:
        if problem.incomplete and problem.code != "untimed":
            whole = extent(trace.whole, EVENT_TABLES, progress) or Span(0, wall_ns or 1)
            if problem.code not in _ENDINGS:
                yield Loss(whole, False, problem.message)
                continue
            last_ns = _last_work_ns(trace.whole, problem.pid, progress) or whole.start_ns
            end_ns = max(wall_ns or 0, whole.end_ns, last_ns + round(whole.duration_ns * _TAIL) + 1)
            yield Loss(Span(last_ns, end_ns), True, problem.message)


def _last_work_ns(trace: Trace, pid: int | None, progress: Progress) -> int | None:
    own = "true" if pid is None else f"process IN (SELECT process FROM processes WHERE pid = {pid:d})"
    last: int | None = trace.query(f"SELECT max(end_ns) FROM work WHERE {own}", progress)[0][0].as_py()
    return last
