"""Finds where a caching allocator had to give its cache back to get a segment. Each `cudaFree` waits for the GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

from cudaprof.analysis.memory.failures import failures_of
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.memory import HEAP_KEY_SQL, BlockKind
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import FREE_STACK
from cudaprof.trace.trace import Trace

_MOST_LISTED = 10_000


@dataclass(frozen=True)
class Retry:
    """The time from a refused request, or from the first free for it, until the allocator had its segment."""

    span: Span
    stack_id: int | None


def retries_of(trace: Trace, heap: Heap, progress: Progress) -> Sequence[Retry]:
    """Returns the retries within the filter's span, in their order."""
    by_end = {retry.span.end_ns: retry for retry in _freeing_retries(trace.whole, heap, progress)}
    for failure in failures_of(trace.whole, heap, progress):
        if failure.retried_ns is not None and failure.retried_ns not in by_end:
            by_end[failure.retried_ns] = Retry(Span(failure.time_ns, failure.retried_ns), failure.stack_id)
    wanted = trace.filter.span
    ends_ns = [end_ns for end_ns in sorted(by_end) if not wanted or wanted.start_ns <= end_ns < wanted.end_ns]
    return [by_end[end_ns] for end_ns in ends_ns]


@remembered
def _freeing_retries(trace: Trace, heap: Heap, progress: Progress) -> list[Retry]:
    """Returns the segments before which others were freed by the very same stack.

    Under a limit on the process, no call of CUDA fails, and this is all that shows of a retry.
    """
    if not trace.has(FREE_STACK.name) or not (heap.counts_tensors or heap.pools):
        return []
    sql = f"""
        WITH segments AS (
            SELECT start_ns, end_ns, stack_id, free_stack_id FROM allocations
            WHERE kind != '{BlockKind.TENSOR}' AND allocator IS NOT NULL AND {HEAP_KEY_SQL} = {heap.key})
        SELECT min(freed.end_ns) AS freed_ns, obtained.start_ns AS obtained_ns, obtained.stack_id
        FROM (FROM segments WHERE end_ns IS NOT NULL) freed
             ASOF JOIN (FROM segments WHERE start_ns IS NOT NULL) obtained ON obtained.start_ns >= freed.end_ns
        WHERE obtained.stack_id = freed.free_stack_id
        GROUP BY ALL ORDER BY obtained_ns DESC LIMIT {_MOST_LISTED}"""
    rows = trace.query(sql, progress).to_pylist()
    return [Retry(Span(row["freed_ns"], row["obtained_ns"]), row["stack_id"]) for row in rows]
