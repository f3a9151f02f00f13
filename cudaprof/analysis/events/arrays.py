"""Events in memory, at about 13 bytes each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.trace.arrays import Integers, Times, narrowest


@dataclass(frozen=True, eq=False)
class Events:
    """Events in the order of their starts. Each array has an entry per event, and times are in nanoseconds.

    A *key* is an index into a table, held elsewhere, that describes the event, such as a table of names.
    """

    starts: Times
    durations: Integers
    keys: Integers

    def __len__(self) -> int:
        return len(self.starts)

    def span(self, index: int) -> tuple[int, int]:
        """Returns the start and the end of one event."""
        start_ns = int(self.starts[index])
        return start_ns, start_ns + int(self.durations[index])

    def first_from(self, time_ns: int) -> int:
        """Returns the index of the first event that starts at this time or later."""
        return int(self.starts.searchsorted(time_ns))


class Filling:
    """An array of known length that is filled batch by batch, and widens if a value needs that."""

    def __init__(self, length: int, kind: type[np.signedinteger[Any]] = np.int32) -> None:
        self.values: NDArray[Any] = np.empty(length, kind)
        self.filled = 0

    def add(self, values: NDArray[Any]) -> None:
        while not self._can_hold(values):
            self.values = self.values.astype(f"int{16 * self.values.itemsize}")
        self.values[self.filled : self.filled + len(values)] = values
        self.filled += len(values)

    def _can_hold(self, values: NDArray[Any]) -> bool:
        if self.values.dtype == np.int64 or not len(values):
            return True
        limits = np.iinfo(self.values.dtype)
        return bool(limits.min <= values.min() and values.max() <= limits.max)


def keys_in(known: pa.Array, ids: pa.Array) -> Integers:
    """Returns the index in `known` of each of `ids`."""
    return np.asarray(pc.index_in(ids, known))


def numbered(values: pa.ChunkedArray) -> tuple[Integers, Integers]:
    """Returns the distinct values in rising order, and the index among those of each value. None may be null."""
    encoded = values.combine_chunks().dictionary_encode()
    distinct = encoded.dictionary.to_numpy()
    order = np.argsort(distinct)
    ranks = np.argsort(order).astype(narrowest(len(order)))
    return distinct[order], ranks.take(encoded.indices.to_numpy())


def narrowed(durations_ns: Integers) -> Integers:
    """Returns the durations in 32 bits if all fit."""
    filling = Filling(len(durations_ns))
    filling.add(durations_ns)
    return filling.values
