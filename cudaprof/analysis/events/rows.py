"""Rows of events that do not overlap, and what each pixel of such a row shows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.events.arrays import Events
from cudaprof.trace.arrays import PIECE, Indices, Integers, Mask, Times, count_below, every, groups, narrowest, pieces
from cudaprof.trace.filter import Span

# Stands for the index of an event where there is none.
NOTHING = -1
# A short row keeps a running total of its busy time after each event, from when it is first painted.
_MOST_IN_SHORT_ROW = 1 << 19
# A longer one does so after each block of this many events, which costs a byte per event.
_BLOCK = 8
_TIMES_AT_ONCE = 1 << 16
_EARLIEST_NS = np.iinfo(np.int64).min


@dataclass(frozen=True, eq=False)
class Bins:
    """What a row shows in consecutive bins of time, such as pixels. Each array has an entry for each bin."""

    # The index of the event that the bin shows, or `NOTHING`.
    events: Integers
    # The share of the bin in which any event runs, from 0 to 1.
    covered: NDArray[np.float64]
    # The key of the event that the bin shows. It means nothing in a bin without one.
    keys: Integers
    # Marks the bins whose events have not been read yet, of which only `covered` is roughly known.
    is_placeholder: Mask | None = None


class Row:
    """Events that do not overlap. Queries use binary search and running totals, so none visits every event.

    `members` are the row's events, as rising indices into `events`. `lengths_ns`, if given, replace their durations.
    A *place* is an index into `members`.
    """

    def __init__(self, events: Events, members: Indices, lengths_ns: Integers | None = None) -> None:
        self.events = events
        # A row that holds all events needs no memory of its own to list them.
        if len(members) == len(events):
            members = every(len(events))
        self.members = members
        self._given_lengths_ns = lengths_ns
        if len(members) > _MOST_IN_SHORT_ROW:
            self._busy_before_block_ns = self._sum_blocks()

    def _sum_blocks(self) -> Times:
        block_sums = [np.zeros(1, np.int64)]
        for part in pieces(len(self.members)):
            block_starts = np.arange(0, part.stop - part.start, _BLOCK)
            block_sums.append(np.add.reduceat(self.lengths_ns(part), block_starts, dtype=np.int64))
        return np.cumsum(np.concatenate(block_sums))

    @cached_property
    def _busy_before_member_ns(self) -> Times:
        return np.append(0, np.cumsum(self.lengths_ns(slice(None)), dtype=np.int64))

    @property
    def extent(self) -> Span:
        """The time from the first member's start to the last one's end. The row must have a member."""
        last_start_ns = int(self.events.starts[self.members[-1]])
        return Span(int(self.events.starts[self.members[0]]), last_start_ns + int(self.lengths_ns(slice(-1, None))[0]))

    def holds(self, index: int) -> bool:
        """Tells whether the event of this index is a member."""
        place = np.searchsorted(self.members, np.int32(index))
        return bool(place < len(self.members) and self.members[place] == index)

    def has_events_within(self, start_ns: int, end_ns: int) -> bool:
        """Tells whether any member touches this span."""
        begun = self._count_before(end_ns + 1)
        if not begun:
            return False
        latest_start_ns = self.events.starts[self.members[begun - 1]]
        return bool(latest_start_ns + self.lengths_ns(slice(begun - 1, begun))[0] >= start_ns)

    def event_within(self, start_ns: int, end_ns: int) -> int:
        """Returns the index of the event that `sample` picks for this span, or `NOTHING`."""
        return int(self.sample(np.array([start_ns, end_ns])).events[0])

    def sample(self, edges_ns: Times) -> Bins:
        """Returns what lies in each bin between two of these rising edges.

        A bin shows the event that runs at its left edge, so that colours appear in proportion to time.
        If no event runs at that edge, the bin shows the first event that starts within it.
        """
        if same_throughout := self._sample_if_unchanging(edges_ns):
            return same_throughout

        # These arrays have an entry per edge. `latest` is the place of the last member to have begun by the edge.
        begun = self.begun_by(edges_ns)
        latest = np.maximum(begun - 1, 0)
        since_ns = edges_ns - self.events.starts[self.members[latest]]
        lengths_ns = self.lengths_ns(latest)
        starts_on_edge = since_ns == 0
        runs_at_edge = (begun > 0) & ((since_ns < lengths_ns) | starts_on_edge)

        # An event that starts exactly on a bin's right edge belongs to the next bin.
        begun_before_edge = np.where(starts_on_edge, begun - 1, begun)
        # These arrays have an entry per bin. `[:-1]` picks the bins' left edges, and `[1:]` their right edges.
        starts_within = begun_before_edge[1:] > begun[:-1]
        places = np.where(starts_within, begun[:-1], NOTHING)
        places = np.where(runs_at_edge[:-1], latest[:-1], places)
        events = np.where(places == NOTHING, NOTHING, self.members[places])

        busy_ns = self._busy_before(latest) + np.minimum(np.maximum(since_ns, 0), lengths_ns)
        widths_ns = edges_ns[1:] - edges_ns[:-1]
        covered = (busy_ns[1:] - busy_ns[:-1]) / np.maximum(widths_ns, 1)
        # Far zoomed in, a bin may be 0 ns wide, and then shows what runs at its edge.
        return Bins(events, np.where(widths_ns > 0, covered, runs_at_edge[:-1]), self.events.keys[events])

    def _sample_if_unchanging(self, edges_ns: Times) -> Bins | None:
        """Does what `sample` does if no member starts or ends between the edges, as in most rows of a deep stack."""
        place = self._count_before(int(edges_ns[-1]) + 1) - 1
        index = NOTHING
        if place >= 0:
            start_ns = self.events.starts[self.members[place]]
            end_ns = start_ns + self.lengths_ns(slice(place, place + 1))[0]
            if start_ns <= edges_ns[0] and edges_ns[-1] < end_ns:
                index = int(self.members[place])
            elif end_ns >= edges_ns[0]:
                return None
        count = len(edges_ns) - 1
        covered = np.full(count, float(index != NOTHING))
        return Bins(np.full(count, index), covered, np.full(count, self.events.keys[index]))

    def _count_before(self, time_ns: int) -> int:
        """Counts the members that start before this time."""
        return int(self.members.searchsorted(np.int32(self.events.first_from(time_ns))))

    def busy_until(self, times_ns: Times) -> Times:
        """Returns the members' total running time before each of these rising times."""
        busy_ns = np.zeros(len(times_ns), np.int64)
        if not len(self.members):
            return busy_ns
        for part in pieces(len(times_ns), _TIMES_AT_ONCE):
            latest = np.maximum(self.begun_by(times_ns[part]) - 1, 0)
            since_ns = times_ns[part] - self.events.starts[self.members[latest]]
            busy_ns[part] = self._busy_before(latest) + np.clip(since_ns, 0, self.lengths_ns(latest))
        return busy_ns

    def begun_by(self, times_ns: Times) -> Integers:
        """Counts the members that start at or before each of these rising times."""
        if len(self.members) == len(self.events):
            return count_below(self.events.starts, times_ns + 1)
        first = self._count_before(int(times_ns[0]))
        after = self._count_before(int(times_ns[-1]) + 1)
        if after - first <= len(times_ns):  # Among so few, one search is quicker than two.
            return first + self.events.starts[self.members[first:after]].searchsorted(times_ns, "right")
        return count_below(self.members, count_below(self.events.starts, times_ns + 1))

    def lengths_ns(self, places: Integers | slice) -> Integers:
        """Returns how long the members at these places are drawn."""
        if self._given_lengths_ns is not None:
            return self._given_lengths_ns[places]
        if len(self.members) == len(self.events):
            return self.events.durations[places]
        return self.events.durations[self.members[places]]

    def _busy_before(self, places: Integers) -> Times:
        """Sums the lengths of all members before each of these rising places."""
        if len(self.members) <= _MOST_IN_SHORT_ROW:
            return self._busy_before_member_ns[places]
        blocks = places // _BLOCK
        first_place = int(blocks[0]) * _BLOCK
        if places[-1] - first_place < len(places) * _BLOCK:
            # The places lie so close together that it is quicker to add up all that lies between them.
            sums_ns = np.cumsum(self.lengths_ns(slice(first_place, places[-1])), dtype=np.int64)
            return np.asarray(self._busy_before_block_ns[blocks[0]] + np.append(0, sums_ns)[places - first_place])

        # Each place adds the members before it in its own block to that block's running total.
        # The arrays have a row for each place, and a column for each member of its block but the last.
        places_in_block = (blocks * _BLOCK)[:, None] + np.arange(_BLOCK - 1)
        is_earlier = places_in_block < places[:, None]
        lengths_ns = self.lengths_ns(np.minimum(places_in_block, places[:, None]))
        within_block_ns = np.where(is_earlier, lengths_ns, 0).sum(axis=1, dtype=np.int64)
        return np.asarray(self._busy_before_block_ns[blocks] + within_block_ns)


