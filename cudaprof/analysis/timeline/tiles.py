"""A track's events in *tiles*: stretches of time that are read and laid out one by one.

Each event has a *code*, a number that it shares with those like it, such as the id of its name. Its *key* is the place
of that code among all codes of its track. Within a tile, `Events.keys` count only among that tile's codes.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import Row
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, pieces
from cudaprof.trace.filter import Span


@dataclass(frozen=True)
class Tile:
    """All events of a track that overlap a span. Those that start in the span are the tile's *own*.

    A tile that has been read again equals the earlier one.
    """

    span: Span
    # The rows of each lane that has events here, by the lane's heading.
    rows: Mapping[Hashable, Sequence[Row]] = field(compare=False)
    # The distinct codes of its events, in rising order.
    codes: Integers = field(compare=False)
    # Further columns, with a row for each event. Only a track whose lanes all share their events has them.
    columns: pa.RecordBatch | None = field(default=None, compare=False)

    @cached_property
    def event_lists(self) -> list[Events]:
        """The events that its rows refer to. Several lanes may share one entry."""
        return list(dict.fromkeys(rows[0].events for rows in self.rows.values()))

    def first_own(self, events: Events) -> int:
        """Returns the index of the first of these events that is the tile's own."""
        return events.first_from(self.span.start_ns)

    def count_own(self) -> Integers:
        """Counts the tile's own events with each of its codes."""
        counts = np.zeros(len(self.codes), np.int64)
        for events in self.event_lists:
            keys = events.keys[self.first_own(events) :]
            for part in pieces(len(keys)):
                counts += np.bincount(keys[part], minlength=len(counts))
        return counts


class Tiles:
    """The tiles of one track, numbered in the order of time. Together they cover all time."""

    def __init__(self, spans: Sequence[Span], codes: Integers) -> None:
        self.spans = spans
        # The distinct codes of all events, in rising order.
        self.codes = codes
        self._starts_ns = np.array([span.start_ns for span in spans])

    def __len__(self) -> int:
        return len(self.spans)

    def number_at(self, time_ns: int) -> int:
        return max(int(np.searchsorted(self._starts_ns, time_ns, "right")) - 1, 0)

    def numbers_from(self, time_ns: int, forwards: bool) -> range:
        """Returns the number of the tile at this time, and then those of all later or all earlier tiles."""
        number = self.number_at(time_ns)
        if forwards:
            return range(number, len(self))
        return range(number, -1, -1)

    def keys_of(self, codes: Integers) -> Integers:
        return np.searchsorted(self.codes, codes)

    def count_keys(self) -> Integers:
        """Counts the events with each key."""
        counts = np.zeros(len(self.codes), np.int64)
        for number in range(len(self)):
            codes, own_counts = self.tally(number)
            counts[self.keys_of(codes)] += own_counts
        return counts

    def has_any(self, number: int, keys: Mask) -> bool:
        """Tells, without reading it, whether a tile has an own event with one of the marked keys."""
        codes, own_counts = self.tally(number)
        return bool(own_counts[keys[self.keys_of(codes)]].any())

    def tally(self, number: int) -> tuple[Integers, Integers]:
        """Returns a tile's codes, and the number of its own events with each, without reading it."""
        raise NotImplementedError

    def has_own_in(self, number: int, heading: Hashable, rows: slice) -> bool:
        """Tells, without reading it, whether a tile has an own event in these rows of a lane."""
        raise NotImplementedError

    def get(self, number: int, progress: Progress | None = None) -> Tile:
        """Returns a tile, which may take a query."""
        raise NotImplementedError

    def is_at_hand(self, number: int) -> bool:
        """Tells whether `get` would return at once."""
        raise NotImplementedError

    def lacking(self, edges_ns: Times) -> Iterable[int]:
        """Returns the numbers of the tiles that must still be read to paint columns with these edges."""
        raise NotImplementedError


class OneTile(Tiles):
    """A track whose events are all in memory."""

    def __init__(self, tile: Tile) -> None:
        super().__init__([tile.span], tile.codes)
        self._tile = tile

    @cached_property
    def _counts(self) -> Integers:
        return self._tile.count_own()

    def tally(self, number: int) -> tuple[Integers, Integers]:
        return self.codes, self._counts

    def has_own_in(self, number: int, heading: Hashable, rows: slice) -> bool:
        return True

    def get(self, number: int, progress: Progress | None = None) -> Tile:
        return self._tile

    def is_at_hand(self, number: int) -> bool:
        return True

    def lacking(self, edges_ns: Times) -> Iterable[int]:
        return ()
