"""Finds the operator of PyTorch within which each API call was made."""

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.rows import outermost
from cudaprof.analysis.ranges.tree import DEEPEST
from cudaprof.trace.arrays import groups

_NO_OPERATOR = -1


def enclosing_operators(calls: pa.Table, operators: pa.Table) -> pa.Array:
    """Returns for each call the `name` of the innermost operator that encloses it on its thread, or null."""
    call_starts = calls["start_ns"].to_numpy()
    call_ends = calls["end_ns"].to_numpy()
    starts = operators["start_ns"].to_numpy()
    ends = operators["end_ns"].to_numpy()
    calls_by_thread = dict(groups(calls["thread"].to_numpy()))

    # For each call, the row of its operator.
    innermost = np.full(len(calls), _NO_OPERATOR)
    for thread, thread_operators in groups(operators["thread"].to_numpy()):
        thread_calls = calls_by_thread.get(thread)
        if thread_calls is None:
            continue
        # Each round peels off the outermost layer of operators, so the last operator to hold a call is the innermost.
        remaining = thread_operators[np.lexsort((-ends[thread_operators], starts[thread_operators]))]
        for _ in range(DEEPEST):
            if not len(remaining):
                break
            is_outermost = outermost(starts[remaining], ends[remaining])
            layer = remaining[is_outermost]
            remaining = remaining[~is_outermost]
            # Only the operator of this layer that began last before a call can hold it.
            last_begun = np.searchsorted(starts[layer], call_starts[thread_calls], "right") - 1
            candidates = layer[np.maximum(last_begun, 0)]
            holds = (starts[candidates] <= call_starts[thread_calls]) & (call_ends[thread_calls] <= ends[candidates])
            innermost[thread_calls[holds]] = candidates[holds]
    return operators["name"].take(pa.array(innermost, mask=innermost == _NO_OPERATOR)).combine_chunks()
