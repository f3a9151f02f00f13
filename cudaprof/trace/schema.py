"""Declares each stored table once.

The writer, the trace's views, the filter, the cut to a selection, users' SQL, export and the docs'
reference all follow `STORED_TABLES`. A new table or field needs no new project format.
"""

from dataclasses import replace

from cudaprof.trace.collectives import CollectiveKind
from cudaprof.trace.declaration import (
    BOOL,
    BYTES,
    CHOICE,
    CORRELATION,
    DEVICE,
    FLOAT,
    INT32,
    INT64,
    LAUNCH,
    NAME,
    PROCESS_COLUMNS,
    STACK,
    STREAM,
    TEXT,
    THREAD,
    Computed,
    Field,
    Rows,
    SqlView,
    StoredTable,
    by_name,
)
from cudaprof.trace.memory import Allocator, BlockKind
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import FrameKind

# In the order of CUPTI's and Nsight Systems' numbers.
DIRECTIONS = ("unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP")
DIRECTIONS_WITH_MIGRATIONS = (*DIRECTIONS, "UM_HtoD", "UM_DtoH", "UM_DtoD")
MEMORY_KINDS = ("pageable", "pinned", "device", "array", "managed", "device static", "managed static")
RANGE_STYLES = ("push/pop", "start/end", "mark", "operator", "python")
# Ranges that a program's author opened, as opposed to those that a framework adds.
IS_ANNOTATION = "style IN ('push/pop', 'start/end')"
# Some sources tell only the sum of a kernel's static and dynamic shared memory.
SHARED_BYTES = "coalesce(static_shared_bytes + dynamic_shared_bytes, shared_bytes)"

# A draw's pipeline statistics, with RenderDoc's names for them.
STATISTICS = {
    "primitives": "IAPrimitives",
    "rasterised_primitives": "RasterizedPrimitives",
    "samples_passed": "SamplesPassed",
    "vertex_invocations": "VSInvocations",
    "tessellation_invocations": "DSInvocations",
    "geometry_invocations": "GSInvocations",
    "fragment_invocations": "PSInvocations",
    "compute_invocations": "CSInvocations",
}

# Fields that several tables share.

_GRID = tuple(Field(f"grid_{axis}", INT32, "The blocks of the grid along this axis.") for axis in "xyz")
_BLOCK = tuple(Field(f"block_{axis}", INT32, "The threads of a block along this axis.") for axis in "xyz")
_REGISTERS = Field("registers", INT32, "The registers of each thread.")
_STATIC_SHARED = Field("static_shared_bytes", INT32, "The shared memory that the kernel declares.")
_DYNAMIC_SHARED = Field("dynamic_shared_bytes", INT32, "The shared memory that the launch asks for.")
_COUNTER_SET = Field("counter_set", INT64, "The id that joins a launch to its values in `counters`.")
_BYTES = Field("bytes", INT64, "How much was copied or set.")
_DIRECTION = Field("direction", CHOICE, "Where a copy goes, such as HtoD. A migration's begins with UM_.")
_TARGET_MEMORY = Field("target_memory", CHOICE, "The kind of memory that was written, such as device.")
_IDENTITY = Field(
    "identity", TEXT, "The GPU's UUID, or else a text that tells it from the session's others.", is_internal=True
)
_COPY_NAME = "'memcpy ' || coalesce(direction, 'unknown')"

# What a launch call says of a kernel's size.
CONFIGURATION = tuple(field.name for field in (*_GRID, *_BLOCK, _DYNAMIC_SHARED))
# The fields that tell apart compiled variants of a kernel that share a name, as Triton's do.
VARIANT = (_REGISTERS.name, _STATIC_SHARED.name)

# GPU work.

