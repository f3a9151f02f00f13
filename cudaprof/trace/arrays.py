"""Sorting and grouping of arrays with millions of entries, in little time and memory."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Indices = NDArray[np.int32]
Times = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Work on long arrays goes in pieces of this size, which keeps temporaries small.
PIECE = 1 << 20
_CACHED = 1 << 15


_counting: WeakValueDictionary[str, Indices] = WeakValueDictionary()


def pieces(length: int, size: int = PIECE) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def every(length: int) -> Indices:
    """0, 1, 2 and so on, read-only. All that are in use share their memory."""
    longest = _counting.get("longest")
    if longest is None or len(longest) < length:
        longest = _counting["longest"] = np.arange(length, dtype=np.int32)
        longest.flags.writeable = False
    return longest[:length]


def is_sorted(values: NDArray[Any]) -> bool:
    return bool(np.all(values[1:] >= values[:-1]))


def stable_order(values: NDArray[Any]) -> Indices:
    """A stable `argsort`. Sorting each value with its position packed in behind it is several times quicker."""
    if is_sorted(values):
        return np.arange(len(values), dtype=np.int32)
    bits = len(values).bit_length()
    if values.dtype.kind == "f" or (int(values.max()) - int(least := values.min())).bit_length() + bits > 63:
        return np.argsort(values, kind="stable").astype(np.int32)
    packed = np.empty(len(values), np.int64)
    for part in pieces(len(values)):
        packed[part] = (values[part].astype(np.int64) - int(least)) << bits | np.arange(part.start, part.stop)
    packed.sort()
    packed &= (1 << bits) - 1
    return packed.astype(np.int32)


def distinct(values: Times) -> Times:
    """`np.unique`, which would hold every other thread up while it hashes."""
    ordered = np.sort(values, axis=None)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])


def gather(values: NDArray[Any], at: Integers) -> NDArray[Any]:
    """`values[at]`, without the 64-bit copy that NumPy makes of all of `at`."""
    result = np.empty(len(at), values.dtype)
    for part in pieces(len(at)):
        result[part] = values[at[part]]
    return result


def count_below(values: Integers, keys: Integers) -> Integers:
    """`searchsorted` for rising keys. Taking each step for all keys at once lets their cache misses overlap."""
    keys = keys.astype(values.dtype, copy=False)  # Or NumPy would convert all of `values`.
    first, after = np.searchsorted(values, keys[[0, -1]]).tolist()
    if (left := after - first) < _CACHED:
        return np.asarray(first + np.searchsorted(values[first:after], keys))
    counts = np.full(len(keys), first)
    while left > 1:
        half = left // 2
        counts += half * (values[half - 1 :].take(counts) < keys)
        left -= half
    return np.asarray(counts + (values[counts] < keys))


def groups(keys: Integers) -> Iterator[tuple[int, Indices]]:
    """Each distinct key, rising, with the positions that have it."""
    if not len(keys):
        return
    order = stable_order(keys)
    ordered = gather(keys, order)
    for members in np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1):
        yield int(keys[members[0]]), members


def narrowest(largest: int) -> type[np.signedinteger[Any]]:
    return next(kind for kind in (np.int8, np.int16, np.int32, np.int64) if largest <= np.iinfo(kind).max)
