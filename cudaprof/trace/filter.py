"""Which events a view shows. Free of heavy imports, since the command line is built from it."""

import re
from dataclasses import astuple, dataclass
from decimal import Decimal
from typing import Self

from cudaprof.errors import CudaprofError

LATEST_NS = 1 << 62
_NS_IN = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "": 10**9}
_TIME = r"\s*(?:(-?(?:\d+(?:\.\d+)?|\.\d+))\s*([nuµμm]?s|))?\s*"


@dataclass(frozen=True)
class Span:
    """Since the recording began. An open end is `LATEST_NS` away."""

    start_ns: int
    end_ns: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(rf"{_TIME}(?:\.\.|to){_TIME}", text.lower())
        if not match or not (match[1] or match[3]):
            raise CudaprofError(f'"{text}" is no time span. Write it as 1.5s..2s, 300ms..450ms or 2s..')
        # In "300..450ms" the unit is meant for both.
        start = round(Decimal(match[1]) * _NS_IN[match[2] or match[4] or ""]) if match[1] else -LATEST_NS
        end = round(Decimal(match[3]) * _NS_IN[match[4]]) if match[3] else LATEST_NS
        if not -LATEST_NS <= start < end <= LATEST_NS:
            raise CudaprofError(f'The time span "{text}" must end after it starts, and within a century.')
        return cls(start, end)

    def __str__(self) -> str:
        return "..".join(
            "" if abs(ns) == LATEST_NS else f"{Decimal(ns).scaleb(-9).normalize():f}s" for ns in astuple(self)
        )

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(frozen=True)
class Filter:
    """An event is kept if it meets every condition. `name` is words that a name must hold, or a name in quotes."""

    span: Span | None = None
    device: int | None = None
    stream: int | None = None
    pid: int | None = None
    name: str = ""
    nvtx_range: str | None = None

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
        """Only the conditions that hide none of a device's work at the times they keep, so that idle time is true."""
        return Filter(self.span, self.device, None, self.pid)

    @property
    def picks_work(self) -> bool:
        """Whether it asks something that only GPU work can answer."""
        return self.device is not None or self.stream is not None or bool(self.name)


def exactly(name: str) -> str:
    return f'"{name}"'


def exact_name(text: str) -> str | None:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else None