FIRST_OF_LAUNCH = Field(
    "first_of_launch", BOOL, "Whether it is charged with the time of its launch call.", is_internal=True
)
# Only imports store it. In a recording, the operator is that of the work's stack.
OPERATOR = Field(
    "operator_id", INT64, "The framework's operator that launched it.", is_optional=True, shown_as="operator"
)
_WORK_FIELDS = (
    DEVICE,
    Field("context", INT64, "The id of the CUDA context."),
    STREAM,
    Field("graph", INT64, "The id of the CUDA graph that it is a node of."),
    *LAUNCH,
    FIRST_OF_LAUNCH,
    STACK,
    OPERATOR,
    Field(
        "stated_call_ns",
        INT64,
        "The call time that a file without API calls states.",
        is_optional=True,
        is_internal=True,
    ),
    Field(
        "stated_cpu_ns", INT64, "The CPU time that a file without API calls states.", is_optional=True, is_internal=True
    ),
)
_WORK_TIMES = (
    Computed("gpu_ns", "end_ns - start_ns", "How long it ran on the GPU."),
    Computed(
        "call_ns",
        """CASE first_of_launch WHEN true THEN launch_end_ns - launch_start_ns
                                WHEN false THEN 0 ELSE stated_call_ns END""",
        "How long its launch call took. Of a graph's nodes, only the first has this time.",
    ),
    Computed(
        "cpu_ns",
        """coalesce(stated_cpu_ns, CASE WHEN end_ns IS NOT NULL
                    THEN call_ns + greatest(0, end_ns - greatest(start_ns, launch_end_ns)) END)""",
        "What the host would have spent had it waited: the launch call, and the GPU time after it returned.",
    ),
)
_WORK_COLUMNS = (
    *("name", "start_ns", "end_ns", "gpu_ns", "cpu_ns", "call_ns"),
    *("device", "context", "stream", "graph"),
    *(field.name for field in LAUNCH),
    "operator",
    *PROCESS_COLUMNS,
)
_SHARED_EXPLANATION = "Static and dynamic shared memory together."
_MANGLED = Field("mangled", TEXT, "A C++ kernel's symbol.")

KERNELS = StoredTable(
    "kernels",
    "kernel, or graph launch that was traced as a whole",
    Rows.INTERVALS,
    fields=(
        *_WORK_FIELDS,
        NAME,
        *_GRID,
        *_BLOCK,
        _REGISTERS,
        _STATIC_SHARED,
        _DYNAMIC_SHARED,
        Field("local_bytes", INT32, "The local memory of each thread."),
        Field("shared_bytes", INT32, _SHARED_EXPLANATION, is_optional=True),
        Field(
            "stated_occupancy",
            FLOAT,
            "The occupancy that a file states, in percent.",
            is_optional=True,
            is_internal=True,
        ),
        replace(_COUNTER_SET, is_optional=True),
        Field(
            "communicator",
            INT64,
            "The group of ranks that an NCCL collective ran in: the same number on all of them, and on no others.",
            is_optional=True,
        ),
        Field("barriers", INT32, "The barriers that a block uses.", is_optional=True),
    ),
    work_kind="kernel",
    computed=_WORK_TIMES,
    views=(
        SqlView(
            "kernels",
            "kernel",
            columns=(
                *_WORK_COLUMNS,
                *(field.name for field in (*_GRID, *_BLOCK)),
                *("registers", "static_shared_bytes", "dynamic_shared_bytes"),
                Computed("shared_bytes", SHARED_BYTES, _SHARED_EXPLANATION),
                *("local_bytes", "barriers", "counter_set", "communicator"),
                Computed(_MANGLED.name, "names.mangled", _MANGLED.explanation),
            ),
            name_kind="kernel",
            exports_counters=True,
        ),
        SqlView("graphs", "graph launch that was traced as a whole", _WORK_COLUMNS, name_kind="graph"),
    ),
)

