"""Tells apart the runs that recorded into one folder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from cudaprof.readers.spool.origin import Origin, parents_among
from cudaprof.system.launcher import Rank
from cudaprof.system.lineage import Ancestor
from cudaprof.system.roster import Roster

# Two processes that are of one run.
Link = tuple[Origin, Origin]


def separate_runs(origins: Sequence[Origin]) -> list[list[Origin]]:
    """Returns the processes of each run. Both the runs and their processes are in the order of their starts."""
    origins = sorted(origins, key=lambda origin: origin.start_ns)
    runs = _Runs(origins)
    launches = _launches(origins)
    for launch in launches:
        for origin in launch.origins:
            runs.unite(launch.origins[0], origin)
    for link in (*parents_among(origins).items(), *_parts_of_one_job(launches)):
        runs.unite(*link)
    in_jobs = {origin for run in runs.all() if any(member.rank for member in run) for origin in run}
    others = [origin for origin in origins if origin not in in_jobs]
    for link in (*_steps_of_one_script(origins, in_jobs), *_side_by_side(others)):
        runs.unite(*link)
    return runs.all()


class _Runs:
    """At first each process is a run of its own."""

    def __init__(self, origins: Sequence[Origin]) -> None:
        self._run_of = {origin: [origin] for origin in origins}

    def unite(self, one: Origin, other: Origin) -> None:
        smaller, larger = sorted((self._run_of[one], self._run_of[other]), key=len)
        if smaller is not larger:
            larger.extend(smaller)
            self._run_of.update(dict.fromkeys(smaller, larger))

    def all(self) -> list[list[Origin]]:
        runs = defaultdict(list)
        for origin, run in self._run_of.items():
            runs[id(run)].append(origin)
        return list(runs.values())


class _Launch:
    """The ranks that one start of a job gave."""

    def __init__(self, first: Origin, rank: Rank) -> None:
        self.size = rank.size
        self.start_ns = first.start_ns
        self.end_ns = first.end_ns
        self.origins: list[Origin] = []
        self.roster = Roster()
        self._last_of_number: dict[int, Origin] = {}

    def add(self, origin: Origin, rank: Rank) -> None:
        self.origins.append(origin)
        self.roster.add(rank)
        self.end_ns = max(self.end_ns, origin.end_ns)
        self._last_of_number[rank.number] = origin

    def takes_again(self, origin: Origin, rank: Rank) -> bool:
        """Whether a process whose number is taken is one more of that rank, and not the rank of a rerun."""
        holder = self._last_of_number[rank.number]
        assert holder.rank
        return rank.is_unique or (holder.rank.launcher == rank.launcher and origin.start_ns < holder.end_ns)

    def was_rerun_with(self, origin: Origin, rank: Rank, origins: Sequence[Origin]) -> bool:
        """Whether a rank that seems to fill a gap late ran beside new holders of numbers that were taken.

        One script may start both a job and its rerun, and then nothing but the times tells them apart.
        """
        if rank.is_unique or rank.number in self.roster.numbers or origin.start_ns <= self.end_ns:
            return False
        meanwhile = (other.rank for other in origins if origin.start_ns <= other.start_ns <= origin.end_ns)
        return any(
            other.job == rank.job and other.number in self.roster.numbers and other.task not in self.roster.tasks
            for other in meanwhile
            if other and other.launcher == rank.launcher
        )


def _launches(origins: Sequence[Origin]) -> list[_Launch]:
    by_job: dict[str, list[_Launch]] = defaultdict(list)
    for origin in origins:
        if rank := origin.rank:
            launch = _launch_of(origin, rank, by_job[rank.job])
            if not launch or launch.was_rerun_with(origin, rank, origins):
                launch = _Launch(origin, rank)
                by_job[rank.job].insert(0, launch)
            launch.add(origin, rank)
    return [launch for launches in by_job.values() for launch in launches]


def _launch_of(origin: Origin, rank: Rank, newest_first: Sequence[_Launch]) -> _Launch | None:
    for launch in newest_first:
        if rank.task in launch.roster.tasks:
            return launch
    for launch in sorted(newest_first, key=lambda launch: rank.launcher not in launch.roster.launchers):
        if rank.number in launch.roster.numbers:
            return launch if launch.takes_again(origin, rank) else None
        if launch.roster.admits(rank, launch.end_ns):
            return launch
    return None


def _parts_of_one_job(launches: Sequence[_Launch]) -> Iterator[Link]:
    """Each host's launcher may have other ids for a job, as when one calls the first host `localhost`."""
    incomplete = [launch for launch in launches if len(launch.roster.numbers) < launch.size]
    for one, other in combinations(incomplete, 2):
        overlap = one.start_ns <= other.end_ns and other.start_ns <= one.end_ns
        if overlap and one.size == other.size and one.roster.numbers.isdisjoint(other.roster.numbers):
            yield one.origins[0], other.origins[0]


def _steps_of_one_script(origins: Sequence[Origin], in_jobs: set[Origin]) -> Iterator[Link]:
    """A script's programs are one run. If it starts jobs, each program goes with the next job, or else the last."""
    for script in _scripts(origins):
        jobs = [origin for origin in script if origin in in_jobs]
        anchor = (jobs or script)[-1]
        for origin in reversed(script):
            if origin in in_jobs:
                anchor = origin
            yield anchor, origin


def _scripts(origins: Sequence[Origin]) -> Iterable[list[Origin]]:
    """Returns the processes of each command that was started with the collector's variables."""
    by_command = defaultdict(list)
    for origin in origins:
        if command := _command(origin):
            by_command[command.identity].append(origin)
    return by_command.values()


def _command(origin: Origin) -> Ancestor | None:
    """Returns the outermost process that was started with the collector's variables, below any interactive shell."""
    if not origin.lineage:
        return None
    command = origin.lineage[0]
    for ancestor in origin.lineage[1:]:
        if not ancestor.is_recorded or ancestor.is_prompt_of(command):
            break
        command = ancestor
    return command


def _side_by_side(origins: Sequence[Origin]) -> Iterator[Link]:
    """Programs without ranks that ran at the same time, such as a server and its client, are one run."""
    last_to_end: dict[str | None, Origin] = {}
    for origin in origins:
        batch_job = origin.variables.get("SLURM_JOB_ID") or origin.variables.get("PBS_JOBID")
        running = last_to_end.setdefault(batch_job, origin)
        if origin.start_ns <= running.end_ns:
            yield running, origin
        if origin.end_ns > running.end_ns:
            last_to_end[batch_job] = origin
