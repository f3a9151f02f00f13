"""What spools say of how their processes were started."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.readers.destination import blaming
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.system.launcher import Rank, rank_of
from cudaprof.system.lineage import Ancestor, parse_lineage


@dataclass(frozen=True, eq=False)
class Origin:
    """One spool's process. Its times are its first and last signs of life, by its host's clock.

    `variables` are the environment variables that launchers, such as mpirun, set.
    `lineage` begins with the process itself, and goes on to its parent.
    """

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
        notes = spool.notes
        end_ns = max([header.start_ns, *_last_signs_of_life(spool)])
    variables = {}
    for assignment in notes["launcher"]:
        name, _, value = assignment.partition("=")
        variables[name] = value
    lineage = parse_lineage(notes["ancestor"])
    return Origin(path, header.start_ns, end_ns, variables, lineage, rank_of(variables, lineage))


def _last_signs_of_life(spool: SpoolFile) -> list[int]:
    """Returns the times of the collector's notes and, unless a note marks the spool's end, of the last events."""
    times_ns = [noted_ns for noted_ns, _ in spool.texts(RecordKind.NOTE)]
    if not spool.notes["ended"]:
        for kind in (RecordKind.CALL, RecordKind.KERNEL):
            times_ns += spool.last_chunk(kind)["end_ns"].tolist()
    return times_ns


def parents_among(origins: Sequence[Origin]) -> dict[Origin, Origin]:
    """Maps each process to its nearest ancestor among `origins`. A process without such an ancestor is left out."""
    by_identity = defaultdict(list)
    for origin in origins:
        if origin.lineage:
            by_identity[origin.lineage[0].identity].append(origin)
    parents = {}
    for origin in origins:
        for ancestor in reversed(origin.lineage[1:]):  # The nearest comes last, and overwrites the others.
            for parent in by_identity.get(ancestor.identity, ()):
                # A shell may exec its script's last program, which keeps the identity but did not start the others.
                if parent.lineage[0].command_hash == ancestor.command_hash:
                    parents[origin] = parent
    return parents
