"""What one rank did on its GPUs. Each is worked out by itself, so that any number of them fit in memory."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cudaprof.analysis.families import family
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import WORK_TABLES

MOST_SAMPLES = 256
# No rank can end one of these before all have begun it. A broadcast or a send lets some go early.
_ENDS_TOGETHER = re.compile(r"all_?reduce|all_?gather|reduce_?scatter", re.IGNORECASE)
_SPANS = pa.schema([("start_ns", pa.int64()), ("end_ns", pa.int64()), ("name_id", pa.int64())])


@dataclass(frozen=True)
class Collectives:
    """Evenly spaced samples of a kernel's calls."""

    calls: int
    ends_ns: Times
    usual_ns: int


@dataclass(frozen=True)
class RankTimes:
    """Times that overlap count once. `kernels` has the calls and total time of each that computes."""

    first_ns: int
    last_ns: int
    compute_ns: int
    communication_ns: int
    exposed_ns: int
    copy_ns: int
    kernels: Mapping[int, tuple[int, int]]
    collectives: Mapping[int, Collectives]


@dataclass(frozen=True)
class StoredRank:
    """Each process comes with what puts its times on the common clock."""

    folder: Path
    processes: Sequence[tuple[StoredProcess, int]]

    @property
    def size_bytes(self) -> int:
        return sum(p.path(self.folder, "kernels").stat().st_size for p, _ in self.processes if "kernels" in p.tables)


def read_rank(rank: StoredRank, progress: Progress) -> RankTimes | None:
    names, parts = dict[int, str](), [_SPANS.empty_table()]
    try:
        for process, offset_ns in rank.processes:
            progress.check()
            for table in (table for table in ("names", *WORK_TABLES) if table in process.tables):
                with pq.ParquetFile(process.path(rank.folder, table)) as file:
                    part = file.read(["name_id", "name"] if table == "names" else _SPANS.names, use_threads=False)
                if table == "names":
                    names.update(zip(*part.to_pydict().values(), strict=True))
                    continue
                times = (pc.add(part[key], offset_ns) for key in ("start_ns", "end_ns"))
                ids = part["name_id"] if table == "kernels" else pa.nulls(len(part), pa.int64())
                parts.append(pa.table([*times, ids], _SPANS))
    except (pa.ArrowException, OSError) as error:
        raise CudaprofError(f"The data in {rank.folder} cannot be read: {error}") from error
    return rank_times(pa.concat_tables(parts), names)


def rank_times(work: pa.Table, names: Mapping[int, str]) -> RankTimes | None:
    """`work` has start_ns and end_ns, and a name_id only for kernels. None if nothing of it has times."""
    if not len(work := work.filter(pc.and_(pc.is_valid(work["start_ns"]), pc.is_valid(work["end_ns"])))):
        return None
    work = work.sort_by("start_ns")
    starts, ends, ids = (work[key].fill_null(0).to_numpy() for key in _SPANS.names)
    is_kernel, used = work["name_id"].is_valid().to_numpy(), work["name_id"].drop_null().unique().to_pylist()
    talking = [key for key in used if family(names.get(key) or "") == "collective"]
    computes = is_kernel & ~np.isin(ids, talking)

    def covered(chosen: np.typing.NDArray[np.bool_] | slice) -> int:
        reach = np.maximum.accumulate(ends[chosen])
        return int((reach - np.maximum(starts[chosen], np.append(starts[:1], reach)[:-1])).clip(0).sum())

    sums = pa.table({"id": ids[computes], "ns": (ends - starts)[computes]}).group_by("id", use_threads=False)
    totals = sums.aggregate([("ns", "count"), ("ns", "sum")]).to_pylist()
    collectives = {}
    for key in (key for key in talking if _ENDS_TOGETHER.search(names[key])):
        calls = np.flatnonzero(ids == key)
        sample = calls[:: -(-len(calls) // MOST_SAMPLES)]
        collectives[key] = Collectives(len(calls), ends[sample], int(np.median((ends - starts)[sample])))
    compute_ns, kernel_ns = covered(computes), covered(is_kernel)
    return RankTimes(
        *(int(starts[0]), int(ends.max()), compute_ns, covered(is_kernel & ~computes), kernel_ns - compute_ns),
        covered(slice(None)) - kernel_ns,
        {row["id"]: (row["ns_count"], row["ns_sum"]) for row in totals},
        collectives,
    )


@dataclass(frozen=True)
class Member:
    """A rank, or a process that has none. `clock` is shared by those on one host, or from one file."""

    rank: int | None
    host: str | None
    pid: int | None
    process_ids: tuple[int, ...]
    origin_ns: int

    @property
    def clock(self) -> object:
        return self.host or (self.origin_ns if self.rank is None else self.process_ids)

    def __str__(self) -> str:
        return (
            f"process {self.pid}" + f" on {self.host}" * bool(self.host) if self.rank is None else f"rank {self.rank}"
        )


def members(processes: pa.Table) -> list[Member]:
    groups = defaultdict(list)
    for row in processes.to_pylist():
        groups[row["process_id"] if row["rank"] is None else (row["rank"], row["host"])].append(row)
    return [
        Member(
            rows[0]["rank"],
            rows[0]["host"],
            rows[0]["pid"],
            tuple(row["process_id"] for row in rows),
            rows[0]["origin_ns"],
        )
        for rows in groups.values()
    ]
