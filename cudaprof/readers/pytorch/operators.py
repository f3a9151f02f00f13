"""Finds the operator of PyTorch within which each API call was made."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.rows import outermost
from cudaprof.analysis.ranges.tree import DEEPEST
from cudaprof.trace.arrays import CACHED, groups, pieces

_NO_OPERATOR = -1
# The whole trace is in memory during the search, so its calls go in parts that add little to that.
# Each part scans all operators, which is why there are few.
_MOST_PARTS = 16


def enclosing_operators(calls: pa.Table, operators: pa.Table) -> pa.Array:
    """Returns for each call the `name` of the innermost operator that encloses it on its thread, or null."""
    names = []
    for part in pieces(len(calls), max(CACHED, len(calls) // _MOST_PARTS + 1)):
        some_calls = calls[part]
        begun = pc.less_equal(operators["start_ns"], pc.max(some_calls["start_ns"]))
        not_ended = pc.greater_equal(operators["end_ns"], pc.min(some_calls["end_ns"]))
        names.append(_innermost_names(some_calls, operators.filter(pc.and_(begun, not_ended))))
    return pa.concat_arrays(names)


def _innermost_names(calls: pa.Table, operators: pa.Table) -> pa.Array:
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
