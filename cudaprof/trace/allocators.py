"""What the memory allocators of Arrow and the C library hold on to."""

import ctypes
import sys

import pyarrow as pa

from cudaprof.trace.spilling import drop_spilled_pages


def return_free_memory() -> None:
    """Hands freed memory back to the system. The allocators would keep hundreds of megabytes after a large trace."""
    drop_spilled_pages()
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):
            libc.malloc_trim(0)
