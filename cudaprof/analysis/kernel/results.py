"""What a kernel's page holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import Any, NamedTuple

from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.counters.roofline import Roofline
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.stalls.results import KernelStalls, LineStalls
from cudaprof.results.columns import Column
from cudaprof.results.units import size

# Values by the columns of `figures.py`. A value that the session lacks is None or left out.
Figures = Mapping[Column, Any]
_MOST_REPEATED_CHARACTERS = 60
_NOTABLE_SHARE_OF_TRAFFIC = 0.1
_NOTABLE_BYTES = 1 << 20


class Part(StrEnum):
    """A part of the page that a session may lack."""

    SPREAD = "spread"
    CALLERS = "callers"
    BOUND = "bound"
    OCCUPANCY = "occupancy"
    TRAFFIC = "traffic"
    ROOFLINE = "roofline"
    LINES = "lines"
    STALLS = "stalls"


class Variant(NamedTuple):
    """Some launches of a kernel: all of them, or those with one configuration, code and device.

    `key` is how the user asks for it, and `title` says what tells it from the others.
    """

    key: str
    title: str
    calls: int
    total_ns: int | None


class Bin(NamedTuple):
    """The launches that took from `from_ns` to `to_ns`."""

    from_ns: float
    to_ns: float
    calls: int


@dataclass(frozen=True)
class Caller:
    """A line, a module or an operator that launches the kernel. `text` is a line's source, if that was kept."""

    by: CodeGrouping
    name: str
    text: str | None
    file: str | None
    line: int | None
    calls: int
    share_percent: float
    stack_ids: frozenset[int | None]


class Stall(NamedTuple):
    """NVIDIA's name for a stall reason, and its share of the warps' time."""

    reason: str
    share_percent: float


@dataclass(frozen=True, eq=False)
class KernelPage:
    """One variant of a kernel. `name` is in the style that was asked for, and lists have the largest share first.

    `traits` are the values, by column, that tell the variant's launches from the kernel's others.
    `verdict` says in one sentence what bounds it, and `advice` what to do. `occupancy_advice` is the smallest change
    that raises its occupancy. `absent` says for each part that is lacking, wholly or partly, why and how to get it.
    """

    name: str
    variant: Variant
    variants: Sequence[Variant]
    traits: Mapping[str, Any]
    verdict: str
    advice: str | None
    figures: Figures
    histogram: Sequence[Bin]
    callers: Sequence[Caller]
    occupancy_advice: str | None
    roofline: Roofline | None
    stalls: Sequence[Stall]
    sampled: KernelStalls | None
    absent: Mapping[Part, str]

    @property
    def lines(self) -> list[LineStalls]:
        """The source lines that samples are charged to."""
        lines = self.sampled.lines if self.sampled else ()
        return [line for line in lines if line.place and line.cost.share_percent]

    def why_absent(self, part: Part) -> str | None:
        """Returns the reason in `absent`, shortened if the lacking part before this one has given it at length."""
        why = self.absent.get(part)
        lacking = [other for other in Part if other in self.absent]
        previous = {later: earlier for earlier, later in pairwise(lacking)}.get(part)
        if why and previous and why == self.absent[previous] and len(why) > _MOST_REPEATED_CHARACTERS:
            return "Not measured, for the same reason."
        return why

    @property
    def traffic_remark(self) -> str | None:
        """Explains writes to DRAM that the kernel's stores are too few for, if they are a fair part of its traffic."""
        assert f.DRAM.written and f.L2.written  # noqa: PT018
        to_dram = self.figures.get(f.DRAM.written)
        to_l2 = self.figures.get(f.L2.written)
        if to_dram is None or to_l2 is None:
            return None
        excess_bytes = to_dram - to_l2
        if excess_bytes < max(_NOTABLE_SHARE_OF_TRAFFIC * self.figures[f.DRAM.traffic], _NOTABLE_BYTES):
            return None
        return (
            f"At least {size(round(excess_bytes))} of DRAM's writes are not its stores, but atomics, or earlier"
            " writes that leave L2. They count in DRAM's rate and in the roofline."
        )

    def callers_by(self, grouping: CodeGrouping) -> list[Caller]:
        return [caller for caller in self.callers if caller.by is grouping]
