"""Keeps long arrays in temporary files, so that they take memory only while they are read.

A *spilled* array is mapped from its file, and is used like any other, but cannot be written to. What has been read of
it counts as the process's memory until `drop_spilled_pages`. From then on the system caches it, or takes the room back.
"""

import mmap
import os
import tempfile
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from cudaprof.trace.arrays import PIECE, pieces

LEAST_SPILLED_BYTES = 16 << 20
# On many systems, /tmp is itself in memory.
_FOLDER_ON_DISK = "/var/tmp"
_PIECES_BETWEEN_DROPS = 4

_mappings: WeakValueDictionary[int, mmap.mmap] = WeakValueDictionary()


def spilled(values: NDArray[Any]) -> NDArray[Any]:
    """Returns the same values. They stay in memory if they are few, or if the disk has no room."""
    if values.nbytes < LEAST_SPILLED_BYTES or not hasattr(mmap, "MADV_DONTNEED"):
        return values
    try:
        # The file has no name, so it goes with the array, however the process ends.
        with tempfile.TemporaryFile(dir=os.environ.get("TMPDIR") or _FOLDER_ON_DISK) as file:
            file.write(np.ascontiguousarray(values).data)
            file.flush()
            mapping = mmap.mmap(file.fileno(), values.nbytes, access=mmap.ACCESS_READ)
    except OSError:
        return values
    _mappings[id(mapping)] = mapping
    return np.frombuffer(mapping, values.dtype)


def drop_spilled_pages() -> None:
    """Call this after reading much of a spilled array. It is safe while other threads are reading."""
    for reference in _mappings.valuerefs():
        mapping = reference()
        if mapping is not None:
            mapping.madvise(mmap.MADV_DONTNEED)


def scanned(length: int) -> Iterator[slice]:
    """Does what `pieces` does, for a pass over arrays that may be spilled. It drops what the pass has read."""
    for number, part in enumerate(pieces(length, PIECE), 1):
        yield part
        if number % _PIECES_BETWEEN_DROPS == 0:
            drop_spilled_pages()
