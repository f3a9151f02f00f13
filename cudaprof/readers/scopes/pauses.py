"""Tells what a thread did in the pauses between its API calls, as a sampler would have seen it."""

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns
from cudaprof.readers.scopes.nesting import NONE, Scopes
from cudaprof.readers.scopes.stacks import ScopeStacks
from cudaprof.trace.arrays import Times, groups, stable_order
from cudaprof.trace.stacks import FrameKind
from cudaprof.trace.writer import ProcessWriter

LEAST_PAUSE_NS = 2_000_000
# A pause is cut into equal parts of about this length, each of which gets the stack at its middle.
_PART_NS = 250_000
_MOST_PARTS = 200


def store_host_samples(scopes: Scopes, stacks: ScopeStacks, calls: pa.Table, writer: ProcessWriter) -> None:
    """Stores the samples of each thread that has both API calls and Python frames."""
    is_python = scopes.of_kind(FrameKind.PYTHON)
    if not is_python.any():
        return
    starts = calls["start_ns"].to_numpy()
    ends = calls["end_ns"].to_numpy()
    for thread, rows in groups(calls["thread"].to_numpy()):
        if thread in scopes.by_thread and is_python[scopes.by_thread[thread]].any():
            writer.add("host_samples", _samples(scopes, stacks, thread, starts[rows], ends[rows]))


def _samples(scopes: Scopes, stacks: ScopeStacks, thread: int, call_starts: Times, call_ends: Times) -> Columns:
    """Returns the rows of `host_samples` for a thread that made these calls."""
    starts, ends = _cut_into_parts(*_pauses(call_starts, call_ends))
    middles = starts + (ends - starts) // 2
    threads = np.full(len(starts), thread)
    seen = scopes.innermost(threads, middles, middles)
    starts = starts[seen != NONE]
    ends = ends[seen != NONE]
    stack_ids = stacks.ids_of(seen[seen != NONE]).to_numpy()

    # Parts that follow each other with one stack are joined.
    is_first = np.ones(len(starts), bool)
    is_first[1:] = (starts[1:] != ends[:-1]) | (stack_ids[1:] != stack_ids[:-1])
    is_last = np.roll(is_first, -1)
    return {
        "thread": pa.repeat(thread, int(is_first.sum())),
        "start_ns": starts[is_first],
        "end_ns": ends[is_last],
        "stack_id": stack_ids[is_first],
    }


def _pauses(call_starts: Times, call_ends: Times) -> tuple[Times, Times]:
    """Returns the starts and the ends of the long pauses. A call may lie within another."""
    order = stable_order(call_starts)
    starts = np.maximum.accumulate(call_ends[order])[:-1]
    ends = call_starts[order][1:]
    is_long = ends - starts >= LEAST_PAUSE_NS
    return starts[is_long], ends[is_long]


def _cut_into_parts(starts: Times, ends: Times) -> tuple[Times, Times]:
    counts = np.minimum((ends - starts) // _PART_NS, _MOST_PARTS)
    pause_of_part = np.repeat(np.arange(len(starts)), counts)
    place_in_pause = np.arange(len(pause_of_part)) - (np.cumsum(counts) - counts)[pause_of_part]
    part_ns = ((ends - starts) // counts)[pause_of_part]
    part_starts = starts[pause_of_part] + place_in_pause * part_ns
    is_last = place_in_pause == counts[pause_of_part] - 1
    return part_starts, np.where(is_last, ends[pause_of_part], part_starts + part_ns)
