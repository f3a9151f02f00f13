"""Tells the requests that ran out of memory from those that an allocator retried with success."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.memory import HEAP_KEY_SQL, Allocator, BlockKind
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import ALLOCATION_FAILURES
from cudaprof.trace.stacks import FrameKind
from cudaprof.trace.trace import Trace

# Of a program that keeps failing, only the last failures are listed.
_MOST_LISTED = 10_000
# An allocator that tries again, or gives up, does so within this time. XLA waits for ten seconds.
_RETRY_NS = 15 * 10**9


@dataclass(frozen=True)
class Failure:
    """A request that was refused. The last three sizes are None where the source lacks them."""

    time_ns: int
    requested_bytes: int | None
    stack_id: int | None
    # The caching allocator that asked or refused, if any.
    allocator: str | None
    allocated_bytes: int | None
    reserved_bytes: int | None
    free_bytes: int | None
    # When the allocator got the memory after all, by freeing its cache. None for an out-of-memory error.
    retried_ns: int | None


def failures_of(trace: Trace, heap: Heap, progress: Progress) -> list[Failure]:
    """Returns the heap's failures within the filter's span, in their order. All tries for one request count once."""
    if not trace.has(ALLOCATION_FAILURES.name):
        return []
    rows = _requests(trace.whole, progress).to_pylist()
    failures = [Failure(**row) for row in rows if row.pop("heap") == heap.key]
    span = trace.filter.span
    return [failure for failure in failures if not span or span.start_ns <= failure.time_ns < span.end_ns]


def refusals_of(trace: Trace, heap: Heap, progress: Progress) -> list[Failure]:
    """Returns the failures that no retry made good."""
    return [failure for failure in failures_of(trace, heap, progress) if failure.retried_ns is None]


def errors_of(trace: Trace, heap: Heap, progress: Progress) -> list[Failure]:
    """Returns the failures that reached the program as out-of-memory errors."""
    return [failure for failure in refusals_of(trace, heap, progress) if not is_spare_workspace(heap, failure)]


def is_spare_workspace(heap: Heap, failure: Failure) -> bool:
    """Tells whether the request was made within a convolution, which then went on to allocate."""
    following = int(np.searchsorted(heap.allocated.starts, failure.time_ns, "right"))
    if following == len(heap.allocated) or heap.stack_ids[heap.allocated.stacks[following]] != failure.stack_id:
        return False
    frames = heap.stacks.frames(failure.stack_id)
    return any(frame.kind is FrameKind.OPERATOR and "convolution" in frame.name for frame in frames)


@remembered
def _requests(trace: Trace, progress: Progress) -> pa.Table:
    """Returns the last failure of each request, with the number of its heap.

    A caching allocator asks CUDA for a segment, and if that fails it frees its cache and asks again. XLA asks for less
    each time. If all fails, the allocator also reports the failure of the tensor.

    The free bytes are a GPU's, so they say nothing about a request for pinned memory.
    """
    sql = f"""
        WITH failed AS (SELECT *, {HEAP_KEY_SQL} AS heap, coalesce(thread, -1) AS asker FROM allocation_failures),
        obtained AS (SELECT start_ns, bytes, allocator, stack_id, {HEAP_KEY_SQL} AS heap, coalesce(thread, -1) AS asker
                     FROM allocations WHERE kind != '{BlockKind.TENSOR}' AND start_ns IS NOT NULL),
        followed AS (
            SELECT failed.*, obtained.start_ns AS obtained_ns,
                   kind != '{BlockKind.TENSOR}' AND obtained.allocator IS NOT NULL
                       AND obtained.stack_id IS NOT DISTINCT FROM failed.stack_id
                       AND (bytes >= requested_bytes OR obtained.allocator != '{Allocator.CUPY}')
                       AND obtained.start_ns - time_ns < {_RETRY_NS} AS is_retried,
                   lead(time_ns) OVER later AS next_ns,
                   kind != '{BlockKind.TENSOR}'
                       AND lead(failed.stack_id) OVER later IS NOT DISTINCT FROM failed.stack_id
                       AND (lead(kind) OVER later = '{BlockKind.TENSOR}' OR failed.allocator IS NOT NULL)
                       AS is_like_next
            FROM failed ASOF LEFT JOIN obtained
                ON obtained.heap = failed.heap AND obtained.asker = failed.asker AND obtained.start_ns >= time_ns
            WINDOW later AS (PARTITION BY failed.heap, failed.asker ORDER BY time_ns, kind = '{BlockKind.TENSOR}')),
        last_tries AS (
            SELECT heap, time_ns, requested_bytes, stack_id, allocator, allocated_bytes, reserved_bytes,
                   CASE WHEN kind != '{BlockKind.PINNED}' THEN free_bytes END AS free_bytes,
                   CASE WHEN is_retried THEN obtained_ns END AS retried_ns
            FROM followed
            WHERE NOT coalesce(is_like_next AND next_ns < least(obtained_ns, time_ns + {_RETRY_NS}), false)
            ORDER BY time_ns DESC LIMIT {_MOST_LISTED})
        FROM last_tries ORDER BY time_ns"""
    return trace.query(sql, progress)