MEMCOPIES = StoredTable(
    "memcopies",
    "copy or migration",
    Rows.INTERVALS,
    fields=(
        *_WORK_FIELDS,
        _BYTES,
        _DIRECTION,
        Field("source_memory", CHOICE, "The kind of memory that was read, such as pageable or pinned."),
        _TARGET_MEMORY,
    ),
    name_sql=_COPY_NAME,
    work_kind="memcopy",
    computed=_WORK_TIMES,
    views=(
        SqlView(
            "memcopies",
            "copy or migration",
            (*_WORK_COLUMNS, "bytes", "direction", "source_memory", "target_memory"),
        ),
    ),
)

MEMSETS = StoredTable(
    "memsets",
    "memset",
    Rows.INTERVALS,
    fields=(*_WORK_FIELDS, _BYTES, _TARGET_MEMORY),
    name_sql="'memset'",
    work_kind="memset",
    computed=_WORK_TIMES,
    views=(SqlView("memsets", "memset", (*_WORK_COLUMNS, "bytes", "target_memory")),),
)

COLLECTIVES = StoredTable(
    "collectives",
    "collective, send or receive of NCCL's, with the name and the times of its kernel, which may run several",
    Rows.INTERVALS,
    fields=(
        NAME,
        DEVICE,
        STREAM,
        *LAUNCH,
        Field("kind", TEXT, f"What it does, such as {CollectiveKind.ALL_REDUCE} or {CollectiveKind.SEND}."),
        Field("bytes", INT64, "The size of its message. Where each rank has a part of its own, that of one part."),
        Field("communicator", INT64, "The group of ranks that it ran in: the same number on all of them."),
        Field("communicator_size", INT64, "How many ranks that group has."),
        Field("communicator_rank", INT64, "The number that this rank has within that group."),
        Field("peer", INT64, "The number within that group of the rank that it sends to, or receives from."),
    ),
)

# Events on the host.

_HOST_COLUMNS = ("name", "start_ns", "end_ns", "duration_ns", "thread", *PROCESS_COLUMNS)

API_CALLS = StoredTable(
    "api_calls",
    "CUDA call",
    Rows.INTERVALS,
    fields=(NAME, THREAD, CORRELATION, Field("result", INT64, "The error code that the call returned, or 0."), STACK),
    views=(SqlView("api_calls", "CUDA call", (*_HOST_COLUMNS, "correlation", "result")),),
)

RANGES = StoredTable(
    "ranges",
    "range or mark",
    Rows.RANGES,
    fields=(
        NAME,
        Field("domain_id", INT64, "Its NVTX domain.", shown_as="domain"),
        THREAD,
        Field("style", CHOICE, f"One of: {', '.join(RANGE_STYLES)}."),
    ),
    obeys_name_filter=False,
    views=(SqlView("ranges", "range or mark", (*_HOST_COLUMNS, "style", "domain")),),
)

ACTIVITIES = StoredTable(
    "activities",
    "other event of Nsight Systems",
    Rows.INTERVALS,
    fields=(
        NAME,
        Field("api", CHOICE, "The library or the part of the system that it belongs to."),
        Field("role", CHOICE, "One of: call, marker, workload, gpu marker, running."),
        THREAD,
        Field("unit", INT32, "The core or GPU that it ran on."),
    ),
    obeys_name_filter=False,
    views=(SqlView("activities", "other event of Nsight Systems", (*_HOST_COLUMNS, "api", "role", "unit")),),
)

# The code behind the events.

