"""A graphics frame's draws under their markers, and grouped by pipeline state.

A *marker* is a named group of events. *Work* is any other event: a draw, a dispatch, a copy or a clear.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Record, Table
from cudaprof.results.tree import NO_PARENT, Tree
from cudaprof.results.units import Unit, counted, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import STATISTICS
from cudaprof.trace.trace import Trace

NO_DRAWS = "No draw of a graphics frame was recorded."
PLURALS = {"draw": "draws", "dispatch": "dispatches", "copy": "copies", "clear": "clears"}
_SUMMED = ("gpu_ns", "vertices", *STATISTICS)
# As in vkCmdDraw and glDrawArrays.
_API_PREFIX = re.compile(r"^(vkCmd|gl)(?=[A-Z])")
_ARROW_TYPES = {Unit.TEXT: pa.string(), Unit.NAME: pa.string(), Unit.PERCENT: pa.float64()}


@remembered
def frame_events(trace: Trace, progress: Progress) -> list[Record]:
    """Returns in order the events that the filter keeps, and the markers around them.

    A row has the fields of the table `draws`, with `parent` as an index into this list, and also `name`, `depth`,
    `path`, `share_percent` and `shows`. A marker has the sums of the events in it.
    `shows` is the number of the event to show for a row: the row's own or, for a marker, that of its last event.
    """
    is_kept = "true"
    if trace.filter:
        is_kept = "draws.kind = 'marker' OR name_id IN (SELECT name_id FROM kernels)"
    sql = f"""SELECT draws.* EXCLUDE (process_id), name FROM draws LEFT JOIN names USING (name_id)
              WHERE {is_kept} ORDER BY place"""
    rows_by_place = {row["place"]: row for row in trace.query(sql, progress).to_pylist()}
    _sum_into_parents(rows_by_place)
    frame_ns = _sum(row["gpu_ns"] for row in _work(rows_by_place.values()))

    events: list[Record] = []
    index_of_place: dict[int, int] = {}
    for row in rows_by_place.values():
        if row["shows"] is None:
            continue  # A marker with nothing in it.
        parent = index_of_place.get(row["parent"], NO_PARENT)
        path = [row["label"]]
        if parent != NO_PARENT:
            path = events[parent]["path"] + path
        share_percent = None
        if frame_ns and row["gpu_ns"] is not None:
            share_percent = 100 * row["gpu_ns"] / frame_ns
        name = row["name"] or " / ".join(path)
        row.update(parent=parent, depth=len(path) - 1, path=path, share_percent=share_percent, name=name)
        index_of_place[row["place"]] = len(events)
        events.append(row)
    return events


def _sum_into_parents(rows_by_place: dict[int, Record]) -> None:
    """Adds each row's figures to its parent's, and sets `shows`. Going backwards, children come before parents."""
    for row in reversed(rows_by_place.values()):
        row.setdefault("shows", None if _is_marker(row) else row["event"])
        parent = rows_by_place.get(row["parent"])
        if row["shows"] is None or parent is None or parent["place"] >= row["place"]:
            continue
        parent.setdefault("shows", row["shows"])
        for key in _SUMMED:
            parent[key] = _sum([parent[key], row[key]])


def _is_marker(row: Record) -> bool:
    return bool(row["kind"] == "marker")


def _work(rows: Iterable[Record]) -> list[Record]:
    return [row for row in rows if not _is_marker(row)]


def _sum(values: Iterable[int | None]) -> int | None:
    """Returns the sum of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def work_at(trace: Trace, event: int) -> tuple[Record, Record | None]:
    """Returns a draw, dispatch or copy, and the last one of its kind before it, whatever the filter."""
    work = _work(frame_events(trace.whole, Progress()))
    wanted = next((row for row in work if row["event"] == event), None)
    if not wanted:
        raise CudaprofError(f"The frame has no draw, dispatch or copy {event}. `cudaprof frame draws` lists them.")
    earlier = [row for row in work if row["event"] < event and row["kind"] == wanted["kind"]]
    return wanted, earlier[-1] if earlier else None


def draw_target(trace: Trace, event: int) -> Target:
    """Returns what stands for an event on the timeline: a marker's range, or any other event's GPU work."""
    row = next(row for row in frame_events(trace.whole, Progress()) if row["event"] == event)
    if _is_marker(row):
        return Target(EventKind.RANGE, {"name": row["label"]})
    return Target(EventKind.WORK, {"name": row["name"]})


