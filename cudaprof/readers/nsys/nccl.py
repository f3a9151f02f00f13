"""Reads NCCL's operations from its NVTX ranges in a Nsight Systems export.

Their sizes and communicators are in payloads, which only an export with `--include-blobs=true` has.
"""

import struct
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.input.sqlite_file import SqliteFile, Strings
from cudaprof.readers.lookup import Columns
from cudaprof.readers.nccl.launches import NcclLaunches
from cudaprof.readers.nccl.operations import COMMUNICATORS, OPERATIONS, kinds_of
from cudaprof.readers.nsys.ids import ID_MASK, OWNER_OF_THREAD

_DOMAIN = "NCCL"
_ENTRIES_TABLE = "NVTX_PAYLOAD_SCHEMA_ENTRIES"
_NODES_TABLE = "CUDA_GRAPH_NODE_EVENTS"
# By the names of their entries. native/payloads.cpp reads the same ones for our collector.
_ARGUMENT_OF_ENTRY = {
    "NCCL communicator ID": "communicator",
    "Message size [bytes]": "bytes",
    "Bytes": "bytes",
    "Peer rank": "peer",
    "No. of ranks": "ranks",
    "No. of devices": "ranks",
    "Rank": "rank",
}
_ARGUMENTS = pa.schema([(name, pa.int64()) for name in dict.fromkeys(_ARGUMENT_OF_ENTRY.values())])
# By NVTX's numbers for int, uint64_t and size_t.
_NUMBER_OF_TYPE = {5: struct.Struct("<i"), 18: struct.Struct("<q"), 22: struct.Struct("<q")}
# A blob has the domain, the schema and two sizes before its payload.
_BLOB_HEAD = struct.Struct("<8xQ16x")
_DEPTH_CHANGES = {"ncclGroupStart": 1, "ncclGroupEnd": -1}

# For each schema's id: the offset and the layout of each argument.
_Schemas = Mapping[int, Mapping[str, tuple[int, struct.Struct]]]


@dataclass(frozen=True)
class ExportedNccl:
    """What one process launched through NCCL."""

    launches: NcclLaunches
    # The nodes of graphs that were captured in a launch, or cloned from such nodes, and the launch of each.
    nodes: pa.Array
    launches_of_nodes: pa.Array

    def add_kernels(self, kernels: Columns, nodes: pa.Array) -> Columns:
        """Returns the kernels' column `communicator`."""
        return self.launches.add_kernels(kernels, self.launches_of_nodes.take(pc.index_in(nodes, self.nodes)))


def exported_nccl(
    file: SqliteFile, owner: int, domains: Mapping[int, str | None], string: Strings
) -> ExportedNccl | None:
    """Returns None if the file has no operation of this process."""
    domain = next((number for number, name in domains.items() if name == _DOMAIN), None)
    if domain is None:
        return None
    has_blobs = "binaryData" in file.columns("NVTX_EVENTS")
    payload = "CAST(coalesce(binaryData, '') AS BLOB)" if has_blobs else "x''"
    wanted = {"start_ns": "start", "end_ns": "end", "thread": f"globalTid & {ID_MASK}", "function": "textId"}
    where = f"domainId = {domain:d} AND {OWNER_OF_THREAD} = {owner} AND textId IS NOT NULL AND end IS NOT NULL"
    batches = list(file.ordered("NVTX_EVENTS", wanted | {"payload": payload}, where, by="globalTid, start"))
    if not batches:
        return None
    calls = pa.Table.from_batches(batches)
    arguments = _arguments(calls["payload"].combine_chunks(), _schemas(file, domain))
    operations = _operations(calls, arguments, string)
    if not len(operations):
        return None
    communicators = arguments.filter(pc.field("communicator").is_valid() & pc.field("ranks").is_valid())
    launches = NcclLaunches(operations, communicators.select(COMMUNICATORS.names))
    return ExportedNccl(launches, *_captured_nodes(file, owner, launches))


