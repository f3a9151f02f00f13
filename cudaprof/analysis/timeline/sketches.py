"""A *sketch* is what stays in memory of a tile: enough to paint it from afar, and to know whether to search it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.rows import Row
from cudaprof.analysis.timeline.tiles import Tile
from cudaprof.trace.arrays import Integers, Times, distinct
from cudaprof.trace.filter import Span

# A tile's time is cut into this many *grains*. So its sketch will do until the tile is this many pixels wide.
GRAINS = 512


@dataclass(frozen=True, eq=False)
class Clumps:
    """A row from afar. A *clump* is the events that start in one grain, or a single event that is longer than a grain.

    Each array has an entry for each clump.
    """

    # The first event's start, which may lie before the tile.
    starts_ns: Times
    # The last event's end, which may lie after the tile.
    ends_ns: Times
    # The time within the tile in which its events run.
    busy_ns: Times
    # The key, within the tile, of the event that runs when half of that time has passed.
    keys: Integers


@dataclass(frozen=True, eq=False)
class Sketch:
    """`codes` are those of the tile, and `counts` has the number of its own events with each."""

    span: Span
    # It is 0 if every clump is a single event, so that the sketch is right at any zoom.
    grain_ns: int
    codes: Integers
    counts: Integers
    # The rows of each lane, by the lane's heading.
    rows: Mapping[Hashable, list[Clumps]]


def sketch_of(tile: Tile) -> Sketch:
    all_rows = [row for rows in tile.rows.values() for row in rows]
    start_ns = max(min((row.extent.start_ns for row in all_rows), default=0), tile.span.start_ns)
    end_ns = min(max((row.extent.end_ns for row in all_rows), default=0), tile.span.end_ns)
    grain_ns = max(end_ns - start_ns, 0) // GRAINS + 1
    edges_ns = start_ns + grain_ns * np.arange(GRAINS)

    clumps = {heading: [_clumps(row, tile.span, edges_ns) for row in rows] for heading, rows in tile.rows.items()}
    clump_count = sum(len(row.keys) for rows in clumps.values() for row in rows)
    if clump_count == sum(len(row.members) for row in all_rows):
        grain_ns = 0
    return Sketch(tile.span, grain_ns, tile.codes, tile.count_own(), clumps)


def _clumps(row: Row, span: Span, edges_ns: Times) -> Clumps:
    """`edges_ns` are the starts of the grains. A *place* is an index into the row's members."""
    count = len(row.members)
    lengths_ns = row.lengths_ns(slice(None))
    # An event that began before the tile precedes the first grain, and so is a clump of its own.
    grain_firsts = row.begun_by(edges_ns - 1)
    # Only the last event of a grain can be longer than the grain.
    grain_lasts = np.maximum(np.append(grain_firsts, count) - 1, 0)
    long_events = grain_lasts[lengths_ns[grain_lasts] > edges_ns[1] - edges_ns[0]]
    bounds = distinct(np.concatenate([[0, count], grain_firsts, long_events]))
    firsts = bounds[:-1]
    lasts = bounds[1:] - 1

    starts_ns = row.events.starts[row.members[firsts]]
    ends_ns = row.events.starts[row.members[lasts]] + lengths_ns[lasts]
    busy_after_ns = np.cumsum(lengths_ns, dtype=np.int64)
    busy_ns = np.diff(busy_after_ns[lasts], prepend=0)
    middles = np.searchsorted(busy_after_ns, busy_after_ns[lasts] - busy_ns // 2).clip(firsts, lasts)
    outside_ns = np.maximum(span.start_ns - starts_ns, 0) + np.maximum(ends_ns - span.end_ns, 0)
    keys = row.events.keys[row.members[middles]].astype(np.int32)
    return Clumps(starts_ns, ends_ns, np.maximum(busy_ns - outside_ns, 0), keys)