def frame_start_ns(trace: Trace) -> int | None:
    """Returns when the first API call began, ignoring calls on Vulkan's command buffers, which may be older."""
    sql = "SELECT min(start_ns) FROM api_calls JOIN names USING (name_id) WHERE NOT name ~ 'vk(Cmd.*|.*CommandBuffer)'"
    start_ns: int | None = trace.query(sql)[0][0].as_py()
    return start_ns


def frame_totals(trace: Trace) -> str:
    """Returns a text such as "200 draws, 1 dispatch in 1.24 ms"."""
    work = _work(frame_events(trace, Progress()))
    if not work:
        return "No draws"
    counts = Counter(row["kind"] for row in work)
    text = ", ".join(counted(counts[kind], kind, plural) for kind, plural in PLURALS.items() if counts[kind])
    frame_ns = _sum(row["gpu_ns"] for row in work)
    if frame_ns is not None:
        text += f" in {duration(frame_ns)}"
        if not are_times_meaningful(trace):
            text += " (not meaningful)"
    return text


def are_times_meaningful(trace: Trace) -> bool:
    """Tells whether a real GPU replayed the frame. All events carry the same flag, so the first is read."""
    events = frame_events(trace.whole, Progress())
    return not events or bool(events[0]["is_meaningful"])


def event_tree(trace: Trace, progress: Progress) -> Tree:
    """Returns a tree of only the events' short names and numbers, for stepping through the frame."""
    rows = [row | {"name": _short_label(row)} for row in frame_events(trace, progress)]
    return _tree([c.EVENT_NAME, c.EVENT, c.DEPTH], rows)


def draws_table(trace: Trace, style: NameStyle, progress: Progress) -> Tree:
    """Returns the events under their markers, with their times and statistics."""
    rows = [row | {"name": row["label"]} for row in frame_events(trace, progress)]
    times = [_time_column(trace), c.FRAME_SHARE, c.FASTEST_REPLAY, c.SLOWEST_REPLAY]
    details = [c.EVENT_KIND, c.VERTICES, c.INSTANCES, c.STATE, c.DEPTH]
    return _tree([c.EVENT_NAME, c.EVENT, *times, *details, *_used_statistics(rows)], rows)


def states_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    """Returns a row for each pipeline state, with the sums of its draws."""
    draws_by_state = defaultdict(list)
    for event in frame_events(trace, progress):
        if event["state"] is not None:
            draws_by_state[event["state"]].append(event)

    rows = []
    for state, draws in draws_by_state.items():
        row = {"name": draws[0]["state_text"], "state": state, "event": draws[0]["event"], "draws": len(draws)}
        for key in (*_SUMMED, "share_percent"):
            row[key] = _sum(draw[key] for draw in draws)
        rows.append(row)
    columns = [c.STATE_NAME, c.STATE, c.DRAWS, _time_column(trace), c.FRAME_SHARE, c.VERTICES, c.FIRST_EVENT]
    return _table(columns + _used_statistics(rows), rows, Order(c.DRAW_TIME.key, descending=True))


def _short_label(row: Record) -> str:
    if _is_marker(row):
        return str(row["label"])
    return _API_PREFIX.sub("", row["label"])


def _time_column(trace: Trace) -> c.Column:
    if are_times_meaningful(trace):
        return c.DRAW_TIME
    return replace(c.DRAW_TIME, title="Time (not meaningful)")


def _used_statistics(rows: list[Record]) -> list[c.Column]:
    """Returns the pipeline statistics that are not 0 or absent throughout."""
    return [column for column in c.PIPELINE_STATISTICS if any(row[column.key] for row in rows)]


def _table(columns: list[c.Column], rows: list[Record], order: Order) -> Table:
    schema = pa.schema([(column.key, _ARROW_TYPES.get(column.unit, pa.int64())) for column in columns])
    return Table.of(tuple(columns), pa.Table.from_pylist(rows, schema), order)


def _tree(columns: list[c.Column], rows: list[Record]) -> Tree:
    table = _table(columns, rows, Order(c.EVENT.key))
    parents = np.array([row["parent"] for row in rows], np.int64)
    return Tree(table.columns, table.data, table.order, parents)
