"""What spools say of how their processes were started, and the ranks that follow from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.readers.destination import blaming
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.system.launcher import Rank, number_in, rank_of
from cudaprof.system.lineage import Ancestor, parse_lineage


@dataclass(frozen=True, eq=False)
class Origin:
    """One spool's process. Its times are those of its first and last signs of life, by its host's clock."""

    path: Path
    start_ns: int
    end_ns: int
    variables: Mapping[str, str] = field(default_factory=dict)
    lineage: Sequence[Ancestor] = ()
    rank: Rank | None = None


def read_origin(path: Path) -> Origin:
    header = read_header(path)
    if header is None:
        written_ns = path.stat().st_mtime_ns
        return Origin(path, written_ns, written_ns)
    with path.open("rb") as file, blaming(path):
        spool = SpoolFile(file)
        notes = spool.notes()
        end_ns = max([header.start_ns, *(noted_ns for noted_ns, _ in spool.texts(RecordKind.NOTE))])
        if "ended" not in notes:
            for kind in (RecordKind.CALL, RecordKind.KERNEL):
                end_ns = max([end_ns, *spool.last_batch(kind)["end_ns"].tolist()])
    variables = {name: value for name, _, value in (note.partition("=") for note in notes["launcher"])}
    lineage = parse_lineage(notes["ancestor"])
    return Origin(path, header.start_ns, end_ns, variables, lineage, rank_of(variables, lineage))


def parents_among(origins: Sequence[Origin]) -> dict[Origin, Origin]:
    """Returns for each process the nearest of these that started it, directly or not, if there is one."""
    by_identity = defaultdict(list)
    for origin in origins:
        if origin.lineage:
            by_identity[origin.lineage[0].identity].append(origin)
    parents = {}
    for origin in origins:
        for ancestor in reversed(origin.lineage[1:]):
            for parent in by_identity.get(ancestor.identity, ()):
                # A shell may become the last program of its script, and that program did not start the earlier ones.
                if parent.lineage[0].command_hash == ancestor.command_hash:
                    parents[origin] = parent
    return parents


def spool_ranks(paths: Sequence[Path], recorder_rank: int | None) -> dict[Path, int | None]:
    """Numbers the spools of one run. The recorder's rank serves where no launcher inside it numbered several."""
    origins = [read_origin(path) for path in paths]
    return dict(zip(paths, rank_numbers(origins, recorder_rank), strict=True))


def rank_numbers(origins: Sequence[Origin], recorder_rank: int | None) -> list[int | None]:
    """Of the numberings that the variables allow, this takes the first that tells the most processes apart."""
    launched = _launched_numbers(origins, recorder_rank)
    set_by_program = [number_in(origin.variables, "RANK") for origin in origins]
    numberings = (launched, set_by_program, _numbers_by_node(origins, launched))
    return max(numberings, key=lambda numbers: max(len(set(numbers) - {None}), 1))


def _launched_numbers(origins: Sequence[Origin], recorder_rank: int | None) -> list[int | None]:
    ranks = [origin.rank for origin in origins if origin.rank]
    widest = max(ranks, key=lambda rank: rank.size, default=None)
    if widest is None or (widest.size == 1 and recorder_rank is not None):
        return [recorder_rank] * len(origins)
    parents = set(parents_among(origins).values())
    numbers: list[int | None] = []
    for origin in origins:
        rank = origin.rank
        # What runs around the workers has its node's number, which would be taken for a worker's.
        if not rank or (rank.size < widest.size and (origin in parents or rank.variable != widest.variable)):
            numbers.append(None)
        else:
            numbers.append(rank.number)
    return numbers


def _numbers_by_node(origins: Sequence[Origin], launched: Sequence[int | None]) -> list[int | None]:
    """Lightning tells its workers only their node and their place on it."""
    places = [number_in(origin.variables, "LOCAL_RANK") for origin in origins]
    workers_on_node = max((place + 1 for place in places if place is not None), default=0)
    numbers: list[int | None] = []
    for origin, place, outer_number in zip(origins, places, launched, strict=True):
        node = number_in(origin.variables, "NODE_RANK")
        if node is None:
            node = outer_number or 0
        numbers.append(None if place is None else node * workers_on_node + place)
    return numbers
