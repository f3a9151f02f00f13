"""The lanes of the timeline, and the links between a launch call and its GPU work."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.threads import ThreadEvents, load_threads
from cudaprof.analysis.events.work import Work, load_work
from cudaprof.analysis.ranges.attribution import RANGE_KINDS, range_end_sql
from cudaprof.analysis.timeline.activities import CORES, GRAPHICS, load_system
from cudaprof.analysis.timeline.rows import Row, stack, union
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, every, gather, groups, narrowest, pieces
from cudaprof.trace.filter import Span
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

MOST_ROWS = 24


class EventKind(Enum):
    WORK = "work"
    CALL = "call"
    RANGE = "range"
    SYSTEM = "system"
    BUSY = "busy"
    UNTIMED = "untimed"
    LOSS = "loss"


@dataclass(frozen=True, eq=False)
class Lane:
    """`owner` is the process and thread of API calls and ranges."""

    title: str
    kind: EventKind
    events: Events
    rows: Sequence[Row]
    owner: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False)
class Group:
    title: str
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Item:
    """One event. For GPU work, `index` is also its row in the profiler output."""

    lane: Lane
    index: int

    @property
    def span(self) -> Span:
        return Span(*self.lane.events.span(self.index))

    @property
    def key(self) -> int:
        return int(self.lane.events.keys[self.index])

    @property
    def row(self) -> int:
        return next(n for n, row in enumerate(self.lane.rows) if _holds(row.members, self.index))


def _holds(members: Indices, index: int) -> bool:
    return index in members[np.searchsorted(members, np.int32(index)) :][:1]


@dataclass(frozen=True, eq=False)
class Timeline:
    groups: Sequence[Group]
    work: Work
    calls: ThreadEvents
    ranges: ThreadEvents
    system: ThreadEvents

    @property
    def of_threads(self) -> dict[EventKind, ThreadEvents]:
        return {EventKind.CALL: self.calls, EventKind.RANGE: self.ranges, EventKind.SYSTEM: self.system}

    def lanes(self, *kinds: EventKind) -> list[Lane]:
        return [lane for group in self.groups for lane in group.lanes if lane.kind in kinds]

    @property
    def extent(self) -> Span | None:
        spans = [
            row.events.span(row.members[at]) for lane in self.lanes(*EventKind) for row in lane.rows for at in (0, -1)
        ]
        return Span(min(start for start, _ in spans), max(end for _, end in spans)) if spans else None

    def work_item(self, index: int) -> Item | None:
        """None for work without times."""
        return self.item(index, self.lanes(EventKind.WORK))

    @staticmethod
    def item(index: int, lanes: Sequence[Lane]) -> Item | None:
        """In whichever of these lanes, which share their events, holds it."""
        holding = (lane for lane in lanes if any(_holds(row.members, index) for row in lane.rows))
        return next((Item(lane, index) for lane in holding), None)

    def launch_of(self, item: Item) -> Item | None:
        """None if the call was not recorded, or is hidden by the filter."""
        launched_ns, owner = self.work.times["launch_start_ns"][item.index].as_py(), self._owner(item.key)
        for lane in self.lanes(EventKind.CALL):
            if lane.owner == owner and launched_ns is not None:
                index = int(np.searchsorted(lane.events.starts, launched_ns))
                return Item(lane, index) if launched_ns in lane.events.starts[index:][:1] else None
        return None

    def launched_by(self, call: Item, most: int) -> list[Item]:
        launches, found = self.work.timed("launch_start_ns"), []
        for part in pieces(len(launches)):
            found += (np.flatnonzero(launches[part] == call.span.start_ns)[:most] + part.start).tolist()
        own = (index for index in found if self._owner(int(self.work.shape_of_call[index])) == call.lane.owner)
        return list(filter(None, map(self.work_item, own)))[:most]

    def path_of(self, item: Item) -> tuple[str, ...]:
        """The names of the ranges that enclose this one, and its own."""
        span, edges = item.span, np.array([item.span.start_ns, item.span.start_ns + 1])
        above = (Item(item.lane, int(row.sample(edges)[0][0])) for row in item.lane.rows[: item.row])
        enclosing = (other for other in above if other.index >= 0 and other.span.end_ns >= span.end_ns)
        return tuple(self.ranges.names[other.key].as_py() for other in (*enclosing, item))

    def _owner(self, shape: int) -> tuple[int, int]:
        return self.work.shapes["process"][shape].as_py(), self.work.shapes["thread"][shape].as_py()


@remembered
def load_timeline(trace: Trace, progress: Progress) -> Timeline:
    work = load_work(trace, progress)
    calls = load_threads(trace, "api_calls", "end_ns", progress)
    ranges = load_threads(trace, "ranges", range_end_sql(trace, progress), progress)
    system, places = load_system(trace, progress)
    progress.report("Laying out the timeline")
    of_threads, apart = list(_thread_lanes(trace, calls, ranges)), {GRAPHICS: list[Lane](), CORES: list[Lane]()}
    for (_, number), events in system.by_thread.items():
        place, rows = places[number], stack(events, every(len(events)), MOST_ROWS)
        lane = Lane(place.title, EventKind.SYSTEM, events, rows, (place.process, place.thread))
        (apart[place.group] if place.group else of_threads).append(lane)
    grouped = [
        *_device_groups(trace, work),
        Group(GRAPHICS, apart[GRAPHICS]),
        *_process_groups(trace, of_threads),
        Group(CORES, apart[CORES]),
    ]
    return Timeline([group for group in grouped if group.lanes], work, calls, ranges, system)


def split_work(work: Work, *keys: str) -> Iterator[tuple[dict[str, int | None], Indices]]:
    """The timed calls, by their values of these fields."""
    if not keys:
        yield {}, every(len(work.events))
        return
    numbered = pa.table({key: work.shapes[key] for key in keys} | {"shape": np.arange(len(work.shapes))})
    found = numbered.group_by(keys).aggregate([("shape", "list")])
    found = found.sort_by([(key, "ascending") for key in keys]).to_pylist()
    part_of_shape = np.zeros(len(work.shapes), narrowest(len(found)))
    for number, values in enumerate(found):
        part_of_shape[values.pop("shape_list")] = number
    for number, members in groups(gather(part_of_shape, work.events.keys)):
        yield found[number], members


def stream_titles(work: Work) -> Callable[[dict[str, int | None]], str]:
    """Migrations have no stream. Nor has anything in a log that names none."""
    directions = work.shapes["direction"].filter(work.shapes["stream"].is_null()).to_pylist()
    without = "Migrations" if all(str(direction).startswith("UM_") for direction in directions) else "Unknown stream"
    several_processes = len(work.shapes["process"].unique()) > 1

    def title(values: dict[str, int | None]) -> str:
        stream = without if values["stream"] is None else f"Stream {values['stream']}"
        return f"{stream}, process {values['pid']}" if several_processes and values["pid"] is not None else stream

    return title


def _device_groups(trace: Trace, work: Work) -> Iterator[Group]:
    events = work.events
    stream_title = stream_titles(work)
    lanes = {
        values["device"]: [Lane("GPU busy", EventKind.BUSY, events, [union(events, members)])]
        for values, members in split_work(work, "device")
    }
    for values, members in split_work(work, "device", "process", "pid", "stream"):
        rows = stack(events, members, MOST_ROWS)
        lanes[values["device"]].append(Lane(stream_title(values), EventKind.WORK, events, rows))
    untimed = _untimed(work)
    for device in trace.query("SELECT device, name FROM devices ORDER BY device").to_pylist():
        own = lanes.pop(device["device"], []) + untimed.get(device["device"], [])
        yield Group(f"Device {device['device']}" + f": {device['name']}" * bool(device["name"]), own)
    yield from (Group("Unknown device", own) for own in lanes.values())


def _untimed(work: Work) -> dict[int, list[Lane]]:
    """Work whose times were lost stands where it was launched."""
    launches = work.times["launch_start_ns"][len(work) - work.untimed :]
    known = np.asarray(launches.is_valid(), bool)
    starts, shapes = launches.drop_null().to_numpy(), work.shape_of_call[len(work) - work.untimed :][known]
    lanes = {}
    for device, members in groups(np.asarray(work.shapes["device"].fill_null(-1))[shapes]):
        order = members[np.argsort(starts[members])]
        events = Events(starts[order], np.zeros(len(order), np.int32), shapes[order])
        lanes[device] = [
            Lane("Times lost", EventKind.UNTIMED, events, [Row(events, np.arange(len(order), dtype=np.int32))])
        ]
    return lanes


def _thread_lanes(trace: Trace, calls: ThreadEvents, ranges: ThreadEvents) -> Iterator[Lane]:
    framework = trace.query("SELECT name_id, kind FROM names WHERE kind IN ('operator', 'python')")
    titles = ("annotations" if len(framework) else "markers" if trace.is_frame else "NVTX", "operators", "Python")
    kind_of_key = np.zeros(len(ranges.name_ids), np.int8)
    for number, kind in enumerate(RANGE_KINDS[1:], 1):
        kind_of_key[np.isin(ranges.name_ids, framework["name_id"].filter(pc.equal(framework["kind"], kind)))] = number
    for owner, events in ranges.by_thread.items():
        for number, members in groups(gather(kind_of_key, events.keys)):
            rows = stack(events, members, MOST_ROWS)
            yield Lane(f"Thread {owner[1]} {titles[number]}", EventKind.RANGE, events, rows, owner)
    for owner, events in calls.by_thread.items():
        yield Lane(
            f"Thread {owner[1]} API", EventKind.CALL, events, stack(events, every(len(events)), MOST_ROWS), owner
        )


def _process_groups(trace: Trace, lanes: Sequence[Lane]) -> Iterator[Group]:
    """Threads with CUDA calls or ranges come first. Python frames, which are many rows deep, come last."""
    leading = {lane.owner for lane in lanes if lane.kind is not EventKind.SYSTEM}
    of_process: dict[int, list[Lane]] = {}
    for lane in sorted(lanes, key=lambda lane: (lane.title.endswith("Python"), lane.owner not in leading, lane.owner)):
        assert lane.owner
        of_process.setdefault(lane.owner[0], []).append(lane)
    title = "concat_ws(', ', concat('Process', ' ' || pid), program, 'rank ' || rank)"
    for process in trace.query(f"SELECT process, {title} AS title FROM processes ORDER BY process").to_pylist():
        yield Group(process["title"], of_process.get(process["process"], []))
