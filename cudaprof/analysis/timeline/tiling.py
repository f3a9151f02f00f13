"""The base of tracks that may be too large for memory, and so are read tile by tile."""

import os
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from cudaprof.analysis.timeline.lanes import Lane, lanes_of
from cudaprof.analysis.timeline.sketchbook import Sketchbook, sketchbook
from cudaprof.analysis.timeline.sketched import ReadTile, SketchedTiles
from cudaprof.analysis.timeline.sketches import Sketch, sketch_of
from cudaprof.analysis.timeline.tiles import OneTile, Tile, Tiles
from cudaprof.analysis.timeline.track import Track
from cudaprof.system.progress import Cancelled, Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.stretches import ALL_TIME, cut_into_stretches
from cudaprof.trace.writer import BATCH_ROWS

# A tile has about as many events as a row group of the files, the least that can be read.
EVENTS_IN_TILE = BATCH_ROWS
# A track that would have fewer tiles is held in memory as one.
_FEWEST_TILES = 4
# Each thread holds a tile while it sketches it.
_MOST_THREADS = 6


class TiledTrack(Track):
    """A subclass names the stored tables that its events come from, and reads a tile."""

    @property
    def tiled_by(self) -> Sequence[str]:
        """The stored tables by whose rows time is cut into tiles. With none, all events are read as one tile."""
        raise NotImplementedError

    def read_tile(self, span: Span, progress: Progress) -> Tile:
        """Reads and lays out the events that overlap the span. Several threads may call this at once."""
        raise NotImplementedError

    def read_to_sketch(self, span: Span, progress: Progress) -> Tile:
        """Does what `read_tile` does, but may leave out the tile's `columns`."""
        return self.read_tile(span, progress)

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
        return sum(not (span in self.book.sketches and self._is_unfiltered_in(span)) for span in spans)

    def _sketches(self, spans: Sequence[Span], progress: Progress) -> list[Sketch]:
        known = self.book.sketches

        def sketch(span: Span) -> Sketch:
            progress.check()
            if not self._is_unfiltered_in(span):
                return sketch_of(self.read_to_sketch(span, progress))
            if span not in known:
                known[span] = sketch_of(self.read_to_sketch(span, progress))
            return known[span]

        sketches = []
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), "cudaprof-sketching") as pool:
            for made in pool.map(sketch, spans):
                sketches.append(made)
                progress.report("Sketching the timeline", len(sketches) / len(spans))
        return sketches

    def _is_unfiltered_in(self, span: Span) -> bool:
        """Tells whether the filter keeps all events in the span, so that the whole run's sketch serves."""
        if not any(map(self.trace.is_narrowed, self.tiled_by)):
            return True
        wanted = self.trace.filter
        if not wanted.span or replace(wanted, span=None):
            return False
        return wanted.span.start_ns <= span.start_ns and span.end_ns <= wanted.span.end_ns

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
