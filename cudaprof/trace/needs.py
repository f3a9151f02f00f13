"""What a view or an analysis needs of a trace. Needs are declared, so that no view asks where a trace came from."""

from collections.abc import Callable, Iterable
from enum import Enum
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

from cudaprof.errors import CudaprofError

Analysis = TypeVar("Analysis", bound=Callable[..., Any])


class Need(Enum):
    """Something that only some sources offer. Each value is the message for a session that lacks it."""

    SINGLE_CALLS = "This session has totals, but no single calls."
    TIMESTAMPS = "This session has durations, but no timestamps."
    CUDA_RUN = "This session is a graphics frame, and no run of a CUDA program."
    FRAME = "This session is no graphics frame."
    STACKS = "This session has no stacks. `cudaprof record` keeps them, as does torch.profiler with `with_stack=True`."
    MEMORY = (
        "This session has no allocations. `cudaprof record` keeps them, as do nsys with `--cuda-memory-usage=true` "
        "and torch.profiler with `profile_memory=True`."
    )
    STALLS = "This session has no samples of stalls. Record with `--counters stalls`."


class Offering(Protocol):
    """A trace, or anything else that knows which needs it meets."""

    @property
    def offers(self) -> frozenset[Need]: ...


class UnmetNeed(CudaprofError):
    """Raised by an analysis that was given a trace without what it needs. Catch it where the analysis is optional."""

    def __init__(self, source: Offering, need: Need, advice: str = "") -> None:
        super().__init__(f"{need.value} {advice}" if advice else why_lacking(source, need))
        self.need = need


def why_lacking(source: Offering, need: Need) -> str:
    """Tells the user that the source does not meet the need, and what it has instead."""
    if need is Need.TIMESTAMPS and Need.SINGLE_CALLS not in source.offers:
        return Need.SINGLE_CALLS.value
    message: str = need.value
    if need is Need.TIMESTAMPS:
        message += " The height and width plots show its calls in order."
    return message


def first_unmet(source: Offering, wanted: Iterable[Need]) -> Need | None:
    """Returns the first of the wanted needs that the source does not meet, or None if it meets all."""
    for need in wanted:
        if need not in source.offers:
            return need
    return None


def needs(*wanted: Need, advice: str = "") -> Callable[[Analysis], Analysis]:
    """Declares the needs of a function whose first argument is a trace.

    The function then raises `UnmetNeed` for a trace that lacks one. `advice` replaces the usual end of its message.
    """

    def declare(analysis: Analysis) -> Analysis:
        @wraps(analysis)
        def checked(source: Offering, *arguments: Any, **keywords: Any) -> Any:
            unmet = first_unmet(source, wanted)
            if unmet:
                raise UnmetNeed(source, unmet, advice)
            return analysis(source, *arguments, **keywords)

        return cast(Analysis, checked)

    return declare
