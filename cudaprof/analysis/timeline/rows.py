"""Rows of events that do not overlap, and what each pixel of such a row shows. The cost follows the pixels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.events.arrays import Events
from cudaprof.trace.arrays import PIECE, Indices, Integers, Mask, Times, count_below, every, groups, narrowest, pieces

NOTHING = -1
# Running totals are kept for every so many events, which costs a byte for each.
_BLOCK = 8
_EARLIEST = np.iinfo(np.int64).min


class Row:
    """`members` are rising indices into `events`. `lengths`, if given, replace their durations."""

    def __init__(self, events: Events, members: Indices, lengths: Integers | None = None) -> None:
        self.events, self._own_lengths = events, lengths
        self.members = every(len(events)) if len(members) == len(events) else members
        sums = [
            np.add.reduceat(self._lengths(part), np.arange(0, part.stop - part.start, _BLOCK), dtype=np.int64)
            for part in pieces(len(members))
        ]
        self._busy_before_block = np.cumsum(np.concatenate([[0], *sums]), dtype=np.int64)

    def _lengths(self, at: Integers | slice) -> Integers:
        return self.events.durations[self.members[at]] if self._own_lengths is None else self._own_lengths[at]

    def sample(self, edges: Times) -> tuple[Integers, NDArray[np.float64]]:
        """For each bin between two edges: an event to stand for it, or `NOTHING`, and how much of it is covered.

        The event is the one at the bin's start where there is one, so colours appear in proportion to time.
        """
        begun = count_below(self.events.starts, edges + 1)
        if len(self.members) < len(self.events):
            begun = count_below(self.members, begun)
        last = np.maximum(begun - 1, 0)
        since, lengths = edges - self.events.starts[self.members[last]], self._lengths(last)
        running = (begun > 0) & ((since < lengths) | (since == 0))
        # One that starts just on the next edge belongs to the next bin.
        starts_within = begun[1:] - (since[1:] == 0) > begun[:-1]
        at = np.where(running[:-1], last[:-1], np.where(starts_within, begun[:-1], NOTHING))
        busy, widths = self._busy_before(last) + np.clip(since, 0, lengths), np.diff(edges)
        covered = np.where(widths > 0, np.diff(busy) / np.maximum(widths, 1), running[:-1])
        return np.where(at == NOTHING, NOTHING, self.members[at]), covered

    def busy_until(self, times: Times) -> Times:
        """How long any member has run before each of these rising times."""
        busy = np.zeros(len(times), np.int64)
        for part in pieces(len(times) if len(self.members) else 0, 1 << 16):
            last = np.maximum(count_below(self.members, count_below(self.events.starts, times[part] + 1)) - 1, 0)
            since = times[part] - self.events.starts[self.members[last]]
            busy[part] = self._busy_before(last) + np.clip(since, 0, self._lengths(last))
        return busy

    def _busy_before(self, at: Integers) -> Times:
        """The sum of the lengths of all members before each of these."""
        others = (at // _BLOCK * _BLOCK)[:, None] + np.arange(_BLOCK - 1)
        earlier = self._lengths(np.minimum(others, at[:, None])) * (others < at[:, None])
        return np.asarray(self._busy_before_block[at // _BLOCK] + earlier.sum(axis=1, dtype=np.int64))


def _reach_before(ends: Times) -> Times:
    return np.concatenate([[_EARLIEST], np.maximum.accumulate(ends)[:-1]])


def outermost(starts: Times, ends: Times) -> Mask:
    """The events that no earlier one encloses. Their ends rise as their starts do."""
    reach = _reach_before(ends)
    return (ends > reach) | (starts >= reach)


def _stretches(events: Events, members: Indices) -> Iterator[tuple[Indices, Times, Times]]:
    """Cuts `members` into long pieces that do not overlap each other, and gives each with its starts and ends."""
    size = PIECE
    while len(members):
        starts = events.starts[members[:size]]
        ends = starts + events.durations[members[:size]]
        cut = len(starts) if size >= len(members) else int(np.flatnonzero(starts >= _reach_before(ends))[-1])
        if cut:
            yield members[:cut], starts[:cut], ends[:cut]
        members, size = members[cut:], PIECE if cut else 2 * size


def stack(events: Events, members: Indices, most_rows: int) -> list[Row]:
    """An event lies below those that enclose it. What needs more rows shares the last, each cut off by the next."""
    parts: dict[int, list[Indices]] = defaultdict(list)
    crowded = False
    for stretch, starts, ends in _stretches(events, members):
        rows = _row_numbers(starts, ends, most_rows)
        crowded |= bool(rows.max() >= most_rows)
        for row, at in groups(np.minimum(rows, most_rows - 1)):
            parts[row].append(stretch[at])
    stacked = []
    for row in sorted(parts):
        own, lengths = np.concatenate(parts.pop(row)), None
        if crowded and row == most_rows - 1:
            lengths = events.durations[own]
            lengths[:-1] = np.minimum(lengths[:-1], np.diff(events.starts[own]))
        stacked.append(Row(events, own, lengths))
    return stacked


def _row_numbers(starts: Times, ends: Times, most_rows: int) -> Integers:
    if np.all(starts[1:] >= ends[:-1]):
        return np.zeros(len(starts), np.int32)
    rows, rest, used = np.full(len(starts), most_rows, np.int32), np.arange(len(starts)), 0
    while len(rest) and used < most_rows:
        outer = outermost(starts[rest], ends[rest])
        layer, rest = rest[outer], rest[~outer]
        # No event here encloses another, so those that overlap can take turns among as many rows as are ever open.
        places = np.arange(len(layer))
        overlaps = starts[layer] < _reach_before(ends[layer])
        ended = np.searchsorted(ends[layer], starts[layer][overlaps], "right")
        turns = int(np.max(places[overlaps] - ended, initial=0)) + 1
        rows[layer] = used + (places - np.maximum.accumulate(np.where(overlaps, 0, places))) % turns
        used += turns
    return rows


def union(events: Events, members: Indices) -> Row:
    """The times at which any of them runs."""
    firsts, lengths = [], []
    for stretch, starts, ends in _stretches(events, members):
        begins = np.flatnonzero(starts >= _reach_before(ends))
        spans = np.maximum.reduceat(ends, begins) - starts[begins]
        firsts.append(stretch[begins])
        lengths.append(spans.astype(narrowest(spans.max())))
    if sum(map(len, firsts)) == len(members):  # None overlaps another.
        return Row(events, members)
    return Row(events, np.concatenate(firsts), np.concatenate(lengths))
