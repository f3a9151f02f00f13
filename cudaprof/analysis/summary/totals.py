"""The calls and the total time of each name of GPU work, which is all that the first screen needs."""

from typing import Any

import pyarrow as pa

from cudaprof.analysis.events.labels import COPY_LABEL, MEMSET_LABEL, STATED_WORK, labels
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_SUMS = pa.schema(
    {"kind": pa.string(), "name_id": pa.int64(), "calls": pa.int64(), "timed": pa.int64(), "total_ns": pa.int64()}
)


@remembered
def totals_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns the summary's first columns, without its medians, which take much longer to compute."""
    data = trace.query(
        f"""WITH labelled AS (
                SELECT label, calls, timed, total_ns FROM sums JOIN kernel_labels USING (name_id)
                UNION ALL SELECT name_id, calls, timed, total_ns FROM sums WHERE kind != 'kernel'
                UNION ALL SELECT label, calls, if(total_ns IS NULL, 0, calls), total_ns FROM {STATED_WORK})
            SELECT name, kind, sum(calls)::BIGINT AS calls, sum(total_ns)::BIGINT AS total_ns,
                   sum(total_ns) / sum(timed) AS mean_ns
            FROM labelled JOIN labels USING (label) GROUP BY ALL ORDER BY name""",
        progress,
        {"sums": _sums(trace, progress)} | labels(trace, style).tables,
    )
    return Table.of((c.NAME, c.KIND, c.CALLS, c.TOTAL, c.MEAN), data, Order(c.TOTAL.key, descending=True))


def _sums(trace: Trace, progress: Progress) -> pa.Table:
    """Sums the work by `name_id`, so that the sums serve every style of names.

    Copies and memsets have no `name_id`. That column holds their *label*, the number of their name in `labels`.
    """
    sums = "count(*) AS calls, count(gpu_ns) AS timed, sum(gpu_ns)::BIGINT AS total_ns"
    sql = f"""SELECT 'kernel' AS kind, name_id, {sums} FROM kernels GROUP BY ALL
              UNION ALL SELECT 'memcopy', {COPY_LABEL}, {sums} FROM memcopies GROUP BY ALL
              UNION ALL SELECT 'memset', {MEMSET_LABEL}, {sums} FROM memsets HAVING calls > 0"""
    return trace.small_results.recall(_sums, lambda: trace.query(sql, progress))


def digest(trace: Trace, progress: Progress) -> dict[str, Any]:
    """Returns what this module works out from the events of a whole trace, to be stored as JSON."""
    return {"totals": _sums(trace, progress).to_pylist()}


def adopt_digest(trace: Trace, stored: dict[str, Any]) -> None:
    """Takes over what `digest` returned, so that the events need not be read."""
    sums = pa.Table.from_pylist(stored["totals"], _SUMS)
    trace.results.recall(_sums, lambda: sums)
