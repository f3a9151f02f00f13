"""The parts that a timeline is made of: groups of lanes, which hold events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum

import numpy as np

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import Row
from cudaprof.trace.filter import Span

# Events that overlap are stacked in rows. A lane has at most this many rows.
MOST_ROWS = 24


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
    # The GPU work that some of the program's code launched.
    CODE = "code"


class Section(IntEnum):
    """A kind of group of lanes. Sections with lower values stand higher on the timeline."""

    LOST_DATA = 1
    DEVICE = 2
    GRAPHICS = 3
    PROCESS = 4
    CORES = 5


@dataclass(frozen=True)
class GroupKey:
    """Names the group that a lane stands in. `number` is that of a device or a process, if known."""

    section: Section
    number: int | None = None


@dataclass(frozen=True, eq=False)
class Lane:
    """A titled strip of the timeline. It shows only the `events` whose indices are in its `rows`.

    Several lanes may share their `events`. `thread` is set in the lanes of a process's threads.
    A lane that `comes_last` stands below all others of its group.
    """

    title: str
    group: GroupKey
    events: Events
    rows: Sequence[Row]
    thread: int | None = None
    comes_last: bool = False


@dataclass(frozen=True, eq=False)
class Group:
    """The lanes under one heading, such as those of a device or a process."""

    key: GroupKey
    title: str
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Item:
    """One event of a lane. `index` is its index in `lane.events`, and for GPU work also its row in the calls table."""

    lane: Lane
    index: int

    @property
    def span(self) -> Span:
        return Span(*self.lane.events.span(self.index))

    @property
    def key(self) -> int:
        """The number by which the event's track knows its name and its colour."""
        return int(self.lane.events.keys[self.index])

    @property
    def row(self) -> int:
        """The number of the lane's row that holds the event, counted from the top."""
        return next(number for number, row in enumerate(self.lane.rows) if row.holds(self.index))


def find_item(lanes: Iterable[Lane], index: int) -> Item | None:
    """Returns the event of this index from the lane that shows it. The lanes must share their events."""
    for lane in lanes:
        if any(row.holds(index) for row in lane.rows):
            return Item(lane, index)
    return None


def first_from(events: Events, time_ns: int) -> int:
    """Returns the index of the first event that starts at this time or later."""
    return int(np.searchsorted(events.starts, time_ns))


def span_of(lanes: Iterable[Lane]) -> Span | None:
    """Returns the time from the first event of these lanes to the last, or None without lanes."""
    starts_ns = []
    ends_ns = []
    for lane in lanes:
        for row in lane.rows:
            starts_ns.append(Item(lane, row.members[0]).span.start_ns)
            ends_ns.append(Item(lane, row.members[-1]).span.end_ns)
    if not starts_ns:
        return None
    return Span(min(starts_ns), max(ends_ns))
