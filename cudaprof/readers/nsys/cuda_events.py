"""The tables of CUDA in a Nsight Systems export."""

from dataclasses import replace

import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, by_axis, translate, with_nulls_for_zeros
from cudaprof.readers.nsys.ids import ID_MASK
from cudaprof.readers.nsys.source import HOST_EVENT, ExportedProcess, Source
from cudaprof.trace.names import UNNAMED
from cudaprof.trace.schema import DIRECTIONS_WITH_MIGRATIONS, MEMORY_KINDS
from cudaprof.trace.writer import choices

GRAPH_TABLE = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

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
    if process.nccl:
        process.nccl.launches.add_calls(
            calls["thread"], calls["start_ns"].fill_null(0).to_numpy(), calls["correlation"]
        )
    # Within an operator, a native stack is all PyTorch's own, so the operators count before it.
    stack_ids = []
    if process.launches:
        stack_ids.append(process.launches.stack_ids(calls))
    if process.chains:
        stack_ids.append(process.chains.stack_ids(calls.pop("chain"), process.writer.stacks))
    if stack_ids:
        calls["stack_id"] = pc.coalesce(*stack_ids)
    return calls


def _work(work: Columns, process: ExportedProcess) -> Columns:
    """Converts the columns that all GPU work has."""
    del work["global_id"]
    node_ids = work.pop("graph_node")
    if "graph" not in work:
        work["graph"] = pc.shift_right(node_ids, _HALF_BITS)  # The high half of a node's id is its graph's id.
    if process.launches:
        work["operator_id"] = process.launches.operator_ids(work["correlation"])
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
    nodes = kernels["graph_node"]
    kernels = _work(kernels, process)
    if process.nccl:
        kernels |= process.nccl.add_kernels(kernels, nodes)
    return kernels


def _graphs(graphs: Columns, process: ExportedProcess) -> Columns:
    graphs["name_id"] = translate(graphs["graph"], lambda graph: process.writer.name("graph", f"Graph {graph}"))
    return _work(graphs, process)


def _transfers(transfers: Columns, process: ExportedProcess) -> Columns:
    for key, labels in _TRANSFER_LABELS.items():
        if key in transfers:
            transfers[key] = choices(transfers[key].fill_null(-1).to_numpy(), labels)  # -1 becomes null again.
    return _work(transfers, process)


CALL_SOURCE = Source("CUPTI_ACTIVITY_KIND_RUNTIME", stored_as="api_calls", columns=_CALL, convert=_calls)
CHAINED_CALL_SOURCE = replace(CALL_SOURCE, columns={**_CALL, "chain": "callchainId"})
WORK_SOURCES = (
    Source("CUPTI_ACTIVITY_KIND_KERNEL", stored_as="kernels", columns=_KERNEL, convert=_kernels),
    Source(GRAPH_TABLE, stored_as="kernels", columns=_GRAPH, convert=_graphs),
    Source("CUPTI_ACTIVITY_KIND_MEMCPY", stored_as="memcopies", columns=_MEMCOPY, convert=_transfers),
    Source("CUPTI_ACTIVITY_KIND_MEMSET", stored_as="memsets", columns=_MEMSET, convert=_transfers),
)
