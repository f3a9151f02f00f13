"""One colour for each kernel, in every view and session."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.results.table import Table

Argb = NDArray[np.uint32]
OPAQUE = 0xFF000000

# The first eight are from M. A. Petroff, "Accessible Color Sequences for Data Visualization" (2021); tints follow.
KERNEL_COLOURS = (
    0x3F90DA,
    0xFFA90E,
    0xBD1F01,
    0x832DB6,
    0x92DADD,
    0xE76300,
    0xA96B59,
    0xB9AC70,
    0x1F5C94,
    0xFFD68A,
    0xE8897A,
    0xC294E0,
    0x2F9EA3,
    0x8F6A00,
)
RANGE_COLOURS = (0xB5D3B0, 0xD9CBE8, 0xF0DDB0, 0xB7D5E8, 0xEBC4C4, 0xCFD8A8)
TRANSFER_COLOURS = dict.fromkeys(TRANSFER_NAMES, 0x94A4A2) | {
    "memcpy HtoD": 0x717581,
    "memcpy DtoH": 0xA9ADB8,
    "memset": 0x55605E,
}

# The parts of a split of the elapsed time.
KERNELS = 0x4F9A6B
COPIES = 0x80848F
IDLE = 0xC4C7CC

# The two sides of a comparison, and its verdicts.
BASE = 0xA5A9B2
NEW = 0x3F90DA
FASTER = 0x2E9459
SLOWER = 0xD5482F
VERDICTS = {"faster": FASTER, "slower": SLOWER}

# What the timeline and the plots of calls show besides GPU work.
CPU_TIME = 0xC9B8A8
CALL = 0x9DB2C6
WAITING_CALL = 0xD6B06A
BUSY = 0x4F9A6B
LOST = 0xD5482F

# The sorts of frame in a stack. Only the user's own code has a strong colour.
OWN_CODE = 0x2A6FB8
LIBRARY = 0xC9CCD2
MODULE = 0xB5D3B0
OPERATOR = 0xD9CBE8
BACKWARD = 0xF2B36B

# At most this many names, the most time first, are assigned a colour. Other kernels get one by their name alone.
_MOST_ASSIGNED = 64


def colour_key(name: str) -> str:
    """Returns the key under which a name's colour is stored. The name itself may have thousands of characters."""
    return f"{zlib.crc32(name.encode()):08x}"


@dataclass(frozen=True)
class Colours:
    """The colours that were assigned or chosen, as 0xRRGGBB by `colour_key`."""

    by_key: Mapping[str, int] = field(default_factory=dict)

    def of(self, name: str) -> int:
        key = colour_key(name)
        if key in self.by_key:
            return self.by_key[key]
        if name in TRANSFER_COLOURS:
            return TRANSFER_COLOURS[name]
        return KERNEL_COLOURS[int(key, 16) % len(KERNEL_COLOURS)]

    def table(self, names: Iterable[str]) -> Argb:
        """Returns the colour of each name, as opaque pixels."""
        return np.array([OPAQUE | self.of(name) for name in names], np.uint32)


def assign(totals: Table, known: Mapping[str, int]) -> dict[str, int]:
    """Returns the colours of a session's main kernels, by `colour_key`.

    A kernel keeps its `known` colour. Any other kernel gets the colour whose kernels have the least time so far.
    """
    main_rows = totals.take(totals.rows()[:_MOST_ASSIGNED]).to_pylist()
    # The extra nanosecond spreads kernels without times over the colours, too.
    times_ns = {colour_key(row["name"]): (row["total_ns"] or 0) + 1 for row in main_rows if row["kind"] == "kernel"}

    assigned = {key: known[key] for key in times_ns if key in known}
    covered_ns = dict.fromkeys(KERNEL_COLOURS, 0)
    for key, colour in assigned.items():
        if colour in covered_ns:
            covered_ns[colour] += times_ns[key]

    for key, time_ns in times_ns.items():
        if key not in assigned:
            least_used = min(covered_ns, key=lambda colour: covered_ns[colour])
            assigned[key] = least_used
            covered_ns[least_used] += time_ns
    return assigned
