"""The tables of CUDA and NVTX in a Nsight Systems export."""

import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, by_axis, translate, with_nulls_for_zeros
from cudaprof.readers.nsys.ids import ID_MASK
from cudaprof.readers.nsys.source import HOST_EVENT, ExportedProcess, Source
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS, RANGE_STYLES
from cudaprof.trace.writer import choices

GRAPH_TABLE = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
NVTX_TABLE = "NVTX_EVENTS"
# The values of `eventType` in that table.
NVTX_DOMAIN_CREATED = 75
_NVTX_MARK = 34
_NVTX_PUSH_POP = 59
_NVTX_START_END = 60

# The columns of each pack are fetched as one integer, for speed.
# A column's number is its width in bits, which CUPTI's field or CUDA's limit sets.
PACKS = (
    {"name": 32, "correlation": 32},
    {"device": 32, "context": 32},
    {"grid_x": 32, "grid_y": 16, "grid_z": 16},
    {"block_x": 16, "block_y": 16, "block_z": 16, "registers": 16},
    {"local_bytes": 24, "static_shared_bytes": 20, "dynamic_shared_bytes": 20},
    {"demangled": 32, "symbol": 32},
)
_HALF_BITS = 32
_LOW_HALF = (1 << _HALF_BITS) - 1

# These map our columns to the file's. A `global_id` holds the ids of the machine, the process and the thread.
_WORK = {
    "start_ns": "start",
    "end_ns": "end",
    "global_id": "globalPid",
    "device": "deviceId",
    "context": "contextId",
    "stream": "streamId",
    "correlation": "correlationId",
    "graph_node": "graphNodeId",
}
_KERNEL = {
    **_WORK,
    **by_axis("grid", ("gridX", "gridY", "gridZ")),
    **by_axis("block", ("blockX", "blockY", "blockZ")),
    "registers": "registersPerThread",
    "local_bytes": "localMemoryPerThread",
    "static_shared_bytes": "staticSharedMemory",
    "dynamic_shared_bytes": "dynamicSharedMemory",
    "demangled": "demangledName",
    "symbol": "mangledName",
}
_GRAPH = {**_WORK, "graph": "graphId"}
_MEMCOPY = {**_WORK, "bytes": "bytes", "direction": "copyKind", "source_memory": "srcKind", "target_memory": "dstKind"}
_MEMSET = {**_WORK, "bytes": "bytes", "target_memory": "memKind"}
_CALL = {**HOST_EVENT, "name": "nameId", "correlation": "correlationId", "result": "returnValue"}
_RANGE = {
    **HOST_EVENT,
    "text": "CAST(coalesce(text, '') AS BLOB)",
    "text_id": "textId",
    "domain": "domainId",
    "style": f"""
        CASE eventType WHEN {_NVTX_PUSH_POP} THEN {RANGE_STYLES.index("push/pop")}
                       WHEN {_NVTX_START_END} THEN {RANGE_STYLES.index("start/end")}
                       ELSE {RANGE_STYLES.index("mark")} END""",
}
_IS_RANGE_OR_MARK = f"eventType IN ({_NVTX_MARK}, {_NVTX_PUSH_POP}, {_NVTX_START_END})"
_TRANSFER_LABELS = {
    "direction": DIRECTIONS_WITH_MIGRATIONS,
    "source_memory": MEMORY_KINDS,
    "target_memory": MEMORY_KINDS,
}


def _calls(calls: Columns, process: ExportedProcess) -> Columns:
    def name_id(string_id: int | None) -> int:
        return process.writer.api_name(process.string(string_id) or UNNAMED)

    calls["name_id"] = translate(calls.pop("name"), name_id)
    calls["thread"] = calls.pop("global_id") & ID_MASK
    return calls


def _work(work: Columns) -> Columns:
    """Converts the columns that all GPU work has."""
    del work["global_id"]
    node_ids = work.pop("graph_node")
    if "graph" not in work:
        work["graph"] = pc.shift_right(node_ids, _HALF_BITS)  # The high half of a node's id is its graph's id.
    return with_nulls_for_zeros(work)


def _kernels(kernels: Columns, process: ExportedProcess) -> Columns:
    # The ids of a kernel's two names are joined, so that each pair is looked up once. Adding 1 makes room for null.
    demangled_ids = kernels.pop("demangled").fill_null(-1).to_numpy() + 1
    symbol_ids = kernels.pop("symbol").fill_null(-1).to_numpy() + 1

    def name_id(pair: int) -> int:
        demangled = process.string((pair >> _HALF_BITS) - 1)
        symbol = process.string((pair & _LOW_HALF) - 1)
        return process.writer.kernel_name(symbol or demangled or UNNAMED, demangled)

    kernels["name_id"] = translate(demangled_ids << _HALF_BITS | symbol_ids, name_id)
    return _work(kernels)


def _graphs(graphs: Columns, process: ExportedProcess) -> Columns:
    graphs["name_id"] = translate(graphs["graph"], lambda graph: process.writer.name("graph", f"Graph {graph}"))
    return _work(graphs)


def _transfers(transfers: Columns, _: ExportedProcess) -> Columns:
    for key, labels in _TRANSFER_LABELS.items():
        if key in transfers:
            transfers[key] = choices(transfers[key].fill_null(-1).to_numpy(), labels)  # -1 becomes null again.
    return _work(transfers)


def _ranges(ranges: Columns, process: ExportedProcess) -> Columns:
    def name_id(text: str | None) -> int | None:
        return None if text is None else process.writer.range_name(text)

    # A range has either the id of a text that the program registered with NVTX, or a text of its own.
    registered_names = translate(ranges["text_id"], lambda string_id: name_id(process.string(string_id)))
    literal_names = translate(ranges["text"], lambda text: name_id(text.decode(errors="replace")))
    styles = ranges["style"].to_numpy()
    is_mark = styles == RANGE_STYLES.index("mark")
    return {
        "start_ns": ranges["start_ns"],
        "end_ns": pc.if_else(is_mark, ranges["start_ns"], ranges["end_ns"]),
        "thread": ranges["global_id"] & ID_MASK,
        "name_id": pc.coalesce(registered_names, literal_names),
        "domain_id": translate(ranges["domain"], lambda domain: name_id(process.domains.get(domain))),
        "style": choices(styles, RANGE_STYLES),
    }


CALL_SOURCE = Source("CUPTI_ACTIVITY_KIND_RUNTIME", stored_as="api_calls", columns=_CALL, convert=_calls)
WORK_SOURCES = (
    Source("CUPTI_ACTIVITY_KIND_KERNEL", stored_as="kernels", columns=_KERNEL, convert=_kernels),
    Source(GRAPH_TABLE, stored_as="kernels", columns=_GRAPH, convert=_graphs),
    Source("CUPTI_ACTIVITY_KIND_MEMCPY", stored_as="memcopies", columns=_MEMCOPY, convert=_transfers),
    Source("CUPTI_ACTIVITY_KIND_MEMSET", stored_as="memsets", columns=_MEMSET, convert=_transfers),
)
RANGE_SOURCE = Source(NVTX_TABLE, stored_as="ranges", columns=_RANGE, convert=_ranges, where=_IS_RANGE_OR_MARK)
