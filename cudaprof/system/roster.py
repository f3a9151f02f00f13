"""Tells whether a rank is of the same run as earlier ranks of its job, since a rerun may have the same job ids.

`Rank` defines a task, a launcher and an outer rank.
"""

from collections.abc import Iterable

from cudaprof.system.launcher import Rank


class Roster:
    """The ranks of one run that are known so far."""

    def __init__(self, ranks: Iterable[Rank] = ()) -> None:
        self.numbers: set[int] = set()
        self.tasks: set[str] = set()
        self.launchers: set[str] = set()
        # The nodes of torchrun that have a rank here. Each node has one launcher.
        self._nodes: set[int] = set()
        # The outer ranks of the ranks here, by their job.
        self._outer_by_job: dict[str, Roster] = {}
        for rank in ranks:
            self.add(rank)

    def add(self, rank: Rank) -> None:
        self.numbers.add(rank.number)
        if rank.task:
            self.tasks.add(rank.task)
        if rank.launcher:
            self.launchers.add(rank.launcher)
        if rank.node is not None:
            self._nodes.add(rank.node)
        if rank.outer:
            self._outer_by_job.setdefault(rank.outer.job, Roster()).add(rank.outer)

    def has_agent_of(self, rank: Rank) -> bool:
        """Tells whether the rank was started by an agent, such as torchrun, that serves this run."""
        return rank.is_of_agent and rank.launcher in self.launchers

    def admits(self, rank: Rank, ended_ns: int | None) -> bool:
        """Tells whether a rank that the run lacks can be of it. `ended_ns` is when the others ended, if all have."""
        if rank.is_unique or rank.launcher in self.launchers:
            return True
        if rank.node in self._nodes:
            return False  # In this run, its node has another launcher.
        if rank.outer:
            outer_roster = self._outer_by_job.get(rank.outer.job)
            if outer_roster and rank.outer.number not in outer_roster.numbers:
                return outer_roster.admits(rank.outer, ended_ns)
        # A job's launchers meet before they start any rank, so a launcher that started after the end is a rerun's.
        return ended_ns is None or rank.launched_ns is None or rank.launched_ns <= ended_ns
