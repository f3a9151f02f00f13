"""The timeline as a Chrome trace, which Perfetto opens."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.extent import require_clock
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.timeline.lanes import EventKind, Lane, Timeline, load_timeline
from cudaprof.analysis.timeline.rows import Row
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, pieces
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace

_PIECE = 1 << 16
_CATEGORIES = {EventKind.CALL: "api", EventKind.RANGE: "range", EventKind.SYSTEM: "system"}
_DETAILS = (
    *("device", "stream", "pid", "operator", "bytes", "source_memory", "target_memory", "registers"),
    *("static_shared_bytes", "dynamic_shared_bytes", "shared_bytes", "occupancy_percent"),
)

# A process and a thread of the Chrome trace.
Track = tuple[int, int]


def write_chrome(trace: Trace, file: BinaryIO, progress: Progress) -> None:
    """Each group of lanes is a process. Viewers drop events that overlap without nesting, so those get more threads."""
    require_clock(trace)
    timeline = load_timeline(trace, progress)
    tracks = _tracks(timeline)
    writer = _Writer(file, min(0, timeline.extent.start_ns) if timeline.extent else 0)
    file.write(b'{"displayTimeUnit":"ns","traceEvents":[')
    writer.add_titles(timeline, tracks)
    heads = {kind: _heads(events.names, _CATEGORIES[kind]) for kind, events in timeline.of_threads.items()}
    heads[EventKind.WORK] = _work_heads(trace, timeline)
    callers = {lane.owner: own[0] for lane, own in tracks.items() if lane.kind is EventKind.CALL}
    shapes = timeline.work.shapes.select(["process", "thread"]).to_pylist()
    caller_of_shape = np.array([callers.get((s["process"], s["thread"]), (0, 0)) for s in shapes]).reshape(-1, 2)
    for done, (lane, own) in enumerate(tracks.items()):
        for row, track in zip(lane.rows, own, strict=True):
            for members in (row.members[part] for part in pieces(len(row.members), _PIECE)):
                progress.report("Exporting the timeline", done / len(tracks))
                writer.add_slices(lane, members, heads[lane.kind], track)
                if lane.kind is EventKind.WORK:
                    launches = timeline.work.times["launch_start_ns"].take(members)
                    writer.add_arrows(lane, members, launches, caller_of_shape[lane.events.keys[members]], track)
    file.write(b"\n]}\n")


def _tracks(timeline: Timeline) -> dict[Lane, list[Track]]:
    """For each row of each lane. A thread's number is unique in the whole file."""
    tracks: dict[Lane, list[Track]] = {}
    thread = len(timeline.groups)
    for process, group in enumerate(timeline.groups, 1):
        for lane in (lane for lane in group.lanes if lane.kind not in (EventKind.BUSY, EventKind.UNTIMED)):
            own = tracks[lane] = []
            for above, row in zip((None, *lane.rows), lane.rows, strict=False):
                thread += not (above and _nests(row, above))
                own.append((process, thread))
    return tracks


def _nests(row: Row, above: Row) -> bool:
    starts, durations = row.events.starts, row.events.durations
    at = np.searchsorted(above.members, row.members) - 1
    outer = above.members[at]
    return bool(np.all((at >= 0) & (starts[row.members] + durations[row.members] <= starts[outer] + durations[outer])))


def _head(name: str, category: str, details: dict[str, Any] | None = None) -> str:
    """An event's beginning, up to its time."""
    fields = {"ph": "X", "cat": category, "name": name} | ({"args": details} if details else {})
    return ",\n" + json.dumps(fields, separators=(",", ":"))[:-1] + ',"ts":'


def _heads(names: pa.Array, category: str) -> pa.Array:
    return pa.array([_head(name, category) for name in names.to_pylist()], pa.string())


def _work_heads(trace: Trace, timeline: Timeline) -> pa.Array:
    named = labels(trace, NameStyle.FULL)
    listed = named.tables["labels"].take(timeline.work.labels_of_shapes(named)).to_pylist()
    heads = []
    for label, shape in zip(listed, timeline.work.shapes.to_pylist(), strict=True):
        details = {key: shape[key] for key in _DETAILS if shape[key] is not None}
        details |= {of: [shape[f"{of}_{axis}"] for axis in "xyz"] for of in ("grid", "block") if shape[f"{of}_x"]}
        heads.append(_head(label["name"], f"gpu {label['kind']}", details))
    return pa.array(heads, pa.string())


def _microseconds(ns: Integers) -> pa.Array:
    whole, part = (pa.array(values).cast(pa.string()) for values in np.divmod(ns, 1000))
    return pc.binary_join_element_wise(whole, pc.utf8_lpad(part, 3, "0"), ".")


class _Writer:
    """Times count from `zero_ns`, since Perfetto takes no negative ones."""

    def __init__(self, file: BinaryIO, zero_ns: int) -> None:
        self._file, self._zero_ns = file, zero_ns

    def add_titles(self, timeline: Timeline, tracks: dict[Lane, list[Track]]) -> None:
        def events() -> Iterator[dict[str, Any]]:
            for process, group in enumerate(timeline.groups, 1):
                yield {"name": "process_name", "pid": process, "args": {"name": group.title}}
                yield {"name": "process_sort_index", "pid": process, "args": {"sort_index": process}}
            for lane, own in tracks.items():
                for process, thread in dict.fromkeys(own):
                    yield {"name": "thread_name", "pid": process, "tid": thread, "args": {"name": lane.title}}

        self._file.write(",".join("\n" + json.dumps({"ph": "M", "tid": 0} | event) for event in events()).encode())

    def add_slices(self, lane: Lane, members: Indices, heads: pa.Array, track: Track) -> None:
        events = lane.events
        start, length = _microseconds(events.starts[members] - self._zero_ns), _microseconds(events.durations[members])
        self._add(heads.take(events.keys[members]), start, ',"dur":', length, ',"pid":{},"tid":{}}}'.format(*track))

    def add_arrows(self, lane: Lane, members: Indices, launches: pa.Array, callers: Integers, track: Track) -> None:
        known = np.asarray(launches.is_valid(), bool) & (callers[:, 0] > 0)
        ids, process, thread = (pa.array(own[known]).cast(pa.string()) for own in (members, *callers.T))
        launched, begun = np.asarray(launches.filter(known)), lane.events.starts[members[known]]
        head = ',\n{"cat":"launch","name":"launch","id":'
        source = (
            ',"ph":"s","ts":',
            _microseconds(launched - self._zero_ns),
            ',"pid":',
            process,
            ',"tid":',
            thread,
            "}",
        )
        target = (
            ',"ph":"f","bp":"e","ts":',
            _microseconds(begun - self._zero_ns),
            ',"pid":{},"tid":{}}}'.format(*track),
        )
        self._add(head, ids, *source, head, ids, *target)

    def _add(self, *parts: pa.Array | str) -> None:
        if len(lines := pc.binary_join_element_wise(*parts, "")):
            self._file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
