"""Reads the SQLite export of Nsight Systems.

Such a file holds its program's whole environment, so only the strings that events refer to are copied.
"""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.destination import Destination, host_alias
from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import columns_of, translate, without_lacking
from cudaprof.readers.nsys.activities import SCHEDULING, SYSTEM_TABLES, scheduling_sql, system_events, times_on_cores
from cudaprof.readers.nsys.devices import nsys_devices
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Process, ProcessWriter, choices

Columns = dict[str, Any]
Convert = Callable[[Columns, ProcessWriter], Columns]

# A global id is 24 bits of thread below 24 bits of process, below bits that tell machines apart.
_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1
_OWNER = f"globalTid >> {_ID_BITS}"
_CPU_EVENT = {"start_ns": "start", "end_ns": "end", "global_id": "globalTid"}
_WORK = {"start_ns": "start", "end_ns": "end", "global_id": "globalPid", "device": "deviceId"}
_WORK |= {"context": "contextId", "stream": "streamId", "correlation": "correlationId", "graph_node": "graphNodeId"}
_KERNEL = _WORK | {f"{extent}_{axis}": extent + axis.upper() for extent in ("grid", "block") for axis in "xyz"}
_KERNEL |= {"registers": "registersPerThread", "local_bytes": "localMemoryPerThread"}
_KERNEL |= {"static_shared_bytes": "staticSharedMemory", "dynamic_shared_bytes": "dynamicSharedMemory"}
_KERNEL |= {"spelled": "demangledName", "symbol": "mangledName"}
_MEMCOPY = _WORK | {"bytes": "bytes", "direction": "copyKind", "source_memory": "srcKind", "target_memory": "dstKind"}
_MEMSET = _WORK | {"bytes": "bytes", "target_memory": "memKind"}
_CALL = _CPU_EVENT | {"name": "nameId", "correlation": "correlationId", "result": "returnValue"}
_RANGE = _CPU_EVENT | {"text": "CAST(coalesce(text, '') AS BLOB)", "text_id": "textId", "domain": "domainId"}
_RANGE |= {"style": "CASE eventType WHEN 59 THEN 0 WHEN 60 THEN 1 ELSE 2 END"}
# As wide as CUPTI's fields, or as CUDA's limits allow.
_PACKS = (
    {"name": 32, "correlation": 32},
    {"device": 32, "context": 32},
    {"grid_x": 32, "grid_y": 16, "grid_z": 16},
    {"block_x": 16, "block_y": 16, "block_z": 16, "registers": 16},
    {"local_bytes": 24, "static_shared_bytes": 20, "dynamic_shared_bytes": 20},
    {"spelled": 32, "symbol": 32},
)
_RANGES_AND_MARKS = "eventType IN (34, 59, 60)"
_DOMAIN_CREATED = "eventType = 75"
_GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_WORK_SOURCES = (_GRAPHS, *(f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET")))
# The severities of its diagnostics. A program that does not use CUDA draws those that are left out.
_WARNING = 2
_ERROR = 3
_ABOUT_CUDA = """(text LIKE '%CUPTI%' OR text LIKE '%CUDA%')
    AND text NOT LIKE '%CUDA events%collected%' AND text NOT LIKE 'CUDA profiling might%'"""
_MOST_DIAGNOSTICS = 3


def read_nsys_sqlite(file: SqliteFile, to: Destination) -> None:
    with ExitStack() as stack:
        _Export(file, to, stack).read()


class _Export:
    def __init__(self, file: SqliteFile, to: Destination, stack: ExitStack) -> None:
        self._file, self._to, self._stack = file, to, stack
        self._writers: dict[int, ProcessWriter] = {}
        self._string = file.strings("StringIds", "id")
        self._origin_ns = sum(
            row["ns"] or 0 for row in file.rows("TARGET_INFO_SESSION_START_TIME", ns="utcEpochNs")[:1]
        )
        domains = file.rows("NVTX_EVENTS", _DOMAIN_CREATED, owner=_OWNER, id="domainId", text="text")
        self._domains = {(row["owner"], row["id"]): row["text"] for row in domains}
        hosts = file.rows("TARGET_INFO_SYSTEM_ENV", "name = 'Hostname' AND value != ''", name="value")
        self._host = host_alias(str(hosts[0]["name"])) if len(hosts) == 1 else None
        self._using_cuda: set[int] = set()
        self._done = 0

    def read(self) -> None:
        file = self._file
        sources: list[tuple[str, str, dict[str, str], str, Convert]] = [
            ("api_calls", "CUPTI_ACTIVITY_KIND_RUNTIME", _CALL, "1", self._calls),
            ("kernels", "CUPTI_ACTIVITY_KIND_KERNEL", _KERNEL, "1", self._kernels),
            ("kernels", _GRAPHS, _WORK | {"graph": "graphId"}, "1", self._graphs),
            ("memcopies", "CUPTI_ACTIVITY_KIND_MEMCPY", _MEMCOPY, "1", self._transfers),
            ("memsets", "CUPTI_ACTIVITY_KIND_MEMSET", _MEMSET, "1", self._transfers),
            ("ranges", "NVTX_EVENTS", _RANGE, _RANGES_AND_MARKS, self._ranges),
        ]
        for each in SYSTEM_TABLES:
            # Calls without a thread only mark where tracing began and ended.
            where = f"globalTid & {_ID_MASK}" if each.role == "call" else "1"
            convert = partial(system_events, each, self._string)
            sources.append(("activities", each.table, _CPU_EVENT | each.columns, where, convert))
        total = sum(file.estimated_rows(table) for table in (SCHEDULING, *(source[1] for source in sources)))
        for table, theirs, wanted, where, convert_batch in sources:
            self._store(table, file.batches(theirs, wanted, where, _PACKS), convert_batch, total)
        if SCHEDULING in file.tables and self._writers:
            running = file.query(scheduling_sql(_OWNER, self._writers))
            self._store("activities", running, partial(times_on_cores, file, self._string, _ID_MASK), total)
        if not self._writers:
            self._writer(0)  # Keeps the devices.
        self._warn()

    def _store(self, table: str, batches: Iterable[pa.RecordBatch], convert: Convert, total: int) -> None:
        for batch in batches:
            ids = batch["global_id"].fill_null(0).to_numpy()
            owners = ids >> _ID_BITS
            batch = batch.append_column("owner", owners).append_column("thread", ids & _ID_MASK)
            for owner in (distinct := [int(owners[0])] if owners.min() == owners.max() else np.unique(owners).tolist()):
                own, writer = batch if len(distinct) == 1 else batch.filter(owners == owner), self._writer(owner)
                self._using_cuda.update([owner] * (table != "activities"))
                writer.add(table, convert(columns_of(own), writer))
            self._done += len(batch)
            self._to.progress.report(f"Reading {self._file.path.name}", min(1, self._done / max(total, 1)))

    def _writer(self, owner: int) -> ProcessWriter:
        if owner not in self._writers:
            pid, file = owner & _ID_MASK, self._file
            names = file.rows("PROCESSES", f"globalPid >> {_ID_BITS} = {owner}", name="name")
            program = PureWindowsPath(str(names[0]["name"])).name if names and names[0]["name"] else None
            rank = next((row["rank"] for row in file.rows("MPI_RANKS", f"{_OWNER} = {owner}", rank="rank")), None)
            # The machine's bits go into the start time, which an export lacks, to keep equal pids apart.
            process = Process(self._host, pid, self._origin_ns + (owner >> _ID_BITS), self._origin_ns, program, rank)
            self._writers[owner] = self._stack.enter_context(self._to.writer(process, nsys_devices(file, pid)))
        return self._writers[owner]

    def _calls(self, calls: Columns, writer: ProcessWriter) -> Columns:
        calls["name_id"] = translate(calls["name"], lambda key: writer.api_name(self._string(key) or "(unnamed)"))
        return calls

    def _kernels(self, kernels: Columns, writer: ProcessWriter) -> Columns:
        def name_id(both: int) -> int:
            spelled, symbol = self._string((both >> 32) - 1), self._string((both & 0xFFFFFFFF) - 1)
            return writer.kernel_name(symbol or spelled or "(unnamed)", spelled)

        spelled, symbol = (kernels[key].fill_null(-1).to_numpy() + 1 for key in ("spelled", "symbol"))
        return _work(kernels) | {"name_id": translate(spelled << 32 | symbol, name_id)}

    def _graphs(self, graphs: Columns, writer: ProcessWriter) -> Columns:
        return without_lacking(graphs) | {
            "name_id": translate(graphs["graph"], lambda key: writer.name("graph", f"Graph {key}"))
        }

    def _transfers(self, transfers: Columns, _: ProcessWriter) -> Columns:
        labels = {"direction": DIRECTIONS_WITH_MIGRATIONS, "source_memory": MEMORY_KINDS, "target_memory": MEMORY_KINDS}
        present = labels.keys() & transfers.keys()
        return _work(transfers) | {
            key: choices(transfers[key].fill_null(-1).to_numpy(), labels[key]) for key in present
        }

    def _ranges(self, ranges: Columns, writer: ProcessWriter) -> Columns:
        def name_id(text: str | None) -> int | None:
            return None if text is None else writer.range_name(text)

        registered = translate(ranges["text_id"], lambda key: name_id(self._string(key)))
        literal = translate(ranges["text"], lambda text: name_id(text.decode(errors="replace")))
        owner = ranges["owner"][0].as_py()
        style = ranges["style"].to_numpy()
        return ranges | {
            "name_id": pc.coalesce(registered, literal),
            "domain_id": translate(ranges["domain"], lambda key: name_id(self._domains.get((owner, key)))),
            "end_ns": pc.if_else(style == RANGE_STYLES.index("mark"), ranges["start_ns"], ranges["end_ns"]),
            "style": choices(style, RANGE_STYLES),
        }

    def _warn(self) -> None:
        if graphs := self._file.estimated_rows(_GRAPHS):
            message = (
                f"Graph launches traced as a whole: {graphs:,}. Each counts as kernel time, and the work inside it is "
                "not in the file. Give nsys --cuda-graph-trace=node to have that."
            )
            self._to.warn("graphs_not_expanded", message)
        # Helper processes that never touch CUDA draw this warning too.
        lost = self._file.rows("DIAGNOSTIC_EVENT", "text LIKE 'Not all CUDA events%'", owner=f"globalPid >> {_ID_BITS}")
        if any(row["owner"] in self._using_cuda for row in lost):
            message = "Nsight Systems reports that it may not have collected all CUDA events."
            self._to.warn("cut_short", message, incomplete=True)
        self._warn_of_failures()

    def _warn_of_failures(self) -> None:
        """Its warnings about CUDA come in sound captures too, so they count only where they explain an empty one."""
        has_work = any(self._file.estimated_rows(table) for table in _WORK_SOURCES)
        severities = [_ERROR] if has_work else [_ERROR, _WARNING]
        for severity in severities:
            rows = self._file.rows("DIAGNOSTIC_EVENT", _ABOUT_CUDA, severity="severity", text="text")
            texts = dict.fromkeys(str(row["text"]) for row in rows if row["severity"] == severity)
            for text in list(texts)[:_MOST_DIAGNOSTICS]:
                self._to.warn_of_failure("Nsight Systems", text)


def _work(work: Columns) -> Columns:
    return without_lacking(work | {"graph": pc.shift_right(work["graph_node"], 32)})
