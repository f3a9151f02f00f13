"""Reads the databases of nvprof and the Visual Profiler nvvp."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.destination import Destination
from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import columns_of, translate, without_lacking
from cudaprof.resources import RESOURCES
from cudaprof.trace.schema import DIRECTIONS, DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Device, Process, ProcessWriter, choices

Columns = dict[str, Any]

_KIND = "CUPTI_ACTIVITY_KIND_"
_TIMES = {"start_ns": "start", "end_ns": "end"}
_CALL = _TIMES | {
    "name": "cbid",
    "thread": "threadId & 0xFFFFFFFF",
    "correlation": "correlationId",
    "result": "returnValue",
}
_WORK = _TIMES | {"device": "deviceId", "context": "contextId", "stream": "streamId", "correlation": "correlationId"}
_WORK |= {"graph": "graphId"}
_KERNEL = _WORK | {f"{extent}_{axis}": extent + axis.upper() for extent in ("grid", "block") for axis in "xyz"}
_KERNEL |= {"registers": "registersPerThread", "local_bytes": "localMemoryPerThread", "name": "name"}
_KERNEL |= {"static_shared_bytes": "staticSharedMemory", "dynamic_shared_bytes": "dynamicSharedMemory"}
_MEMCOPY = _WORK | {"bytes": "bytes", "direction": "copyKind", "source_memory": "srcKind", "target_memory": "dstKind"}
_MEMSET = _WORK | {"bytes": "bytes", "target_memory": "memoryKind"}
# Counters of other kinds are page faults and throttling, and their values are no bytes.
_MIGRATED = "counterKind IN (1, 2, 8)"
_MIGRATION = _TIMES | {"bytes": "value", "device": "CASE counterKind WHEN 2 THEN srcId ELSE dstId END"}
_MIGRATION |= {"direction": f"{len(DIRECTIONS) - 1} + min(counterKind, 3)"}
# A range is two rows with one id. Flag 1 marks an instant, 2 a start and 4 an end.
_RANGES = f"""
    SELECT max(CASE WHEN flags & 3 THEN timestamp END) AS start_ns,
           max(CASE WHEN flags & 5 THEN timestamp END) AS end_ns,
           max(name) AS name, max({{domain}}) AS domain, max(flags & 1) * {RANGE_STYLES.index("mark")} AS style,
           max(CASE WHEN flags & 3 THEN substr(objectId, 5, 4) END) AS thread
    FROM {_KIND}MARKER GROUP BY CASE WHEN flags & 1 THEN -rowid ELSE id END HAVING start_ns IS NOT NULL"""
_TIMED = ("RUNTIME", "DRIVER", "CONCURRENT_KERNEL", "KERNEL", "MEMCPY", "MEMCPY2", "MEMSET", "UNIFIED_MEMORY_COUNTER")
_ATTRIBUTES = {
    "clock_rate": "coreClockRate",
    "l2_cache_size": "l2CacheSize",
    "total_constant_memory": "constantMemorySize",
    "warp_size": "numThreadsPerWarp",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_registers_per_block": "maxRegistersPerBlock",
    "max_shared_memory_per_block": "maxSharedMemoryPerBlock",
}


@cache
def callback_names(api: str) -> list[str]:
    """The functions of the `runtime` or `driver` API, in the order of CUPTI's numbers for them."""
    return (RESOURCES / f"cupti-{api}-functions.txt").read_text().split()


def read_nvprof_sqlite(file: SqliteFile, to: Destination) -> None:
    string = file.strings("StringTable", "_id_")
    firsts = [row["ns"] for table in _TIMED for row in file.rows(_KIND + table, "start > 0", ns="min(start)")]
    firsts += [row["ns"] for row in file.rows(_KIND + "MARKER", "timestamp > 0", ns="min(timestamp)")]
    origin_ns = min((ns for ns in firsts if isinstance(ns, int)), default=0)
    named = next(iter(file.rows(_KIND + "NAME", "objectKind = 1 LIMIT 1", id="objectId", name="name")), {})
    pids = [row["pid"] for table in _TIMED[:2] for row in file.rows(_KIND + table, "1 LIMIT 1", pid="processId")]
    pid = pids[0] if pids else _little_endian(named.get("id"))
    program = PureWindowsPath((string(named.get("name")) or "").partition(" ")[0]).name or None
    process = Process(None, pid, origin_ns, origin_ns, program)
    with to.writer(process, list(_devices(file, string))) as writer:
        total, done = sum(file.estimated_rows(_KIND + table) for table in (*_TIMED, "MARKER")), 0
        for table, columns in _events(file, string, writer):
            # Times count from 1970, which is 0 only for those that were lost.
            times = {
                key: pc.if_else(pc.greater(columns[key], 0), pc.subtract(columns[key], origin_ns), None)
                for key in _TIMES
            }
            writer.add(table, columns | times)
            done += len(columns["start_ns"])
            to.progress.report(f"Reading {file.path.name}", min(1, done / max(total, 1)))
    if values := sum(file.estimated_rows(_KIND + table) for table in ("METRIC", "EVENT")):
        to.warn_of_counter_times()
        message = (
            f"The file has {values:,} values of metrics, under numbers that only nvprof can name. "
            "Open the output of `nvprof -i FILE --csv` to see them."
        )
        to.warn("unnamed_metrics", message)


