"""*Traits* are what launches of one name may differ in, such as the grid.

Each trait is held as one number, so that NumPy can compare a million launches at once.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.compare.noise import Floats
from cudaprof.results.units import Unit, show
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.schema import MEMORY_KINDS

UNKNOWN = -1
# The x, y and z of a grid or a block are packed into one number, in which y and z get this many bits each.
_EXTENT_BITS = 16
# A copy's two kinds of memory are packed as source * len(_MEMORIES) + target. The first kind stands for none.
_MEMORIES = ("", *MEMORY_KINDS)
_UNITS = {"registers": Unit.COUNT, "shared": Unit.BYTES, "size": Unit.BYTES}


@dataclass(frozen=True, eq=False)
class Variants:
    """A run's calls and times by *variant*: the calls that are alike in all but their times, as a shape in `Work`.

    Each array, also those in `traits`, has an entry for each variant.
    """

    # The index of the variant's name in `Totals.work`.
    name_indices: Integers
    traits: dict[str, Integers]
    calls: Floats
    ns: Floats

    def scaled(self, factor: float) -> "Variants":
        return replace(self, calls=factor * self.calls, ns=factor * self.ns)

    def plus(self, others: "Variants") -> "Variants":
        return replace(self, calls=self.calls + others.calls, ns=self.ns + others.ns)

    def copies_with(self, memory: str) -> Mask:
        """Marks the copies from or to this kind of memory."""
        codes = self.traits["memory"]
        source, target = np.divmod(codes, len(_MEMORIES))
        wanted = _MEMORIES.index(memory)
        return np.asarray((codes != UNKNOWN) & ((source == wanted) | (target == wanted)))

    @property
    def threads(self) -> Floats:
        """The number of threads of each kernel's launch, or 0."""
        return _volume(self.traits["grid"]) * _volume(self.traits["block"])


def traits_of(shapes: pa.RecordBatch) -> dict[str, Integers]:
    """Returns each trait as one number for each shape, or UNKNOWN. `trait_text` turns such a number into words."""

    def numbers(values: pa.Array) -> Integers:
        return np.asarray(values.cast(pa.int64()).fill_null(UNKNOWN))

    def extent(key: str) -> Integers:
        x, y, z = (numbers(shapes[f"{key}_{axis}"]) for axis in "xyz")
        packed = (x << 2 * _EXTENT_BITS) | (y << _EXTENT_BITS) | z
        return np.where((x < 0) | (y < 0) | (z < 0), UNKNOWN, packed)

    def memory(key: str) -> Integers:
        return np.asarray(pc.index_in(shapes[key].cast(pa.string()), pa.array(_MEMORIES)).fill_null(0), np.int64)

    shared = pc.coalesce(pc.add(shapes["static_shared_bytes"], shapes["dynamic_shared_bytes"]), shapes["shared_bytes"])
    memories = memory("source_memory") * len(_MEMORIES) + memory("target_memory")
    return {
        "grid": extent("grid"),
        "block": extent("block"),
        "registers": numbers(shapes["registers"]),
        "shared": numbers(shared),
        "memory": np.where(memories > 0, memories, UNKNOWN),
        "size": numbers(shapes["bytes"]),
    }


def trait_text(key: str, value: int) -> str:
    if key == "memory":
        return " to ".join(_MEMORIES[side] for side in divmod(value, len(_MEMORIES)) if side)
    if key in _UNITS:
        return show(value, _UNITS[key])
    return show(tuple(int(axis) for axis in _axes(np.array(value))), Unit.EXTENT)


def _axes(extents: Integers) -> tuple[Integers, Integers, Integers]:
    """Unpacks the x, y and z of grids or blocks."""
    largest = (1 << _EXTENT_BITS) - 1
    return extents >> 2 * _EXTENT_BITS, (extents >> _EXTENT_BITS) & largest, extents & largest


def _volume(extents: Integers) -> Floats:
    return np.where(extents == UNKNOWN, 0, np.prod(_axes(extents), axis=0, dtype=float))


def combination_numbers(*columns: Integers) -> Integers:
    """Numbers the distinct combinations of these columns from 0, and gives each entry's number."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        distinct, codes = np.unique(column, return_inverse=True)
        # Numbering them anew after each column keeps the product from overflowing.
        _, numbers = np.unique(numbers * len(distinct) + codes, return_inverse=True)
    return numbers
