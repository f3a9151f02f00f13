"""Reads the databases of nvprof and the Visual Profiler nvvp."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.destination import Destination
from cudaprof.readers.input.sqlite_file import ALL_ROWS, SqliteFile, Strings, Wanted, open_sqlite
from cudaprof.readers.lookup import Columns, by_axis, columns_of, translate, with_nulls_for_zeros
from cudaprof.resources import RESOURCES
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Device, Process, ProcessWriter, choices

# The names of the file's tables begin with this.
_PREFIX = "CUPTI_ACTIVITY_KIND_"
_CALL_TABLES = ("RUNTIME", "DRIVER")
_KERNEL_TABLES = ("CONCURRENT_KERNEL", "KERNEL")
_COPY_TABLES = ("MEMCPY", "MEMCPY2")
_TIMED_TABLES = (*_CALL_TABLES, *_KERNEL_TABLES, *_COPY_TABLES, "MEMSET", "UNIFIED_MEMORY_COUNTER")
_MARKERS = f"{_PREFIX}MARKER"

# These map our columns to the file's.
_TIMES = {"start_ns": "start", "end_ns": "end"}
_CALL = {
    **_TIMES,
    "name": "cbid",  # CUPTI's number for the function.
    "thread": "threadId & 0xFFFFFFFF",  # As an unsigned number of 32 bits.
    "correlation": "correlationId",
    "result": "returnValue",
}
_WORK = {
    **_TIMES,
    "device": "deviceId",
    "context": "contextId",
    "stream": "streamId",
    "correlation": "correlationId",
    "graph": "graphId",
}
_KERNEL = {
    **_WORK,
    **by_axis("grid", ("gridX", "gridY", "gridZ")),
    **by_axis("block", ("blockX", "blockY", "blockZ")),
    "registers": "registersPerThread",
    "local_bytes": "localMemoryPerThread",
    "name": "name",
    "static_shared_bytes": "staticSharedMemory",
    "dynamic_shared_bytes": "dynamicSharedMemory",
}
_MEMCOPY = {
    **_WORK,
    "bytes": "bytes",
    "direction": "copyKind",
    "source_memory": "srcKind",
    "target_memory": "dstKind",
}
_MEMSET = {**_WORK, "bytes": "bytes", "target_memory": "memoryKind"}

# A counter of kind 1 is a migration to a device, 2 one to the host, and 8 one between devices.
# Other kinds are page faults and throttling, and their values are no bytes.
_IS_MIGRATION = "counterKind IN (1, 2, 8)"
_MIGRATION = {
    **_TIMES,
    "bytes": "value",
    "device": "CASE counterKind WHEN 2 THEN srcId ELSE dstId END",
    "direction": f"""
        CASE counterKind WHEN 1 THEN {DIRECTIONS_WITH_MIGRATIONS.index("UM_HtoD")}
                         WHEN 2 THEN {DIRECTIONS_WITH_MIGRATIONS.index("UM_DtoH")}
                         ELSE {DIRECTIONS_WITH_MIGRATIONS.index("UM_DtoD")} END""",
}

# The bits of an NVTX marker's `flags`. A range is a start and an end with one id.
_INSTANT = 1
_START = 2
_END = 4
# A marker's `objectId` has four bytes of pid and then four of thread. A group is one range or one instant.
# The negated rowid gives each instant a group of its own, and `max` picks the value from the marker that has it.
_RANGES_SQL = f"""
    SELECT max(CASE WHEN flags & {_START | _INSTANT} THEN timestamp END) AS start_ns,
           max(CASE WHEN flags & {_END | _INSTANT} THEN timestamp END) AS end_ns,
           max(name) AS name,
           max({{domain}}) AS domain,
           CASE WHEN max(flags & {_INSTANT}) THEN {RANGE_STYLES.index("mark")}
                ELSE {RANGE_STYLES.index("push/pop")} END AS style,
           max(CASE WHEN flags & {_START | _INSTANT} THEN substr(objectId, 5, 4) END) AS thread
    FROM {_MARKERS}
    GROUP BY CASE WHEN flags & {_INSTANT} THEN -rowid ELSE id END
    HAVING start_ns IS NOT NULL"""

_DEVICE = {
    "id": "id",
    "uuid": "uuid",
    "name": "name",
    "major": "computeCapabilityMajor",
    "minor": "computeCapabilityMinor",
    "multiprocessors": "numMultiprocessors",
    "memory_bytes": "globalMemorySize",
}
_DEVICE_ATTRIBUTES = {
    "clock_rate": "coreClockRate",
    "l2_cache_size": "l2CacheSize",
    "total_constant_memory": "constantMemorySize",
    "warp_size": "numThreadsPerWarp",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_registers_per_block": "maxRegistersPerBlock",
    "max_shared_memory_per_block": "maxSharedMemoryPerBlock",
}
_IS_PROCESS_NAME = "objectKind = 1"


def read_nvprof_sqlite(path: Path, to: Destination) -> None:
    with open_sqlite(path) as file:
        string = file.strings("StringTable", "_id_")
        process = _process(file, string)
        with to.writer(process, _devices(file, string)) as writer:
            total_rows = max(_count_rows(file, *_TIMED_TABLES, "MARKER"), 1)
            done_rows = 0
            for table, columns in _Events(file, string, writer).all():
                writer.add(table, _since_origin(columns, process.origin_ns))
                done_rows += len(columns["start_ns"])
                to.progress.report(f"Reading {path.name}", min(1, done_rows / total_rows))
        metric_values = _count_rows(file, "METRIC", "EVENT")
    if metric_values:
        to.warn_of_counter_times()
        message = (
            f"The file has {metric_values:,} values of metrics, under numbers that only nvprof can name. "
            "Open the output of `nvprof -i FILE --csv` to see them."
        )
        to.warn("unnamed_metrics", message)


def _count_rows(file: SqliteFile, *tables: str) -> int:
    return sum(file.estimated_rows(_PREFIX + table) for table in tables)


def _since_origin(columns: Columns, origin_ns: int) -> Columns:
    """Makes times count from `origin_ns`, and not from 1970. A time of 0 was lost, and becomes null."""
    for key in _TIMES:
        times = columns[key]
        columns[key] = pc.if_else(pc.greater(times, 0), pc.subtract(times, origin_ns), None)
    return columns


def _process(file: SqliteFile, string: Strings) -> Process:
    """Returns the file's one process, which starts with its first event."""
    firsts_ns = [file.first(_PREFIX + table, "min(start)", "start > 0") for table in _TIMED_TABLES]
    firsts_ns.append(file.first(_MARKERS, "min(timestamp)", "timestamp > 0"))
    origin_ns = min((time_ns for time_ns in firsts_ns if isinstance(time_ns, int)), default=0)
    command = string(file.first(f"{_PREFIX}NAME", "name", _IS_PROCESS_NAME)) or ""
    program = PureWindowsPath(command.partition(" ")[0]).name or None
    return Process(host=None, pid=_pid(file), start_ns=origin_ns, origin_ns=origin_ns, program=program)


