"""The *parties* to NCCL's operations: each is one process on one GPU."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.communication.reading import OPERATIONS, read_operations
from cudaprof.analysis.ranks.clocks import Clock, tied_clocks
from cudaprof.analysis.ranks.measuring import stored_ranks
from cudaprof.analysis.ranks.members import Member, find_members
from cudaprof.system.progress import Progress
from cudaprof.system.workers import spread
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# Even on one host, each process converts the GPU's times by itself.
_ERROR_ON_ONE_HOST_NS = 5000


@dataclass(frozen=True)
class Party:
    """The times of two parties can be compared if their `tie` is the same, to within `clock_error_ns` each."""

    member: Member
    # The member's rank or, in a source without ranks, the one that NCCL gave it.
    rank: int | None
    process: int
    pid: int | None
    device: int | None
    # Whether its process also communicates on other GPUs.
    shares_process: bool
    clock: Clock
    tie: int
    clock_error_ns: int

    def __str__(self) -> str:
        if self.shares_process:
            return f"device {self.device} of {self.member}"
        if self.rank != self.member.rank:
            return f"rank {self.rank} (process {self.pid})"
        return str(self.member)

    def slack_ns(self, other: "Party") -> int | None:
        """Returns how far the two parties' clocks may differ, or None if that is not known."""
        if self.clock == other.clock:
            return _ERROR_ON_ONE_HOST_NS
        if self.tie == other.tie:
            return _ERROR_ON_ONE_HOST_NS + self.clock_error_ns + other.clock_error_ns
        return None


def read_parties(trace: Trace, progress: Progress) -> tuple[Sequence[Party], pa.Table]:
    """Returns the whole trace's parties and their operations, which are in the order of `party` and then of time.

    The operations have the columns of `OPERATIONS`, with `party`, an index into the parties, in place of `device`.
    A trace without timestamps has none.
    """
    trace = trace.whole
    members = find_members(trace, progress) if Need.TIMESTAMPS in trace.offers else []
    ranks = stored_ranks(trace, members)
    size_bytes = sum(rank.size_bytes for rank in ranks)
    of_members = spread(read_operations, ranks, size_bytes, "Reading the collectives", progress)

    pids = dict(zip(*trace.query("SELECT process, pid FROM processes").to_pydict().values(), strict=True))
    seen = trace.query("SELECT process, ordinal, device FROM seen_devices JOIN devices USING (identity)").to_pylist()
    devices = {(row["process"], row["ordinal"]): row["device"] for row in seen}
    clocks = _clocks_of_processes(trace, progress)
    parties: list[Party] = []
    tables = [_of_party(OPERATIONS.empty_table(), 0)]
    for member, of_processes in zip(members, of_members, strict=True):
        for process, operations in zip(member.processes, of_processes, strict=True):
            ordinals = sorted(operations["device"].unique().to_pylist())
            for ordinal in ordinals:
                # `take` copies. Tables from Dask are not aligned in memory, and Arrow's queries would warn of that.
                on_device = operations.take(np.flatnonzero(operations["device"].to_numpy() == ordinal))
                tables.append(_of_party(on_device, len(parties)))
                device = devices.get((process, ordinal), ordinal if ordinal >= 0 else None)
                place = process, pids[process], device, len(ordinals) > 1
                parties.append(Party(member, member.rank, *place, *clocks[process]))
        of_processes.clear()  # This frees the tables, of which the parties now have copies.
    operations = pa.concat_tables(tables)
    if all(party.rank is None for party in parties):
        parties = _with_ranks_of_nccl(parties, operations)
    return parties, operations


def _with_ranks_of_nccl(parties: list[Party], operations: pa.Table) -> list[Party]:
    """Numbers the parties by the largest communicator that they all are in, if there is one."""
    seats = operations.group_by(["communicator", "communicator_size", "party", "communicator_rank"]).aggregate([])
    largest_first = seats.drop_null().sort_by([("communicator_size", "descending"), ("communicator", "ascending")])
    ranks_by_communicator: dict[int, dict[int, int]] = defaultdict(dict)
    for seat in largest_first.to_pylist():
        ranks_by_communicator[seat["communicator"]][seat["party"]] = seat["communicator_rank"]
    for ranks in ranks_by_communicator.values():
        if len(ranks) == len(parties):
            return [replace(party, rank=ranks[number]) for number, party in enumerate(parties)]
    return parties


def _of_party(operations: pa.Table, party: int) -> pa.Table:
    return operations.drop_columns("device").append_column("party", pa.array(np.full(len(operations), party, np.int32)))


def _clocks_of_processes(trace: Trace, progress: Progress) -> dict[int, tuple[Clock, int, int]]:
    """Returns each process's `clock`, `tie` and `clock_error_ns`."""
    clocks: dict[int, tuple[Clock, int, int]] = {}
    for tie, tied in enumerate(tied_clocks(trace, progress)):
        for clock, skew in tied.skews.items():
            clocks |= dict.fromkeys(clock.processes, (clock, tie, abs(skew.ahead_ns) + skew.error_ns))
    return clocks
