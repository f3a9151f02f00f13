"""What one rank did on its GPUs. Ranks are summed up separately, so that any number of them fit in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.families import COLLECTIVE, families
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.collectives import SENDING_KERNEL
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import KERNELS, NAMES, WORK_TABLES
from cudaprof.trace.writer import read_parquet

_SPANS = pa.schema([("start_ns", pa.int64()), ("end_ns", pa.int64()), ("name_id", pa.int64())])


class KernelSum(NamedTuple):
    calls: int
    total_ns: int


@dataclass(frozen=True)
class RankTimes:
    """How one rank spent its time. Times that overlap count once."""

    first_ns: int = 0
    last_ns: int = 0
    compute_ns: int = 0
    communication_ns: int = 0
    # The communication that no compute overlapped.
    exposed_ns: int = 0
    # The part of that in which only sends and receives ran.
    exposed_sending_ns: int = 0
    # The copies and memsets that no kernel overlapped.
    copy_ns: int = 0
    # The kernels that are not collectives, by `name_id`.
    kernels: Mapping[int, KernelSum] = field(default_factory=dict)

    @property
    def busy_ns(self) -> int:
        return self.compute_ns + self.exposed_ns + self.copy_ns


@dataclass(frozen=True)
class StoredRank:
    """The files of one rank, for a worker to read."""

    folder: Path
    # Each process, with the offset that puts its times on the common clock.
    processes: Sequence[tuple[StoredProcess, int]]

    @property
    def size_bytes(self) -> int:
        """The size of the kernels' files, which tells how long the reading takes."""
        paths = [
            process.path(self.folder, KERNELS.name) for process, _ in self.processes if KERNELS.name in process.tables
        ]
        return sum(path.stat().st_size for path in paths)


def read_rank(rank: StoredRank, progress: Progress) -> RankTimes | None:
    """Does what `rank_times` does, straight from the files."""
    names: dict[int, str] = {}
    work = [_SPANS.empty_table()]
    try:
        for process, offset_ns in rank.processes:
            progress.check()
            if NAMES.name in process.tables:
                names |= read_names(process.path(rank.folder, NAMES.name))
            for table in WORK_TABLES:
                if table in process.tables:
                    work.append(_read_spans(process.path(rank.folder, table), offset_ns))
    except (pa.ArrowException, OSError) as error:
        raise CudaprofError(f"The data in {rank.folder} cannot be read: {error}") from error
    return rank_times(pa.concat_tables(work), names)


def read_names(path: Path) -> dict[int, str]:
    with read_parquet(path) as file:
        rows = file.read(["name_id", "name"], use_threads=False)
    return dict(zip(rows["name_id"].to_pylist(), rows["name"].to_pylist(), strict=True))


def _read_spans(path: Path, offset_ns: int) -> pa.Table:
    with read_parquet(path) as file:
        rows = file.read(_SPANS.names, use_threads=False)
    name_ids = rows["name_id"] if "name_id" in rows.column_names else pa.nulls(len(rows), pa.int64())
    return pa.table([pc.add(rows["start_ns"], offset_ns), pc.add(rows["end_ns"], offset_ns), name_ids], _SPANS)


def rank_times(work: pa.Table, names: Mapping[int, str]) -> RankTimes | None:
    """Sums up a rank's work, or returns None if none of it has times.

    `work` has `start_ns`, `end_ns` and `name_id`. Only kernels have a `name_id`; it is null for other work.
    """
    work = work.filter(pc.and_(work["start_ns"].is_valid(), work["end_ns"].is_valid()))
    if not len(work):
        return None
    work = work.sort_by("start_ns")
    starts = work["start_ns"].to_numpy()
    ends = work["end_ns"].to_numpy()
    name_ids = work["name_id"].fill_null(0).to_numpy()
    is_kernel = work["name_id"].is_valid().to_numpy()
    is_collective = is_kernel & np.isin(name_ids, _collectives(work["name_id"], names))
    is_compute = is_kernel & ~is_collective

    compute_ns = _covered_ns(starts[is_compute], ends[is_compute])
    sending_ids = [name_id for name_id, name in names.items() if SENDING_KERNEL in (name or "")]
    kernel_ns = other_kernel_ns = _covered_ns(starts[is_kernel], ends[is_kernel])
    if sending_ids:
        is_other_kernel = is_kernel & ~(is_collective & np.isin(name_ids, sending_ids))
        other_kernel_ns = _covered_ns(starts[is_other_kernel], ends[is_other_kernel])
    return RankTimes(
        first_ns=int(starts[0]),
        last_ns=int(ends.max()),
        compute_ns=compute_ns,
        communication_ns=_covered_ns(starts[is_collective], ends[is_collective]),
        exposed_ns=kernel_ns - compute_ns,
        exposed_sending_ns=kernel_ns - other_kernel_ns,
        copy_ns=_covered_ns(starts, ends) - kernel_ns,
        kernels=_sum_by_name(name_ids[is_compute], (ends - starts)[is_compute]),
    )


def _collectives(name_ids: pa.ChunkedArray, names: Mapping[int, str]) -> list[int]:
    """Returns those of the ids that name a collective."""
    used_ids = name_ids.drop_null().unique().to_pylist()
    used_families = families([names.get(name_id) or "" for name_id in used_ids])
    return [name_id for name_id, family in zip(used_ids, used_families, strict=True) if family == COLLECTIVE]


def _covered_ns(starts: Times, ends: Times) -> int:
    """Returns the time that any of the intervals covers. They are in the order of their starts."""
    latest_ends = np.maximum.accumulate(ends)
    # Each interval adds the time by which it reaches beyond all earlier intervals.
    new_from = starts.copy()
    new_from[1:] = np.maximum(starts[1:], latest_ends[:-1])
    return int((latest_ends - new_from).clip(0).sum())


def _sum_by_name(name_ids: Times, durations_ns: Times) -> dict[int, KernelSum]:
    by_name = pa.table({"name_id": name_ids, "ns": durations_ns}).group_by("name_id", use_threads=False)
    sums = by_name.aggregate([("ns", "count"), ("ns", "sum")])
    return {row["name_id"]: KernelSum(row["ns_count"], row["ns_sum"]) for row in sums.to_pylist()}
