"""How much is allocated over time, for the timeline. Unlike a heap, this never holds all blocks in memory.

Time is cut into *tiles* with a bounded number of blocks. A run of one tile is kept whole. Of a larger run, a *sketch*
is kept and stored: each tile is cut into equal *grains*, of which it has the lowest, the highest and the last level.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times, distinct, stable_order
from cudaprof.trace.filter import Span
from cudaprof.trace.memory import HEAP_KEY_SQL, BlockKind
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import ALLOCATIONS
from cudaprof.trace.stretches import cut_into_stretches
from cudaprof.trace.trace import Trace

BLOCKS_IN_TILE = 250_000
GRAINS = 1024
_STORED_AS = "memory-levels"
# Tensors lie within other blocks, so the two are summed up apart.
_BLOCKS = f"""(
    SELECT *, {HEAP_KEY_SQL} AS heap, kind = '{BlockKind.TENSOR}' AS counts_tensors FROM {ALLOCATIONS.name}
    WHERE kind NOT IN ('{BlockKind.PINNED}', '{BlockKind.POOL_RESERVE}') AND bytes IS NOT NULL
          AND coalesce(end_ns >= start_ns, true))"""


@dataclass(frozen=True)
class Owner:
    """Whose memory some levels are. `heap` is a `Heap.key`."""

    heap: int
    process: int
    pid: int | None
    device: int | None
    counts_tensors: bool


@dataclass(frozen=True, eq=False)
class Levels:
    """The allocated bytes from each of these rising times on."""

    times_ns: Times
    bytes: Integers

    @classmethod
    def joined(cls, parts: Sequence["Levels"]) -> "Levels":
        return cls(np.concatenate([part.times_ns for part in parts]), np.concatenate([part.bytes for part in parts]))

    def __getitem__(self, chosen: slice | Times) -> "Levels":
        return Levels(self.times_ns[chosen], self.bytes[chosen])

    def count_before(self, time_ns: int) -> int:
        return int(np.searchsorted(self.times_ns, time_ns))

    def within(self, span: Span) -> "Levels":
        """Returns the levels that hold in the span. None of them begins before it."""
        kept = self[max(self.count_before(span.start_ns + 1) - 1, 0) : self.count_before(span.end_ns)]
        return replace(kept, times_ns=np.maximum(kept.times_ns, span.start_ns))


def tiles_of(trace: Trace) -> list[Span]:
    return cut_into_stretches(trace.whole, (ALLOCATIONS.name,), BLOCKS_IN_TILE)


@remembered
def sketched_levels(trace: Trace, progress: Progress) -> dict[Owner, Levels]:
    """Returns the levels of each process on each device: of its tensors, or else of all that it took from CUDA."""
    tiles = tiles_of(trace)
    is_large = len(tiles) > 1
    if is_large and (stored := trace.store.read(_STORED_AS)):
        with suppress(ValueError, msgspec.MsgspecError):  # What cannot be understood is made anew.
            return _unpacked(stored)
    parts = {owner: [opening] for owner, opening in _openings(trace, progress)}
    for number, tile in enumerate(tiles):
        progress.report("Reading the allocations", number / len(tiles))
        opening_bytes = {owner: int(so_far[-1].bytes[-1]) for owner, so_far in parts.items()}
        for owner, levels in _read_tile(trace, tile, opening_bytes, progress):
            parts[owner].append(_sketch(levels) if is_large else levels)
    sketches = {owner: Levels.joined(its_parts) for owner, its_parts in parts.items()}
    if is_large:
        trace.store.write(_STORED_AS, _packed(sketches))
    return sketches


def takes_long_to_sketch(trace: Trace) -> bool:
    return len(tiles_of(trace)) > 1 and not trace.whole.store.read(_STORED_AS)


def exact_within(trace: Trace, tiles: Sequence[Span], progress: Progress) -> dict[Owner, Levels]:
    """Returns the sketched levels, with every change within these tiles."""
    refined = dict(sketched_levels(trace, progress))
    for tile in tiles:
        earlier = {owner: levels[: max(levels.count_before(tile.start_ns), 1)] for owner, levels in refined.items()}
        opening_bytes = {owner: int(levels.bytes[-1]) for owner, levels in earlier.items()}
        for owner, exact in _read_tile(trace, tile, opening_bytes, progress):
            later = refined[owner][refined[owner].count_before(tile.end_ns) :]
            refined[owner] = Levels.joined([earlier[owner], exact, later])
    return refined


def _openings(trace: Trace, progress: Progress) -> Iterator[tuple[Owner, Levels]]:
    """Yields each owner with one level: what it had just before its first change."""
    sql = f"""
        SELECT heap, process, pid, device, counts_tensors, coalesce(least(min(start_ns), min(end_ns)) - 1, 0) AS at_ns,
               coalesce(sum(bytes) FILTER (start_ns IS NULL), 0)::BIGINT AS held
        FROM {_BLOCKS} JOIN processes USING (process) GROUP BY heap, process, pid, device, counts_tensors
        QUALIFY counts_tensors = bool_or(counts_tensors) OVER (PARTITION BY heap) ORDER BY heap"""
    for row in trace.query(sql, progress).to_pylist():
        opening = Levels(np.array([row.pop("at_ns")]), np.array([row.pop("held")]))
        yield Owner(**row), opening


def _read_tile(
    trace: Trace, tile: Span, opening_bytes: dict[Owner, int], progress: Progress
) -> Iterator[tuple[Owner, Levels]]:
    """Yields the exact levels of each owner whose memory changes within the tile."""
    within = f"BETWEEN {tile.start_ns} AND {tile.end_ns - 1}"
    sql = f"""SELECT heap, counts_tensors, start_ns, bytes FROM {_BLOCKS} WHERE start_ns {within} UNION ALL
              SELECT heap, counts_tensors, end_ns, -bytes FROM {_BLOCKS} WHERE end_ns {within}"""
    heaps, counts_tensors, times_ns, changes = map(np.asarray, trace.query(sql, progress).columns)
    for owner, opening in opening_bytes.items():
        rows = np.flatnonzero((heaps == owner.heap) & (counts_tensors == owner.counts_tensors))
        if len(rows):
            rows = rows[stable_order(times_ns[rows])]
            levels = Levels(times_ns[rows], opening + np.cumsum(changes[rows]))
            # Of the changes at one time, only the outcome ever holds.
            yield owner, levels[np.append(np.flatnonzero(np.diff(levels.times_ns)), len(rows) - 1)]


def _sketch(levels: Levels) -> Levels:
    times_ns = levels.times_ns
    grain_ns = (times_ns[-1] - times_ns[0]) // GRAINS + 1
    bounds = distinct(np.searchsorted(times_ns, times_ns[0] + grain_ns * np.arange(GRAINS + 1)))
    kept = []
    for first, after in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
        in_grain = levels.bytes[first:after]
        kept += [first + int(in_grain.argmin()), first + int(in_grain.argmax()), after - 1]
    return levels[distinct(np.array(kept))]


def _packed(sketches: dict[Owner, Levels]) -> bytes:
    rows = [(owner, levels.times_ns.tobytes(), levels.bytes.tobytes()) for owner, levels in sketches.items()]
    return msgspec.msgpack.encode(rows)


def _unpacked(stored: bytes) -> dict[Owner, Levels]:
    rows = msgspec.msgpack.decode(stored, type=list[tuple[Owner, bytes, bytes]])
    return {owner: Levels(*(np.frombuffer(array, np.int64) for array in arrays)) for owner, *arrays in rows}
