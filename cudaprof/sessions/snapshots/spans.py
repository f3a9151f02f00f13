"""Works out the span of a snapshot from the collectors' answers, so that it is the same for all processes."""

from collections.abc import Sequence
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

    `skews_ns` tells how far each other host's clock is ahead of that.
    """

    asked_ns: int
    awake_ns: int
    stopped_ns: int
    skews_ns: dict[str | None, int]

    def skew_ns(self, spool: Joined) -> int:
        return self.skews_ns.get(spool.host, 0)


def timing_of(answers: Sequence[Answer], spools: Sequence[Joined]) -> Timing:
    hosts = {spool.stem: spool.host for spool in spools}
    asked_by_host: dict[str | None, int] = {}
    for answer in answers:
        host = hosts.get(answer.stem)
        asked_by_host[host] = min(answer.asked_ns, asked_by_host.get(host, answer.asked_ns))
    asked_ns = asked_by_host.get(spools[0].host, min(asked_by_host.values()))
    skews_ns = {host: its_ns - asked_ns for host, its_ns in asked_by_host.items()}
    skews_ns = {host: skew_ns for host, skew_ns in skews_ns.items() if abs(skew_ns) >= _LEAST_SKEW_NS}

    awake_ns = [answer.awake_ns - skews_ns.get(hosts.get(answer.stem), 0) for answer in answers]
    stopped_ns = [answer.stopped_ns - skews_ns.get(hosts.get(answer.stem), 0) for answer in answers]
    # A process that began during the snapshot was not waited for.
    awaited_ns = [time_ns for time_ns in awake_ns if time_ns < asked_ns + ANSWER_WAIT_S * 10**9]
    return Timing(asked_ns, max(awaited_ns or awake_ns), max(stopped_ns), skews_ns)
