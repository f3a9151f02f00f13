"""What one rank did on its GPUs. Each is worked out by itself, so that any number of them fit in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.families import COLLECTIVE, families
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.writer import read_parquet

_SPANS = pa.schema([("start_ns", pa.int64()), ("end_ns", pa.int64()), ("name_id", pa.int64())])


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
                with read_parquet(process.path(rank.folder, table)) as file:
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
    used_families = families([names.get(key) or "" for key in used])
    talking = [key for key, family in zip(used, used_families, strict=True) if family == COLLECTIVE]
    computes = is_kernel & ~np.isin(ids, talking)

    def covered(chosen: np.typing.NDArray[np.bool_] | slice) -> int:
        reach = np.maximum.accumulate(ends[chosen])
        return int((reach - np.maximum(starts[chosen], np.append(starts[:1], reach)[:-1])).clip(0).sum())

    sums = pa.table({"id": ids[computes], "ns": (ends - starts)[computes]}).group_by("id", use_threads=False)
    totals = sums.aggregate([("ns", "count"), ("ns", "sum")]).to_pylist()
    compute_ns = covered(computes)
    kernel_ns = covered(is_kernel)
    return RankTimes(
        first_ns=int(starts[0]),
        last_ns=int(ends.max()),
        compute_ns=compute_ns,
        communication_ns=covered(is_kernel & ~computes),
        exposed_ns=kernel_ns - compute_ns,
        copy_ns=covered(slice(None)) - kernel_ns,
        kernels={row["id"]: (row["ns_count"], row["ns_sum"]) for row in totals},
    )
