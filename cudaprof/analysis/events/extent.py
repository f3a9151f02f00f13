"""When a trace's events begin and end."""

from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.trace import Trace


@remembered
def extent(trace: Trace, tables: tuple[str, ...], progress: Progress) -> Span | None:
    """Returns the span from the first to the last time in these stored tables, or None if they have none."""
    parts = []
    for name in tables:
        start = STORED_TABLES[name].start_column
        end = STORED_TABLES[name].end_column
        parts.append(f"""SELECT least(min({start}), min({end})) AS first_ns,
                                greatest(max({start}), max({end})) AS last_ns FROM {name}""")
    sql = f"SELECT min(first_ns) AS first_ns, max(last_ns) AS last_ns FROM ({' UNION ALL '.join(parts)})"
    (row,) = trace.query(sql, progress).to_pylist()
    if row["first_ns"] is None:
        return None
    return Span(row["first_ns"], row["last_ns"])
