"""Reads the allocations into *heaps*. A heap is what one process holds on one device, or pinned on the host."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.memory.blocks import NO_STACK_NUMBER, Blocks
from cudaprof.analysis.memory.curve import ALL_TIME, NEVER
from cudaprof.system.progress import Progress
from cudaprof.system.threads import one_ahead
from cudaprof.trace.allocators import return_free_memory
from cudaprof.trace.arrays import groups
from cudaprof.trace.filter import Span
from cudaprof.trace.memory import HEAP_KEY_SQL, Allocator, BlockKind
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import let_go_of_bulk, remembered
from cudaprof.trace.trace import Trace

_BULKY_BLOCKS = 2_000_000


class _Layer(IntEnum):
    """Tensors lie within segments, and a pool's blocks within its reserve. So each layer is summed up apart."""

    TENSORS = 0
    SEGMENTS = 1
    POOL_BLOCKS = 2
    POOL_RESERVE = 3
    OTHERS = 4


_LAYER_SQL = f"""CASE WHEN kind = '{BlockKind.TENSOR}' THEN {_Layer.TENSORS}
                      WHEN kind = '{BlockKind.POOL}' THEN {_Layer.POOL_BLOCKS}
                      WHEN kind = '{BlockKind.POOL_RESERVE}' THEN {_Layer.POOL_RESERVE}
                      WHEN allocator = '{Allocator.PYTORCH}' THEN {_Layer.SEGMENTS} ELSE {_Layer.OTHERS} END"""
_PART_SQL = f"{HEAP_KEY_SQL} * {len(_Layer)} + {_LAYER_SQL}"


@dataclass(frozen=True, eq=False)
class Heap:
    """What one process holds on one device, or pinned on the host.

    If it `counts_tensors`, `allocated` has PyTorch's tensors, `reserved` the segments that they lie in, and `direct`
    what the process took from CUDA beside those. Otherwise `allocated` has all that it took from CUDA.
    """

    key: int
    process: int
    pid: int | None
    rank: int | None
    device: int | None
    is_pinned: bool
    counts_tensors: bool
    # The caching allocators whose segments stand in `allocated`, since their tensors are not known.
    pools: tuple[str, ...]
    allocated: Blocks
    # None if the source tells of no memory that is held beyond what is allocated.
    reserved: Blocks | None
    direct: Blocks
    # The start that is given to blocks which were allocated before the source began.
    before_ns: int
    stacks: Stacks
    # The id of each stack, by the number that blocks have for it.
    stack_ids: Sequence[int | None]

    @property
    def held(self) -> Blocks:
        """What the process has taken from the device for its `allocated` blocks."""
        return self.allocated if self.reserved is None else self.reserved

    @property
    def title(self) -> str:
        """Names the heap, as in "device 0 of process 4711 (rank 1)"."""
        where = "the device" if self.device is None else f"device {self.device}"
        if self.is_pinned:
            where = "pinned memory"
        if self.pid is not None:
            where += f" of process {self.pid}"
        if self.rank is not None:
            where += f" (rank {self.rank})"
        return where

    @property
    def pool_note(self) -> str:
        """Tells the user if blocks are a caching allocator's pool, and is empty otherwise."""
        if not self.pools:
            return ""
        return (
            f"This counts the pool of {' and '.join(self.pools)}, and not the arrays in it. A line is where the pool "
            "grew, and part of the pool may be free."
        )

    def peak(self, span: Span | None) -> tuple[int, int]:
        """Returns the first time in the span at which most is allocated, and how much that is."""
        time_ns, peak_bytes = self.allocated.curve.peak(span) if span else self._whole_peak
        return self._moment(time_ns, span), peak_bytes

    def reserved_peak(self, span: Span | None) -> tuple[int, int]:
        """Returns the same for what is `held`."""
        if self.reserved is None:
            return self.peak(span)
        time_ns, peak_bytes = self.reserved.curve.peak(span or ALL_TIME)
        return self._moment(time_ns, span), peak_bytes

    def _moment(self, time_ns: int, span: Span | None) -> int:
        """Moves a time from before the source began to its beginning, as far as the span allows."""
        return min(max(time_ns, self.before_ns), (span or ALL_TIME).end_ns - 1)

    @cached_property
    def _whole_peak(self) -> tuple[int, int]:
        return self.allocated.curve.peak(ALL_TIME)


def heaps_of(trace: Trace, progress: Progress) -> list[Heap]:
    """Returns the heaps of the filter's process and device. They have all their blocks, whatever its time span."""
    if Need.MEMORY not in trace.offers:
        return []
    wanted = trace.filter
    heaps = _load(trace.whole, progress)
    return [heap for heap in heaps if wanted.pid in (None, heap.pid) and wanted.device in (None, heap.device)]


def make_room_for(block_count: int) -> None:
    """Call this before holding blocks in memory. If they are many, GPU work that was kept for later use is freed."""
    if block_count >= _BULKY_BLOCKS:
        let_go_of_bulk()
        return_free_memory()


def fullest(heaps: Sequence[Heap], span: Span | None) -> Heap:
    """Returns the heap with the highest peak in the span. Pinned memory counts only if there is no other."""
    return max(heaps, key=lambda heap: (not heap.is_pinned, heap.peak(span)[1]))