def _latest_end_before(ends: Times) -> Times:
    """Returns for each event the latest end of any event before it."""
    return np.concatenate([[_EARLIEST_NS], np.maximum.accumulate(ends)[:-1]])


def outermost(starts: Times, ends: Times) -> Mask:
    """Marks the events that no earlier event encloses. The marked events end in the order in which they start."""
    latest_end = _latest_end_before(ends)
    return (ends > latest_end) | (starts >= latest_end)


@dataclass(frozen=True, eq=False)
class _Stretch:
    """Consecutive events, none of which overlaps an event outside the stretch."""

    members: Indices
    starts: Times
    ends: Times


def _stretches(events: Events, members: Indices) -> Iterator[_Stretch]:
    """Cuts `members` into long stretches that can be laid out one by one, in little memory."""
    size = PIECE
    while len(members):
        starts = events.starts[members[:size]]
        ends = starts + events.durations[members[:size]]
        if size >= len(members):
            cut = len(members)
        else:
            # The next stretch begins at the last event that overlaps no earlier event.
            cut = int(np.flatnonzero(starts >= _latest_end_before(ends))[-1])
        if cut == 0:
            # Every event after the first overlaps an earlier one, so look further for a place to cut.
            size *= 2
            continue
        yield _Stretch(members[:cut], starts[:cut], ends[:cut])
        members = members[cut:]
        size = PIECE


