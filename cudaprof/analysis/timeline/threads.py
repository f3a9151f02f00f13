"""The tracks of a thread: its API calls and its ranges."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.labels import names_of
from cudaprof.analysis.events.rows import NOTHING, stack
from cudaprof.analysis.ranges.attribution import range_end_sql
from cudaprof.analysis.timeline.lanes import MOST_ROWS, EventKind, GroupKey, Item, Lane, Section, Strip, tile_of
from cudaprof.analysis.timeline.search import Target
from cudaprof.analysis.timeline.thread_events import ThreadEvents, query_threads, split_by_thread
from cudaprof.analysis.timeline.tiles import Tile
from cudaprof.analysis.timeline.tiling import TiledTrack, cut_into_tiles
from cudaprof.analysis.timeline.track import EventNames, Palette
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, every, gather, groups
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.trace import Trace

# A *shade* is the number of a colour in a palette. These are the shades of `Palette.CALLS`.
ORDINARY_CALL = 0
WAITING_CALL = 1
_WAITS = re.compile("Synchronize|StreamWait")

# The GPU's lanes are shown without waiting for a track that has to read more tiles than this.
_MOST_TILES_IN_DRAFT = 8

# The role of a range, which decides its lane. A thread's lanes stand in the order of these numbers.
_ANNOTATION = 0
_OPERATOR = 1
_PYTHON_FRAME = 2


class ThreadTrack(TiledTrack):
    """Intervals on the host, with a lane for each thread that has any.

    `table` is a view, or a query in brackets, with the columns `process`, `thread`, `name_id`,
    `start_ns` and `end_ns`. A lane is called "Thread 12", or by the thread's name, and then `title`.
    Only the view of a stored table is read in several tiles.
    """

    kind = EventKind.SYSTEM
    position = 90

    table: ClassVar[str]
    title: ClassVar[str]

    @property
    def tiled_by(self) -> Sequence[str]:
        return [self.table] if self.table in STORED_TABLES else []

    def load(self, progress: Progress) -> None:
        self.lanes, self.names = self.trace.results.recall(self.cache_key, lambda: self._load_anew(progress))

    def takes_long(self) -> bool:
        return not self.trace.results.has(self.cache_key) and self.count_unsketched() > _MOST_TILES_IN_DRAFT

    def _load_anew(self, progress: Progress) -> tuple[list[Lane], EventNames]:
        tiles, lanes = self.load_tiles(progress)
        self.book.save()
        texts = self.texts(tiles.codes)
        names = EventNames(
            texts=texts,
            text_of_key=np.arange(len(texts)),
            event_count_of_key=tiles.count_keys(),
            shades=self.shades(tiles.codes, texts),
        )
        thread_names = _thread_names(self.trace)
        return [_with_thread_in_title(lane, thread_names) for lane in lanes], names

    def read_tile(self, span: Span, progress: Progress) -> Tile:
        return self._tile(span, self.read(span, progress))

    def read_to_sketch(self, spans: Sequence[Span], progress: Progress) -> Iterator[Tile]:
        rows = self.read(Span(spans[0].start_ns, spans[-1].end_ns), progress)
        for span, in_tile in cut_into_tiles(rows, spans):
            yield self._tile(span, in_tile)

    def _tile(self, span: Span, rows: pa.Table) -> Tile:
        loaded = split_by_thread(rows)
        return tile_of(span, self.lay_out(loaded), loaded.name_ids)

    def rows_during(self, span: Span) -> str:
        """Returns what to select the events of a tile from."""
        return self.trace.rows_during(self.table, span) if self.tiled_by else self.table

    def read(self, span: Span, progress: Progress) -> pa.Table:
        return query_threads(self.trace, self.rows_during(span), "end_ns", progress)

    def texts(self, name_ids: Integers) -> pa.Array:
        return names_of(self.trace, pa.array(name_ids, pa.int64()))

    def shades(self, name_ids: Integers, texts: pa.Array) -> Integers:
        """Returns each name's shade. The default is the name's id, a hash that is the same in every session."""
        return name_ids

    def lay_out(self, loaded: ThreadEvents) -> Iterator[Strip]:
        for (process, thread), events in loaded.by_thread.items():
            yield thread_strip(process, thread, self.title, events, every(len(events)))


def thread_strip(process: int, thread: int, title: str, events: Events, members: Indices) -> Strip:
    """Returns a strip of this thread, which shows the `events` at the indices `members`."""
    return Strip(title, GroupKey(Section.PROCESS, process), events, stack(events, members, MOST_ROWS), thread=thread)


def _thread_names(trace: Trace) -> dict[tuple[int | None, int], str]:
    """Returns the names that are known, by process and thread."""
    rows = trace.query("SELECT process, thread, name FROM threads").to_pylist()
    return {(row["process"], row["thread"]): row["name"] for row in rows}


def _with_thread_in_title(lane: Lane, thread_names: Mapping[tuple[int | None, int], str]) -> Lane:
    if lane.thread is None:
        return lane
    # Several threads may share a name, so the id stays.
    name = thread_names.get((lane.group.number, lane.thread)) or "Thread"
    return replace(lane, title=f"{one_line(name)} {lane.thread} {lane.title}")


class Ranges(ThreadTrack):
    """NVTX ranges, and a framework's operators and Python frames. Each of the three has its own lane."""

    kind = EventKind.RANGE
    position = 60
    category = "range"
    table = "ranges"

    def read(self, span: Span, progress: Progress) -> pa.Table:
        end_sql = self.trace.results.recall(range_end_sql, lambda: range_end_sql(self.trace, progress))
        return query_threads(self.trace, self.rows_during(span), end_sql, progress)

    def lay_out(self, loaded: ThreadEvents) -> Iterator[Strip]:
        sql = "SELECT name_id, kind FROM names WHERE kind IN ('operator', 'python')"
        framework_names = self.trace.results.recall(sql, lambda: self.trace.query(sql))
        titles = {_ANNOTATION: self.trace.terms.ranges_lane, _OPERATOR: "operators", _PYTHON_FRAME: "Python"}
        if len(framework_names):
            titles[_ANNOTATION] = "annotations"
        # An event's key is the index of its name in `loaded`.
        role_of_key = np.full(len(loaded.name_ids), _ANNOTATION, np.int8)
        for role, name_kind in ((_OPERATOR, "operator"), (_PYTHON_FRAME, "python")):
            name_ids = framework_names["name_id"].filter(pc.equal(framework_names["kind"], name_kind))
            role_of_key[np.isin(loaded.name_ids, name_ids)] = role

        for (process, thread), events in loaded.by_thread.items():
            for role, members in groups(gather(role_of_key, events.keys)):
                strip = thread_strip(process, thread, titles[role], events, members)
                # Python frames are many rows deep, and would push the other threads out of view.
                yield replace(strip, comes_last=role == _PYTHON_FRAME, place=(role,))

    def target_of(self, item: Item) -> Target:
        path = tuple(self.names.text(nested.key) for nested in (*_enclosing(item), item))
        return Target(self.kind, {"name": self.names.text(item.key)}, path=path)


def _enclosing(item: Item) -> Iterator[Item]:
    """Yields the ranges that enclose this one, the outermost first."""
    for row in item.lane.rows_in(item.tile)[: item.row]:
        index = row.event_within(item.span.start_ns, item.span.start_ns + 1)
        if index == NOTHING:
            continue
        above = Item(item.lane, item.tile, index)
        if above.span.end_ns >= item.span.end_ns:
            yield above


class ApiCalls(ThreadTrack):
    """Calls of the CUDA API. Those that wait for the GPU have a colour of their own."""

    kind = EventKind.CALL
    position = 70
    palette = Palette.CALLS
    category = "api"
    table = "api_calls"
    title = "API"

    def shades(self, name_ids: Integers, texts: pa.Array) -> Integers:
        waits = np.array([bool(_WAITS.search(name)) for name in texts.to_pylist()], bool)
        return np.where(waits, WAITING_CALL, ORDINARY_CALL)

    def target_of(self, item: Item) -> Target:
        return Target(self.kind, {"name": self.names.text(item.key)})
