"""Paints a track that is too large for memory from its sketches, and from the few tiles that are seen close up."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import NOTHING, Bins, Row
from cudaprof.analysis.timeline.sketches import Clumps, Sketch
from cudaprof.analysis.timeline.tiles import Tile, Tiles
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times, distinct, every
from cudaprof.trace.filter import Span

# A track keeps the tiles in view in memory, but at most this many. That is enough for a view of 5,000 pixels.
MOST_TILES_KEPT = 12
# It also keeps this many more, for panning back and for searches.
_SPARE_TILES = 2
# While its tile is being read, a sketch is magnified until a grain is this many columns wide. Then it is a placeholder.
_MOST_COLUMNS_IN_GRAIN = 4

ReadTile = Callable[[Span, Progress], Tile]


class SketchedTiles(Tiles):
    """Reads tiles as they are asked for, from any thread, and keeps those that were last used."""

    def __init__(self, sketches: Sequence[Sketch], read: ReadTile) -> None:
        super().__init__([sketch.span for sketch in sketches], distinct(np.concatenate([s.codes for s in sketches])))
        self.sketches = sketches
        self._read = read
        self._grains_ns = np.array([sketch.grain_ns for sketch in sketches])
        self._kept: OrderedDict[int, Tile] = OrderedDict()
        self._tiles_in_view = 1
        self._lock = threading.Lock()

    def tally(self, number: int) -> tuple[Integers, Integers]:
        return self.sketches[number].codes, self.sketches[number].counts

    def has_own_in(self, number: int, heading: Hashable, rows: slice) -> bool:
        sketch = self.sketches[number]
        return any(clumps.starts_ns[-1] >= sketch.span.start_ns for clumps in sketch.rows.get(heading, [])[rows])

    def kept(self, number: int) -> Tile | None:
        """Returns a tile if it is in memory."""
        with self._lock:
            if number in self._kept:
                self._kept.move_to_end(number)
            return self._kept.get(number)

    def is_at_hand(self, number: int) -> bool:
        return self.kept(number) is not None

    def get(self, number: int, progress: Progress | None = None) -> Tile:
        tile = self.kept(number)
        if tile is None:
            tile = self._read(self.spans[number], progress or Progress())
            with self._lock:
                self._kept[number] = tile
                while len(self._kept) > self._tiles_in_view + _SPARE_TILES:
                    self._kept.popitem(last=False)
        return tile

    def seen_close_up(self, edges_ns: Times) -> list[int]:
        """Returns the numbers of the tiles whose grains are wider than these columns."""
        first = self.number_at(edges_ns[0])
        after = self.number_at(edges_ns[-1]) + 1
        numbers = first + np.flatnonzero(self._grains_ns[first:after] > _column_ns(edges_ns))
        return list(numbers[:MOST_TILES_KEPT].tolist())

    def lacking(self, edges_ns: Times) -> Iterable[int]:
        close_up = self.seen_close_up(edges_ns)
        self._tiles_in_view = max(len(close_up), 1)
        return [number for number in close_up if self.kept(number) is None]

    def rows(self) -> dict[Hashable, list["SketchedRow"]]:
        """Returns the rows of every lane, by its heading. A lane has as many as any tile needs."""
        parts: dict[Hashable, dict[int, list[tuple[Sketch, Clumps]]]] = defaultdict(lambda: defaultdict(list))
        for sketch in self.sketches:
            for heading, rows in sketch.rows.items():
                for number, clumps in enumerate(rows):
                    parts[heading][number].append((sketch, clumps))
        return {
            heading: [SketchedRow(self, heading, number, row_parts) for number, row_parts in parts_of_rows.items()]
            for heading, parts_of_rows in parts.items()
        }


class SketchedRow:
    """One row of a lane through all tiles. Its `Bins` tell events apart by their starts, since it has no indices."""

    def __init__(
        self, tiles: SketchedTiles, heading: Hashable, number: int, parts: list[tuple[Sketch, Clumps]]
    ) -> None:
        self._tiles = tiles
        self._heading = heading
        self._number = number
        self._starts_ns = np.concatenate([clumps.starts_ns for _, clumps in parts])
        # Clumps are cut to their tiles, or an event that crosses into the next tile would overlap itself.
        starts_ns = np.concatenate([clumps.starts_ns.clip(min=sketch.span.start_ns) for sketch, clumps in parts])
        ends_ns = np.concatenate([clumps.ends_ns.clip(max=sketch.span.end_ns) for sketch, clumps in parts])
        keys = np.concatenate([tiles.keys_of(sketch.codes)[clumps.keys] for sketch, clumps in parts], dtype=np.int32)
        self._clumps = Row(Events(starts_ns, ends_ns - starts_ns, keys), every(len(keys)))
        self._busy_before_ns = np.cumsum(np.concatenate([[0], *(clumps.busy_ns for _, clumps in parts)]))
        self.extent = Span(int(self._starts_ns.min()), int(ends_ns.max()))

    def has_events_within(self, start_ns: int, end_ns: int) -> bool:
        return self._clumps.has_events_within(start_ns, end_ns)

    def sample(self, edges_ns: Times) -> Bins:
        """Does what `Row.sample` does, and never waits for a tile."""
        close_up = self._tiles.seen_close_up(edges_ns)
        if not close_up:
            return self._from_afar(edges_ns)

        count = len(edges_ns) - 1
        whole = Bins(np.full(count, NOTHING), np.zeros(count), np.zeros(count, np.int32), np.zeros(count, bool))
        for span, number in self._parts(close_up):
            columns = _columns_in(span, edges_ns)
            if columns.start < columns.stop:
                column_edges_ns = edges_ns[columns.start : columns.stop + 1]
                cut_edges_ns = column_edges_ns.clip(span.start_ns, span.end_ns)
                part = self._sample_part(number, cut_edges_ns, _column_ns(edges_ns))
                # A column at the border of two tiles takes a share from each.
                widths_ns = np.diff(column_edges_ns)
                shares = np.where(widths_ns > 0, np.diff(cut_edges_ns) / np.maximum(widths_ns, 1), 1)
                _add(whole, columns, replace(part, covered=part.covered * shares))
        return whole

    def _parts(self, close_up: list[int]) -> Iterator[tuple[Span, int | None]]:
        """Yields the span and the number of each of these tiles, and the spans around them with None."""
        spans = self._tiles.spans
        reached_ns = spans[0].start_ns
        for number in close_up:
            if reached_ns < spans[number].start_ns:
                yield Span(reached_ns, spans[number].start_ns), None
            yield spans[number], number
            reached_ns = spans[number].end_ns
        if reached_ns < spans[-1].end_ns:
            yield Span(reached_ns, spans[-1].end_ns), None

    def _sample_part(self, number: int | None, edges_ns: Times, column_ns: float) -> Bins:
        if number is None:
            return self._from_afar(edges_ns)
        sketch = self._tiles.sketches[number]
        tile = self._tiles.kept(number)
        has_row = self._number < len(sketch.rows.get(self._heading, ()))
        if tile is not None and has_row:
            row = tile.rows[self._heading][self._number]
            bins = row.sample(edges_ns)
            keys = self._tiles.keys_of(tile.codes[bins.keys])
            return Bins(self._told_by_start(bins.events, row.events.starts), bins.covered, keys)
        bins = self._from_afar(edges_ns)
        if sketch.grain_ns > _MOST_COLUMNS_IN_GRAIN * column_ns:
            return replace(bins, is_placeholder=bins.events != NOTHING)
        return bins

    def _from_afar(self, edges_ns: Times) -> Bins:
        bins = self._clumps.sample(edges_ns)
        # A clump's busy time counts as spread evenly over it.
        clumps = self._clumps.events
        latest = np.maximum(self._clumps.begun_by(edges_ns) - 1, 0)
        passed = np.clip((edges_ns - clumps.starts[latest]) / np.maximum(clumps.durations[latest], 1), 0, 1)
        before_ns = self._busy_before_ns[latest]
        busy_ns = np.diff(before_ns) + np.diff(passed * (self._busy_before_ns[latest + 1] - before_ns))
        widths_ns = np.diff(edges_ns)
        covered = np.where(widths_ns > 0, busy_ns / np.maximum(widths_ns, 1), bins.covered).clip(0, 1)
        return Bins(self._told_by_start(bins.events, self._starts_ns), covered, bins.keys)

    def _told_by_start(self, indices: Integers, starts_ns: Times) -> Integers:
        return np.where(indices == NOTHING, NOTHING, starts_ns[indices] - self.extent.start_ns)


def _column_ns(edges_ns: Times) -> float:
    return float(edges_ns[-1] - edges_ns[0]) / (len(edges_ns) - 1)


def _columns_in(span: Span, edges_ns: Times) -> slice:
    """Returns the columns that begin in the span, or reach into it."""
    first, after = np.searchsorted(edges_ns, [span.start_ns, span.end_ns]).tolist()
    if 0 < first < len(edges_ns) and edges_ns[first] > span.start_ns:
        first -= 1
    return slice(first, min(after, len(edges_ns) - 1))


def _add(whole: Bins, columns: slice, part: Bins) -> None:
    """Enters a part into these columns of the whole. A column that already shows an event keeps it."""
    is_free = whole.events[columns] == NOTHING
    np.copyto(whole.events[columns], part.events, where=is_free)
    np.copyto(whole.keys[columns], part.keys, where=is_free)
    whole.covered[columns] = np.minimum(whole.covered[columns] + part.covered, 1)
    if part.is_placeholder is not None:
        assert whole.is_placeholder is not None
        whole.is_placeholder[columns] |= part.is_placeholder
