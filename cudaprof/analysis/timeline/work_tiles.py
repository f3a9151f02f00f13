"""Reads the GPU work tile by tile. A call's code is the hash of its *shape*, which is all about it but its times."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.arrays import Events, numbered
from cudaprof.analysis.events.rows import stack, union
from cudaprof.analysis.events.work import (
    TIMES,
    described_shapes,
    in_order_of_starts,
    shape_columns,
    shape_hash,
    shapes_sql,
)
from cudaprof.analysis.timeline.lanes import MOST_ROWS, GroupKey, Lane, Section, Strip, tile_of
from cudaprof.analysis.timeline.picked_lanes import PickedLanes
from cudaprof.analysis.timeline.shape_lookup import ShapeLookup
from cudaprof.analysis.timeline.sketchbook import Sketchbook, sketchbook
from cudaprof.analysis.timeline.sketches import Sketch
from cudaprof.analysis.timeline.streams import StreamTitles
from cudaprof.analysis.timeline.tiles import Tile, Tiles
from cudaprof.analysis.timeline.tiling import TiledTrack, cut_into_tiles
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, every, groups, narrowest
from cudaprof.trace.declaration import WORK
from cudaprof.trace.filter import Span
from cudaprof.trace.schema import WORK_TABLES

# The columns of a shape that decide its lane.
_PLACE = ["device", "process", "stream"]


@dataclass(frozen=True, eq=False)
class TiledWork:
    """The timed GPU work of a trace. `shapes` and `counts` have an entry for each key."""

    tiles: Tiles
    busy_lanes: list[Lane]
    stream_lanes: list[Lane]
    shapes: pa.RecordBatch
    counts: Integers
    # For each tile, the number of calls that start before it. One more entry has the number of all calls.
    calls_before: Integers


class WorkTrack(TiledTrack):
    """The base of the tracks of timed GPU work, which share their tiles."""

    @property
    def tiled_by(self) -> Sequence[str]:
        return WORK_TABLES

    @property
    def book(self) -> Sketchbook:
        # Hashes of other columns would not be those in the book.
        return sketchbook(self.trace, f"work by {' '.join(shape_columns(self.trace))}")

    def load_work(self, progress: Progress) -> TiledWork:
        return self.trace.results.recall(TiledWork, lambda: self._load_anew(progress))

    def _load_anew(self, progress: Progress) -> TiledWork:
        tiles, lanes = self.load_tiles(progress)
        known = self.book.meanings
        if known is None:
            known = self._find_shapes(tiles, progress)
            if not self.trace.filter:
                self.book.meanings = known
        self.book.save()
        if len(tiles) > 1:
            self._lookup()  # The first click then need not wait for it.
        shapes = described_shapes(self.trace, known.filter(np.isin(known["hash"], tiles.codes)), progress)
        shapes = shapes.sort_by("hash")
        titles = StreamTitles(shapes)
        pid_of_process = dict(zip(shapes["process"].to_pylist(), shapes["pid"].to_pylist(), strict=True))
        stream_lanes = []
        for lane in lanes:
            if lane.heading.place:
                process, stream = lane.heading.place
                stream_lanes.append(Lane(titles.title(stream, pid_of_process[process]), lane.heading, lane.rows, tiles))
        calls_in_tiles = [tiles.tally(number)[1].sum() for number in range(len(tiles))]
        return TiledWork(
            tiles=tiles,
            busy_lanes=[lane for lane in lanes if not lane.heading.place],
            stream_lanes=stream_lanes,
            shapes=shapes,
            counts=tiles.count_keys(),
            calls_before=np.cumsum([0, *calls_in_tiles]),
        )

    def _find_shapes(self, tiles: Tiles, progress: Progress) -> pa.Table:
        """Returns a row for each code. Only tiles that bring a new shape are read: in a loop, its first steps."""
        parts: list[pa.Table] = []
        is_found = np.zeros(len(tiles.codes), bool)
        for number, span in enumerate(tiles.spans):
            keys = tiles.keys_of(tiles.tally(number)[0])
            if not parts or not is_found[keys].all():
                shapes = self.trace.query(shapes_sql(self.trace, self.trace.rows_during(WORK, span)), progress)
                parts.append(shapes.filter(~is_found[tiles.keys_of(shapes["hash"].to_numpy())]))
                is_found[keys] = True
        return pa.concat_tables(parts)

    def narrowed_sketches(self, whole_sketches: Sequence[Sketch]) -> Iterable[Sketch]:
        wanted = self.trace.filter
        if self.book.meanings is None or not whole_sketches or wanted.name or wanted.nvtx_range is not None:
            return ()
        picked = PickedLanes(self.trace, self.book.meanings)
        return filter(None, map(picked.sketch_from, whole_sketches))

    def read_tile(self, span: Span, progress: Progress) -> Tile:
        """The tile's `columns` are the `TIMES`. Calls that start together keep the order that they have in `Work`."""
        lookup = self._lookup()
        calls, shapes = _with_keys(self._query(span, list(TIMES), lookup, progress), lookup)
        calls = in_order_of_starts(calls.select([*TIMES, "key"]))
        columns = pa.record_batch({name: _narrowed_column(calls[name], TIMES[name]) for name in TIMES})
        events = Events(columns["start_ns"].to_numpy(), columns["gpu_ns"].to_numpy(), calls["key"].to_numpy())
        return tile_of(span, _strips(events, shapes.select(_PLACE)), shapes["hash"].to_numpy(), columns)

    def read_to_sketch(self, spans: Sequence[Span], progress: Progress) -> Iterator[Tile]:
        lookup = self._lookup()
        all_calls = self._query(Span(spans[0].start_ns, spans[-1].end_ns), ["start_ns", "end_ns"], lookup, progress)
        for span, in_tile in cut_into_tiles(all_calls, spans):
            calls, shapes = _with_keys(in_tile, lookup)
            starts_ns = calls["start_ns"].to_numpy()
            order = np.argsort(starts_ns, kind="stable")
            arrays = (starts_ns, calls["end_ns"].to_numpy() - starts_ns, calls["key"].to_numpy())
            events = Events(*(values.take(order) for values in arrays))
            yield tile_of(span, _strips(events, shapes.select(_PLACE)), shapes["hash"].to_numpy())

    def _lookup(self) -> ShapeLookup | None:
        """Returns None until all shapes of the run are known, and for a run that is too small to gain by it."""
        all_shapes = self.book.meanings
        if all_shapes is None or not self.book.sketches:
            return None
        whole = self.trace.whole
        return whole.results.recall(ShapeLookup, lambda: ShapeLookup(whole, all_shapes))

    def _query(self, span: Span, times: Sequence[str], lookup: ShapeLookup | None, progress: Progress) -> pa.Table:
        """Returns these times of the calls, and what `_with_keys` tells their shapes by."""
        telling = [f"{lookup.sql} AS short_hash"] if lookup else [f"{shape_hash(self.trace)} AS hash", *_PLACE]
        rows = self.trace.rows_during(WORK, span)
        return self.trace.query(f"SELECT {', '.join([*telling, *times])} FROM {rows}", progress)


