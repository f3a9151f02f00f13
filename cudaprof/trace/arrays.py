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
PIECE = 1 << 18
# This many values fit into the processor's cache.
CACHED = 1 << 15
# The bits of an int64 without its sign.
_PACKED_BITS = 63
_FEW_KEYS = 4

# Has one entry, the longest array that `every` has made. The entry vanishes once no slice of the array is in use.
_shared_range: WeakValueDictionary[str, Indices] = WeakValueDictionary()


def pieces(length: int, size: int = PIECE) -> Iterator[slice]:
    """Yields the slices that cut an array of this length into pieces."""
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def every(length: int) -> Indices:
    """Returns the indices 0, 1, 2 and so on, read-only. All results that are in use share their memory."""
    longest = _shared_range.get("longest")
    if longest is None or len(longest) < length:
        longest = np.arange(length, dtype=np.int32)
        longest.flags.writeable = False
        _shared_range["longest"] = longest
    return longest[:length]


def is_sorted(values: NDArray[Any]) -> bool:
    return bool(np.all(values[1:] >= values[:-1]))


def stable_order(values: NDArray[Any], descending: bool = False) -> Indices:
    """Does a stable `argsort`. Equal values keep their order in either direction."""
    if is_sorted(values[::-1] if descending else values):
        return np.arange(len(values), dtype=np.int32)
    if values.dtype.kind == "f":
        return np.argsort(-values if descending else values, kind="stable").astype(np.int32)

    if descending and is_sorted(values):
        # Start times are too wide to pack, and would take more memory to sort than their ranks.
        values = _ranks_of_rising(values)

    least = int(values.min())
    most = int(values.max())
    position_bits = len(values).bit_length()
    if (most - least).bit_length() + position_bits > _PACKED_BITS:
        # Negating the lowest integer would overflow, and flipping its bits does not.
        return np.argsort(~values if descending else values, kind="stable").astype(np.int32)

    # Sorting each value with its position packed in behind it is several times quicker than `argsort`.
    packed = values.astype(np.int64)
    if descending:
        np.subtract(most, packed, out=packed)
    else:
        packed -= least
    packed <<= position_bits
    for part in pieces(len(values)):
        packed[part] |= np.arange(part.start, part.stop)
    packed.sort()
    packed &= (1 << position_bits) - 1
    return _halved_in_place(packed)


def _halved_in_place(values: Times) -> Indices:
    """Does what `astype(np.int32)` does, in the memory of `values`. Nothing else may refer to that array."""
    count = len(values)
    for part in pieces(count):
        values.view(np.int32)[part] = values[part].astype(np.int32)
    values.resize((count + 1) // 2, refcheck=False)
    return values.view(np.int32)[:count]


def _ranks_of_rising(values: NDArray[Any]) -> Indices:
    """Numbers rising values from 0, and gives equal values the same number."""
    ranks = np.zeros(len(values), np.int32)
    np.not_equal(values[1:], values[:-1], out=ranks[1:])
    return np.cumsum(ranks, out=ranks)


def distinct(values: Times) -> Times:
    """Returns the distinct values in rising order. `np.unique` would hold every other thread up while it hashes."""
    ordered = np.sort(values, axis=None)
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return np.asarray(ordered[is_new])


def gather(values: NDArray[Any], at: Integers) -> NDArray[Any]:
    """Returns `values[at]`, without the 64-bit copy that NumPy makes of all of `at`."""
    result = np.empty(len(at), values.dtype)
    for part in pieces(len(at)):
        result[part] = values[at[part]]
    return result


def marked(mask: Mask) -> Indices:
    """Returns the indices at which the mask is true, without the 64-bit array that `np.flatnonzero` makes of all."""
    indices = np.empty(np.count_nonzero(mask), np.int32)
    filled = 0
    for part in pieces(len(mask)):
        in_part = np.flatnonzero(mask[part]) + part.start
        indices[filled : filled + len(in_part)] = in_part
        filled += len(in_part)
    return indices


def count_below(values: Integers, keys: Integers) -> Integers:
    """Does what `np.searchsorted` does, for rising keys.

    It takes each step of the binary search for all keys at once, which lets their cache misses overlap.
    """
    keys = keys.astype(values.dtype, copy=False)  # Otherwise NumPy would convert all of `values`.
    first, after = np.searchsorted(values, keys[[0, -1]]).tolist()
    remaining = after - first
    if remaining < CACHED:  # With few cache misses, NumPy's own search will do.
        return np.asarray(first + np.searchsorted(values[first:after], keys))

    # The answer for `keys[i]` always lies between `counts[i]` and `counts[i] + remaining`.
    counts = np.full(len(keys), first)
    while remaining > 1:
        half = remaining // 2
        is_in_upper_half = values[half - 1 :].take(counts) < keys
        counts += half * is_in_upper_half  # Adds `half` where it is true, and else 0.
        remaining -= half
    return np.asarray(counts + (values[counts] < keys))


def search_nearby(values: Integers, keys: Integers) -> Integers:
    """Does what `np.searchsorted` does, and sooner if the keys fall into a small part of the values."""
    if not len(keys):
        return np.zeros(0, np.int64)
    first, after = np.searchsorted(values, np.array([keys.min(), keys.max()], values.dtype)).tolist()
    return np.asarray(first + np.searchsorted(values[first:after], keys))


def groups(keys: Integers) -> Iterator[tuple[int, Indices]]:
    """Yields each distinct key, in rising order, with the positions that have it."""
    if not len(keys):
        return
    least = int(keys.min())
    most = int(keys.max())
    if most - least < _FEW_KEYS:  # A pass for each then takes less time and memory than sorting.
        for key in range(least, most + 1):
            if len(members := marked(keys == key)):
                yield key, members
        return
    order = stable_order(keys)
    ordered = gather(keys, order)
    group_starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    for members in np.split(order, group_starts):
        yield int(keys[members[0]]), members


def narrowest(largest: int) -> type[np.signedinteger[Any]]:
    """Returns the smallest signed type that can hold this number."""
    for kind in (np.int8, np.int16, np.int32):
        if largest <= np.iinfo(kind).max:
            return kind
    return np.int64
