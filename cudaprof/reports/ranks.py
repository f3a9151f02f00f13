"""The ranks of a run in words and as JSON.

A `Member` is a rank, or a process that has none. The *straggler* is the member that the others wait for.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from cudaprof.analysis.ranks.members import Member
from cudaprof.analysis.ranks.stragglers import SlowKernel
from cudaprof.analysis.ranks.table import Ranks
from cudaprof.results.units import Unit, counted, duration, one_line, show

NO_RANKS = "The GPU work of fewer than two ranks or processes was recorded."
_MOST_NAMED = 8
# What a straggler does for longer than the others, by its `cause`.
_CAUSES = {"compute": "computes", "copies": "copies", "idle": "leaves its GPU idle"}


def verdict(ranks: Ranks) -> str:
    """Says which rank the others wait for, and which did no GPU work."""
    return one_line(_straggler_sentences(ranks) + listing_sentence("No GPU work at all", ranks.workless))


def listing_sentence(title: str, members: Sequence[object]) -> str:
    """Returns a sentence to append, with a space before it, or an empty text if there are no members."""
    if not members:
        return ""
    names = ", ".join(map(str, members[:_MOST_NAMED]))
    if len(members) > _MOST_NAMED:
        names += f" and {len(members) - _MOST_NAMED:,} more"
    return f" {title}: {names}."


def _straggler_sentences(ranks: Ranks) -> str:
    if len(ranks.members) < 2:
        return NO_RANKS
    straggler = ranks.straggler
    if not straggler:
        return f"No straggler stands out among the {len(ranks.members):,} ranks.{_teams_sentence(ranks)}"
    who = str(straggler.member)
    if straggler.member.host and straggler.member.rank is not None:
        who += f" on {straggler.member.host}"
    lag = f"{_CAUSES[straggler.cause]} for {duration(straggler.lag_ns)} longer than the others"
    if len(ranks.teams) > 1:
        lag += " that do the same work"
    if straggler.usual_ns:
        lag += f" ({show(100 * straggler.lag_ns / straggler.usual_ns, Unit.CHANGE)})"
    text = f"The straggler is {who}: it {lag}."
    if straggler.cause == "idle":
        text += " Look at its host's side in the timeline, such as loading data."
    return text + listing_sentence("Also slow", straggler.also)


def _teams_sentence(ranks: Ranks) -> str:
    """Returns a sentence to append, with a space before it, unless all ranks were compared with each other."""
    if len(ranks.teams) < 2:
        return ""
    if all(len(team) == 1 for team in ranks.teams):
        return " Their kernels differ, as those of a pipeline's stages do, so they are not compared."
    return f" They do {len(ranks.teams):,} kinds of work, as in a pipeline, and only those of one kind are compared."


def clocks(ranks: Ranks) -> str:
    """Says how far the ranks' times can be compared."""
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
    """Says how much longer a kernel takes on the straggler than on the others."""
    text = f"+{duration(kernel.excess_ns)}: {duration(kernel.total_ns)} against {duration(kernel.usual_ns)}"
    if kernel.calls != kernel.usual_calls:
        text += f", in {counted(kernel.calls, 'call')} against {kernel.usual_calls:,}"
    return text


def _member_json(member: Member) -> dict[str, Any]:
    return {"rank": member.rank, "host": member.host, "pid": member.pid}


def _straggler_json(ranks: Ranks) -> dict[str, Any] | None:
    straggler = ranks.straggler
    if not straggler:
        return None
    return _member_json(straggler.member) | {
        "cause": straggler.cause,
        "lag_ns": straggler.lag_ns,
        "also": [_member_json(member) for member in straggler.also],
        "kernels": [asdict(kernel) | {"excess_ns": kernel.excess_ns} for kernel in straggler.kernels],
    }


def ranks_json(ranks: Ranks) -> dict[str, Any]:
    return {
        "ranks": ranks.table.records(),
        "span_ns": ranks.span_ns,
        "same_work": [[_member_json(member) for member in team] for team in ranks.teams],
        "straggler": _straggler_json(ranks),
        "clocks": ranks.clocks,
        "unaligned_clocks": ranks.unaligned,
        "clock_error_ns": ranks.clock_error_ns,
    }
