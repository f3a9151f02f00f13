"""Which events a view shows. Free of heavy imports, since the command line's parser imports this module."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from cudaprof.errors import CudaprofError
from cudaprof.trace.patterns import parse_patterns

LATEST_NS = 1 << 62
# The micro sign and the Greek mu look alike, and people type either. A bare number is in seconds.
_NS_IN = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "": 10**9}
_NUMBER = r"-?(?:\d+(?:\.\d+)?|\.\d+)"
_UNIT = r"[nuµμm]?s"
_OPTIONAL_TIME = rf"\s*(?:({_NUMBER})\s*({_UNIT})?)?\s*"
_SPAN = re.compile(rf"{_OPTIONAL_TIME}(?:\.\.|to){_OPTIONAL_TIME}")


@dataclass(frozen=True)
class Span:
    """A stretch of time, counted from the beginning of the recording. An open end is `-LATEST_NS` or `LATEST_NS`."""

    start_ns: int
    end_ns: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _SPAN.fullmatch(text.lower())
        if not match or not any(match.groups()):
            raise CudaprofError(f'"{text}" is no time span. Write it as 1.5s..2s, 300ms..450ms or 2s..')
        start, start_unit, end, end_unit = match.groups(default="")

        start_ns = -LATEST_NS
        if start:
            # In "300..450ms" the unit is meant for both.
            start_ns = round(Decimal(start) * _NS_IN[start_unit or end_unit])
        end_ns = LATEST_NS
        if end:
            end_ns = round(Decimal(end) * _NS_IN[end_unit])
        if not -LATEST_NS <= start_ns < end_ns <= LATEST_NS:
            raise CudaprofError(f'The time span "{text}" must end after it starts, and within a century.')
        return cls(start_ns, end_ns)

    def __str__(self) -> str:
        return f"{_exact_seconds(self.start_ns)}..{_exact_seconds(self.end_ns)}"

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


def _exact_seconds(time_ns: int) -> str:
    """Returns one end of a span as `Span.parse` reads it, which for an open end is nothing."""
    if abs(time_ns) == LATEST_NS:
        return ""
    seconds = Decimal(time_ns) / _NS_IN["s"]
    return f"{seconds.normalize():f}s"


@dataclass(frozen=True)
class Filter:
    """An event is kept if it meets every condition.

    `name` is a text as `parse_patterns` reads it. A filter with a bad regular expression cannot be made.
    """

    span: Span | None = None
    device: int | None = None
    stream: int | None = None
    pid: int | None = None
    name: str = ""
    nvtx_range: str | None = None

    def __post_init__(self) -> None:
        parse_patterns(self.name)

    def __bool__(self) -> bool:
        return self != Filter()

    def __str__(self) -> str:
        conditions = {
            "name": self.name or None,
            "NVTX range": self.nvtx_range,
            "process": self.pid,
            "device": self.device,
            "stream": self.stream,
            "time": self.span,
        }
        return ", ".join(f"{what} {value}" for what, value in conditions.items() if value is not None)

    @property
    def coarse(self) -> "Filter":
        """This filter without its stream, name and NVTX range. The work that those hide would pass for idle time."""
        return Filter(span=self.span, device=self.device, pid=self.pid)

    @property
    def picks_work(self) -> bool:
        """Tells whether the filter picks GPU work by its device, stream or name."""
        return self.device is not None or self.stream is not None or bool(self.name)


def exactly(name: str) -> str:
    """Returns the `name` of a filter that keeps just this name."""
    return f'"{name}"'