def _with_keys(calls: pa.Table, lookup: ShapeLookup | None) -> tuple[pa.Table, pa.Table]:
    """Returns the calls with the column `key`, and a row for each key with the `hash` and the `_PLACE` of its shape."""
    if lookup:
        shapes, keys = lookup.find(calls["short_hash"])
    else:
        codes, keys = numbered(calls["hash"])
        example_of_key = np.zeros(len(codes), np.int64)
        example_of_key[keys] = every(len(keys))
        shapes = calls.select(["hash", *_PLACE]).take(example_of_key)
    return calls.append_column("key", [keys]), shapes


def _narrowed_column(values: pa.ChunkedArray, kind: type[np.signedinteger[Any]]) -> pa.Array:
    """Returns the values in this type if all fit, and else as they are."""
    with suppress(pa.ArrowInvalid):
        values = values.cast(pa.from_numpy_dtype(kind))
    return values.combine_chunks()


def _strips(events: Events, places: pa.Table) -> Iterator[Strip]:
    """Yields a strip for each device, and one for each stream. `places` has each key's device, process and stream."""
    for (device,), members in _split(events, places.select(["device"])):
        yield Strip("GPU busy", GroupKey(Section.DEVICE, device), events, [union(events, members)])
    for (device, process, stream), members in _split(events, places):
        rows = stack(events, members, MOST_ROWS)
        # A stream's title depends on what other streams there are, so it is given once all tiles are known.
        yield Strip("", GroupKey(Section.DEVICE, device), events, rows, place=(process, stream))


def _split(events: Events, values_of_keys: pa.Table) -> Iterator[tuple[tuple[int | None, ...], Indices]]:
    """Yields each distinct row of the table, with the indices of the events whose keys have it."""
    rows = list(zip(*values_of_keys.to_pydict().values(), strict=True))
    distinct_rows = list(dict.fromkeys(rows))
    number_of_row = {row: number for number, row in enumerate(distinct_rows)}
    number_of_key = np.array([number_of_row[row] for row in rows], narrowest(len(distinct_rows)))
    if len(distinct_rows) == 1:
        yield distinct_rows[0], every(len(events))
        return
    for number, members in groups(number_of_key.take(events.keys)):
        yield distinct_rows[number], members
