"""Tells a rank that comes late to a run from a rank of a rerun.

Say `torchrun --nproc-per-node 2 train.py` has recorded only rank 0, and now a rank 1 appears. It may be the missing
rank, or the first to arrive from a rerun of the same command. Both have the same `Rank.job`, so the answer must come
from which process started the rank, and when. launcher.py explains the words *task* and *launcher*.
"""

from collections.abc import Iterable

from cudaprof.system.launcher import Rank


class Roster:
    """What is known of the ranks that one run has so far: their numbers, tasks and launchers."""

    def __init__(self, ranks: Iterable[Rank] = ()) -> None:
        self.numbers: set[int] = set()
        self.tasks: set[str] = set()
        self.launchers: set[str] = set()
        self._torchrun_nodes: set[int] = set()
        # In `srun torchrun train.py`, each torchrun is itself a rank of srun's job. Those *outer* ranks have a roster
        # of their own, which is kept here under their `job`.
        self._outer_rosters: dict[str, Roster] = {}
        for rank in ranks:
            self.add(rank)

    def add(self, rank: Rank) -> None:
        self.numbers.add(rank.number)
        if rank.task:
            self.tasks.add(rank.task)
        if rank.launcher:
            self.launchers.add(rank.launcher)
        if rank.node is not None:
            self._torchrun_nodes.add(rank.node)
        if rank.outer:
            outer_roster = self._outer_rosters.setdefault(rank.outer.job, Roster())
            outer_roster.add(rank.outer)

    def has_agent_of(self, rank: Rank) -> bool:
        """Tells whether the rank shares a launcher with this run that, like torchrun, never starts a second run."""
        return rank.is_of_agent and rank.launcher in self.launchers

    def admits(self, newcomer: Rank, ended_ns: int | None) -> bool:
        """Tells whether a rank of the same job, with a number that this run lacks, can be of this run.

        `ended_ns` is when the last of the known ranks ended, or None while any still runs. The first of the
        following rules that applies gives the answer.
        """
        # A rerun would have got another job id.
        if newcomer.is_unique:
            return True
        # Its launcher also started ranks of this run.
        if newcomer.launcher in self.launchers:
            return True
        # A run has one torchrun for each node. This run has one for the newcomer's node already, and it is another.
        if newcomer.node in self._torchrun_nodes:
            return False
        # Its launcher is itself a missing rank of this run's outer job, so the same question is asked about that.
        if outer := newcomer.outer:
            outer_roster = self._outer_rosters.get(outer.job)
            if outer_roster and outer.number not in outer_roster.numbers:
                return outer_roster.admits(outer, ended_ns)
        # Without both times, nothing speaks against it.
        if ended_ns is None or newcomer.launched_ns is None:
            return True
        # A job's launchers wait for each other before they start any rank. So each began before any rank had ended.
        return newcomer.launched_ns <= ended_ns