def _pid(file: SqliteFile) -> int | None:
    for table in _CALL_TABLES:
        pid: int | None = file.first(_PREFIX + table, "processId")
        if pid is not None:
            return pid
    return _leading_uint32(file.first(f"{_PREFIX}NAME", "objectId", _IS_PROCESS_NAME))


def _leading_uint32(blob: object) -> int | None:
    """Returns the number in the first four bytes of a blob."""
    if not isinstance(blob, bytes):
        return None
    return int.from_bytes(blob[:4], "little")


def _devices(file: SqliteFile, string: Strings) -> list[Device]:
    devices = {}
    for row in file.rows(f"{_PREFIX}DEVICE", **_DEVICE, **_DEVICE_ATTRIBUTES):
        number = row["id"]
        if not isinstance(number, int):
            continue
        has_uuid = isinstance(row["uuid"], bytes) and any(row["uuid"])
        devices[number] = Device(
            ordinal=number,
            number=number,
            identity=row["uuid"].hex() if has_uuid else f"device:{number}",
            name=string(row["name"]),
            major=row["major"],
            minor=row["minor"],
            multiprocessors=row["multiprocessors"],
            memory_bytes=row["memory_bytes"],
            further_attributes={key: row[key] for key in _DEVICE_ATTRIBUTES},
        )
    return list(devices.values())