def _schemas(file: SqliteFile, domain: int) -> _Schemas:
    schemas: dict[int, dict[str, tuple[int, struct.Struct]]] = defaultdict(dict)
    wanted = {"schema": "schemaId", "name": "name", "type": "type", "offset": "offset"}
    for entry in file.rows(_ENTRIES_TABLE, f"domainId = {domain:d}", **wanted):
        offset = entry["offset"] or 0
        if entry["name"] in _ARGUMENT_OF_ENTRY and entry["type"] in _NUMBER_OF_TYPE and offset >= 0:
            schemas[entry["schema"]][_ARGUMENT_OF_ENTRY[entry["name"]]] = (offset, _NUMBER_OF_TYPE[entry["type"]])
    return schemas


def _arguments(payloads: pa.Array, schemas: _Schemas) -> pa.Table:
    """Returns the arguments of each call. A program repeats few payloads, so each is decoded once."""
    encoded = payloads.dictionary_encode()
    decoded = [_decode(blob, schemas) for blob in encoded.dictionary.to_pylist()]
    return pa.Table.from_pylist(decoded, _ARGUMENTS).take(encoded.indices)


def _decode(blob: bytes, schemas: _Schemas) -> dict[str, int]:
    if len(blob) < _BLOB_HEAD.size:
        return {}
    (schema,) = _BLOB_HEAD.unpack_from(blob)
    payload = blob[_BLOB_HEAD.size :]
    return {
        argument: number.unpack_from(payload, offset)[0]
        for argument, (offset, number) in schemas.get(schema, {}).items()
        if offset + number.size <= len(payload)
    }


def _operations(calls: pa.Table, arguments: pa.Table, string: Strings) -> pa.Table:
    """Returns the calls that are operations, each with the span of the call that launched it."""
    functions = calls["function"].combine_chunks()
    encoded = functions.dictionary_encode()
    changes = np.array([_DEPTH_CHANGES.get(string(name) or "", 0) for name in encoded.dictionary.to_pylist()])
    changes = changes[encoded.indices.to_numpy()]
    threads = calls["thread"].to_numpy()
    launching = np.full(len(calls), -1)
    for rows in np.split(np.arange(len(calls)), np.flatnonzero(np.diff(threads)) + 1):
        depths = np.cumsum(changes[rows])
        # The file may begin within a group, whose end then has no start.
        outside = rows[depths == np.minimum.accumulate(np.minimum(depths, 0))]
        launching[rows] = np.append(outside, -1)[np.searchsorted(outside, rows)]

    spans = calls.take(pa.array(launching, mask=launching < 0))
    columns = {name: spans[name] for name in ("start_ns", "end_ns", "thread")}
    columns |= {name: arguments[name] for name in ("communicator", "bytes", "peer")}
    columns["kind"] = kinds_of(functions, lambda name: string(name) or "")
    operations = pa.table(columns).select(OPERATIONS.names)
    return operations.filter(pc.field("kind").is_valid() & pc.field("start_ns").is_valid())


def _captured_nodes(file: SqliteFile, owner: int, launches: NcclLaunches) -> tuple[pa.Array, pa.Array]:
    """Returns the nodes of graphs that belong to a launch, and the launch of each."""
    wanted = {"time_ns": "start", "thread": f"globalTid & {ID_MASK}", "node": "graphNodeId"}
    where = f"{OWNER_OF_THREAD} = {owner} AND start IS NOT NULL AND graphNodeId IS NOT NULL"
    batches = list(file.batches(_NODES_TABLE, wanted | {"original": "originalGraphNodeId"}, where))
    if not batches:
        return pa.array([], pa.int64()), pa.array([], pa.int64())
    events = pa.Table.from_batches(batches)
    launch_of_event = launches.launches_at(events["thread"].to_numpy(), events["time_ns"].to_numpy())
    nodes = events["node"].combine_chunks()
    # Instantiating a graph clones its nodes, which may themselves be clones.
    while True:
        is_known = launch_of_event.is_valid()
        known_nodes = nodes.filter(is_known)
        known_launches = launch_of_event.filter(is_known)
        originals = pc.index_in(events["original"].combine_chunks(), known_nodes)
        launch_of_event = pc.coalesce(launch_of_event, known_launches.take(originals))
        if launch_of_event.null_count == is_known.false_count:
            return known_nodes, known_launches
