"""The parts that a timeline is made of: groups of lanes, which hold events."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from typing import Protocol, cast

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import NOTHING, Bins, Row
from cudaprof.analysis.timeline.tiles import OneTile, Tile, Tiles
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.filter import Span
from cudaprof.trace.stretches import ALL_TIME

# Events that overlap are stacked in rows. A lane has at most this many rows.
MOST_ROWS = 24
_ALL_ROWS = slice(None)


class EventKind(Enum):
    """The sort of an event, by which a table or a plot says what it wants found on the timeline."""

    WORK = "work"
    CALL = "call"
    RANGE = "range"
    SYSTEM = "system"
    BUSY = "busy"
    UNTIMED = "untimed"
    LOSS = "loss"
    SAMPLE = "sample"
    # A range or a module, where the GPU ran its work.
    PROJECTED = "projected"
    # The GPU work that some of the program's code launched.
    CODE = "code"
    # What is live in some process's memory at one moment.
    MEMORY = "memory"


class Section(IntEnum):
    """A kind of group of lanes. Sections with lower values stand higher on the timeline."""

    LOST_DATA = 1
    DEVICE = 2
    GRAPHICS = 3
    PROCESS = 4
    CORES = 5
    # A GPU's clocks, power and temperature.
    SENSORS = 6

    @property
    def is_by_device(self) -> bool:
        """Whether its groups are numbered as the devices are."""
        return self in (Section.DEVICE, Section.SENSORS)


@dataclass(frozen=True)
class GroupKey:
    """Names the group that a lane stands in. `number` is that of a device or a process, if known."""

    section: Section
    number: int | None = None


@dataclass(frozen=True)
class Heading:
    """Identifies a lane within its track, in every tile and under every filter. `Strip` explains the fields."""

    title: str
    group: GroupKey
    thread: int | None
    comes_last: bool
    place: tuple[int | None, ...]


@dataclass(frozen=True, eq=False)
class Strip:
    """What a track lays out of one lane in one tile. It shows only the `events` whose indices are in its `rows`.

    Several strips may share their `events`. `thread` is set in the lanes of a process's threads.
    A lane that `comes_last` stands below all others of its group. A track's lanes are sorted by `place`.
    """

    title: str
    group: GroupKey
    events: Events
    rows: Sequence[Row]
    thread: int | None = None
    comes_last: bool = False
    place: tuple[int | None, ...] = ()


class LaneRow(Protocol):
    """A row of a lane, as far as painting needs it. Nothing here waits for a tile."""

    @property
    def extent(self) -> Span: ...

    def sample(self, edges_ns: Times) -> Bins: ...

    def has_events_within(self, start_ns: int, end_ns: int) -> bool:
        """Tells whether any event touches this span. A row of a large track may err towards yes."""


@dataclass(frozen=True, eq=False)
class Lane:
    """A titled band of the timeline. The methods that return an `Item` are exact, and may have to read a tile."""

    title: str
    heading: Heading
    rows: Sequence[LaneRow]
    tiles: Tiles

    @property
    def group(self) -> GroupKey:
        return self.heading.group

    @property
    def thread(self) -> int | None:
        return self.heading.thread

    @property
    def comes_last(self) -> bool:
        return self.heading.comes_last

    @property
    def extent(self) -> Span:
        """The time from its first event to its last."""
        return _covering([row.extent for row in self.rows])

    def rows_in(self, tile: Tile) -> Sequence[Row]:
        return tile.rows.get(self.heading, ())

    def tiles_within(self, row_number: int, start_ns: int, end_ns: int) -> range:
        """Returns the numbers of the tiles that may hold an event of a row in this span."""
        if not self.rows[row_number].has_events_within(start_ns, end_ns):
            return range(0)
        return range(self.tiles.number_at(start_ns), self.tiles.number_at(end_ns) + 1)

    def item_within(self, row_number: int, start_ns: int, end_ns: int) -> "Item | None":
        """Returns the event that a row shows in a pixel with this span."""
        for number in self.tiles_within(row_number, start_ns, end_ns):
            tile = self.tiles.get(number)
            rows = self.rows_in(tile)
            if row_number < len(rows):
                index = rows[row_number].event_within(start_ns, end_ns)
                if index != NOTHING:
                    return Item(self, tile, index).in_own_tile()
        return None

    def item_from(self, time_ns: int, forwards: bool, rows: slice = _ALL_ROWS) -> "Item | None":
        """Returns the first event in these rows that starts at this time or later or, backwards, the last before it."""
        for number in self.tiles.numbers_from(time_ns, forwards):
            if self.tiles.has_own_in(number, self.heading, rows):
                tile = self.tiles.get(number)
                boundary = self.rows_in(tile)[0].events.first_from(time_ns)
                if item := self.item_beside(tile, boundary, forwards, rows):
                    return item
        return None

    def items_at(self, start_ns: int) -> Iterator["Item"]:
        """Yields the events that start at exactly this time."""
        number = self.tiles.number_at(start_ns)
        if self.tiles.has_own_in(number, self.heading, _ALL_ROWS):
            tile = self.tiles.get(number)
            events = self.rows_in(tile)[0].events
            for index in range(events.first_from(start_ns), events.first_from(start_ns + 1)):
                if item := find_item([self], tile, events, index):
                    yield item

    def item_beside(self, tile: Tile, boundary: int, forwards: bool, rows: slice) -> "Item | None":
        """Returns its first own event in a tile from the index `boundary` on or, going backwards, the last before."""
        first_own = tile.first_own(self.rows_in(tile)[0].events)
        boundary = max(boundary, first_own)
        nearest = []
        for row in self.rows_in(tile)[rows]:
            place = int(np.searchsorted(row.members, np.int32(boundary)))
            if forwards and place < len(row.members):
                nearest.append(int(row.members[place]))
            elif not forwards and place > 0 and row.members[place - 1] >= first_own:
                nearest.append(int(row.members[place - 1]))
        if not nearest:
            return None
        return Item(self, tile, min(nearest) if forwards else max(nearest))


@dataclass(frozen=True, eq=False)
class Group:
    """The lanes under one heading, such as those of a device or a process."""

    key: GroupKey
    title: str
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Item:
    """One event of a lane. `index` is its index in `events`, which are the lane's events in `tile`."""

    lane: Lane
    tile: Tile
    index: int

    @property
    def events(self) -> Events:
        return self.lane.rows_in(self.tile)[0].events

    @property
    def span(self) -> Span:
        return Span(*self.events.span(self.index))

    @property
    def key(self) -> int:
        """The number by which the event's track knows its name and its colour."""
        return int(self.lane.tiles.keys_of(self.tile.codes[self.events.keys[self.index]]))

    @property
    def row(self) -> int:
        """The number of the lane's row that holds the event, counted from the top."""
        return next(number for number, row in enumerate(self.lane.rows_in(self.tile)) if row.holds(self.index))

    def neighbour(self, forwards: bool, rows: slice = _ALL_ROWS) -> "Item | None":
        """Returns the next or the previous event in these rows of the lane, in the order of their starts."""
        boundary = self.index + 1 if forwards else self.index
        border_ns = self.tile.span.end_ns if forwards else self.tile.span.start_ns
        if item := self.lane.item_beside(self.tile, boundary, forwards, rows):
            return item
        return self.lane.item_from(border_ns, forwards, rows)

    def in_own_tile(self) -> "Item":
        """Returns this event as an item of the tile in which it starts. Only such items are handed out."""
        start_ns = self.span.start_ns
        if start_ns >= self.tile.span.start_ns:
            return self
        return next(item for item in self.lane.items_at(start_ns) if (item.span, item.key) == (self.span, self.key))


