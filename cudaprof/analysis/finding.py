"""One thing to fix."""

from dataclasses import dataclass

from cudaprof.trace.filter import Span

LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Finding:
    """`stake_ns` is the most that the remedy can save in a step or, without steps, in the run.

    `span` is an example, unless the session has no clock. `kernel` is the full name of the one that it is about.
    """

    code: str
    title: str
    stake_ns: int
    stake_percent: float
    evidence: str
    remedy: str
    span: Span | None
    kernel: str | None = None
