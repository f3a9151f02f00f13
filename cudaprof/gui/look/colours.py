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
    *(0x3F90DA, 0xFFA90E, 0xBD1F01, 0x832DB6, 0x92DADD, 0xE76300, 0xA96B59, 0xB9AC70),
    *(0x1F5C94, 0xFFD68A, 0xE8897A, 0xC294E0, 0x2F9EA3, 0x8F6A00),
)
RANGE_COLOURS = (0xB5D3B0, 0xD9CBE8, 0xF0DDB0, 0xB7D5E8, 0xEBC4C4, 0xCFD8A8)
TRANSFER_COLOURS = dict.fromkeys(TRANSFER_NAMES, 0x94A4A2) | {
    "memcpy HtoD": 0x717581,
    "memcpy DtoH": 0xA9ADB8,
    "memset": 0x55605E,
}
KERNELS, COPIES, IDLE = 0x4F9A6B, 0x80848F, 0xC4C7CC
BASE, NEW, FASTER, SLOWER = 0xA5A9B2, 0x3F90DA, 0x2E9459, 0xD5482F
VERDICTS = {"faster": FASTER, "slower": SLOWER}
CPU_TIME, CALL, WAITING_CALL, BUSY, LOST = 0xC9B8A8, 0x9DB2C6, 0xD6B06A, 0x4F9A6B, 0xD5482F
# Further kernels get a colour by their name alone.
MOST_RANKED = 64


def colour_key(name: str) -> str:
    """Names may be thousands of characters long."""
    return f"{zlib.crc32(name.encode()):08x}"


@dataclass(frozen=True)
class Colours:
    by_key: Mapping[str, int] = field(default_factory=dict)

    def of(self, name: str) -> int:
        key = colour_key(name)
        usual = TRANSFER_COLOURS.get(name, KERNEL_COLOURS[int(key, 16) % len(KERNEL_COLOURS)])
        return self.by_key.get(key, usual)

    def table(self, names: Iterable[str]) -> Argb:
        return np.array([OPAQUE | self.of(name) for name in names], np.uint32)


def assign(totals: Table, known: Mapping[str, int]) -> dict[str, int]:
    """The colours of a session's main kernels. One that has none yet gets the colour that covers the least time."""
    ranked = [row for row in totals.take(totals.rows()[:MOST_RANKED]).to_pylist() if row["kind"] == "kernel"]
    times = {colour_key(row["name"]): (row["total_ns"] or 0) + 1 for row in ranked}
    given = {key: known[key] for key in times if key in known}
    covered = {colour: sum(times[key] for key in given if given[key] == colour) for colour in KERNEL_COLOURS}
    for key in [key for key in times if key not in given]:
        given[key] = min(covered, key=covered.__getitem__)
        covered[given[key]] += times[key]
    return given
