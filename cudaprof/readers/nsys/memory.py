"""The memory events of a Nsight Systems export, which `nsys profile --cuda-memory-usage=true` records."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import Columns, columns_of
from cudaprof.readers.memory.columns import with_constants
from cudaprof.readers.memory.levels import blocks_of_total
from cudaprof.readers.memory.pairing import blocks_of
from cudaprof.readers.nsys.ids import OWNER_OF_PROCESS
from cudaprof.trace.arrays import groups, stable_order
from cudaprof.trace.memory import BlockKind
from cudaprof.trace.schema import MEMORY_KINDS
from cudaprof.trace.writer import ProcessWriter, choices

_USAGE_TABLE = "CUDA_GPU_MEMORY_USAGE_EVENTS"
_POOL_TABLE = "CUDA_GPU_MEMORY_POOL_EVENTS"
# A value of `memoryOperationType` in the first table, and two of `operationType` in the second.
_FREED = 1
_POOL_DESTROYED = 2
_POOL_TRIMMED = 3
# The event of a trim has the size before it. What is left is what is in use, or was asked to be kept.
_POOL_SIZE = f"""CASE operationType
    WHEN {_POOL_DESTROYED} THEN 0
    WHEN {_POOL_TRIMMED} THEN min(localMemoryPoolSize, max(ifnull(minBytesToKeep, 0), localMemoryPoolUtilizedSize))
    ELSE localMemoryPoolSize END"""

# These map our columns to the file's.
_EVENT = {
    "time_ns": "start",
    "device": "deviceId",
    "address": "address",
    "bytes": f"CASE memoryOperationType WHEN {_FREED} THEN -bytes ELSE bytes END",
    "memory": "memKind",
    "correlation": "correlationId",
    "pool": "localMemoryPoolAddress",
}
_POOL_READINGS = {
    _USAGE_TABLE: {"pool": "localMemoryPoolAddress", "bytes": "localMemoryPoolSize"},
    _POOL_TABLE: {"pool": "address", "bytes": _POOL_SIZE},
}
# Static memory is that of a module's variables. Pageable memory is none of CUDA's.
_KIND_OF_MEMORY = {
    "pinned": BlockKind.PINNED,
    "device": BlockKind.DEVICE,
    "array": BlockKind.ARRAY,
    "managed": BlockKind.MANAGED,
    "device static": BlockKind.DEVICE,
    "managed static": BlockKind.MANAGED,
}
_KINDS = list(BlockKind)
_NO_KIND = -1


def owners_with_memory(file: SqliteFile) -> list[int]:
    """Returns the processes that have memory events. An owner is the id of a process; see ids.py."""
    return file.values(_USAGE_TABLE, OWNER_OF_PROCESS, f"globalPid NOT NULL GROUP BY {OWNER_OF_PROCESS}")


def memory_blocks(file: SqliteFile, owner: int, writer: ProcessWriter) -> Iterator[Columns]:
    """Gives batches of one process's blocks. The writer must have its API calls, which tell threads and stacks."""
    is_owned = f"{OWNER_OF_PROCESS} = {owner:d}"
    events = file.ordered(_USAGE_TABLE, _EVENT, is_owned, by="start")
    yield from blocks_of(_event_columns(batch, writer) for batch in events)
    yield from _pool_reserves(file, is_owned, writer)


def _event_columns(batch: pa.RecordBatch, writer: ProcessWriter) -> Columns:
    columns = columns_of(batch)
    memories = columns.pop("memory").fill_null(-1).to_numpy()
    kinds = np.full(len(batch), _NO_KIND)
    for memory, kind in _KIND_OF_MEMORY.items():
        kinds[memories == MEMORY_KINDS.index(memory)] = _KINDS.index(kind)
    is_in_pool = columns.pop("pool").fill_null(0).to_numpy() != 0
    kinds[is_in_pool & (kinds == _KINDS.index(BlockKind.DEVICE))] = _KINDS.index(BlockKind.POOL)
    columns["kind"] = choices(kinds, _KINDS)
    columns["device"] = pc.if_else(kinds == _KINDS.index(BlockKind.PINNED), None, columns["device"])
    callers = writer.callers(columns.pop("correlation"))
    return columns | callers


def _pool_reserves(file: SqliteFile, is_owned: str, writer: ProcessWriter) -> Iterator[Columns]:
    """Gives what each pool has taken from its device. Every event of a pool tells that size."""
    batches: list[pa.RecordBatch] = []
    for table, wanted in _POOL_READINGS.items():
        if {"localMemoryPoolSize", "localMemoryPoolUtilizedSize"} <= file.columns(table):
            wanted = {"time_ns": "start", "device": "deviceId", "correlation": "correlationId", **wanted}
            batches += file.batches(
                table, wanted, f"{is_owned} AND {wanted['pool']} != 0 AND {wanted['bytes']} NOT NULL"
            )
    if not batches:
        return
    readings = pa.Table.from_batches(batches)
    readings = readings.take(stable_order(readings["time_ns"].to_numpy()))
    for _pool, rows in groups(readings["pool"].to_numpy()):
        of_pool = {key: values.combine_chunks() for key, values in columns_of(readings.take(rows)).items()}
        callers = writer.callers(of_pool["correlation"])
        times_ns = of_pool["time_ns"].to_numpy()
        blocks = blocks_of_total(of_pool["bytes"].to_numpy(), 0, times_ns, device=of_pool["device"], **callers)
        yield with_constants(blocks, kind=BlockKind.POOL_RESERVE)