@cache
def _function_names(api: str) -> dict[int, str]:
    """Returns the functions of the `runtime` or `driver` API, by CUPTI's numbers for them."""
    return dict(enumerate((RESOURCES / f"cupti-{api}-functions.txt").read_text().split()))


class _Events:
    """Turns the file's tables of events into ours, and gives their names to the writer."""

    def __init__(self, file: SqliteFile, string: Strings, writer: ProcessWriter) -> None:
        self._file = file
        self._string = string
        self._writer = writer

    def all(self) -> Iterator[tuple[str, Columns]]:
        """Gives each batch with the name of its table. API calls come first, as the writer needs."""
        for table in _CALL_TABLES:
            for calls in self._batches(table, _CALL):
                calls["name_id"] = self._function_ids(calls.pop("name"), api=table.lower())
                yield "api_calls", calls
        for table in _KERNEL_TABLES:
            for kernels in self._batches(table, _KERNEL):
                kernels["name_id"] = translate(kernels.pop("name"), self._kernel_name)
                yield "kernels", with_nulls_for_zeros(kernels)
        for table in _COPY_TABLES:
            for copies in self._batches(table, _MEMCOPY):
                yield "memcopies", _with_labels(with_nulls_for_zeros(copies))
        for memsets in self._batches("MEMSET", _MEMSET):
            yield "memsets", _with_labels(with_nulls_for_zeros(memsets))
        for migrations in self._batches("UNIFIED_MEMORY_COUNTER", _MIGRATION, _IS_MIGRATION):
            yield "memcopies", _with_labels(migrations)
        for ranges in self._ranges():
            yield "ranges", ranges

    def _batches(self, table: str, wanted: Wanted, where: str = ALL_ROWS) -> Iterator[Columns]:
        return map(columns_of, self._file.batches(_PREFIX + table, wanted, where))

    def _ranges(self) -> Iterator[Columns]:
        if _MARKERS not in self._file.tables:
            return
        domain = "domain" if "domain" in self._file.columns(_MARKERS) else "NULL"
        for ranges in self._file.query(_RANGES_SQL.format(domain=domain)):
            yield {
                "start_ns": ranges["start_ns"],
                "end_ns": ranges["end_ns"],
                "name_id": translate(ranges["name"], self._range_name),
                "domain_id": translate(ranges["domain"], self._range_name),
                "thread": translate(ranges["thread"], _leading_uint32),
                "style": choices(ranges["style"].to_numpy(), RANGE_STYLES),
            }

    def _function_ids(self, numbers: pa.Array, api: str) -> pa.Array:
        names = _function_names(api)

        def name_id(number: int) -> int:
            return self._writer.api_name(names.get(number, f"{api} function {number}"))

        return translate(numbers, name_id)

    def _kernel_name(self, string_id: int | None) -> int:
        return self._writer.kernel_name(self._string(string_id) or UNNAMED)

    def _range_name(self, string_id: int | None) -> int | None:
        text = self._string(string_id) if string_id else None
        return self._writer.range_name(text) if text else None


def _with_labels(transfers: Columns) -> Columns:
    """Replaces CUPTI's numbers for directions and kinds of memory by our words. An unknown number becomes null."""
    if "direction" in transfers:
        numbers = transfers["direction"].fill_null(-1).to_numpy()
        transfers["direction"] = choices(numbers, DIRECTIONS_WITH_MIGRATIONS)
    for key in ("source_memory", "target_memory"):
        if key in transfers:
            numbers = transfers[key].fill_null(-1).to_numpy()
            transfers[key] = choices(numbers - 1, MEMORY_KINDS)  # CUPTI counts these kinds from 1.
    return transfers
