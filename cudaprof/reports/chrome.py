"""The timeline as a Chrome trace, which Perfetto opens.

A track is one kind of events, shown in lanes. A lane has rows, whose members are indices of events that do not overlap.
Each group of lanes becomes a process, each lane of intervals a thread, and each lane of values a counter.
An event's phase, `ph`, is M for a title, X for an interval, C for a value, and s and f for the two ends of an arrow.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.timeline.devices import GpuBusy, GpuWork, times_in
from cudaprof.analysis.timeline.lanes import Lane
from cudaprof.analysis.timeline.launches import Launches
from cudaprof.analysis.timeline.projection.tracks import project
from cudaprof.analysis.timeline.tiles import Tile
from cudaprof.analysis.timeline.timeline import Timeline, load_timeline
from cudaprof.analysis.timeline.track import Track
from cudaprof.analysis.timeline.values import ValueTrack
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, pieces
from cudaprof.trace.stretches import ALL_TIME
from cudaprof.trace.trace import Trace

_EVENTS_AT_ONCE = 1 << 16
_NS_PER_MICROSECOND = 1000
_NO_THREAD = 0


@dataclass(frozen=True)
class _Thread:
    """A thread of the Chrome trace. Its `tid` is unique in the whole file."""

    pid: int
    tid: int

    @property
    def ending(self) -> str:
        """The text that ends an event of this thread."""
        return f',"pid":{self.pid},"tid":{self.tid}}}'


def write_chrome(trace: Trace, file: BinaryIO, progress: Progress) -> None:
    """Writes every track that declares a Chrome category, and an arrow from each launch call to its work.

    Ranges and modules are also projected onto the GPU, unless the run has too much work to do that at once.
    """
    timeline = load_timeline(trace, NameStyle.FULL, progress)
    devices = [lane.group for lane in timeline.track(GpuBusy).lanes]
    projection = project(trace, NameStyle.FULL, ALL_TIME, devices, progress)
    if not projection.is_crowded:
        timeline = timeline.joined([track for track in projection.tracks if track.lanes])
    file.write(b'{"displayTimeUnit":"ns","traceEvents":[')
    _Writer(timeline, file, progress).write_events(progress)
    file.write(b"\n]}\n")


class _Writer:
    """Joins the text of many events at once in Arrow, since there may be tens of millions."""

    def __init__(self, timeline: Timeline, file: BinaryIO, progress: Progress) -> None:
        self._timeline = timeline
        self._file = file
        # Perfetto takes no negative times.
        self._zero_ns = 0
        if extent := timeline.extent:
            self._zero_ns = min(0, extent.start_ns)
        self._threads_of_rows = _assign_threads(timeline, progress)
        self._heads = {track: _heads(track) for track in timeline.tracks if track.category}

        # For each shape of GPU work (all about it but its times), the thread on which the arrows to it start.
        self._gpu = timeline.track(GpuWork)
        shape_count = len(self._gpu.shapes)
        self._launching_pids = np.full(shape_count, _NO_THREAD)
        self._launching_tids = np.full(shape_count, _NO_THREAD)
        launches = Launches(timeline)
        for shape in range(shape_count):
            lane = launches.launching_lane(shape)
            if lane:
                top_thread = self._threads_of_rows[lane][0]
                self._launching_pids[shape] = top_thread.pid
                self._launching_tids[shape] = top_thread.tid

    def write_events(self, progress: Progress) -> None:
        titles = ("\n" + json.dumps({"ph": "M", "tid": _NO_THREAD} | title) for title in self._titles())
        self._file.write(",".join(titles).encode())
        exported = list(self._threads_of_rows)
        tile_count = sum(map(len, {lane.tiles for lane in exported}))
        for tiles_done, (tile, lanes) in enumerate(_tiles_of(exported, progress)):
            for lane in lanes:
                for row, thread in zip(lane.rows_in(tile), self._threads_of_rows[lane], strict=False):
                    own = row.members[np.searchsorted(row.members, tile.first_own(row.events)) :]
                    for part in pieces(len(own), _EVENTS_AT_ONCE):
                        progress.report("Exporting the timeline", tiles_done / tile_count)
                        self._write_members(lane, tile, own[part], thread)

    def _titles(self) -> Iterator[dict[str, Any]]:
        for pid, group in enumerate(self._timeline.groups, 1):
            yield {"name": "process_name", "pid": pid, "args": {"name": group.title}}
            yield {"name": "process_sort_index", "pid": pid, "args": {"sort_index": pid}}
        for lane, threads in self._threads_of_rows.items():
            # A counter belongs to its process, and carries its own name.
            if isinstance(self._timeline.track_of[lane], ValueTrack):
                continue
            for thread in dict.fromkeys(threads):
                yield {"name": "thread_name", "pid": thread.pid, "tid": thread.tid, "args": {"name": lane.title}}

    def _write_members(self, lane: Lane, tile: Tile, members: Indices, thread: _Thread) -> None:
        track = self._timeline.track_of[lane]
        events = lane.rows_in(tile)[0].events
        keys = lane.tiles.keys_of(tile.codes)[events.keys[members]]
        heads = self._heads[track].take(keys)
        starts = self._timestamps(events.starts[members])
        if isinstance(track, ValueTrack):
            values = _as_text(track.samples[lane].values[members])
            self._write_joined(heads, starts, ',"args":{"value":', values, "}", thread.ending)
        else:
            durations = _microseconds(events.durations[members])
            self._write_joined(heads, starts, ',"dur":', durations, thread.ending)
        if track is self._gpu:
            self._write_arrows(tile, members, keys, thread)

    def _write_arrows(self, tile: Tile, members: Indices, shapes: Integers, thread: _Thread) -> None:
        """Writes an arrow to each of these pieces of GPU work whose launch call is in the file."""
        launched_ns = times_in(tile)["launch_start_ns"].take(members)
        has_thread = self._launching_pids[shapes] != _NO_THREAD
        has_call = np.asarray(launched_ns.is_valid(), bool) & has_thread
        members = members[has_call]
        shapes = shapes[has_call]
        starts_ns = np.asarray(times_in(tile)["start_ns"].take(members))

        head = [',\n{"cat":"launch","name":"launch","id":', _as_text(members + self._gpu.first_call_in(tile))]
        at_call = [',"ph":"s","ts":', self._timestamps(np.asarray(launched_ns.filter(has_call)))]
        at_call += [',"pid":', _as_text(self._launching_pids[shapes])]
        at_call += [',"tid":', _as_text(self._launching_tids[shapes]), "}"]
        # "bp":"e" binds the arrow's end to the interval that encloses it.
        at_work = [',"ph":"f","bp":"e","ts":', self._timestamps(starts_ns), thread.ending]
        self._write_joined(*head, *at_call, *head, *at_work)

    def _timestamps(self, times_ns: Integers) -> pa.Array:
        return _microseconds(times_ns - self._zero_ns)

    def _write_joined(self, *parts: pa.Array | str) -> None:
        """Writes the parts in order, once for each event. An array gives that event's entry, and a str is repeated."""
        joined = pc.binary_join_element_wise(*parts, "")
        if len(joined):
            # Arrow holds all the texts end to end in one buffer, which may have room to spare after them.
            _validity, _offsets, characters = joined.buffers()
            self._file.write(characters[: pc.sum(pc.binary_length(joined)).as_py()])


