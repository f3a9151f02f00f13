"""Groups ranks into *teams* that do the same work. Only within a team does a longer time mean that a rank is slow.

Replicas and shards of one model meet in collectives. The stages of a pipeline are *chained*: sends and receives lead
from one to the others. So a communicator makes its ranks a team, unless two of them are chained. Chained ranks
are a team only if their kernels show it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial

from cudaprof.analysis.ranks.measuring import measure_ranks
from cudaprof.analysis.ranks.members import Member
from cudaprof.analysis.ranks.times import RankTimes
from cudaprof.system.progress import Progress
from cudaprof.trace.collectives import ENDING_TOGETHER, MADE_OF_SENDS, NCCL_KERNEL, SENDING_KERNEL, sql_list
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

Team = tuple[Member, ...]
_Ranks = Mapping[Member, RankTimes]
# Two ranks do different work if each spends more than this share of its compute in kernels that the other lacks.
_MOST_FOREIGN_SHARE = 0.5
# Recordings that begin and end in mid-run differ by a few launches.
_MOST_CALLS_APART = 0.01
# The stages of a pipeline share scalars, such as the loss. A communicator carries tensors with this many larger calls.
_LEAST_TENSOR_BYTES = 1024
_LEAST_TENSOR_CALLS = 3


def find_teams(trace: Trace, progress: Progress) -> list[Team]:
    """Returns the teams of all members that did GPU work, in the order of their first ranks. No filter changes them."""
    return _find_teams(trace.whole, progress)


@remembered
def _find_teams(trace: Trace, progress: Progress) -> list[Team]:
    ranks = {member: times for member, times in measure_ranks(trace, progress).items() if times}
    if len(ranks) < 2:
        return [(member,) for member in ranks]
    member_of = {process: member for member in ranks for process in member.processes}
    communicators, links = _communicators_and_links(trace, member_of, progress)
    chain_of = {member: chain for chain in _connected(ranks, links) for member in chain}
    with_tensors = _communicators_with_tensors(trace, progress)
    alike: list[Collection[Member]] = []
    for communicator, members in communicators.items():
        if len({chain_of[member] for member in members}) == len(members):
            alike.append(members)
        elif communicator in with_tensors:
            alike += _split([member for member in ranks if member in members], partial(_one_runs_all_kernels, ranks))
    joined = _connected(ranks, alike)

    # Of the ranks that no communicator has joined to another, only their kernels tell.
    alone = [group[0] for group in joined if len(group) == 1]
    sending = set().union(*links)
    groups = [group for group in joined if len(group) > 1]
    groups.append(tuple(member for member in alone if member not in sending))
    groups += _split([member for member in alone if member in sending], partial(_launch_the_same, ranks))
    teams = [team for group in groups for team in _split(group, partial(_share_most_kernels, ranks))]
    places = {member: place for place, member in enumerate(ranks)}
    return sorted(teams, key=lambda team: places[team[0]])


def _communicators_and_links(
    trace: Trace, member_of: Mapping[int, Member], progress: Progress
) -> tuple[dict[int, set[Member]], list[set[Member]]]:
    """Returns the members of each communicator that ran collectives, and sets of members that send to each other."""
    of_kernels = trace.query(
        f"""SELECT DISTINCT process, communicator, name LIKE '%{SENDING_KERNEL}%' AS sends
            FROM kernels JOIN names USING (name_id) WHERE regexp_matches(name, '{NCCL_KERNEL}')""",
        progress,
    )
    of_pairs = trace.query(
        f"""SELECT DISTINCT process, communicator,
                   CASE WHEN communicator_rank IS NOT NULL AND peer IS NOT NULL
                        THEN list_sort([communicator_rank, peer]) END AS pair
            FROM collectives JOIN names USING (name_id)
            WHERE communicator IS NOT NULL AND name LIKE '%{SENDING_KERNEL}%'
            AND coalesce(collectives.kind, '') NOT IN {sql_list(MADE_OF_SENDS)}""",
        progress,
    )
    communicators: dict[int, set[Member]] = defaultdict(set)
    links: dict[Hashable, set[Member]] = defaultdict(set)
    # Where the peer is not known, a send may go to any rank of its communicator.
    for row in of_pairs.to_pylist():
        if member := member_of.get(row["process"]):
            links[row["communicator"], tuple(row["pair"] or ())].add(member)
    linked = set().union(*links.values())
    for row in of_kernels.to_pylist():
        member = member_of.get(row["process"])
        if member and row["communicator"] is not None:
            communicators[row["communicator"]].add(member)
        elif member and row["sends"] and member not in linked:
            links["to unknown ranks"].add(member)
    return communicators, list(links.values())


def _communicators_with_tensors(trace: Trace, progress: Progress) -> set[int]:
    sql = f"""SELECT DISTINCT communicator FROM collectives
              WHERE kind IN {sql_list(ENDING_TOGETHER)} AND bytes >= {_LEAST_TENSOR_BYTES}
              GROUP BY communicator, process HAVING count(*) >= {_LEAST_TENSOR_CALLS}"""
    return set(trace.query(sql, progress)["communicator"].to_pylist())


def _connected(members: Collection[Member], sets: Iterable[Collection[Member]]) -> list[Team]:
    """Returns the members in groups, such that each of the sets lies within one group."""
    group_of = {member: number for number, member in enumerate(members)}
    for together in sets:
        merged = {group_of[member] for member in together}
        if len(merged) > 1:
            kept = min(merged)
            group_of = {member: kept if group in merged else group for member, group in group_of.items()}
    groups = defaultdict(list)
    for member, group in group_of.items():
        groups[group].append(member)
    return [tuple(group) for group in groups.values()]


def _split(members: Sequence[Member], are_alike: Callable[[Member, Member], bool]) -> list[Team]:
    """Puts each member into the first group whose first member it is like."""
    groups: list[list[Member]] = []
    for member in members:
        for group in groups:
            if are_alike(group[0], member):
                group.append(member)
                break
        else:
            groups.append([member])
    return [tuple(group) for group in groups]


def _launch_the_same(ranks: _Ranks, first: Member, second: Member) -> bool:
    if ranks[first].kernels.keys() != ranks[second].kernels.keys():
        return False
    calls = [sum(kernel.calls for kernel in ranks[member].kernels.values()) for member in (first, second)]
    return max(calls) - min(calls) <= _MOST_CALLS_APART * max(calls)


def _one_runs_all_kernels(ranks: _Ranks, first: Member, second: Member) -> bool:
    """A pipeline's first and last stage may share an embedding's gradients, but each has kernels of its own."""
    kernels = ranks[first].kernels.keys()
    others = ranks[second].kernels.keys()
    return kernels <= others or others <= kernels


def _share_most_kernels(ranks: _Ranks, first: Member, second: Member) -> bool:
    """A rank that does all of another's work and more besides is still like it: that is how a straggler looks."""
    return _is_mostly_within(ranks[first], ranks[second]) or _is_mostly_within(ranks[second], ranks[first])


def _is_mostly_within(times: RankTimes, other: RankTimes) -> bool:
    foreign_ns = sum(kernel.total_ns for name_id, kernel in times.kernels.items() if name_id not in other.kernels)
    return foreign_ns <= _MOST_FOREIGN_SHARE * sum(kernel.total_ns for kernel in times.kernels.values())
