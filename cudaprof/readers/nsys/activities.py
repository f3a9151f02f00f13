"""What a Nsight Systems export holds besides CUDA: scheduling, OS calls, graphics APIs and OpenCL."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.lookup import translate
from cudaprof.trace.writer import ProcessWriter, choices

Columns = dict[str, Any]
Strings = Callable[[int | None], str | None]

SCHEDULING = "SCHED_EVENTS"
# The event classes of OpenGL's debug markers that were timed on the GPU.
_ON_THE_GPU = (55, 56, 57, 63)


@dataclass(frozen=True)
class SystemTable:
    table: str
    api: str
    role: str

    @property
    def columns(self) -> dict[str, str]:
        """A marker has its text where a call has its function."""
        text = {} if self.role == "call" else {"text": "textId", "unit": "gpu"}
        return {"name": "nameId"} | text | ({"class": "eventClass"} if self.table == "KHR_DEBUG_EVENTS" else {})


_APIS = {"OPENGL": "OpenGL", "VULKAN": "Vulkan", "DX11": "DirectX 11", "DX12": "DirectX 12", "OPENCL": "OpenCL"}
SYSTEM_TABLES = (
    SystemTable("OSRT_API", "OS", "call"),
    *(SystemTable(f"{prefix}_API", api, "call") for prefix, api in _APIS.items()),
    *(SystemTable(f"{prefix}_WORKLOAD", api, "workload") for prefix, api in _APIS.items()),
    SystemTable("KHR_DEBUG_EVENTS", "OpenGL", "marker"),
    SystemTable("VULKAN_DEBUG_API", "Vulkan", "marker"),
    SystemTable("D3D11_PIX_DEBUG_API", "DirectX 11", "marker"),
    SystemTable("D3D12_PIX_DEBUG_API", "DirectX 12", "marker"),
)


def system_events(source: SystemTable, string: Strings, events: Columns, writer: ProcessWriter) -> Columns:
    def named(key: str) -> Any:
        return translate(events[key], lambda id: writer.name("system", text) if (text := string(id)) else None)

    none = np.zeros(len(events["name"]), np.int8)
    on_gpu = np.isin(events["class"].fill_null(0), _ON_THE_GPU) if "class" in events else none
    return events | {
        "name_id": pc.coalesce(named("text"), named("name")) if "text" in events else named("name"),
        "end_ns": pc.coalesce(events["end_ns"], events["start_ns"]),
        "api": choices(none, [source.api]),
        "role": choices(on_gpu.astype(np.int8), [source.role, "gpu marker"]),
    }


def scheduling_sql(owner: str, owners: Iterable[int]) -> str:
    """Rows are edges. A thread ran from one that is in until its next, if that is out. Other programs' are left out."""
    return f"""
        SELECT start AS start_ns, next_start AS end_ns, globalTid AS global_id, cpu AS unit
        FROM (SELECT *, lead(start) OVER own AS next_start, lead(isSchedIn) OVER own AS next_in FROM {SCHEDULING}
              WHERE {owner} IN ({", ".join(map(str, owners))})
              WINDOW own AS (PARTITION BY globalTid ORDER BY start, rowid))
        WHERE isSchedIn AND NOT next_in"""


def times_on_cores(file: SqliteFile, string: Strings, mask: int, events: Columns, writer: ProcessWriter) -> Columns:
    def name_id(thread: int) -> int:
        names = [string(row["name"]) for row in file.rows("ThreadNames", f"globalTid = {thread:d}", name="nameId")]
        return writer.name("system", f"Thread {thread & mask}" + (f" ({names[-1]})" if names and names[-1] else ""))

    none = np.zeros(len(events["unit"]), np.int8)
    return events | {
        "name_id": translate(events["global_id"], name_id),
        "api": choices(none, ["scheduler"]),
        "role": choices(none, ["running"]),
    }
