"""What a Nsight Systems export holds besides CUDA: scheduling, OS calls, graphics APIs and OpenCL."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.nsys.ids import ID_MASK, OWNER_OF_THREAD
from cudaprof.readers.nsys.source import HOST_EVENT, ExportedProcess, Source
from cudaprof.trace.writer import choices

SCHEDULING_TABLE = "SCHED_EVENTS"
# Each API has a table of calls and one of workloads (its work on the GPU). The tables' names begin with the key.
_APIS = {"OPENGL": "OpenGL", "VULKAN": "Vulkan", "DX11": "DirectX 11", "DX12": "DirectX 12", "OPENCL": "OpenCL"}
# The event classes of OpenGL's debug markers that were timed on the GPU.
_GPU_MARKER_CLASSES = (55, 56, 57, 63)
# Calls without a thread only mark where tracing began and ended.
_HAS_THREAD = f"globalTid & {ID_MASK}"

# These map our columns to the file's. A marker or a workload may have a text, which overrides its name.
# Our `unit` is the GPU or the core that an activity ran on.
_CALL = {**HOST_EVENT, "name": "nameId"}
_LABELLED = {**_CALL, "text": "textId", "unit": "gpu"}


def _activities(api: str, role: str, events: Columns, process: ExportedProcess) -> Columns:
    """Converts the events of one API. `role` says whether they are its calls, its workloads or its markers."""

    def name_id(string_id: int | None) -> int | None:
        text = process.string(string_id)
        return process.writer.name("system", text) if text else None

    row_count = len(events["global_id"])
    names = [translate(events.pop(key), name_id) for key in ("text", "name") if key in events]
    events["name_id"] = pc.coalesce(*names)
    events["end_ns"] = pc.coalesce(events["end_ns"], events["start_ns"])  # An event without an end is an instant.
    events["thread"] = events.pop("global_id") & ID_MASK
    events["api"] = _repeated(api, row_count)
    if "class" in events:
        is_on_gpu = np.isin(events.pop("class").fill_null(0), _GPU_MARKER_CLASSES)
        events["role"] = choices(is_on_gpu.astype(np.int8), [role, "gpu marker"])
    else:
        events["role"] = _repeated(role, row_count)
    return events


def _repeated(label: str, row_count: int) -> pa.Array:
    return choices(np.zeros(row_count, np.int8), [label])


def _calls(table: str, api: str) -> Source:
    return Source(
        table, stored_as="activities", columns=_CALL, convert=partial(_activities, api, "call"), where=_HAS_THREAD
    )


def _workloads(table: str, api: str) -> Source:
    return Source(table, stored_as="activities", columns=_LABELLED, convert=partial(_activities, api, "workload"))


def _markers(table: str, api: str, columns: dict[str, str] = _LABELLED) -> Source:
    return Source(table, stored_as="activities", columns=columns, convert=partial(_activities, api, "marker"))


ACTIVITY_SOURCES = (
    _calls("OSRT_API", "OS"),
    *(_calls(f"{prefix}_API", api) for prefix, api in _APIS.items()),
    *(_workloads(f"{prefix}_WORKLOAD", api) for prefix, api in _APIS.items()),
    _markers("KHR_DEBUG_EVENTS", "OpenGL", {**_LABELLED, "class": "eventClass"}),
    _markers("VULKAN_DEBUG_API", "Vulkan"),
    _markers("D3D11_PIX_DEBUG_API", "DirectX 11"),
    _markers("D3D12_PIX_DEBUG_API", "DirectX 12"),
)


def scheduling_sql(owners: Iterable[int]) -> str:
    """Returns a query for the times that the threads of these processes spent on cores.

    An owner is a process's id: a global id without its thread bits. The file has a row for each context switch.
    A thread ran from a switch in until its next switch, if that is a switch out.
    """
    return f"""
        SELECT start AS start_ns, next_start AS end_ns, globalTid AS global_id, cpu AS unit
        FROM (SELECT *, lead(start) OVER thread AS next_start, lead(isSchedIn) OVER thread AS next_is_in
              FROM {SCHEDULING_TABLE}
              WHERE {OWNER_OF_THREAD} IN ({", ".join(map(str, owners))})
              WINDOW thread AS (PARTITION BY globalTid ORDER BY start, rowid))
        WHERE isSchedIn AND NOT next_is_in"""


def times_on_cores(file: SqliteFile, events: Columns, process: ExportedProcess) -> Columns:
    """Converts the result of `scheduling_sql` to activities, which are named after their threads."""

    def name_id(global_id: int) -> int:
        title = f"Thread {global_id & ID_MASK}"
        string_ids = file.values("ThreadNames", "nameId", f"globalTid = {global_id:d}")
        if string_ids and (last_name := process.string(string_ids[-1])):
            title += f" ({last_name})"
        return process.writer.name("system", title)

    global_ids = events.pop("global_id")
    return events | {
        "thread": global_ids & ID_MASK,
        "name_id": translate(global_ids, name_id),
        "api": _repeated("scheduler", len(global_ids)),
        "role": _repeated("running", len(global_ids)),
    }
