"""Reads one rank's operations straight from its files, so that workers can read many ranks side by side."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.ranks.times import StoredRank, read_names
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.trace.collectives import NCCL_KERNEL, kind_named
from cudaprof.trace.manifest import StoredProcess
from cudaprof.trace.schema import COLLECTIVES, KERNELS, NAMES
from cudaprof.trace.writer import read_parquet

_IS_NCCL_KERNEL = re.compile(NCCL_KERNEL)
# These tell an operation's kernel from all others of its process.
_KEYS = ["start_ns", "end_ns", "device", "stream"]
_NOT_KNOWN = -1


def _numbers(*names: str) -> pa.Schema:
    return pa.schema([(name, pa.int64()) for name in names])


_KERNELS = _numbers(*_KEYS, "name_id", "stack_id", "communicator")
_NOTES = _numbers(*_KEYS, "communicator", "communicator_size", "communicator_rank", "peer", "bytes").append(
    pa.field("kind", pa.string())
)
# `device` is the process's own number for the GPU. `call` numbers the kernels of one process in the order of their
# starts. `operations` counts those of the kernel, and `hidden_ns` is the part of its time in which another computed.
OPERATIONS = pa.unify_schemas([_KERNELS, _NOTES, _numbers("call", "operations", "hidden_ns")])


def read_operations(rank: StoredRank, progress: Progress) -> list[pa.Table]:
    """Returns the `OPERATIONS` of each of the rank's processes, in the order of their starts."""
    try:
        return [_of_process(rank.folder, process, offset_ns, progress) for process, offset_ns in rank.processes]
    except (pa.ArrowException, OSError) as error:
        raise CudaprofError(f"The data in {rank.folder} cannot be read: {error}") from error


def _of_process(folder: Path, process: StoredProcess, offset_ns: int, progress: Progress) -> pa.Table:
    if KERNELS.name not in process.tables or NAMES.name not in process.tables:
        return OPERATIONS.empty_table()
    names = read_names(process.path(folder, NAMES.name))
    kind_of_name = {name_id: kind_named(name) for name_id, name in names.items() if _IS_NCCL_KERNEL.match(name or "")}
    if not kind_of_name:
        return OPERATIONS.empty_table()
    nccl_ids = pa.array(kind_of_name, pa.int64())
    calls = _calls(process.path(folder, KERNELS.name), nccl_ids, progress)
    notes = _NOTES.empty_table()
    if COLLECTIVES.name in process.tables:
        with read_parquet(process.path(folder, COLLECTIVES.name)) as file:
            notes = _as(_NOTES, file.read(_NOTES.names, use_threads=False))

    # A kernel of which nothing is noted counts as one operation, of the kind that its name tells.
    notes = notes.append_column("place", pa.array(np.arange(len(notes))))
    joined = calls.join(notes, _KEYS, left_suffix="_of_kernel", use_threads=False)
    joined = joined.sort_by([("call", "ascending"), ("place", "ascending")])
    named_kinds = pa.array(kind_of_name.values(), pa.string()).take(pc.index_in(joined["name_id"], nccl_ids))
    columns = {name: joined[name] for name in OPERATIONS.names if name in joined.column_names}
    call_numbers = joined["call"].to_numpy()
    columns["operations"] = pa.array(np.bincount(call_numbers)[call_numbers])
    columns["kind"] = pc.coalesce(joined["kind"], named_kinds)
    columns["communicator"] = pc.coalesce(joined["communicator"], joined["communicator_of_kernel"])
    for time in ("start_ns", "end_ns"):
        columns[time] = pc.add(joined[time], offset_ns)
    return pa.table(columns).select(OPERATIONS.names)


def _calls(path: Path, nccl_ids: pa.Array, progress: Progress) -> pa.Table:
    """Returns NCCL's kernels, with `call` and `hidden_ns`."""
    of_nccl = [_KERNELS.empty_table()]
    # For each device, the times in which other kernels ran.
    computing: dict[int, Intervals] = {}
    with read_parquet(path) as file:
        for group in range(file.num_row_groups):
            progress.check()
            kernels = _as(_KERNELS, file.read_row_group(group, _KERNELS.names, use_threads=False))
            is_nccl = pc.field("name_id").isin(nccl_ids)
            of_nccl.append(kernels.filter(is_nccl))
            others = kernels.select(["name_id", *_KEYS]).filter(~is_nccl)
            for device in others["device"].unique().to_pylist():
                times = _times(others.filter(pc.field("device") == device)).merged()
                computing[device] = computing[device] + times if device in computing else times

    calls = pa.concat_tables(of_nccl).sort_by("start_ns")
    hidden_ns = np.zeros(len(calls), np.int64)
    for device, times in computing.items():
        is_on_device = calls["device"].to_numpy() == device
        hidden_ns[is_on_device] = times.overlap(_times(calls)[is_on_device])
    return calls.append_column("call", pa.array(np.arange(len(calls)))).append_column("hidden_ns", pa.array(hidden_ns))


def _as(schema: pa.Schema, stored: pa.Table) -> pa.Table:
    """Returns the rows that have times, with all of the schema's columns. A join would lose a key that is null."""
    columns = {}
    for field in schema:
        values = stored[field.name] if field.name in stored.column_names else pa.nulls(len(stored))
        columns[field.name] = values.cast(field.type)
    for key in ("device", "stream"):
        columns[key] = columns[key].fill_null(_NOT_KNOWN)
    return pa.table(columns).filter(pc.field("start_ns").is_valid() & pc.field("end_ns").is_valid())


def _times(kernels: pa.Table) -> Intervals:
    return Intervals(kernels["start_ns"].to_numpy(), kernels["end_ns"].to_numpy())
