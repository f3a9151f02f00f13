"""Gives the processes of one run their ranks, by the variables that their launchers set."""

from collections.abc import Sequence
from pathlib import Path

from cudaprof.readers.spool.origin import Origin, parents_among, read_origin
from cudaprof.system.rank_variables import number_in

# A rank, or None, for each process.
Numbering = list[int | None]


def spool_ranks(paths: Sequence[Path], recorder_rank: int | None) -> dict[Path, int | None]:
    """Numbers the spools of one run. All get `recorder_rank` unless the recorded command numbered several ranks."""
    origins = [read_origin(path) for path in paths]
    return dict(zip(paths, rank_numbers(origins, recorder_rank), strict=True))


def rank_numbers(origins: Sequence[Origin], recorder_rank: int | None) -> Numbering:
    """Returns the launcher's numbering, unless RANK or LOCAL_RANK tells more processes apart."""
    by_launcher = _numbers_by_launcher(origins, recorder_rank)
    # A program that starts its own workers may number them itself.
    by_program = [number_in(origin.variables, "RANK") for origin in origins]
    best = by_launcher
    for other in (by_program, _numbers_by_node(origins, by_launcher)):
        if count_ranks(other) > max(count_ranks(best), 1):
            best = other
    return best


def count_ranks(numbering: Numbering) -> int:
    return len(set(numbering) - {None})


def _numbers_by_launcher(origins: Sequence[Origin], recorder_rank: int | None) -> Numbering:
    ranks = [origin.rank for origin in origins if origin.rank]
    # A rank of the job with the most ranks. Jobs may be nested, as when srun starts a torchrun on each node.
    widest = max(ranks, key=lambda rank: rank.size, default=None)
    if widest is None or (widest.size == 1 and recorder_rank is not None):
        return [recorder_rank] * len(origins)
    parents = set(parents_among(origins).values())
    numbers: Numbering = []
    for origin in origins:
        rank = origin.rank
        if not rank:
            numbers.append(None)
            continue
        # A process of the outer job has its node's number as its rank, which would be taken for a worker's.
        runs_around_workers = rank.size < widest.size and (origin in parents or rank.variable != widest.variable)
        numbers.append(None if runs_around_workers else rank.number)
    return numbers


def _numbers_by_node(origins: Sequence[Origin], by_launcher: Numbering) -> Numbering:
    """Numbers workers that are told only their node and their place on it, as Lightning's are."""
    places = [number_in(origin.variables, "LOCAL_RANK") for origin in origins]
    workers_on_node = max((place + 1 for place in places if place is not None), default=0)
    numbers: Numbering = []
    for origin, place, launcher_number in zip(origins, places, by_launcher, strict=True):
        node = number_in(origin.variables, "NODE_RANK")
        if node is None:
            node = launcher_number or 0
        numbers.append(None if place is None else node * workers_on_node + place)
    return numbers
