"""Finds the *late rank*: the one that the others of its team keep waiting for in their collectives.

A party's *delay* in a round is how long after its team's median it began. It is not blamed for the part that it spent
waiting for others since that communicator's round before, nor for what the others hid behind their own computing.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.communication.calls import Calls, numbered_parties
from cudaprof.analysis.communication.parties import Party
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.ranks.teams import find_teams
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.trace import Trace

# Some rank is last in every round. A late one's delays exceed the usual rank's by this share of the time, and by this
# factor.
_LEAST_SHARE = 0.03
_LEAST_FACTOR = 2
# Ranks load libraries and compile at their own pace. So the longest single delay counts only from this share on.
_LEAST_SHARE_AT_ONCE = 0.25
# The rounds with the longest delays that make up this share of all are the ones in which it counts as late.
_SHARE_OF_LATE_ROUNDS = 0.9

# A communicator's first round of each kind shows only how the ranks started, and is left out.
# A call whose waiting is not known may be all waiting, as are the receives of a pipeline's stage.
_DELAYS = """
    WITH exposed AS (
        SELECT party, team, communicator, kind, round, start_ns, end_ns, waiting_ns, is_kept,
               greatest(coalesce(waiting_ns, end_ns - start_ns) - hidden_ns, 0) AS exposed_ns,
               sum(exposed_ns) OVER (PARTITION BY party ORDER BY start_ns ROWS UNBOUNDED PRECEDING) AS so_far_ns
        FROM calls JOIN teams USING (party)),
    firsts AS (
        SELECT party, communicator, kind, min(start_ns) AS first_ns FROM calls WHERE round IS NOT NULL GROUP BY ALL),
    since_last AS (
        SELECT *, CASE WHEN start_ns > first_ns THEN lag(end_ns) OVER rounds END AS since_ns,
               -waiting_ns - (so_far_ns - exposed_ns - lag(so_far_ns) OVER rounds) AS own_arrival_ns
        FROM exposed JOIN firsts USING (party, communicator, kind) WHERE round IS NOT NULL
        WINDOW rounds AS (PARTITION BY party, communicator ORDER BY start_ns)),
    usual AS (
        SELECT round, team, -quantile_disc(start_ns - end_ns, 0.5) AS usual_ns,
               -quantile_disc(-exposed_ns, 0.5) AS usual_exposed_ns,
               quantile_disc(own_arrival_ns, 0.5) AS usual_arrival_ns
        FROM since_last WHERE since_ns IS NOT NULL GROUP BY ALL HAVING count(*) > 1)
    SELECT party, team, communicator, round, since_ns, start_ns, end_ns, waiting_ns,
           greatest(least(usual_ns - (end_ns - start_ns), own_arrival_ns - usual_arrival_ns, usual_exposed_ns),
                    0)::BIGINT AS delay_ns
    FROM since_last JOIN usual USING (round, team) WHERE is_kept AND since_ns IS NOT NULL"""


@dataclass(frozen=True, eq=False)
class LateRank:
    """A party that held up its team for `delay_ns` more than the usual party did, within `span_ns`.

    It was late in the rounds for which `lead_ups` has the time since the round before. The `witness` is a party that
    waited for it there, with its own lead-ups to the same rounds.
    """

    party: Party
    delay_ns: int
    span_ns: int
    lead_ups: Intervals
    witness: Party
    witness_lead_ups: Intervals
    # The witness's calls in those rounds.
    witness_calls: Intervals
    # Further parties that are late, the latest first.
    also: Sequence[Party]


@dataclass(frozen=True)
class _Excess:
    """By how much a party's delays in one communicator exceed the usual party's."""

    party: int
    communicator: int
    delay_ns: int
    span_ns: int
    # Whether the party is late even without its longest delay.
    recurs: bool


def find_late_rank(trace: Trace, calls: Calls, is_kept: Mask, progress: Progress) -> LateRank | None:
    """Takes all calls of the whole trace, and judges by the rounds of those that are kept."""
    if calls.rows["round"].null_count == len(calls.rows):
        return None
    team_of = {member: number for number, team in enumerate(find_teams(trace, progress)) for member in team}
    teams = numbered_parties(team=[team_of.get(party.member) for party in calls.parties])
    rounds = calls.rows["round"]
    in_kept_round = pc.is_in(rounds, rounds.filter(pa.array(is_kept)).unique(), skip_nulls=True)
    given = {"calls": calls.rows.append_column("is_kept", in_kept_round), "teams": teams}
    delays = trace.query(_DELAYS, progress, given)

    # One slow step shows in each communicator that follows it, so a party counts by its worst one alone.
    excesses = sorted(_excesses(delays), key=lambda excess: (not excess.recurs, -excess.delay_ns, excess.party))
    if not excesses:
        return None
    late_parties = list(dict.fromkeys(excess.party for excess in excesses))
    worst = excesses[0]
    of_communicator = delays.filter(pc.field("communicator") == worst.communicator).sort_by("start_ns")
    late = _late_rounds(of_communicator.filter(pc.field("party") == worst.party), worst.recurs)
    of_team = (pc.field("team") == late["team"][0]) & (pc.field("party") != worst.party)
    waiting = _of_median_party(of_communicator.filter(of_team & pc.field("round").isin(late["round"])))
    return LateRank(
        party=calls.parties[worst.party],
        delay_ns=worst.delay_ns,
        span_ns=worst.span_ns,
        lead_ups=_between(late, "since_ns", "start_ns"),
        witness=calls.parties[waiting["party"][0].as_py()],
        witness_lead_ups=_between(waiting, "since_ns", "start_ns"),
        witness_calls=_between(waiting, "start_ns", "end_ns"),
        also=[calls.parties[party] for party in late_parties[1:]],
    )


def _excesses(delays: pa.Table) -> list[_Excess]:
    sums = delays.group_by(["team", "communicator", "party"]).aggregate(
        [("delay_ns", "sum"), ("delay_ns", "max"), ("since_ns", "min"), ("end_ns", "max")]
    )
    by_group = defaultdict(list)
    first_ns: dict[int, int] = {}
    last_ns: dict[int, int] = {}
    for row in sums.to_pylist():
        by_group[row["team"], row["communicator"]].append(row)
        party = row["party"]
        first_ns[party] = min(row["since_ns_min"], first_ns.get(party, row["since_ns_min"]))
        last_ns[party] = max(row["end_ns_max"], last_ns.get(party, row["end_ns_max"]))

    excesses = []
    for rows in by_group.values():
        usual_ns = median_low(row["delay_ns_sum"] for row in rows)
        span_ns = max(last_ns[row["party"]] - first_ns[row["party"]] for row in rows)
        for row in rows:
            excess_ns = row["delay_ns_sum"] - usual_ns
            recurs = excess_ns - row["delay_ns_max"] > _LEAST_SHARE * span_ns
            is_large = recurs or excess_ns > _LEAST_SHARE_AT_ONCE * span_ns
            if is_large and row["delay_ns_sum"] >= _LEAST_FACTOR * usual_ns:
                excesses.append(_Excess(row["party"], row["communicator"], excess_ns, span_ns, recurs))
    return excesses


def _late_rounds(delays: pa.Table, recurs: bool) -> pa.Table:
    """Takes one party's delays, and leaves out the rounds that add little. Of many, the longest may be a freak."""
    if recurs:
        delays = delays.sort_by("delay_ns")[:-1].sort_by("start_ns")
    longest_first = delays["delay_ns"].sort("descending").to_numpy()
    so_far_ns = longest_first.cumsum()
    least_ns = longest_first[so_far_ns.searchsorted(_SHARE_OF_LATE_ROUNDS * so_far_ns[-1])]
    # Rounds that are late by about as much as the last of those belong with them.
    return delays.filter(pc.field("delay_ns") >= (least_ns + 1) // 2)


def _of_median_party(delays: pa.Table) -> pa.Table:
    """Returns the rows of the party whose waiting is the median, or the longer of two."""
    sums = delays.group_by("party").aggregate([("waiting_ns", "sum")])
    parties = sums.sort_by([("waiting_ns_sum", "ascending"), ("party", "ascending")])["party"]
    return delays.filter(pc.field("party") == parties[len(parties) // 2])


def _between(rows: pa.Table, start: str, end: str) -> Intervals:
    ends = rows[end].to_numpy()
    return Intervals(rows[start].to_numpy().clip(max=ends), ends)