def find_item(lanes: Iterable[Lane], tile: Tile, events: Events, index: int) -> Item | None:
    """Returns one of a tile's events from the lane that shows it."""
    for lane in lanes:
        if any(row.events is events and row.holds(index) for row in lane.rows_in(tile)):
            return Item(lane, tile, index)
    return None


def tile_of(span: Span, strips: Iterable[Strip], codes: Integers, columns: pa.RecordBatch | None = None) -> Tile:
    """Returns the tile that these strips make up. Strips that are alike in all but their events stay apart."""
    rows: dict[Hashable, Sequence[Row]] = {}
    for strip in strips:
        heading = Heading(strip.title, strip.group, strip.thread, strip.comes_last, strip.place)
        if heading in rows:
            heading = replace(heading, place=(*strip.place, len(rows)))
        rows[heading] = strip.rows
    return Tile(span, rows, codes, columns)


def lanes_of(tiles: Tiles, rows: Mapping[Hashable, Sequence[LaneRow]]) -> list[Lane]:
    """Returns a lane for each heading in `rows`, sorted by their places. An unknown number comes last."""
    headings = [cast(Heading, heading) for heading in rows]
    headings.sort(key=lambda heading: [(number is None, number or 0) for number in heading.place])
    return [Lane(heading.title, heading, rows[heading], tiles) for heading in headings]


def lanes_in_memory(strips: Iterable[Strip]) -> list[Lane]:
    """Returns a lane for each strip, in the same order, for a track that holds all its events."""
    strips = list(strips)
    key_count = max((int(events.keys.max()) + 1 for events in {strip.events for strip in strips}), default=0)
    tile = tile_of(ALL_TIME, strips, np.arange(key_count))
    tiles = OneTile(tile)
    return [
        Lane(strip.title, cast(Heading, heading), strip.rows, tiles)
        for strip, heading in zip(strips, tile.rows, strict=True)
    ]


def span_of(lanes: Iterable[Lane]) -> Span | None:
    """Returns the time from the first event of these lanes to the last, or None without lanes."""
    extents = [lane.extent for lane in lanes]
    return _covering(extents) if extents else None


def _covering(spans: Sequence[Span]) -> Span:
    return Span(min(span.start_ns for span in spans), max(span.end_ns for span in spans))
