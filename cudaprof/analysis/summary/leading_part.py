"""The beginning of a run that is too long for the overview to look for steps and findings in all of it."""

from dataclasses import replace

from cudaprof.analysis.events.work import count_calls
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.phases import MOST_CALLS
from cudaprof.system.progress import Progress
from cudaprof.trace.declaration import WORK
from cudaprof.trace.filter import Span
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.stretches import ALL_TIME, cut_into_stretches
from cudaprof.trace.trace import Trace

# The part is made of whole stretches, each with about this share of `MOST_CALLS`.
_STRETCHES = 12


def leading_part(trace: Trace, progress: Progress) -> Trace:
    """Returns the trace itself, or else as much of its beginning as has at most `MOST_CALLS` calls."""
    if Need.TIMESTAMPS not in trace.offers or count_calls(trace, progress) <= MOST_CALLS:
        return trace
    wanted = trace.filter.span or ALL_TIME
    first, *later = cut_into_stretches(trace, WORK_TABLES, max(MOST_CALLS // _STRETCHES, 1))
    end_ns = first.end_ns
    calls = _count_in(trace, first, progress)
    for stretch in later:
        calls += _count_in(trace, stretch, progress)
        if calls > MOST_CALLS:
            break
        end_ns = stretch.end_ns
    if end_ns >= wanted.end_ns:
        return trace
    return filtered(trace, replace(trace.filter, span=Span(wanted.start_ns, end_ns)), progress)


def _count_in(trace: Trace, span: Span, progress: Progress) -> int:
    return int(trace.query(f"SELECT count(*) FROM {trace.rows_starting_in(WORK, span)}", progress)[0][0].as_py())
