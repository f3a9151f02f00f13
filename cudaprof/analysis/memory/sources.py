"""Recognises a source that tells of nothing but memory, such as a snapshot of PyTorch's allocator."""

from cudaprof.trace.needs import Need
from cudaprof.trace.schema import EVENT_TABLES
from cudaprof.trace.trace import Trace

ONLY_MEMORY = "This session has no kernels to time, only allocations. `cudaprof memory` shows them."


def has_only_memory(trace: Trace) -> bool:
    return Need.MEMORY in trace.offers and not any(trace.has(table) for table in EVENT_TABLES)
