"""Works out the span of a snapshot from the collectors' answers, so that it is the same for all processes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cudaprof.collector.standby.asking import ANSWER_WAIT_S
from cudaprof.collector.standby.signs import Answer
from cudaprof.readers.spool.segments import Joined

# After CUPTI is on, PyTorch's operators follow within this time.
SETTLING_S = 0.1
# All processes see a request at about the same moment. Hosts that disagree on it by more have unequal clocks.
_LEAST_SKEW_NS = 500_000_000


@dataclass(frozen=True)
class Timing:
    """When a request was seen, served and stopped, by the clock of the first host.

    `skews_ns` tells how far each other host's clock is ahead of that. `stopped_ns` is 0 until some process has stopped.
    """

    asked_ns: int
    awake_ns: int
    stopped_ns: int
    skews_ns: dict[str | None, int]

    @property
    def settled_ns(self) -> int:
        """From when on all processes record everything."""
        return self.awake_ns + round(SETTLING_S * 1e9)

    def skew_ns(self, spool: Joined) -> int:
        return self.skews_ns.get(spool.host, 0)


def timing_of(answers: Sequence[Answer], spools: Sequence[Joined], first_stems: Collection[str]) -> Timing:
    """`first_stems` are the processes that were there when the request was made.

    One that began later saw the request later. So it tells nothing of its host's clock, nor of when the span begins.
    """
    hosts = {spool.stem: spool.host for spool in spools}
    awaited = [answer for answer in answers if answer.stem in first_stems] or answers
    asked_by_host: dict[str | None, int] = {}
    for answer in awaited:
        host = hosts.get(answer.stem)
        asked_by_host[host] = min(answer.asked_ns, asked_by_host.get(host, answer.asked_ns))
    asked_ns = asked_by_host.get(spools[0].host, min(asked_by_host.values()))
    skews_ns = {host: its_ns - asked_ns for host, its_ns in asked_by_host.items()}
    skews_ns = {host: skew_ns for host, skew_ns in skews_ns.items() if abs(skew_ns) >= _LEAST_SKEW_NS}

    def skew_ns(answer: Answer) -> int:
        return skews_ns.get(hosts.get(answer.stem), 0)

    awake_ns = [answer.awake_ns - skew_ns(answer) for answer in awaited]
    # A process that was stopped, and woke when it was continued, was not waited for.
    timely_ns = [time_ns for time_ns in awake_ns if time_ns < asked_ns + ANSWER_WAIT_S * 10**9]
    stopped_ns = [answer.stopped_ns - skew_ns(answer) for answer in answers if answer.stopped_ns]
    return Timing(asked_ns, max(timely_ns or awake_ns), max(stopped_ns, default=0), skews_ns)