STACKS = StoredTable(
    "stacks",
    "distinct stack, which is its parent's with one more frame",
    Rows.FACTS,
    fields=(
        Field("stack_id", INT64, "The id by which events refer to it."),
        Field("parent_id", INT64, "The stack without its last frame."),
        Field("kind", TEXT, f"What its last frame is. One of: {', '.join(FrameKind)}."),
        Field("name", TEXT, "That frame's function, module, operator or autograd node."),
        Field("file", TEXT, "That frame's source file."),
        Field("line", INT32, "That frame's line."),
        Field("owner", TEXT, f"Whose code that frame is. One of: {', '.join(Owner)}."),
        Field("detail", TEXT, "A module's class, or the binary of a native function."),
        Field("user_function", TEXT, "The user's innermost function in the whole stack."),
        Field("user_file", TEXT, "That function's file."),
        Field("user_line", INT32, "That function's line."),
        Field("module", TEXT, "The path of the innermost PyTorch module."),
        Field("operator", TEXT, "The innermost operator."),
        Field("is_backward", BOOL, "Whether it ran in the backward pass."),
    ),
    has_process=False,
    facts_sql="SELECT DISTINCT ON (stack_id) * FROM {stored}",
)

SOURCE_LINES = StoredTable(
    "source_lines",
    "line that a stack or a sampled kernel names, as it read when it ran",
    Rows.FACTS,
    fields=(
        Field("file", TEXT, "Its source file."),
        Field("line", INT32, "Its number, from 1."),
        Field("text", TEXT, "Its text."),
    ),
    has_process=False,
    facts_sql="SELECT DISTINCT ON (file, line) * FROM {stored}",
)

HOST_SAMPLES = StoredTable(
    "host_samples",
    "span in which a thread made no CUDA call, and was seen in one stack",
    Rows.INTERVALS,
    fields=(THREAD, STACK),
    obeys_name_filter=False,
)

OPERATOR_CALLS = StoredTable(
    "operator_calls",
    "call of an operator whose arguments are known, and which launched work",
    Rows.RANGES,
    fields=(
        NAME,
        THREAD,
        Field("shapes", TEXT, "A JSON list with the sizes of each argument, which are [] unless it is a tensor."),
        Field("types", TEXT, "A JSON list with each tensor's type, such as bfloat16, and null for other arguments."),
        Field("settings", TEXT, "A JSON list with each argument that is a flag or a list of sizes, and else null."),
    ),
    obeys_name_filter=False,
)

# PyTorch gives this name, and a number, to the threads that run the backward pass.
AUTOGRAD_THREAD = "pt_autograd"

THREADS = StoredTable(
    "threads",
    "thread whose name is known",
    Rows.FACTS,
    fields=(THREAD, Field("name", TEXT, "Its name.")),
    facts_sql="SELECT process, named.* EXCLUDE (process_id) FROM {stored} named JOIN processes USING (process_id)",
    views=(SqlView("threads", "thread whose name is known", ("thread", "name", *PROCESS_COLUMNS)),),
)

# Memory.

_BLOCK_KIND = Field("kind", CHOICE, f"The kind of memory. One of: {', '.join(BlockKind)}.")
_ALLOCATOR = Field(
    "allocator", CHOICE, f"The caching allocator whose segment or tensor it is. One of: {', '.join(Allocator)}."
)
FREE_STACK = Field("free_stack_id", INT64, "The row of `stacks` with the code that freed it.", is_optional=True)
FREE_THREAD = Field("free_thread", INT64, "The id of the host thread that freed it.", is_optional=True)

ALLOCATIONS = StoredTable(
    "allocations",
    "block of memory",
    Rows.LIFETIMES,
    fields=(
        DEVICE,
        Field("address", INT64, "Where it begins."),
        Field("bytes", INT64, "Its size."),
        _BLOCK_KIND,
        _ALLOCATOR,
        THREAD,
        STACK,
        FREE_STACK,
        FREE_THREAD,
    ),
    is_of_memory=True,
)

ALLOCATION_FAILURES = StoredTable(
    "allocation_failures",
    "request for memory that failed",
    Rows.POINTS,
    fields=(
        DEVICE,
        Field("requested_bytes", INT64, "How much was asked for."),
        _BLOCK_KIND,
        _ALLOCATOR,
        THREAD,
        STACK,
        Field("allocated_bytes", INT64, "How much the caching allocator had given out then."),
        Field("reserved_bytes", INT64, "How much the caching allocator held then."),
        Field("free_bytes", INT64, "How much of the GPU's memory was free then."),
    ),
    is_of_memory=True,
)

