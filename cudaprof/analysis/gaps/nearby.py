"""Finds a device's gaps around one time by queries, so that the run's length hardly matters."""

from collections.abc import Iterator
from dataclasses import replace

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.query.filtering import filtered
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.trace import Trace

# One query sorts about this many kernels, copies and memsets.
_CALLS_AT_ONCE = 250_000
# Going from gap to gap skips those that take less than this share of the view, unless it has no longer ones.
_NOTICED_SHARE = 0.005
_LESSER_GAPS = 100
_LONGEST_FIRST = "end_ns - start_ns DESC, start_ns"


def without_hidden_work(trace: Trace, progress: Progress) -> Trace:
    """Returns the trace filtered only by device and process. Work that a filter hid would look like a gap."""
    wanted = replace(trace.filter.coarse, span=None)
    if wanted == trace.filter:
        return trace
    if not wanted:
        return trace.whole
    return remembered_part(trace, wanted, progress)


@remembered
def remembered_part(trace: Trace, wanted: Filter, progress: Progress) -> Trace:
    """Returns the run under another filter, which is kept with its results for as long as `trace` lives."""
    return filtered(trace, wanted, progress)


@remembered
def count_of_work(trace: Trace, progress: Progress) -> int:
    return int(trace.query("SELECT count(*) FROM work", progress)[0][0].as_py())


def usual_time_ns(trace: Trace, calls: int, progress: Progress) -> int:
    """Returns the time in which the trace runs this many kernels, copies and memsets, on average."""
    run = extent(trace, WORK_TABLES, progress)
    if not run:
        return 1
    return max(run.duration_ns * calls // count_of_work(trace, progress), 1)


def on_device(device: int | None) -> str:
    """Returns SQL that keeps a device's work whose times are known."""
    if device is None:
        return "device IS NULL AND end_ns IS NOT NULL"
    return f"device = {device:d} AND end_ns IS NOT NULL"


def longest_gap(trace: Trace, device: int | None, within: Span, progress: Progress) -> Span | None:
    """Returns the longest gap that overlaps a span, or None if the device is busy all through it."""
    return _first_gap(trace, device, within, "true", _LONGEST_FIRST, progress)


def next_gap(
    trace: Trace, device: int | None, origin: Span, view: Span, forwards: bool, progress: Progress
) -> Span | None:
    """Returns the nearest gap after or before `origin` that is long enough to be noticed in a `view`.

    If only shorter ones are left, as after a warm-up with long gaps, the view's `_LESSER_GAPS` longest count.
    """
    width_ns = usual_time_ns(trace, _CALLS_AT_ONCE, progress)
    least_ns = _NOTICED_SHARE * view.duration_ns
    start_of_view = Span(view.start_ns, min(view.end_ns, view.start_ns + width_ns))
    longest = longest_gap(trace, device, start_of_view, progress)
    if longest:
        least_ns = min(least_ns, longest.duration_ns / 2)

    if forwards:
        beyond_origin = f"start_ns >= {origin.start_ns} AND end_ns > {origin.end_ns}"
        order = "start_ns"
    else:
        beyond_origin = f"start_ns < {origin.start_ns} AND end_ns <= {origin.end_ns}"
        order = "start_ns DESC"

    def nearest(least_ns: float) -> Span | None:
        condition = f"{beyond_origin} AND end_ns - start_ns >= {least_ns}"
        for stretch in _stretches(extent(trace, WORK_TABLES, progress), origin.start_ns, width_ns, forwards):
            if gap := _first_gap(trace, device, stretch, condition, order, progress):
                return gap
        return None

    if noticed := nearest(least_ns):
        return noticed
    lesser = _first_gap(trace, device, start_of_view, "true", _LONGEST_FIRST, progress, skipped=_LESSER_GAPS)
    return nearest(lesser.duration_ns if lesser else 0)


def _stretches(run: Span | None, from_ns: int, width_ns: int, forwards: bool) -> Iterator[Span]:
    """Cuts what follows or precedes a time in the run into stretches, and yields the nearest first."""
    if not run:
        return
    if forwards:
        for start_ns in range(max(from_ns, run.start_ns), run.end_ns + 1, width_ns):
            yield Span(start_ns, start_ns + width_ns)
    else:
        for end_ns in range(min(from_ns, run.end_ns), run.start_ns, -width_ns):
            yield Span(end_ns - width_ns, end_ns)


def _first_gap(
    trace: Trace, device: int | None, within: Span, condition: str, order: str, progress: Progress, skipped: int = 0
) -> Span | None:
    """Returns the first in some order of the gaps that overlap a span and meet a condition, after `skipped`."""
    # A gap may reach out of the span, so the span grows until it holds work on both sides.
    start_ns = _edge_of_work_ns(trace, device, within.start_ns, forwards=False, progress=progress)
    end_ns = _edge_of_work_ns(trace, device, within.end_ns, forwards=True, progress=progress)
    rows = trace.query(
        f"""WITH near AS (FROM {trace.rows_during("work", Span(start_ns - 1, end_ns + 1))} WHERE {on_device(device)}),
                 gaps AS (
                     SELECT max(near.end_ns) OVER earlier AS start_ns, near.start_ns AS end_ns FROM near
                     WINDOW earlier AS (ORDER BY near.start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
            FROM gaps
            WHERE start_ns < end_ns AND start_ns < {within.end_ns} AND end_ns > {within.start_ns} AND {condition}
            ORDER BY {order} LIMIT 1 OFFSET {skipped}""",
        progress,
    ).to_pylist()
    return Span(**rows[0]) if rows else None


def _edge_of_work_ns(trace: Trace, device: int | None, time_ns: int, forwards: bool, progress: Progress) -> int:
    """Returns the nearest moment in one direction at which the device works, or the time itself if there is none."""
    nearest = f"min(greatest(start_ns, {time_ns}))" if forwards else f"max(least(end_ns, {time_ns}))"
    width_ns = usual_time_ns(trace, _CALLS_AT_ONCE, progress)
    for stretch in _stretches(extent(trace, WORK_TABLES, progress), time_ns, width_ns, forwards):
        sql = f"SELECT {nearest} FROM {trace.rows_during('work', stretch)} WHERE {on_device(device)}"
        edge_ns: int | None = trace.query(sql, progress)[0][0].as_py()
        if edge_ns is not None:
            return edge_ns
    return time_ns
