"""A frame's draws under their markers, and grouped by state."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import Unit, counted, duration
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import STATISTICS
from cudaprof.trace.trace import Trace

Row = dict[str, Any]
NO_DRAWS = "No draw of a graphics frame was recorded."
PLURALS = {"draw": "draws", "dispatch": "dispatches", "copy": "copies", "clear": "clears"}
_SUMMED = ("gpu_ns", "vertices", *STATISTICS)


@remembered
def frame_events(trace: Trace, progress: Progress) -> list[Row]:
    """In order. Markers have the sums of what the filter keeps within them, and `shows` its last event."""
    kept = "true" if not trace.filter else "draws.kind = 'marker' OR name_id IN (SELECT name_id FROM kernels)"
    sql = f"""SELECT draws.* EXCLUDE (process_id), name FROM draws LEFT JOIN names USING (name_id)
              WHERE {kept} ORDER BY place"""
    rows = {row["place"]: row for row in trace.query(sql, progress).to_pylist()}
    for row in reversed(rows.values()):
        row.setdefault("shows", None if row["kind"] == "marker" else row["event"])
        if row["shows"] is not None and (parent := rows.get(row["parent"])) and row["parent"] < row["place"]:
            parent.setdefault("shows", row["shows"])
            parent |= {key: _sum([parent[key], row[key]]) for key in _SUMMED}
    places = {place: number for number, place in enumerate(p for p, row in rows.items() if row["shows"] is not None)}
    whole_ns = _sum(row["gpu_ns"] for row in rows.values() if row["kind"] != "marker")
    found: list[Row] = []
    for row in map(rows.__getitem__, places):
        parent = places.get(row["parent"], -1) if row["parent"] < row["place"] else -1
        above: Row = found[parent] if parent >= 0 else {"depth": -1, "path": []}
        share = 100 * row["gpu_ns"] / whole_ns if whole_ns and row["gpu_ns"] is not None else None
        own: Row = {"parent": parent, "depth": above["depth"] + 1, "path": [*above["path"], row["label"]]}
        found.append(row | own | {"share_percent": share, "name": row["name"] or " / ".join(own["path"])})
    return found


def _sum(values: Iterable[int | None]) -> int | None:
    return sum(known) if (known := [value for value in values if value is not None]) else None


def work_at(trace: Trace, event: int) -> tuple[Row, Row | None]:
    """With the last one of its kind before it, whatever the filter."""
    work = [row for row in frame_events(trace.whole, Progress()) if row["kind"] != "marker"]
    if not (own := next((row for row in work if row["event"] == event), None)):
        raise CudaprofError(f"The frame has no draw, dispatch or copy {event}. `cudaprof frame draws` lists them.")
    return own, next((row for row in reversed(work) if row["event"] < event and row["kind"] == own["kind"]), None)


def draw_target(trace: Trace, event: int) -> Target:
    """On the timeline, a marker is its range, and any other event its GPU work."""
    row = next(row for row in frame_events(trace.whole, Progress()) if row["event"] == event)
    return (
        Target(EventKind.RANGE, {"name": row["label"]})
        if row["kind"] == "marker"
        else Target(EventKind.WORK, {"name": row["name"]})
    )


def frame_start_ns(trace: Trace) -> int | None:
    """Vulkan's command buffers may have been recorded long before, so their calls do not count."""
    sql = "SELECT min(start_ns) FROM api_calls JOIN names USING (name_id) WHERE NOT name ~ 'vk(Cmd.*|.*CommandBuffer)'"
    found: int | None = trace.query(sql)[0][0].as_py()
    return found


def frame_totals(trace: Trace) -> str:
    """As in "200 draws, 1 dispatch in 1.24 ms"."""
    rows = [row for row in frame_events(trace, Progress()) if row["kind"] != "marker"]
    kinds, whole_ns = Counter(row["kind"] for row in rows), _sum(row["gpu_ns"] for row in rows)
    parts = ", ".join(counted(kinds[kind], kind, plural) for kind, plural in PLURALS.items() if kinds[kind])
    time = (
        ""
        if whole_ns is None
        else f" in {duration(whole_ns)}" + " (not meaningful)" * (not are_times_meaningful(trace))
    )
    return parts + time if rows else "No draws"


def are_times_meaningful(trace: Trace) -> bool:
    return all(row["is_meaningful"] for row in frame_events(trace.whole, Progress())[:1])


def _table(trace: Trace, columns: tuple[c.Column, ...], rows: list[Row], order: Order) -> Table:
    """Statistics that are 0 or absent throughout are left out."""
    time = c.DRAW_TIME if are_times_meaningful(trace) else replace(c.DRAW_TIME, title="Time (not meaningful)")
    used = [each for each in c.PIPELINE_STATISTICS if any(row[each.key] for row in rows)]
    columns = tuple(time if each is c.DRAW_TIME else each for each in (*columns, *used))
    types = {Unit.TEXT: pa.string(), Unit.NAME: pa.string(), Unit.PERCENT: pa.float64()}
    schema = pa.schema([(each.key, types.get(each.unit, pa.int64())) for each in columns])
    return Table.of(columns, pa.Table.from_pylist(rows, schema), order)


def _without_api(row: Row) -> str:
    return str(row["label"] if row["kind"] == "marker" else re.sub(r"^(vkCmd|gl)(?=[A-Z])", "", row["label"]))


def _tree(trace: Trace, columns: tuple[c.Column, ...], progress: Progress, brief: bool) -> Tree:
    rows = [
        row | {"name": _without_api(row) if brief else row["label"]} | dict.fromkeys(STATISTICS if brief else ())
        for row in frame_events(trace, progress)
    ]
    table = _table(trace, (c.EVENT_NAME, c.EVENT, *columns, c.DEPTH), rows, Order(c.EVENT.key))
    return Tree(table.columns, table.data, table.order, np.array([row["parent"] for row in rows], np.int64))


def event_tree(trace: Trace, progress: Progress) -> Tree:
    return _tree(trace, (), progress, brief=True)


def draws_table(trace: Trace, style: NameStyle, progress: Progress) -> Tree:
    columns = c.DRAW_TIME, c.FRAME_SHARE, c.FASTEST, c.SLOWEST, c.EVENT_KIND, c.VERTICES, c.INSTANCES, c.STATE
    return _tree(trace, columns, progress, brief=False)


def states_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    groups = defaultdict(list)
    for row in (row for row in frame_events(trace, progress) if row["state"] is not None):
        groups[row["state"]].append(row)
    rows = [
        {"name": own[0]["state_text"], "state": state, "event": own[0]["event"], "draws": len(own)}
        | {key: _sum(row[key] for row in own) for key in (*_SUMMED, "share_percent")}
        for state, own in groups.items()
    ]
    columns = c.STATE_NAME, c.STATE, c.DRAWS, c.DRAW_TIME, c.FRAME_SHARE, c.VERTICES, c.FIRST_EVENT
    return _table(trace, columns, rows, Order(c.DRAW_TIME.key, descending=True))
