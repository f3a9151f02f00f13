import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from cudaprof.readers.memory.pairing import blocks_of
from cudaprof.trace.writer import choices

KINDS = ("device", "tensor")
COLUMNS = ("start_ns", "end_ns", "kind", "address", "bytes", "stack_id", "free_stack_id")


def paired_one_by_one(events):
    """Each event's stack is its time."""
    live = {}
    for time, kind, address, size in events:
        place = (KINDS[kind], address)
        if place in live:
            start, live_size = live.pop(place)
            yield start, time, *place, live_size, start, time if size < 0 else None
        elif size < 0:
            yield None, time, *place, -size, None, time
        if size > 0:
            live[place] = (time, size)
    for place, (start, size) in live.items():
        yield start, None, *place, size, start, None


@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_any_events_are_paired_as_one_by_one_however_they_are_batched(batch_size):
    choose = random.Random(batch_size).choice
    events = [(time, choose([0, 1]), choose(range(20)), choose([-8, -4, 4, 8])) for time in range(200)]
    batches = []
    for first in range(0, len(events), batch_size):
        times, kinds, addresses, sizes = np.array(events[first : first + batch_size]).T
        columns = {"time_ns": times, "address": addresses, "bytes": sizes, "stack_id": times}
        batches.append(columns | {"kind": choices(kinds, KINDS)})
    blocks = [block for batch in blocks_of(batches) for block in pa.table(batch).to_pylist()]
    assert Counter(tuple(map(block.get, COLUMNS)) for block in blocks) == Counter(paired_one_by_one(events))
