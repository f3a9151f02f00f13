"""One thing to fix."""

from dataclasses import dataclass

from cudaprof.trace.filter import Span

# A saving below this share of the time is not worth a finding.
LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Suggestion:
    """What a rule has found in one loop. `saving_ns` is what its remedy should save in a step."""

    code: str
    title: str
    saving_ns: float
    evidence: str
    remedy: str
    span: Span | None
    kernel: str | None = None
    is_upper_bound: bool = False


@dataclass(frozen=True)
class Finding:
    """A suggestion as the user sees it, weighed against the whole program.

    `stake_ns` is what the remedy should save in a step of its loop or, without steps, in the run.
    `stake_percent` is that saving as a share of the steady state of all loops.
    `is_upper_bound` says that the stake is only the most that the remedy can save.
    `loop` counts from 1, and is None unless there are several loops.
    `span` is an example on the timeline, or None without timestamps.
    `kernel` is the full name of the kernel that the finding is about.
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
    is_upper_bound: bool = False
