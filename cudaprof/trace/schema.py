"""The stored tables. docs/projects.md describes their columns."""

import pyarrow as pa

# In the order of CUPTI's and Nsight Systems' numbers.
DIRECTIONS = ("unknown", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP")
DIRECTIONS_WITH_MIGRATIONS = (*DIRECTIONS, "UM_HtoD", "UM_DtoH", "UM_DtoD")
MEMORY_KINDS = ("pageable", "pinned", "device", "array", "managed", "device static", "managed static")
RANGE_STYLES = ("push/pop", "start/end", "mark", "operator", "python")
# Ranges that a program's author opened, as opposed to those that a framework adds.
IS_ANNOTATION = "style IN ('push/pop', 'start/end')"

WORK_TABLES = ("kernels", "memcopies", "memsets")
WORK_KINDS = ("kernel", "memcopy", "memset")
EVENT_TABLES = (*WORK_TABLES, "api_calls", "ranges", "activities")
# What a counter pass keeps.
COUNTER_TABLES = ("counted", "counters")
TIME_COLUMNS = ("start_ns", "end_ns", "launch_start_ns", "launch_end_ns")
# What a launch call says of a kernel's size.
CONFIGURATION = (*(f"{extent}_{axis}" for extent in ("grid", "block") for axis in "xyz"), "dynamic_shared_bytes")
# What tells compiled variants apart that share a name, as Triton's do.
VARIANT = ("registers", "static_shared_bytes")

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

_CHOICE = pa.dictionary(pa.int8(), pa.string())
_EVENT = [("process_id", pa.int64()), ("start_ns", pa.int64()), ("end_ns", pa.int64())]
_WORK = [
    *_EVENT,
    ("device", pa.int32()),
    ("context", pa.int64()),
    ("stream", pa.int64()),
    ("graph", pa.int64()),
    ("correlation", pa.int64()),
    ("launch_start_ns", pa.int64()),
    ("launch_end_ns", pa.int64()),
    ("launch_thread", pa.int64()),
    ("first_of_launch", pa.bool_()),
]

SCHEMAS = {
    "kernels": pa.schema(
        [
            *_WORK,
            ("name_id", pa.int64()),
            *[(f"{extent}_{axis}", pa.int32()) for extent in ("grid", "block") for axis in "xyz"],
            ("registers", pa.int32()),
            ("static_shared_bytes", pa.int32()),
            ("dynamic_shared_bytes", pa.int32()),
            ("local_bytes", pa.int32()),
        ]
    ),
    "memcopies": pa.schema(
        [*_WORK, ("bytes", pa.int64()), ("direction", _CHOICE), ("source_memory", _CHOICE), ("target_memory", _CHOICE)]
    ),
    "memsets": pa.schema([*_WORK, ("bytes", pa.int64()), ("target_memory", _CHOICE)]),
    "api_calls": pa.schema(
        [*_EVENT, ("name_id", pa.int64()), ("thread", pa.int64()), ("correlation", pa.int64()), ("result", pa.int64())]
    ),
    "ranges": pa.schema(
        [*_EVENT, ("name_id", pa.int64()), ("domain_id", pa.int64()), ("thread", pa.int64()), ("style", _CHOICE)]
    ),
    "activities": pa.schema(
        [
            *_EVENT,
            ("name_id", pa.int64()),
            ("api", _CHOICE),
            ("role", _CHOICE),
            ("thread", pa.int64()),
            ("unit", pa.int32()),
        ]
    ),
    "totals": pa.schema(
        [
            ("process_id", pa.int64()),
            ("kind", pa.string()),
            ("name_id", pa.int64()),
            ("direction", _CHOICE),
            *[(key, pa.int64()) for key in ("calls", "total_ns", "min_ns", "max_ns", "total_bytes", "counter_set")],
        ]
    ),
    "counters": pa.schema(
        [("counter_set", pa.int64()), ("counter", pa.string()), ("unit", pa.string()), ("value", pa.float64())]
    ),
    "counted": pa.schema(
        [
            *[(key, pa.int64()) for key in ("process_id", "counter_set", "name_id")],
            ("identity", pa.string()),
            *[(key, pa.int32()) for key in CONFIGURATION],
        ]
    ),
    "draws": pa.schema(
        [
            *[
                (key, pa.int64())
                for key in ("process_id", "place", "parent", "event", "name_id", "vertices", "instances")
            ],
            *[(key, pa.string()) for key in ("kind", "label", "state_text")],
            *[
                (key, pa.int64())
                for key in ("state", "gpu_ns", "least_ns", "most_ns", "spread_ns", "replays", *STATISTICS)
            ],
            ("is_meaningful", pa.bool_()),
        ]
    ),
    "names": pa.schema(
        [("name_id", pa.int64()), ("kind", pa.string()), ("name", pa.string()), ("mangled", pa.string())]
    ),
    "devices": pa.schema(
        [
            ("process_id", pa.int64()),
            ("ordinal", pa.int32()),
            ("number", pa.int32()),
            ("identity", pa.string()),
            ("name", pa.string()),
            ("major", pa.int32()),
            ("minor", pa.int32()),
            ("multiprocessors", pa.int32()),
            ("memory_bytes", pa.int64()),
        ]
    ),
    "processes": pa.schema(
        [
            ("process_id", pa.int64()),
            ("host", pa.string()),
            ("pid", pa.int64()),
            ("program", pa.string()),
            ("rank", pa.int32()),
            ("origin_ns", pa.int64()),
        ]
    ),
}

# Only some sources have these. They are stored where they do, and read as null elsewhere.
_OF_WORK = [("operator_id", pa.int64()), ("stated_call_ns", pa.int64()), ("stated_cpu_ns", pa.int64())]
EXTRAS = {
    "kernels": pa.schema(
        [
            *_OF_WORK,
            ("shared_bytes", pa.int32()),
            ("stated_occupancy", pa.float64()),
            ("counter_set", pa.int64()),
            # The group of ranks that a collective ran in. It is the same number on all of them, and on no others.
            ("communicator", pa.int64()),
            ("barriers", pa.int32()),
        ]
    ),
    "memcopies": pa.schema(_OF_WORK),
    "memsets": pa.schema(_OF_WORK),
    "counters": pa.schema([("of_set", pa.bool_())]),
    "counted": pa.schema([(key, pa.int32()) for key in VARIANT]),
    "processes": pa.schema([("has_clock", pa.bool_())]),
}