def _tiles_of(lanes: Iterable[Lane], progress: Progress) -> Iterator[tuple[Tile, list[Lane]]]:
    """Yields each tile (a stretch of a track's time) once, with those of the lanes that share it."""
    lanes_of_tiles = defaultdict(list)
    for lane in lanes:
        lanes_of_tiles[lane.tiles].append(lane)
    for tiles, sharing in lanes_of_tiles.items():
        for number in range(len(tiles)):
            yield tiles.get(number, progress), sharing


def _assign_threads(timeline: Timeline, progress: Progress) -> dict[Lane, list[_Thread]]:
    """Returns the thread of each row of each exported lane.

    Viewers drop events that overlap without nesting, so a row that does not nest in the row above
    gets a thread of its own.
    """
    unnested_rows = set()
    for tile, lanes in _tiles_of((lane for lane in timeline.lanes if len(lane.rows) > 1), progress):
        for lane in lanes:
            for number, (above, row) in enumerate(pairwise(lane.rows_in(tile)), 1):
                if not _nests(row, above):
                    unnested_rows.add((lane, number))

    threads_of_rows: dict[Lane, list[_Thread]] = {}
    tid = len(timeline.groups)  # Threads are numbered after the processes, so that no id is used twice.
    for pid, group in enumerate(timeline.groups, 1):
        for lane in group.lanes:
            if not timeline.track_of[lane].category:
                continue
            threads_of_rows[lane] = []
            for number in range(len(lane.rows)):
                if number == 0 or (lane, number) in unnested_rows:
                    tid += 1
                threads_of_rows[lane].append(_Thread(pid, tid))
    return threads_of_rows


def _nests(row: Row, above: Row) -> bool:
    """Tells whether each event of a row lies within an event of the row above."""
    events = row.events
    preceding_places = np.searchsorted(above.members, row.members) - 1
    outer = above.members[preceding_places]
    ends_ns = events.starts[row.members] + events.durations[row.members]
    outer_ends_ns = events.starts[outer] + events.durations[outer]
    return bool(np.all((preceding_places >= 0) & (ends_ns <= outer_ends_ns)))


def _heads(track: Track) -> pa.Array:
    """Returns the text that an event begins with, up to its time, indexed by the event's entry in `events.keys`."""
    phase = "C" if isinstance(track, ValueTrack) else "X"
    heads = []
    for exported in track.exported():
        fields: dict[str, Any] = {"ph": phase, "cat": exported.category, "name": exported.name}
        if exported.arguments:
            fields["args"] = exported.arguments
        unclosed = json.dumps(fields, separators=(",", ":")).removesuffix("}")
        heads.append(f',\n{unclosed},"ts":')
    return pa.array(heads, pa.string())


def _as_text(numbers: NDArray[Any]) -> pa.Array:
    return pa.array(numbers).cast(pa.string())


def _microseconds(times_ns: Integers) -> pa.Array:
    """Returns the times as exact decimal text, which a float could not hold."""
    whole, remaining_ns = np.divmod(times_ns, _NS_PER_MICROSECOND)
    return pc.binary_join_element_wise(_as_text(whole), pc.utf8_lpad(_as_text(remaining_ns), 3, "0"), ".")
