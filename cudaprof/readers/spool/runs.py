"""Tells apart the runs that recorded into one folder.

An origin is one recorded process. A launcher, such as mpirun or torchrun, starts a job and numbers its ranks.
A launch is here one start of a job, and not a kernel's. A rerun may have the same ids as the first launch.
A rank's task is the process that was given its number, and may be a script that runs several programs.
A rank `is_unique` if its launcher gives no rerun the same ids. A roster lists the ranks that a launch has so far.
"""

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
        runs.unite((launch.origins[0], origin) for origin in launch.origins)
    runs.unite(parents_among(origins).items())
    runs.unite(_parts_of_one_job(launches))

    # So far, a run with a rank is one job. What is left are programs that no launcher started.
    in_jobs: set[Origin] = set()
    for run in runs.all():
        if any(origin.rank for origin in run):
            in_jobs.update(run)
    runs.unite(_steps_of_one_script(origins, in_jobs))
    runs.unite(_side_by_side([origin for origin in origins if origin not in in_jobs]))
    return runs.all()


class _Runs:
    """Groups processes into runs. At first each is a run of its own."""

    def __init__(self, origins: Sequence[Origin]) -> None:
        # The processes of one run share one list.
        self._run_of = {origin: [origin] for origin in origins}

    def unite(self, links: Iterable[Link]) -> None:
        for first, second in links:
            smaller, larger = sorted((self._run_of[first], self._run_of[second]), key=len)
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
        # The holder of each rank's number, which is the last process that came with it.
        self._last_of_number: dict[int, Origin] = {}

    def add(self, origin: Origin, rank: Rank) -> None:
        self.origins.append(origin)
        self.roster.add(rank)
        self.end_ns = max(self.end_ns, origin.end_ns)
        self._last_of_number[rank.number] = origin

    def takes_again(self, origin: Origin, rank: Rank) -> bool:
        """Says whether a process whose rank number is taken is a further process of that rank, and not of a rerun."""
        holder = self._last_of_number[rank.number]
        assert holder.rank
        runs_beside_holder = holder.rank.launcher == rank.launcher and origin.start_ns < holder.end_ns
        return rank.is_unique or runs_beside_holder

    def was_rerun_with(self, origin: Origin, rank: Rank, origins: Sequence[Origin]) -> bool:
        """Says whether a process that starts after this launch's end, with a number that it lacks, is of a rerun.

        It is if, while it ran, its launcher started a new task with a number that this launch already has.
        One script may start both a job and its rerun, and then only the times tell the two apart.
        """
        if rank.is_unique or rank.number in self.roster.numbers or origin.start_ns <= self.end_ns:
            return False
        for other in origins:
            if not other.rank or not origin.start_ns <= other.start_ns <= origin.end_ns:
                continue
            is_sibling = other.rank.launcher == rank.launcher and other.rank.job == rank.job
            is_new_holder = other.rank.number in self.roster.numbers and other.rank.task not in self.roster.tasks
            if is_sibling and is_new_holder:
                return True
        return False


def _launches(origins: Sequence[Origin]) -> list[_Launch]:
    """Groups the processes that have ranks into launches. `origins` must be in the order of their starts."""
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
    """Returns the launch of its job that a process belongs to, or None if it begins a new one."""
    for launch in newest_first:
        if rank.task in launch.roster.tasks:
            return launch
    same_launcher_first = sorted(newest_first, key=lambda launch: rank.launcher not in launch.roster.launchers)
    for launch in same_launcher_first:
        if rank.number in launch.roster.numbers:
            return launch if launch.takes_again(origin, rank) else None
        if launch.roster.admits(rank, launch.end_ns):
            return launch
    return None


def _parts_of_one_job(launches: Sequence[_Launch]) -> Iterator[Link]:
    """Links launches that complete each other.

    Each host's launcher may have other ids for a job, as when one launcher calls the first host `localhost`.
    """
    incomplete = [launch for launch in launches if len(launch.roster.numbers) < launch.size]
    for first, second in combinations(incomplete, 2):
        overlap = first.start_ns <= second.end_ns and second.start_ns <= first.end_ns
        if overlap and first.size == second.size and first.roster.numbers.isdisjoint(second.roster.numbers):
            yield first.origins[0], second.origins[0]


def _steps_of_one_script(origins: Sequence[Origin], in_jobs: set[Origin]) -> Iterator[Link]:
    """Links the programs of a script. If it starts jobs, each program joins the next job, or else the last job."""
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
    """Links programs that ran at the same time, such as a server and its client, unless in different batch jobs."""
    last_to_end: dict[str | None, Origin] = {}
    for origin in origins:
        batch_job = origin.variables.get("SLURM_JOB_ID") or origin.variables.get("PBS_JOBID")
        running = last_to_end.setdefault(batch_job, origin)
        if origin.start_ns <= running.end_ns:
            yield running, origin
        if origin.end_ns > running.end_ns:
            last_to_end[batch_job] = origin
