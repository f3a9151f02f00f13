"""New kernels of one process, as the parts of the live view take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cudaprof.trace.arrays import Integers, Times


@dataclass(frozen=True, eq=False)
class Kernels:
    """Kernels that agree in all but their times share a *shape*. `shapes` has indices into the last three fields."""

    starts_ns: Times
    ends_ns: Times
    shapes: Integers
    shape_ids: Sequence[int]
    # The names as they were recorded, which for C++ are mangled.
    symbols: Sequence[str]
    ordinals: Sequence[int]

    def __len__(self) -> int:
        return len(self.starts_ns)

    def starts_of(self, is_wanted: Sequence[bool]) -> Times:
        """Returns in rising order the starts of the kernels with the marked shapes."""
        return np.sort(self.starts_ns[np.array(is_wanted, bool)[self.shapes]])
