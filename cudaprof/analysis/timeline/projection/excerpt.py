"""The GPU work around a stretch of time, from which that stretch is projected."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.ranges.attribution import owner_sql
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, groups
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.stretches import ALL_TIME
from cudaprof.trace.trace import Trace

# This many pieces of work are projected in a fraction of a second.
MOST_WORK = 300_000
NO_STACK = 0
# The view is widened on each side by the time in which the run has this share of `MOST_WORK`. A smaller
# share is tried where the work is denser.
_MARGIN_SHARES = (1 / 4, 1 / 32, 0)
_IS_PLACED = "gpu_ns IS NOT NULL AND launch_start_ns IS NOT NULL AND device IS NOT NULL"


@dataclass(frozen=True, eq=False)
class Launched:
    """The work that one process gave to one device, in the order of its launches. Each array has an entry per piece."""

    device: int
    process: int
    starts: Times
    ends: Times
    launched_ns: Times
    # The launching thread and its process, as `owner_sql` packs them.
    owners: Integers
    stack_ids: Integers


@dataclass(frozen=True, eq=False)
class Excerpt:
    """All work that starts within `span`, whatever the filter hides. Without that, two steps might seem to be one."""

    span: Span
    parts: list[Launched]

    @property
    def is_whole(self) -> bool:
        return self.span == ALL_TIME


@dataclass(frozen=True, eq=False)
class Projected:
    """Ranges or calls of modules on one device. Each array has an entry for each, and enclosing ones come first."""

    starts: Times
    ends: Times
    # The id of a range's name, or the number of a module's scope.
    ids: Integers
    work_counts: Integers
    work_ns: Times
    # Whether it may have further work beyond the excerpt.
    is_cut: Mask

    @classmethod
    def joined(cls, parts: list["Projected"]) -> "Projected":
        arrays = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, arrays))

    def taken(self, chosen: Integers | Mask) -> "Projected":
        return Projected(*(array[chosen] for array in vars(self).values()))


def read_excerpt(trace: Trace, view: Span, progress: Progress) -> Excerpt | None:
    """Reads the work in and around the view, or all of a small run. Returns None if the view alone has too much."""
    if whole := _read_whole(trace.whole, progress):
        return whole
    for share in _MARGIN_SHARES:
        margin_ns = int(share * _time_of_most_work_ns(trace.whole, progress))
        if excerpt := _read(trace.whole, Span(view.start_ns - margin_ns, view.end_ns + margin_ns), progress):
            return excerpt
    return None


@remembered
def _read_whole(trace: Trace, progress: Progress) -> Excerpt | None:
    return _read(trace, ALL_TIME, progress)


def _read(trace: Trace, span: Span, progress: Progress) -> Excerpt | None:
    rows = work_starting_sql(trace, span)
    counting = f"SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT {MOST_WORK + 1})"
    if trace.query(counting, progress)[0][0].as_py() > MOST_WORK:
        return None
    work = trace.query(
        f"""SELECT device, process, start_ns AS starts, end_ns AS ends, launch_start_ns AS launched_ns,
                   {owner_sql("launch_thread")} AS owners, coalesce(stack_id, {NO_STACK}) AS stack_ids
            FROM {rows} WHERE {_IS_PLACED} ORDER BY launched_ns, starts""",
        progress,
    )
    return Excerpt(span, list(_split(work)))


def work_starting_sql(trace: Trace, span: Span) -> str:
    """Returns a subquery of the work that starts within a span."""
    return f"(FROM {trace.rows_during('work', span)} WHERE start_ns >= {span.start_ns})"


@remembered
def _time_of_most_work_ns(trace: Trace, progress: Progress) -> int:
    """Returns how long the run takes for `MOST_WORK` pieces. Its first stand for all, which would take a scan."""
    sampled = f"SELECT start_ns FROM work WHERE start_ns IS NOT NULL LIMIT {MOST_WORK}"
    return int(trace.query(f"SELECT max(start_ns) - min(start_ns) FROM ({sampled})", progress)[0][0].as_py())


def _split(work: pa.Table) -> Iterator[Launched]:
    columns = {name: work[name].to_numpy() for name in work.column_names}
    devices = columns.pop("device")
    processes = columns.pop("process")
    for device, on_device in groups(devices):
        for process, of_process in groups(processes[on_device]):
            members = on_device[of_process]
            yield Launched(device, process, **{name: values[members] for name, values in columns.items()})