DEVICE_MEMORY = StoredTable(
    "device_memory",
    "reading of a GPU's memory, as the driver counts it",
    Rows.SAMPLES,
    fields=(
        DEVICE,
        Field("used_bytes", INT64, "How much all processes use."),
        Field("total_bytes", INT64, "How much memory the GPU has."),
        Field("process_bytes", INT64, "How much this process uses."),
    ),
    is_of_memory=True,
)

# The GPU over time.

DEVICE_STATES = StoredTable(
    "device_states",
    "reading of a GPU's clocks, power and temperature",
    Rows.SAMPLES,
    fields=(
        DEVICE,
        Field("sm_clock_mhz", INT32, "The clock of its multiprocessors."),
        Field("memory_clock_mhz", INT32, "The clock of its memory."),
        Field("watts", FLOAT, "The power that it draws."),
        Field("celsius", INT32, "Its temperature."),
        Field("clock_reasons", INT64, "NVML's bits for why its clocks are not at their highest."),
    ),
)

GPU_METRICS = StoredTable(
    "gpu_metrics",
    "change in a metric that --gpu-metrics samples",
    Rows.SAMPLES,
    fields=(NAME, DEVICE, Field("value", FLOAT, "The metric's value from then on, for the whole GPU.")),
    obeys_name_filter=False,
)

# Counters, and sources without single events.

COUNTERS = StoredTable(
    "counters",
    "value of a counter",
    Rows.FACTS,
    fields=(
        _COUNTER_SET,
        Field("counter", TEXT, "The name of the counter or metric."),
        Field("unit", TEXT, "The unit of its value."),
        Field("value", FLOAT, "Its value for that launch."),
        Field(
            "of_set",
            BOOL,
            "Whether it was recorded only for other columns to be worked out.",
            is_optional=True,
            is_internal=True,
        ),
    ),
    has_process=False,
    views=(SqlView("counters", "value of a counter", ("counter_set", "counter", "unit", "value")),),
)

COUNTED = StoredTable(
    "counted",
    "launch of the counter pass",
    Rows.FACTS,
    fields=(
        _COUNTER_SET,
        NAME,
        _IDENTITY,
        *_GRID,
        *_BLOCK,
        _DYNAMIC_SHARED,
        replace(_REGISTERS, is_optional=True),
        replace(_STATIC_SHARED, is_optional=True),
    ),
    facts_sql="""SELECT launch.* EXCLUDE (process_id, identity), device
                 FROM {stored} launch LEFT JOIN devices USING (identity)""",
    views=(
        SqlView(
            "counted",
            "launch of the counter pass",
            ("name", "device", *CONFIGURATION, *VARIANT, "counter_set"),
            exports_counters=True,
        ),
    ),
)

TOTALS = StoredTable(
    "totals",
    "row of a file that has no single calls",
    Rows.TOTALS,
    fields=(
        Field("kind", TEXT, "One of: kernel, memcopy, memset, api."),
        NAME,
        replace(_DIRECTION, is_internal=True),
        Field("calls", INT64, "How many calls the row sums up."),
        Field("total_ns", INT64, "The time of all those calls."),
        Field("min_ns", INT64, "The time of the shortest."),
        Field("max_ns", INT64, "The time of the longest."),
        Field("total_bytes", INT64, "How much they copied or set."),
        _COUNTER_SET,
    ),
    name_sql=f"CASE kind WHEN 'memcopy' THEN {_COPY_NAME} WHEN 'memset' THEN 'memset' END",
    views=(
        SqlView(
            "totals",
            "row of a file that has no single calls",
            columns=(
                *("name", "kind", "calls", "total_ns", "min_ns", "max_ns", "total_bytes", "counter_set"),
                *PROCESS_COLUMNS,
            ),
            exports_counters=True,
        ),
    ),
)