def _are_plainly_apart(events: Events, members: Indices) -> bool:
    """Tells whether most events are members, and no event overlaps the next. That is usual, and needs no layout."""
    if 2 * len(members) <= len(events):
        return False
    next_starts = events.starts[1:]
    return all(
        np.all(next_starts[part] - events.starts[part] >= events.durations[part]) for part in pieces(len(next_starts))
    )


def stack(events: Events, members: Indices, most_rows: int) -> list[Row]:
    """Lays events out in rows, each event below the events that enclose it.

    Events that do not fit into `most_rows` rows join the last row, where each event is cut off when the next starts.
    """
    if _are_plainly_apart(events, members):
        return [Row(events, members)]
    last_row = most_rows - 1
    parts_of_row: dict[int, list[Indices]] = defaultdict(list)
    is_crowded = False
    for stretch in _stretches(events, members):
        row_numbers = _row_numbers(stretch.starts, stretch.ends, most_rows)
        if row_numbers.max() > last_row:
            is_crowded = True
        for number, places in groups(np.minimum(row_numbers, last_row)):
            parts_of_row[number].append(stretch.members[places])

    rows = []
    for number in sorted(parts_of_row):
        row_members = np.concatenate(parts_of_row.pop(number))
        lengths_ns = None
        if is_crowded and number == last_row:
            lengths_ns = events.durations[row_members]
            lengths_ns[:-1] = np.minimum(lengths_ns[:-1], np.diff(events.starts[row_members]))
        rows.append(Row(events, row_members, lengths_ns))
    return rows


def _row_numbers(starts: Times, ends: Times, most_rows: int) -> Integers:
    """Returns the row of each event, by peeling off the outermost ones layer by layer.

    An event that finds no room gets a number of `most_rows` or more.
    """
    if np.all(starts[1:] >= ends[:-1]):
        return np.zeros(len(starts), np.int32)
    row_numbers = np.full(len(starts), most_rows, np.int32)
    unplaced = np.arange(len(starts))
    rows_used = 0
    while len(unplaced) and rows_used < most_rows:
        is_outermost = outermost(starts[unplaced], ends[unplaced])
        layer = unplaced[is_outermost]
        unplaced = unplaced[~is_outermost]
        rows_in_layer, row_count = _take_turns(starts[layer], ends[layer])
        row_numbers[layer] = rows_used + rows_in_layer
        rows_used += row_count
    return row_numbers


def _take_turns(starts: Times, ends: Times) -> tuple[Integers, int]:
    """Returns the row of each event and the number of rows, for events of which none encloses another.

    Overlapping events are dealt round-robin into the rows. There are as many rows as events ever run at once.
    """
    places = np.arange(len(starts))
    overlaps = starts < _latest_end_before(ends)
    already_ended = np.searchsorted(ends, starts[overlaps], "right")
    still_open = places[overlaps] - already_ended
    row_count = int(np.max(still_open, initial=0)) + 1
    # A chain is a run of events that each overlap an earlier one. Every chain begins in the top row.
    first_of_chain = np.maximum.accumulate(np.where(overlaps, 0, places))
    return (places - first_of_chain) % row_count, row_count


def union(events: Events, members: Indices) -> Row:
    """Returns a row that covers the times at which any of these events runs."""
    if _are_plainly_apart(events, members):
        return Row(events, members)
    # Overlapping events are merged into the first of them, whose length then reaches to their latest end.
    first_members = []
    lengths_ns = []
    for stretch in _stretches(events, members):
        after_gap = np.flatnonzero(stretch.starts >= _latest_end_before(stretch.ends))
        busy_ns = np.maximum.reduceat(stretch.ends, after_gap) - stretch.starts[after_gap]
        first_members.append(stretch.members[after_gap])
        lengths_ns.append(busy_ns.astype(narrowest(busy_ns.max())))
    none_overlaps = sum(map(len, first_members)) == len(members)
    if none_overlaps:
        return Row(events, members)
    return Row(events, np.concatenate(first_members), np.concatenate(lengths_ns))
