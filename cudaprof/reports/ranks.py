"""The ranks of a run in words and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.ranks.members import Member
from cudaprof.analysis.ranks.stragglers import Ranks, SlowKernel
from cudaprof.results.units import Unit, counted, duration, one_line, show

NO_RANKS = "The GPU work of fewer than two ranks or processes was recorded."
_MOST_NAMED = 8
_CAUSES = {"compute": "computes", "copies": "copies", "idle": "leaves its GPU idle"}


def verdict(ranks: Ranks) -> str:
    return one_line(_of_straggler(ranks) + _listed("No GPU work at all", ranks.workless))


def _listed(title: str, members: Sequence[Member]) -> str:
    if not members:
        return ""
    names = ", ".join(map(str, members[:_MOST_NAMED]))
    if len(members) > _MOST_NAMED:
        names += f" and {len(members) - _MOST_NAMED:,} more"
    return f" {title}: {names}."


def _of_straggler(ranks: Ranks) -> str:
    if not (slow := ranks.straggler):
        return f"No straggler stands out among the {len(ranks.members):,} ranks." if ranks.members[1:] else NO_RANKS
    share = f" ({show(100 * slow.lag_ns / slow.usual_ns, Unit.CHANGE)})" if slow.usual_ns else ""
    host = f" on {slow.member.host}" * bool(slow.member.host and slow.member.rank is not None)
    advice = " Look at its host's side in the timeline, such as loading data." * (slow.cause == "idle")
    lag = f"{_CAUSES[slow.cause]} for {duration(slow.lag_ns)} longer than the others{share}"
    return f"The straggler is {slow.member}{host}: it {lag}.{advice}{_listed('Also slow', slow.also)}"


def clocks(ranks: Ranks) -> str:
    sentences = []
    if ranks.clocks == 1 and len(ranks.members) > 1:
        has_host = all(member.host for member in ranks.members)
        sentences.append("All ran on one host, so they share a clock." if has_host else "Their times are on one clock.")
    if ranks.clock_error_ns is not None:
        sentences.append(
            f"Clocks are matched on collectives, whose ends agree within {duration(ranks.clock_error_ns)}."
        )
    if ranks.unaligned:
        sentences.append(
            f"No collective is known to tie {ranks.unaligned} of the {ranks.clocks} clocks to the first, so their "
            "error is unknown. Each of those counts from its own first work."
        )
    return " ".join(sentences)


def excess(kernel: SlowKernel) -> str:
    calls = f", in {counted(kernel.calls, 'call')} against {kernel.usual_calls:,}" * (
        kernel.calls != kernel.usual_calls
    )
    return f"+{duration(kernel.excess_ns)}: {duration(kernel.total_ns)} against {duration(kernel.usual_ns)}{calls}"


def _who(member: Member) -> dict[str, Any]:
    return {"rank": member.rank, "host": member.host, "pid": member.pid}


def ranks_json(ranks: Ranks) -> dict[str, Any]:
    slow = ranks.straggler
    return {
        "ranks": ranks.table.records(),
        "span_ns": ranks.span_ns,
        "straggler": slow
        and {
            **_who(slow.member),
            **{"cause": slow.cause, "lag_ns": slow.lag_ns, "also": list(map(_who, slow.also))},
            "kernels": [asdict(kernel) | {"excess_ns": kernel.excess_ns} for kernel in slow.kernels],
        },
        "clocks": ranks.clocks,
        "unaligned_clocks": ranks.unaligned,
        "clock_error_ns": ranks.clock_error_ns,
    }