def _little_endian(blob: object) -> int | None:
    return int.from_bytes(blob[:4], "little") if isinstance(blob, bytes) else None


def _devices(file: SqliteFile, string: Callable[[int | None], str | None]) -> Iterator[Device]:
    listed = file.rows(
        _KIND + "DEVICE", id="id", uuid="uuid", name="name", major="computeCapabilityMajor",
        minor="computeCapabilityMinor", processors="numMultiprocessors", memory="globalMemorySize", **_ATTRIBUTES,
    )  # fmt: skip
    for row in {row["id"]: row for row in listed if isinstance(row["id"], int)}.values():
        identity = row["uuid"].hex() if isinstance(row["uuid"], bytes) and any(row["uuid"]) else f"device:{row['id']}"
        described = (string(row["name"]), row["major"], row["minor"], row["processors"], row["memory"])
        yield Device(row["id"], row["id"], identity, *described, {key: row[key] for key in _ATTRIBUTES})


def _events(
    file: SqliteFile, string: Callable[[int | None], str | None], writer: ProcessWriter
) -> Iterator[tuple[str, Columns]]:
    def read(table: str, wanted: dict[str, str], where: str = "1") -> Iterator[Columns]:
        return map(columns_of, file.batches(_KIND + table, wanted, where))

    def range_name(key: int | None) -> int | None:
        return writer.range_name(text) if key and (text := string(key)) else None

    for api in ("runtime", "driver"):
        for calls in read(api.upper(), _CALL):
            yield "api_calls", calls | {"name_id": _function_ids(calls["name"], api, writer)}
    for table in ("CONCURRENT_KERNEL", "KERNEL"):
        for kernels in read(table, _KERNEL):
            names = translate(kernels["name"], lambda key: writer.kernel_name(string(key) or "(unnamed)"))
            yield "kernels", without_lacking(kernels) | {"name_id": names}
    for ours, table, wanted in (
        ("memcopies", "MEMCPY", _MEMCOPY),
        ("memcopies", "MEMCPY2", _MEMCOPY),
        ("memsets", "MEMSET", _MEMSET),
    ):
        yield from ((ours, _with_labels(without_lacking(transfers))) for transfers in read(table, wanted))
    yield from (("memcopies", _with_labels(moved)) for moved in read("UNIFIED_MEMORY_COUNTER", _MIGRATION, _MIGRATED))
    if _KIND + "MARKER" in file.tables:
        sql = _RANGES.format(domain="domain" if "domain" in file.columns(_KIND + "MARKER") else "NULL")
        for ranges in map(columns_of, file.query(sql)):
            named = {
                "name_id": translate(ranges["name"], range_name),
                "domain_id": translate(ranges["domain"], range_name),
            }
            style = choices(ranges["style"].fill_null(0).to_numpy(), RANGE_STYLES)
            yield "ranges", ranges | named | {"thread": translate(ranges["thread"], _little_endian), "style": style}


def _function_ids(numbers: pa.Array, api: str, writer: ProcessWriter) -> pa.Array:
    names = dict(enumerate(callback_names(api)))
    return translate(numbers, lambda number: writer.api_name(names.get(number, f"{api} function {number}")))


def _with_labels(transfers: Columns) -> Columns:
    """Kinds of memory count from 1 here."""
    labels = {
        "direction": (DIRECTIONS_WITH_MIGRATIONS, 0),
        "source_memory": (MEMORY_KINDS, 1),
        "target_memory": (MEMORY_KINDS, 1),
    }
    return transfers | {
        key: choices(transfers[key].fill_null(-1).to_numpy() - first, texts)
        for key, (texts, first) in labels.items()
        if key in transfers
    }
