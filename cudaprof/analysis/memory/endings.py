"""When a heap's process was last seen. What it never freed is gone afterwards, although its blocks have no end."""

from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import EVENT_TABLES, MEMORY_TABLES, STORED_TABLES
from cudaprof.trace.trace import Trace


def last_seen_ns(trace: Trace, heap: Heap, progress: Progress) -> int:
    """Returns the time of the last event of the heap's process."""
    return _last_times_ns(trace.whole, progress).get(heap.process, heap.before_ns)


@remembered
def _last_times_ns(trace: Trace, progress: Progress) -> dict[int, int]:
    tables = [STORED_TABLES[name] for name in {*EVENT_TABLES, *MEMORY_TABLES}]
    times = " UNION ALL ".join(
        f"SELECT process, greatest({table.start_column}, {table.end_column}) AS time_ns FROM {table.name}"
        for table in tables
        if table.has_times
    )
    sql = f"SELECT process, max(time_ns) AS last_ns FROM ({times}) WHERE time_ns IS NOT NULL GROUP BY process"
    return {row["process"]: row["last_ns"] for row in trace.query(sql, progress).to_pylist()}