@remembered
def _load(trace: Trace, progress: Progress) -> list[Heap]:
    progress.report("Reading the allocations")
    parts = trace.query(_parts_sql(), progress).to_pylist()
    make_room_for(sum(part["blocks"] for part in parts))
    before_ns = min((part["first_ns"] - 1 for part in parts if part["first_ns"] is not None), default=0)
    stack_ids = trace.query("SELECT stack_id FROM stacks ORDER BY stack_id", progress)["stack_id"].combine_chunks()
    blocks = _read_blocks(trace, {part["part"]: part["blocks"] for part in parts}, before_ns, stack_ids, progress)

    parts_of_heap = defaultdict(list)
    for part in parts:
        parts_of_heap[part["part"] // len(_Layer)].append(part)
    shared = {"before_ns": before_ns, "stacks": stacks_of(trace, progress), "stack_ids": [None, *stack_ids.to_pylist()]}
    return [_heap(key, its_parts, blocks, shared) for key, its_parts in parts_of_heap.items()]


def _parts_sql() -> str:
    """Returns SQL with a row for each *part*, which is one layer of one heap. A heap may have only a failure."""
    return f"""
        WITH counted AS (
            SELECT process, device, kind, allocator, count(*) AS blocks, least(min(start_ns), min(end_ns)) AS first_ns
            FROM allocations WHERE bytes IS NOT NULL GROUP BY ALL
            UNION ALL BY NAME
            SELECT DISTINCT process, device, kind, 0 AS blocks FROM allocation_failures)
        SELECT {_PART_SQL} AS part, process, pid, rank, min(device) AS device, sum(blocks)::BIGINT AS blocks,
               bool_or(kind = '{BlockKind.PINNED}') AS is_pinned, min(first_ns) AS first_ns,
               list(allocator) FILTER (allocator IS NOT NULL) AS allocators
        FROM counted JOIN processes USING (process) GROUP BY ALL ORDER BY part"""


def _read_blocks(
    trace: Trace, counts: Mapping[int, int], before_ns: int, stack_ids: pa.Array, progress: Progress
) -> dict[int, Blocks]:
    """Returns the blocks of each part, from one pass over the table."""
    blocks = {part: Blocks.unfilled(count) for part, count in counts.items()}
    filled = dict.fromkeys(counts, 0)
    sql = f"""SELECT {_PART_SQL} AS part, coalesce(start_ns, {before_ns}) AS start_ns, stack_id, bytes,
                     greatest(coalesce(end_ns, {NEVER}), start_ns) AS end_ns
              FROM allocations WHERE bytes IS NOT NULL"""
    for batch in one_ahead(trace.batches(sql, progress)):
        numbers = pc.add(pc.index_in(batch["stack_id"], stack_ids), 1).fill_null(NO_STACK_NUMBER)
        columns = [np.asarray(column) for column in (batch["start_ns"], batch["end_ns"], batch["bytes"], numbers)]
        for part, rows in groups(np.asarray(batch["part"])):
            chosen = slice(None) if len(rows) == len(batch) else rows  # A slice spares a copy.
            for array, column in zip(blocks[part].arrays, columns, strict=True):
                array[filled[part] : filled[part] + len(rows)] = column[chosen]
            filled[part] += len(rows)
    return {part: blocks.pop(part).to_keep() for part in counts}


def _are_of_operators(blocks: Blocks, shared: Mapping[str, Any]) -> bool:
    """Tells whether PyTorch's operators allocated most of these blocks."""
    counts = blocks.count_by_stack(len(shared["stack_ids"]))
    sites = {number: shared["stacks"].site(shared["stack_ids"][number]) for number in np.flatnonzero(counts).tolist()}
    return bool(2 * sum(counts[number] for number, site in sites.items() if site.operator) > len(blocks))


def _heap(key: int, parts: list[dict[str, Any]], blocks: Mapping[int, Blocks], shared: Mapping[str, Any]) -> Heap:
    layers = {_Layer(part["part"] % len(_Layer)): blocks[part["part"]] for part in parts if part["blocks"]}

    def joined(*wanted: _Layer) -> Blocks:
        present = [layers[layer] for layer in wanted if layer in layers]
        return present[0] if len(present) == 1 else Blocks.joined(present).to_keep()

    if _Layer.TENSORS not in layers and _are_of_operators(joined(_Layer.POOL_BLOCKS), shared):
        # PyTorch's backend cudaMallocAsync takes each tensor from CUDA's own pool.
        layers[_Layer.TENSORS] = layers.pop(_Layer.POOL_BLOCKS)
        if _Layer.POOL_RESERVE in layers:
            layers[_Layer.SEGMENTS] = layers.pop(_Layer.POOL_RESERVE)
    counts_tensors = _Layer.TENSORS in layers
    if counts_tensors:
        pools = set()
        allocated = layers[_Layer.TENSORS]
        reserved = layers.get(_Layer.SEGMENTS)
        direct = joined(_Layer.POOL_BLOCKS, _Layer.OTHERS)
    else:
        pools = {name for part in parts for name in part["allocators"] or ()}
        allocated = joined(_Layer.SEGMENTS, _Layer.POOL_BLOCKS, _Layer.OTHERS)
        reserved = None
        if _Layer.POOL_RESERVE in layers:
            reserved = joined(_Layer.SEGMENTS, _Layer.POOL_RESERVE, _Layer.OTHERS)
        direct = joined()
    first = parts[0]
    is_pinned = bool(first["is_pinned"])
    return Heap(
        key=key,
        process=first["process"],
        pid=first["pid"],
        rank=first["rank"],
        device=None if is_pinned else first["device"],
        is_pinned=is_pinned,
        counts_tensors=counts_tensors,
        pools=tuple(sorted(pools)),
        allocated=allocated,
        reserved=reserved,
        direct=direct,
        **shared,
    )
