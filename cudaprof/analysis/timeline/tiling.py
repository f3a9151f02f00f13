"""The base of tracks that may be too large for memory, and so are read tile by tile."""

import weakref
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, groupby

import numpy as np
import pyarrow as pa

from cudaprof.analysis.timeline.lanes import Lane, lanes_of
from cudaprof.analysis.timeline.sketchbook import Sketchbook, sketchbook
from cudaprof.analysis.timeline.sketched import ReadTile, SketchedTiles
from cudaprof.analysis.timeline.sketches import Sketch, sketch_of
from cudaprof.analysis.timeline.tiles import OneTile, Tile, Tiles
from cudaprof.analysis.timeline.track import Track
from cudaprof.system.progress import Cancelled, Progress
from cudaprof.system.threads import allowed_cores
from cudaprof.trace.arrays import CACHED, pieces
from cudaprof.trace.filter import Span
from cudaprof.trace.stretches import ALL_TIME, cut_into_stretches
from cudaprof.trace.writer import BATCH_ROWS

# A tile has about as many events as a row group of the files, the least that can be read.
EVENTS_IN_TILE = BATCH_ROWS
# A track that would have fewer tiles is held in memory as one.
_FEWEST_TILES = 4
# A query costs about as much as reading a tile, so this many tiles are read at once to be sketched.
_TILES_IN_BATCH = 10
# Each thread holds a batch while it sketches it.
_MOST_THREADS = 4


class TiledTrack(Track):
    """A subclass names the stored tables that its events come from, and reads a tile."""

    @property
    def tiled_by(self) -> Sequence[str]:
        """The stored tables by whose rows time is cut into tiles. With none, all events are read as one tile."""
        raise NotImplementedError

    def read_tile(self, span: Span, progress: Progress) -> Tile:
        """Reads and lays out the events that overlap the span. Several threads may call this at once."""
        raise NotImplementedError

    def read_to_sketch(self, spans: Sequence[Span], progress: Progress) -> Iterator[Tile]:
        """Does what `read_tile` does for consecutive spans, in one query. It may leave out the tiles' `columns`."""
        raise NotImplementedError

    @property
    def book(self) -> Sketchbook:
        return sketchbook(self.trace, type(self).__name__)

    def load_tiles(self, progress: Progress) -> tuple[Tiles, list[Lane]]:
        """Returns the tiles and their lanes. Call `book.save` afterwards, to store the sketches that this has made."""
        spans = cut_into_stretches(self.trace, self.tiled_by, EVENTS_IN_TILE)
        if len(spans) < _FEWEST_TILES:
            tile = self.read_tile(ALL_TIME, progress)
            only_tile = OneTile(tile)
            return only_tile, lanes_of(only_tile, tile.rows)
        tiles = SketchedTiles(self._sketches(spans, progress), self._reader())
        return tiles, lanes_of(tiles, tiles.rows())

    def count_unsketched(self) -> int:
        """Counts the tiles that `load_tiles` would have to read."""
        spans = cut_into_stretches(self.trace, self.tiled_by, EVENTS_IN_TILE)
        return len(spans) - len(self._known_sketches(spans))

    def narrowed_sketches(self, whole_sketches: Sequence[Sketch]) -> Iterable[Sketch]:
        """Gives those sketches under the filter that follow from these of the whole run. Ignore the filter's span."""
        return ()

    def _known_sketches(self, spans: Sequence[Span]) -> dict[Span, Sketch]:
        """Returns the sketches that need no reading."""
        known = self.book.sketches
        sketches: Iterable[Sketch] = [known[span] for span in spans if span in known and self._has_all_time_of(span)]
        if self._hides_more_than_time:
            sketches = self.narrowed_sketches(list(sketches))
        return {sketch.span: sketch for sketch in sketches}

    def _sketches(self, spans: Sequence[Span], progress: Progress) -> list[Sketch]:
        def sketch_all(batch: Sequence[Span]) -> list[Sketch]:
            progress.check()
            return [sketch_of(tile) for tile in self.read_to_sketch(batch, progress)]

        sketches = self._known_sketches(spans)
        batches = list(_batches(spans, without=sketches))
        with ThreadPoolExecutor(min(allowed_cores(), _MOST_THREADS), "cudaprof-sketching") as pool:
            for sketch in chain.from_iterable(pool.map(sketch_all, batches)):
                sketches[sketch.span] = sketch
                if self._has_all_time_of(sketch.span) and not self._hides_more_than_time:
                    self.book.sketches[sketch.span] = sketch
                progress.report("Sketching the timeline", len(sketches) / len(spans))
        return [sketches[span] for span in spans]

    @property
    def _hides_more_than_time(self) -> bool:
        return any(map(self.trace.is_narrowed, self.tiled_by)) and bool(replace(self.trace.filter, span=None))

    def _has_all_time_of(self, span: Span) -> bool:
        wanted = self.trace.filter.span or ALL_TIME
        return wanted.start_ns <= span.start_ns and span.end_ns <= wanted.end_ns

    def _reader(self) -> ReadTile:
        """Returns `read_tile` in a form that the trace can remember. A strong reference would keep the trace alive."""
        declared = type(self)
        style = self.style
        weak_trace = weakref.ref(self.trace)

        def read(span: Span, progress: Progress) -> Tile:
            trace = weak_trace()
            if trace is None:
                raise Cancelled
            return declared(trace, style).read_tile(span, progress)

        return read


def cut_into_tiles(rows: pa.Table, spans: Sequence[Span]) -> Iterator[tuple[Span, pa.Table]]:
    """Yields each span with the rows that start in it or reach into it. They need `start_ns` and `end_ns`."""
    parts: dict[Span, list[pa.RecordBatch]] = {span: [] for span in spans}
    # Rows are mostly in the order of time, so most short batches lie in one tile, and need no copy.
    for batch in rows.to_batches(CACHED):
        starts_ns = batch["start_ns"].to_numpy()
        last_ns = np.maximum(batch["end_ns"].to_numpy() - 1, starts_ns)  # An event of no length counts as 1 ns.
        for span in spans:
            is_in_tile = (starts_ns < span.end_ns) & (last_ns >= span.start_ns)
            if is_in_tile.all():
                parts[span].append(batch)
            elif is_in_tile.any():
                parts[span].append(batch.take(np.flatnonzero(is_in_tile)))
    for span in spans:
        yield span, pa.Table.from_batches(parts.pop(span), rows.schema)


def _batches(spans: Sequence[Span], without: Container[Span]) -> Iterator[list[Span]]:
    """Yields the spans that are not left out, in short runs of consecutive ones."""
    for is_left_out, grouped in groupby(spans, lambda span: span in without):
        if not is_left_out:
            run = list(grouped)
            yield from (run[part] for part in pieces(len(run), _TILES_IN_BATCH))
