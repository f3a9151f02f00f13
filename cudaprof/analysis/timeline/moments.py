"""The target that leads from a view to what is live at one moment."""

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.trace.filter import Span

_HEAP = "heap"


def moment_target(heap_key: int, time_ns: int | None, span: Span | None = None) -> Target:
    """A time of None stands for the peak. `span` is the stretch that the timeline is to show for it."""
    return Target(EventKind.MEMORY, {"name": "Memory", _HEAP: heap_key}, from_ns=time_ns, span=span)


def heap_key_of(target: Target) -> int:
    return int(target.traits[_HEAP])
