"""Makes blocks out of a running total, for sources that tell how much memory is held, but not in which blocks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns
from cudaprof.trace.arrays import Integers, Times


class _Layer(NamedTuple):
    """A part of the total, with the numbers of the readings at which it came and went."""

    first: int | None
    last: int | None
    bytes: int


def blocks_of_total(totals: Integers, initial_bytes: int, times_ns: Times, **of_readings: pa.Array) -> Columns:
    """Returns blocks without addresses whose sizes add up to each total. The latest are taken to be freed first.

    `initial_bytes` were held before the first reading. A block also gets the columns `of_readings` as they are at the
    reading that began it.
    """
    layers = _layers(np.maximum(totals, 0), max(initial_bytes, 0))
    firsts = pa.array([layer.first for layer in layers], pa.int64())
    lasts = pa.array([layer.last for layer in layers], pa.int64())
    return {
        "start_ns": pa.array(times_ns).take(firsts),
        "end_ns": pa.array(times_ns).take(lasts),
        "bytes": pa.array([layer.bytes for layer in layers], pa.int64()),
        **{key: values.take(firsts) for key, values in of_readings.items()},
    }


def _layers(totals: Integers, initial_bytes: int) -> list[_Layer]:
    changes = np.diff(totals, prepend=initial_bytes)
    readings = np.flatnonzero(changes)
    live = [_Layer(None, None, initial_bytes)] if initial_bytes else []
    ended = []
    for reading, change in zip(readings.tolist(), changes[readings].tolist(), strict=True):
        if change > 0:
            live.append(_Layer(reading, None, change))
        to_free = -change
        while to_free > 0:
            top = live.pop()
            ended.append(_Layer(top.first, reading, min(top.bytes, to_free)))
            if top.bytes > to_free:
                live.append(top._replace(bytes=top.bytes - to_free))
            to_free -= top.bytes
    return ended + live
