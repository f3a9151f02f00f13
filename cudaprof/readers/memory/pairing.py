"""Pairs allocations with their frees, and so makes the rows of the table `allocations`.

An *event* is an allocation or, if its `bytes` are negative, a free. It has a `time_ns`, an `address` and a `kind`,
which is a CHOICE, and may have any further column of `allocations`. Memory grows only with the blocks that are live.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, columns_of, joined_batch
from cudaprof.trace.arrays import Integers, stable_order
from cudaprof.trace.declaration import STACK, THREAD
from cudaprof.trace.memory import BlockKind
from cudaprof.trace.schema import FREE_STACK, FREE_THREAD

_KIND_BITS = len(BlockKind).bit_length()
_NONE = -1
# The events of these kinds have a handle in place of an address.
_KINDS_WITH_HANDLES = (BlockKind.MAPPED, BlockKind.ARRAY)
# Addresses are spread over this many buckets, by Fibonacci hashing.
_BUCKET_BITS = 23
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def blocks_of(batches: Iterable[Columns]) -> Iterator[Columns]:
    """Gives batches of blocks, for events in the order in which they happened. All batches must label kinds alike.

    A free without an allocation gives a block without a start.
    """
    live: list[pa.RecordBatch] = []
    for columns in batches:
        events = pa.record_batch(columns)
        events = events.filter(pc.and_(pc.not_equal(events["bytes"], 0), events["kind"].is_valid()))
        if not len(events):
            continue
        touched, live = _split_by_address(live, events)
        ended, still_live = _pair(joined_batch([*touched, events]))
        live.append(still_live)
        yield _without_handles(ended)
    for allocations in live:
        columns = columns_of(allocations)
        columns["start_ns"] = columns.pop("time_ns")
        yield _without_handles(columns)


def _without_handles(blocks: Columns) -> Columns:
    is_handle = pc.is_in(blocks["kind"], pa.array(_KINDS_WITH_HANDLES))
    return blocks | {"address": pc.if_else(is_handle, None, blocks["address"])}


def _split_by_address(
    live: list[pa.RecordBatch], events: pa.RecordBatch
) -> tuple[list[pa.RecordBatch], list[pa.RecordBatch]]:
    """Returns the allocations that may share an address with these events, and then the others. It empties `live`.

    Millions may be live, so a few false matches are a fair price for one look-up each.
    """
    has_event = np.zeros(1 << _BUCKET_BITS, bool)
    has_event[_buckets(events)] = True
    touched = []
    untouched = []
    while live:
        allocations = live.pop(0)
        is_touched = has_event[_buckets(allocations)]
        if is_touched.any():
            touched.append(allocations.filter(is_touched))
            allocations = allocations.filter(~is_touched)
        if len(allocations):
            untouched.append(allocations)
    return touched, untouched


def _buckets(events: pa.RecordBatch) -> Integers:
    addresses = np.asarray(events["address"].fill_null(0)).view(np.uint64)
    return np.asarray((addresses * _GOLDEN_RATIO) >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)


def _pair(events: pa.RecordBatch) -> tuple[Columns, pa.RecordBatch]:
    """Returns the blocks that end among these events, and the allocations that are left live.

    A block also ends when another takes its place, since its free must then have been lost.
    """
    is_free = np.asarray(pc.less(events["bytes"], 0))
    successors = _successors(events)
    is_ended = ~is_free & (successors != _NONE)
    is_lone_free = is_free.copy()
    is_lone_free[successors[is_ended]] = False

    firsts = np.flatnonzero(is_ended | is_lone_free)
    lacks_start = is_lone_free[firsts]
    lasts = np.where(lacks_start, firsts, successors[firsts])
    blocks = columns_of(events.take(firsts))
    first_times = blocks.pop("time_ns")
    blocks["start_ns"] = first_times
    # Threads take their times before they note their events, so a free may seem to precede its allocation.
    blocks["end_ns"] = pc.max_element_wise(first_times, events["time_ns"].take(lasts))
    blocks["bytes"] = pc.abs(blocks["bytes"])
    frees = pa.array(lasts, mask=~is_free[lasts])
    for of_event, of_free in ((STACK, FREE_STACK), (THREAD, FREE_THREAD)):
        if of_event.name in blocks:
            blocks[of_free.name] = events[of_event.name].take(frees)
    if lacks_start.any():
        for key in blocks.keys() & {"start_ns", THREAD.name, STACK.name}:
            blocks[key] = pc.if_else(lacks_start, None, blocks[key])
    return blocks, events.filter(~is_free & ~is_ended)


def _successors(events: pa.RecordBatch) -> Integers:
    """Returns for each event the position of the next with the same kind and address, or `_NONE`."""
    addresses = np.asarray(events["address"].dictionary_encode(null_encoding="encode").indices, np.int64)
    places = (addresses << _KIND_BITS) + np.asarray(events["kind"].indices)
    order = stable_order(places)
    is_same_place = places[order[1:]] == places[order[:-1]]
    successors = np.full(len(events), _NONE)
    successors[order[:-1][is_same_place]] = order[1:][is_same_place]
    return successors
