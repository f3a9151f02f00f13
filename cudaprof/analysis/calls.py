"""The profiler output: one row for every kernel, copy and memset."""

import pyarrow as pa

from cudaprof.analysis.labels import COPY_LABEL, MEMSET_LABEL, labels
from cudaprof.analysis.occupancies import JOIN_OCCUPANCIES, occupancies
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.names import NameStyle
from cudaprof.trace.schema import MEMORY_KINDS
from cudaprof.trace.table import Order, Table
from cudaprof.trace.trace import Trace, quoted

COLUMNS = (
    *(c.NAME, c.START, c.GPU_TIME, c.CPU_TIME, c.CALL_TIME, c.DEVICE, c.STREAM),
    *(c.GRID, c.BLOCK, c.REGISTERS, c.STATIC_SHARED, c.DYNAMIC_SHARED, c.OCCUPANCY),
    *(c.BYTES, c.SOURCE_MEMORY, c.TARGET_MEMORY, c.PID, c.THREAD),
)
_MEMORY_TYPE = f"ENUM({', '.join(map(quoted, MEMORY_KINDS))})"
# The whole table is held in memory, so its types are as narrow as CUDA's limits allow.
_COMMON = """start_ns, gpu_ns, cpu_ns, call_ns, device::SMALLINT AS device, try_cast(stream AS UINTEGER) AS stream,
    pid::UINTEGER AS pid, launch_thread::UINTEGER AS thread"""
_NARROW = ", ".join(
    f"try_cast({key} AS USMALLINT) AS {key}" for key in ("grid_y", "grid_z", *c.BLOCK.fields, "registers")
)


def calls_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    named = labels(trace, style)
    data = trace.query(
        f"""SELECT label, {_COMMON}, grid_x, {_NARROW}, static_shared_bytes, dynamic_shared_bytes, occupancy_percent
            FROM kernels JOIN kernel_labels USING (name_id) JOIN processes USING (process) {JOIN_OCCUPANCIES}
            UNION ALL BY NAME
            SELECT {COPY_LABEL} AS label, {_COMMON}, bytes, source_memory::{_MEMORY_TYPE} AS source_memory,
                   target_memory::{_MEMORY_TYPE} AS target_memory
            FROM memcopies JOIN processes USING (process)
            UNION ALL BY NAME
            SELECT {MEMSET_LABEL} AS label, {_COMMON}, bytes, target_memory::{_MEMORY_TYPE} AS target_memory
            FROM memsets JOIN processes USING (process)""",
        progress,
        named.tables | occupancies(trace, progress),
    )
    data = data.append_column("name", pa.DictionaryArray.from_arrays(data["label"].combine_chunks(), named.texts))
    return Table.of(COLUMNS, data, Order(c.START.key))
