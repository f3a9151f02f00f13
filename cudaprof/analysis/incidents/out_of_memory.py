"""Tells an out-of-memory error that reached the program from an allocation that was retried."""

from cudaprof.analysis.incidents.incident import Incident
from cudaprof.analysis.memory.failures import errors_of
from cudaprof.analysis.memory.heaps import heaps_of
from cudaprof.results.units import size
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace


def memory_error(trace: Trace, progress: Progress) -> Incident | None:
    """Describes the latest error of the first heap that had one."""
    if Need.MEMORY not in trace.offers:
        return None
    for heap in heaps_of(trace, progress):
        for error in errors_of(trace, heap, progress)[-1:]:
            place = heap.stacks.site_text(heap.stacks.site(error.stack_id))
            text = "Memory ran out"
            if error.requested_bytes:
                text += f" on a request for {size(error.requested_bytes)}"
            if place:
                text += f" at {place}"
            return Incident(f"{text}.", cause=place or "")
    return None
