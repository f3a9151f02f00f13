"""Reads the SQLite export of Nsight Systems.

Such a file holds its program's whole environment, so only the strings that events refer to are copied.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.progress import Progress
from cudaprof.readers.lookup import translate
from cudaprof.readers.sqlite_file import SqliteFile
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import Device, Process, ProcessWriter, choices

Columns = dict[str, Any]

# A global id is 24 bits of thread below 24 bits of process, below bits that tell machines apart.
_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1
_CPU_EVENT = {
    "start_ns": "start",
    "end_ns": "end",
    "owner": f"globalTid >> {_ID_BITS}",
    "thread": f"globalTid & {_ID_MASK}",
}
_WORK = {"start_ns": "start", "end_ns": "end", "owner": f"globalPid >> {_ID_BITS}", "device": "deviceId"}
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
_RANGES_AND_MARKS = "eventType IN (34, 59, 60)"
_DOMAIN_CREATED = "eventType = 75"
_ATTRIBUTES = {
    "clock_rate": "clockRate",
    "memory_bandwidth": "memoryBandwidth",
    "l2_cache_size": "l2CacheSize",
    "total_constant_memory": "constantMemory",
    "warp_size": "threadsPerWarp",
    "async_engine_count": "asyncEngines",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_registers_per_block": "maxRegistersPerBlock",
    "max_shared_memory_per_block": "maxShmemPerBlock",
    "max_shared_memory_per_block_optin": "maxShmemPerBlockOptin",
    "max_warps_per_multiprocessor": "maxWarpsPerSm",
    "max_blocks_per_multiprocessor": "maxBlocksPerSm",
    "max_registers_per_multiprocessor": "maxRegistersPerSm",
    "max_shared_memory_per_multiprocessor": "maxShmemPerSm",
    **{f"max_{of}_dim_{axis}": f"max{of.title()}Dim{axis.upper()}" for of in ("block", "grid") for axis in "xyz"},
}


def is_nsys_export(file: SqliteFile) -> bool:
    return "StringIds" in file.tables


def read_nsys_sqlite(file: SqliteFile, folder: Path, progress: Progress, rank: int | None = None) -> Manifest:
    with ExitStack() as stack:
        return _Export(file, folder, rank, stack).read(progress)


class _Export:
    def __init__(self, file: SqliteFile, folder: Path, rank: int | None, stack: ExitStack) -> None:
        self._file = file
        self._folder = folder
        self._rank = rank
        self._stack = stack
        self._writers: dict[int, ProcessWriter] = {}
        self._string = cache(self._read_string)
        self._origin_ns = sum(
            row["ns"] or 0 for row in file.rows("TARGET_INFO_SESSION_START_TIME", ns="utcEpochNs")[:1]
        )
        domains = file.rows("NVTX_EVENTS", _DOMAIN_CREATED, owner=_CPU_EVENT["owner"], id="domainId", text="text")
        self._domains = {(row["owner"], row["id"]): row["text"] for row in domains}

    def read(self, progress: Progress) -> Manifest:
        sources: list[tuple[str, str, dict[str, str], str, Callable[[Columns, ProcessWriter], Columns]]] = [
            ("api_calls", "CUPTI_ACTIVITY_KIND_RUNTIME", _CALL, "1", self._calls),
            ("kernels", "CUPTI_ACTIVITY_KIND_KERNEL", _KERNEL, "1", self._kernels),
            ("memcopies", "CUPTI_ACTIVITY_KIND_MEMCPY", _MEMCOPY, "1", self._transfers),
            ("memsets", "CUPTI_ACTIVITY_KIND_MEMSET", _MEMSET, "1", self._transfers),
            ("ranges", "NVTX_EVENTS", _RANGE, _RANGES_AND_MARKS, self._ranges),
        ]
        total = sum(self._file.estimated_rows(source[1]) for source in sources)
        done = 0
        for table, theirs, wanted, where, convert in sources:
            for batch in self._file.batches(theirs, wanted, where):
                owners = batch["owner"].fill_null(0)
                for owner in (distinct := owners.unique().to_pylist()):
                    own = batch if len(distinct) == 1 else batch.filter(pc.equal(owners, owner))
                    writer = self._writer(owner)
                    writer.add(table, convert(dict(zip(own.schema.names, own.columns, strict=True)), writer))
                done += len(batch)
                progress.report("Reading the export", min(1, done / max(total, 1)))
        if not self._writers:
            self._writer(0)  # Keeps the devices.
        finished = [writer.finish() for writer in self._writers.values()]
        devices = dict.fromkeys(device for _, seen in finished for device in seen)
        return Manifest(tuple(stored for stored, _ in finished), tuple(devices), tuple(self._problems()))

    def _read_string(self, key: int | None) -> str | None:
        found = self._file.rows("StringIds", f"id = {key:d}", text="value") if isinstance(key, int) else []
        return str(found[0]["text"]) if found else None

    def _writer(self, owner: int) -> ProcessWriter:
        if owner not in self._writers:
            pid = owner & _ID_MASK
            names = self._file.rows("PROCESSES", f"globalPid >> {_ID_BITS} = {owner}", name="name")
            program = Path(names[0]["name"]).name if names and names[0]["name"] else None
            # The machine's bits go into the start time, which an export lacks, to keep equal pids apart.
            process = Process(None, pid, self._origin_ns + (owner >> _ID_BITS), self._origin_ns, program, self._rank)
            self._writers[owner] = self._stack.enter_context(ProcessWriter(self._folder, process, self._devices(pid)))
        return self._writers[owner]

    def _devices(self, pid: int) -> list[Device]:
        file = self._file
        number = "id" if "id" in file.columns("TARGET_INFO_GPU") else "deviceId"
        described = file.rows(
            "TARGET_INFO_GPU", number=number, name="name", uuid="uuid", major="computeMajor", minor="computeMinor",
            multiprocessors="smCount", memory_bytes="totalMemory",
        ) + file.rows(
            "TARGET_INFO_CUDA_GPU", number="deviceId", name="name", major="computeCapabilityMajor",
            minor="computeCapabilityMinor", multiprocessors="numMultiprocessors",
        )  # fmt: skip
        gpus: dict[int, dict[str, Any]] = {}
        for row in described:
            if row["number"] is not None:
                gpus.setdefault(row["number"], {}).update(
                    {key: value for key, value in row.items() if value is not None}
                )
        for row in file.rows("TARGET_INFO_GPU", number=number, **_ATTRIBUTES):
            gpu = gpus.get(row.pop("number"), {})
            # nsys writes 0 for what it did not learn, and hertz where CUDA has kilohertz.
            gpu["further_attributes"] = {
                key: value // 1000 if key == "clock_rate" else value
                for key, value in row.items()
                if isinstance(value, int) and value > 0
            }
        mapped = file.rows("TARGET_INFO_CUDA_DEVICE", f"pid = {pid}", gpu="gpuId", ordinal="cudaId")
        ordinals = {row["gpu"]: row["ordinal"] for row in mapped} or {number: number for number in gpus}
        return [
            Device(ordinals.get(number), identity=gpu.pop("uuid", None) or f"device:{number}", **gpu)
            for number, gpu in sorted(gpus.items())
        ]

    def _calls(self, calls: Columns, writer: ProcessWriter) -> Columns:
        calls["name_id"] = translate(calls["name"], lambda key: writer.api_name(self._string(key) or "(unnamed)"))
        return calls

    def _kernels(self, kernels: Columns, writer: ProcessWriter) -> Columns:
        def name_id(both: int) -> int:
            spelled, symbol = self._string((both >> 32) - 1), self._string((both & 0xFFFFFFFF) - 1)
            return writer.kernel_name(symbol or spelled or "(unnamed)", spelled)

        spelled, symbol = (kernels[key].fill_null(-1).to_numpy() + 1 for key in ("spelled", "symbol"))
        return _work(kernels) | {"name_id": translate(spelled << 32 | symbol, name_id)}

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

    def _problems(self) -> Iterator[Problem]:
        if graphs := self._file.estimated_rows("CUPTI_ACTIVITY_KIND_GRAPH_TRACE"):
            message = (
                f"Graph launches traced as a whole: {graphs:,}. The work inside them is not in the file. "
                "Give nsys --cuda-graph-trace=node to have it."
            )
            yield Problem("graphs_not_expanded", message, incomplete=True)
        lost = self._file.rows("DIAGNOSTIC_EVENT", "text LIKE 'Not all CUDA events%'", owner=_WORK["owner"])
        if any(row["owner"] in self._writers for row in lost):
            message = "Nsight Systems reports that it may not have collected all CUDA events."
            yield Problem("cut_short", message, incomplete=True)


def _work(work: Columns) -> Columns:
    """Migrations have 0 for the context, stream and launch that they lack."""
    nothing = pa.scalar(None, pa.int64())
    work["graph"] = pc.shift_right(work["graph_node"], 32)
    lacking = {key: pc.equal(work[key], 0) for key in ("context", "correlation", "graph")}
    lacking["stream"] = lacking["context"]
    lacking["start_ns"] = lacking["end_ns"] = pc.or_(
        pc.less(work["end_ns"], work["start_ns"]), pc.and_(pc.equal(work["start_ns"], 0), pc.equal(work["end_ns"], 0))
    )
    return work | {key: pc.if_else(absent.fill_null(False), nothing, work[key]) for key, absent in lacking.items()}
