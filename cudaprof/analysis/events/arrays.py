"""Events in memory, at about 13 bytes each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cudaprof.trace.arrays import Integers, Times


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


class Filling:
    """An array of known length that is filled batch by batch, and widens to 64 bits if a value needs that."""

    def __init__(self, length: int, kind: type[np.signedinteger[Any]] = np.int32) -> None:
        self.values: NDArray[Any] = np.empty(length, kind)
        self.filled = 0

    def add(self, values: NDArray[Any]) -> None:
        if not self._can_hold(values):
            self.values = self.values.astype(np.int64)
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
