"""Small steps in making the columns of `allocations` that several readers take."""

import re

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns
from cudaprof.trace.arrays import Times
from cudaprof.trace.writer import choices

# Nearly every tensor comes from one of these, so the operator that called it tells more.
ALLOCATING_OPERATOR = re.compile(r"aten::((new_)?empty\w*|resize_\w*)")


def with_constants(columns: Columns, **constants: str | int | None) -> Columns:
    """Adds columns that have the same text or number in every row."""
    row_count = len(next(iter(columns.values())))
    added = {}
    for key, value in constants.items():
        if isinstance(value, str):
            added[key] = choices(np.zeros(row_count, np.int8), [value])
        else:
            added[key] = pa.repeat(pa.scalar(value, pa.int64()), row_count)
    return columns | added


def strictly_rising(times_ns: Times) -> Times:
    """Puts each time at least 1 ns after the one before. A coarse clock would lose the order, and so the peak."""
    steps = np.arange(len(times_ns))
    return np.asarray(np.maximum.accumulate(times_ns - steps) + steps)
