"""One thing to fix."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cudaprof.trace.arrays import Mask
from cudaprof.trace.filter import Span

# A saving below this share of the time is not worth a finding.
LEAST_SHARE = 0.05
Amounts = NDArray[Any]


class Blamed(Enum):
    """Whose stack is to blame for a kernel, copy or memset, or for the idle time before it."""

    # That of the work itself.
    WORK = auto()
    # That of the wait which let the GPU run dry before the work.
    WAITS = auto()
    # Those of the calls that allocated or freed memory while the GPU idled.
    ALLOCATIONS = auto()
    # Those in which the host was sampled while the GPU idled.
    HOST_TIME = auto()
    # Any of these, by the cause of the idle time.
    IDLE_TIME = auto()


@dataclass(frozen=True, eq=False)
class Blame:
    """What a suggestion is about. `amounts` has the part of that which belongs to each call of the sample."""

    kind: Blamed
    amounts: Amounts

    @classmethod
    def on_work(cls, calls: Mask, amounts: Amounts) -> Self:
        """Blames the stacks of the marked calls, each for its amount."""
        return cls(Blamed.WORK, np.where(calls, amounts, 0))


@dataclass(frozen=True)
class Culprit:
    """The user's line that holds most of what a finding or a gap is about, with its `share` of that.

    `place` words it as "train.py:21", and `text` is the line itself, if that was kept. Code without debug information
    has a place, but no file. `within` says what the line was mostly in, such as a DataLoader or a module.
    If it `is_inferred`, the host was not sampled, and this is only the line of the CUDA call that ended the time.
    `previous_place` is then that of the call before. `stack_id` is the heaviest of the line's stacks.
    A line that `is_in_kernel` runs on the GPU, and has no stack.
    """

    place: str
    file: str | None
    line: int | None
    text: str | None
    share: float
    within: str | None
    is_inferred: bool
    previous_place: str | None
    stack_id: int | None
    is_in_kernel: bool = False

    @property
    def whereabouts(self) -> str:
        """Words where inferred time lies, by the CUDA calls around it."""
        if self.previous_place is None:
            return f"before a CUDA call from {self.place}"
        if self.previous_place == self.place:
            return f"between two CUDA calls from {self.place}"
        return f"between {self.previous_place} and {self.place}"


@dataclass(frozen=True)
class Suggestion:
    """What a rule has found in one loop. `saving_ns` is what its remedy should save in a step.

    Its line is found from `blame` or, without one, from the launches of its `kernel`. A rule that knows better gives
    the `culprit` itself, or the `accusation`, which is the sentence about it.
    """

    code: str
    title: str
    saving_ns: float
    evidence: str
    remedy: str
    span: Span | None
    blame: Blame | None = None
    kernel: str | None = None
    is_upper_bound: bool = False
    culprit: Culprit | None = None
    accusation: str = ""


@dataclass(frozen=True)
class MemoryStake:
    """What a finding about memory is worth. `words` complete "The remedy …", as "frees 512 MiB a step" does."""

    bytes: int | None
    words: str


@dataclass(frozen=True)
class Finding:
    """A suggestion as the user sees it, weighed against the whole program.

    `stake_ns` is what the remedy should save in a step of its loop if it `is_per_step`, and else in the run.
    `stake_percent` is that saving as a share of the steady state of all loops.
    `is_upper_bound` says that the stake is only the most that the remedy can save.
    `loop` counts from 1, and is None unless there are several loops.
    `span` is an example on the timeline, or None without timestamps.
    `kernel` is the full name of the kernel that the finding is about.
    `culprit` is its line, if stacks were recorded and one line holds a fair part. `accusation` is the sentence about
    its lines, with which the `evidence` ends.
    `memory_stake` is set for a finding about memory, whose stake in time is 0. `heap_key` says whose memory it is.
    """

    code: str
    title: str
    stake_ns: int
    stake_percent: float
    evidence: str
    remedy: str
    span: Span | None
    kernel: str | None = None
    loop: int | None = None
    is_per_step: bool = True
    is_upper_bound: bool = False
    culprit: Culprit | None = None
    accusation: str = ""
    memory_stake: MemoryStake | None = None
    heap_key: int | None = None

    @property
    def stake_bytes(self) -> int | None:
        return self.memory_stake.bytes if self.memory_stake else None