# The stall pass.

_SAMPLED_LAUNCH = Field("launch", INT64, "The id of a launch in `stall_launches`. It is null within a CUDA graph.")
_CUBIN = Field("cubin", INT64, "The id of the compiled module.")
_INSTRUCTION = (
    _CUBIN,
    Field("symbol", TEXT, "The symbol of the kernel, or of a function that a kernel calls."),
    Field("address", INT64, "Where the instruction lies, in bytes from the start of that function."),
)

STALL_LAUNCHES = StoredTable(
    "stall_launches",
    "launch of the stall pass",
    Rows.FACTS,
    fields=(
        replace(_SAMPLED_LAUNCH, explanation="The id by which its samples or counts refer to it."),
        Field("symbol", TEXT, "The symbol of the kernel."),
        *_GRID,
        *_BLOCK,
        _DYNAMIC_SHARED,
        _REGISTERS,
        _STATIC_SHARED,
    ),
    has_process=False,
)

STALL_SAMPLES = StoredTable(
    "stall_samples",
    "instruction and stall reason in a launch of the stall pass",
    Rows.FACTS,
    fields=(
        _SAMPLED_LAUNCH,
        *_INSTRUCTION,
        Field("reason", TEXT, "What the warps waited for, by NVIDIA's name, such as long_scoreboard."),
        Field("samples", INT64, "How often a warp was found so."),
    ),
    has_process=False,
)

INSTRUCTION_COUNTS = StoredTable(
    "instruction_counts",
    "instruction and metric in a launch of the stall pass",
    Rows.FACTS,
    fields=(
        _SAMPLED_LAUNCH,
        *_INSTRUCTION,
        Field("metric", TEXT, "What was counted, by Nsight Compute's name."),
        Field("value", INT64, "The count."),
    ),
    has_process=False,
)

SASS = StoredTable(
    "sass",
    "instruction of a kernel that the stall pass sampled",
    Rows.FACTS,
    fields=(
        *_INSTRUCTION,
        Field("instruction", TEXT, "Its text."),
        Field("label", TEXT, "What branches call it, or the symbol of a called function that begins there."),
        Field("control", INT32, "The bits that schedule it, with its scoreboards.", is_internal=True),
        Field("file", TEXT, "Its source file. Code that was inlined from a library has the file of the call."),
        Field("line", INT32, "Its line in that file."),
        Field("inlined_file", TEXT, "The library's file that it was inlined from."),
        Field("inlined_line", INT32, "Its line in that file."),
        Field("is_inferred", BOOL, "Whether the line of the call is a guess, since the compiler did not state it."),
    ),
    has_process=False,
    facts_sql="SELECT DISTINCT ON (cubin, symbol, address) * FROM {stored}",
)

CUBINS = StoredTable(
    "cubins",
    "compiled module of a sampled kernel, other than a large library's",
    Rows.FACTS,
    fields=(_CUBIN, Field("content", BYTES, "The cubin file.")),
    has_process=False,
    views=(),
)

# Graphics frames.

_DRAW_FIELDS = (
    Field("place", INT64, "Its position in the frame, from 0."),
    Field("parent", INT64, "The `place` of the marker around it, or -1."),
    Field("event", INT64, "RenderDoc's number for it."),
    Field("vertices", INT64, "The vertices or indices that it draws."),
    Field("instances", INT64, "The instances that it draws."),
    Field("kind", TEXT, "What it is, such as draw, dispatch or marker."),
    Field("label", TEXT, "Its name without the markers around it."),
    Field("state_text", TEXT, "A description of its pipeline state."),
    Field("state", INT64, "The number that draws with the same pipeline state share."),
    Field("gpu_ns", INT64, "The median of its GPU times in the replays."),
    Field("least_ns", INT64, "The shortest of those times."),
    Field("most_ns", INT64, "The longest of those times."),
    Field("spread_ns", INT64, "How much those times vary."),
    Field("replays", INT64, "How often the frame was replayed."),
    *(Field(key, INT64, "A pipeline statistic.") for key in STATISTICS),
    Field("is_meaningful", BOOL, "False if a software driver replayed the frame."),
)

DRAWS = StoredTable(
    "draws",
    "event or marker of a graphics frame",
    Rows.FACTS,
    fields=(NAME, *_DRAW_FIELDS),
    views=(SqlView("draws", "event or marker of a graphics frame", (*(field.name for field in _DRAW_FIELDS), "name")),),
)

# What the events refer to.

NAMES = StoredTable(
    "names",
    "name that the events use",
    Rows.FACTS,
    fields=(
        Field("name_id", INT64, "The id by which other tables refer to it."),
        Field("kind", TEXT, "What it names. A row of `kernels` with a name of kind graph is a whole graph launch."),
        Field("name", TEXT, "Its text."),
        _MANGLED,
    ),
    has_process=False,
    facts_sql="SELECT DISTINCT ON (name_id) * FROM {stored}",
    views=(),
)

DEVICES = StoredTable(
    "devices",
    "GPU that the process saw",
    Rows.FACTS,
    fields=(
        Field(
            "ordinal", INT32, "The process's own number for it, which a stored `device` refers to.", is_internal=True
        ),
        Field("number", INT32, "The number that it should have in the session.", is_internal=True),
        _IDENTITY,
        Field("name", TEXT, "Its model."),
        Field("major", INT32, "A part of its compute capability."),
        Field("minor", INT32, "A part of its compute capability."),
        Field("multiprocessors", INT32, "How many multiprocessors it has."),
        Field("memory_bytes", INT64, "How much memory it has."),
    ),
    views=(SqlView("devices", "GPU", ("device", "name", "major", "minor", "multiprocessors", "memory_bytes")),),
)

PROCESSES = StoredTable(
    "processes",
    "process",
    Rows.FACTS,
    fields=(
        Field("host", TEXT, "The machine that it ran on."),
        Field("pid", INT64, "The system's id for the process."),
        Field("program", TEXT, "The name of its program."),
        Field("rank", INT32, "The process's rank in its job."),
        Field(
            "origin_ns", INT64, "What its stored times count from; since 1970 where the source says.", is_internal=True
        ),
        Field(
            "has_clock",
            BOOL,
            "False if the source has only durations. Work is then end to end.",
            is_optional=True,
            is_internal=True,
        ),
        Field(
            "recording_ns_per_call",
            INT64,
            "An estimate of what recording added to the host's time, for each CUDA call.",
            is_optional=True,
            is_internal=True,
        ),
    ),
    views=(SqlView("processes", "process", (*PROCESS_COLUMNS, "program", "host")),),
)

STORED_TABLES = by_name(
    KERNELS,
    MEMCOPIES,
    MEMSETS,
    COLLECTIVES,
    API_CALLS,
    RANGES,
    ACTIVITIES,
    STACKS,
    SOURCE_LINES,
    HOST_SAMPLES,
    OPERATOR_CALLS,
    THREADS,
    ALLOCATIONS,
    ALLOCATION_FAILURES,
    DEVICE_MEMORY,
    DEVICE_STATES,
    GPU_METRICS,
    COUNTERS,
    COUNTED,
    STALL_LAUNCHES,
    STALL_SAMPLES,
    INSTRUCTION_COUNTS,
    SASS,
    CUBINS,
    TOTALS,
    DRAWS,
    NAMES,
    DEVICES,
    PROCESSES,
)

WORK_TABLES = tuple(name for name, table in STORED_TABLES.items() if table.work_kind)
EVENT_TABLES = tuple(name for name, table in STORED_TABLES.items() if table.has_events)
MEMORY_TABLES = tuple(name for name, table in STORED_TABLES.items() if table.is_of_memory)
