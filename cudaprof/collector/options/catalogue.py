"""Every recording option. To add one, declare it here and put it into `OPTIONS`.

Type checkers cannot read this list, so then run `python tests/api_stub.py`, which writes it into the API's stub.
"""

from typing import Any

from cudaprof.collector.counting import Counting
from cudaprof.collector.options.kinds import Count, CounterNames, OneOf, Seconds, SomeOf, Switch, SwitchForWords, Text
from cudaprof.collector.options.option import OptionGroup, RecordingOption
from cudaprof.collector.settings import LEAST_FLIGHT_MIB, Collector, Settings, SystemTrace
from cudaprof.hardware.monitoring import SampledMetric
from cudaprof.trace.selection import Selection

COLLECTOR_TITLES = {Collector.CUPTI: "cudaprof (CUPTI)", Collector.NSYS: "Nsight Systems"}
_TRACE_TITLES = {
    SystemTrace.SCHEDULING: "Scheduling",
    SystemTrace.OS: "OS calls",
    SystemTrace.GRAPHS: "Whole graphs",
    SystemTrace.OPENGL: "OpenGL",
    SystemTrace.VULKAN: "Vulkan",
    SystemTrace.DIRECTX: "DirectX",
    SystemTrace.OPENCL: "OpenCL",
}

COLLECTOR = RecordingOption(
    name="collector",
    kind=OneOf(Collector, COLLECTOR_TITLES),
    default=Settings.collector,
    help="nsys drives an installed Nsight Systems.",
    title="Collector",
    tooltip="Nsight Systems must be installed. Both give the same tables.",
    row=1,
    is_listed=False,
    attribute="collector",
)
TRACE = RecordingOption(
    name="trace",
    kind=SomeOf(SystemTrace, _TRACE_TITLES),
    default=Settings.traces,
    help=f"With nsys, also: {', '.join(SystemTrace)}.",
    title="Also traced",
    group=OptionGroup.NSYS_TRACES,
    has_label=False,
    attribute="traces",
)
TIME_LIMIT = RecordingOption(
    name="time_limit",
    kind=Seconds(),
    default=Settings.time_limit_s,
    help="Stop the program after this long.",
    title="Time limit",
    tooltip="The program is stopped after this long.",
    when_empty="None",
    row=2,
    attribute="time_limit_s",
)
REPEATS = RecordingOption(
    name="repeats",
    kind=Count(least=1),
    default=Settings.repeats,
    help="Run the program N times into one session.",
    title="Repeats",
    tooltip="Runs the program this often, into one session.",
    row=3,
    is_listed=False,
    attribute="repeats",
)
ALL_API_CALLS = RecordingOption(
    name="all_api_calls",
    kind=Switch(),
    default=Settings.all_api_calls,
    help="Not only those that launch, copy, allocate or wait. Slower.",
    env_help="Record every API call. Slower.",
    title="Every API call",
    tooltip="Not only those that launch, copy, allocate or wait. Slows the program more.",
    row=4,
    is_listed=False,
    variable="CUDAPROF_ALL_API_CALLS",
    attribute="all_api_calls",
)
STACKS = RecordingOption(
    name="stacks",
    kind=Switch(),
    default=Settings.stacks,
    help="Record the code behind each call. Without it, recording costs a little less.",
    title="Stacks",
    tooltip="Records the line, module and operator behind each call. Nsight Systems does not.",
    row=5,
    variable="CUDAPROF_STACKS",
    attribute="stacks",
)
MEMORY = RecordingOption(
    name="memory",
    kind=Switch(),
    default=Settings.memory,
    help="Record each allocation and free, PyTorch's tensors included. Without it, recording costs a little less.",
    title="Memory",
    tooltip="Records each allocation and free, PyTorch's tensors included. Nsight Systems does not.",
    row=6,
    variable="CUDAPROF_MEMORY",
    attribute="memory",
)
GPU_METRICS = RecordingOption(
    name="gpu_metrics",
    kind=SwitchForWords(SampledMetric),
    default=Settings.gpu_metrics,
    help="Sample the use of SMs, tensor cores, DRAM, PCIe and NVLink. Needs permission to read counters.",
    title="GPU metrics",
    row=7,
    variable="CUDAPROF_GPU_METRICS",
    attribute="gpu_metrics",
)
STANDBY = RecordingOption(
    name="standby",
    kind=Switch(),
    default=Settings.standby,
    help="Record nothing until `cudaprof snapshot` asks.",
    title="Stand by",
    tooltip="Records nothing until you take a snapshot.",
    group=OptionGroup.LONG_JOB,
    row=1,
    variable="CUDAPROF_STANDBY",
    attribute="standby",
)
FLIGHT_RECORDER = RecordingOption(
    name="flight_recorder",
    kind=Seconds(),
    default=Settings.flight_recorder_s,
    help="Keep only the last SECONDS, and store them on request, on a slow step or hang, and at the end.",
    title="Flight recorder",
    tooltip="Keeps only the last seconds, and stores them on request, on a slow step or hang, and at the end.",
    when_empty="Off",
    group=OptionGroup.LONG_JOB,
    row=2,
    variable="CUDAPROF_FLIGHT_NS",
    attribute="flight_recorder_s",
)
# The defaults of these two are in native/settings.h.
FLIGHT_MIB = RecordingOption(
    name="flight_mib",
    kind=Count(least=LEAST_FLIGHT_MIB),
    default=Settings.flight_mib,
    help="The most disk that the flight recorder takes for each process; 256 unless given.",
    title="Its disk, in MiB",
    when_empty="256",
    group=OptionGroup.LONG_JOB,
    row=3,
    variable="CUDAPROF_FLIGHT_MIB",
    attribute="flight_mib",
)
HANG_AFTER = RecordingOption(
    name="hang_after",
    kind=Seconds(),
    default=Settings.hang_after_s,
    help="To the flight recorder, a GPU that finishes nothing for this long hangs; 60 unless given.",
    title="Hang timeout",
    when_empty="60 s",
    group=OptionGroup.LONG_JOB,
    row=4,
    variable="CUDAPROF_HANG_NS",
    attribute="hang_after_s",
)

# These have no rows of their own in a session's properties (`is_listed`), since `Selection` describes them together.
DELAY = RecordingOption(
    name="delay",
    kind=Seconds(),
    default=Selection.delay_s,
    help="Begin recording this long after the start.",
    title="After a delay of",
    tooltip="Counted from the program's start.",
    when_empty="None",
    group=OptionGroup.RECORD_ONLY,
    row=1,
    is_listed=False,
    attribute="selection.delay_s",
)
DURATION = RecordingOption(
    name="duration",
    kind=Seconds(),
    default=Selection.duration_s,
    help="Record for this long. The program runs on.",
    title="For a duration of",
    tooltip="The program runs on afterwards.",
    when_empty="To the end",
    group=OptionGroup.RECORD_ONLY,
    row=2,
    is_listed=False,
    attribute="selection.duration_s",
)
NVTX_RANGE = RecordingOption(
    name="nvtx_range",
    kind=Text("NAME"),
    default=Selection.nvtx_range,
    help="Record only what is launched inside this NVTX range.",
    env_help="Record only inside this NVTX range.",
    title="Inside NVTX range",
    tooltip="Work that is launched while a range of this name is open.",
    when_empty="Any",
    group=OptionGroup.RECORD_ONLY,
    row=3,
    is_listed=False,
    variable="CUDAPROF_NVTX_RANGE",
    attribute="selection.nvtx_range",
)
PROFILER_API = RecordingOption(
    name="profiler_api",
    kind=Switch(),
    default=Selection.profiler_api,
    help="Record only between cudaProfilerStart and cudaProfilerStop.",
    title="Between cudaProfilerStart and Stop",
    tooltip="In PyTorch: torch.cuda.profiler.start() and stop().",
    group=OptionGroup.RECORD_ONLY,
    row=4,
    is_listed=False,
    variable="CUDAPROF_PROFILER_API",
    attribute="selection.profiler_api",
)
SKIP = RecordingOption(
    name="skip",
    kind=Count(),
    default=Selection.skip_kernels,
    help="Leave out the first N kernels of each process.",
    title="Skip kernels",
    tooltip="Leaves out the first kernels of each process.",
    when_empty="None",
    group=OptionGroup.RECORD_ONLY,
    row=5,
    is_listed=False,
    attribute="selection.skip_kernels",
)
TAKE = RecordingOption(
    name="take",
    kind=Count(least=1),
    default=Selection.take_kernels,
    help="Keep only the next N kernels.",
    title="Take kernels",
    tooltip="Keeps only this many after those skipped.",
    when_empty="All",
    group=OptionGroup.RECORD_ONLY,
    row=6,
    is_listed=False,
    attribute="selection.take_kernels",
)

# These have no rows of their own either, since `Counting` describes them together.
COUNTERS = RecordingOption(
    name="counters",
    kind=CounterNames(),
    default=(),
    help="basic, memory, stalls, full, or metrics. Read in extra runs of the program.",
    title="Further metrics",
    tooltip="By Nsight Compute's names. Each becomes a column.",
    when_empty="Such as dram__bytes_read.sum, one on each line",
    group=OptionGroup.COUNTERS,
    is_listed=False,
    attribute="counting.counters",
)
COUNTERS_FOR = RecordingOption(
    name="counters_for",
    kind=Text("WORDS"),
    default=None,
    help="Only for kernels whose names have these words.",
    title="Name has the words",
    tooltip="All of them, in any case.",
    when_empty="Any",
    group=OptionGroup.COUNTED_LAUNCHES,
    is_listed=False,
    attribute="counting.kernels",
)
COUNTERS_SKIP = RecordingOption(
    name="counters_skip",
    kind=Count(),
    default=Counting.skip,
    help="Not for the first N launches of each kernel.",
    title="Skip launches",
    tooltip="Leaves out the first ones.",
    when_empty="None",
    group=OptionGroup.COUNTED_LAUNCHES,
    is_listed=False,
    attribute="counting.skip",
)
COUNTERS_TAKE = RecordingOption(
    name="counters_take",
    kind=Count(),
    default=Counting.take,
    help="For the next N launches of each kernel; 0 for all.",
    title="Take launches",
    tooltip="Reads the counters of this many after those skipped.",
    when_empty="All",
    group=OptionGroup.COUNTED_LAUNCHES,
    is_listed=False,
    attribute="counting.take",
)

# In the order in which `cudaprof record --help` lists them.
OPTIONS: list[RecordingOption[Any]] = [
    COLLECTOR,
    TRACE,
    TIME_LIMIT,
    DELAY,
    DURATION,
    SKIP,
    TAKE,
    NVTX_RANGE,
    PROFILER_API,
    ALL_API_CALLS,
    STACKS,
    MEMORY,
    GPU_METRICS,
    STANDBY,
    FLIGHT_RECORDER,
    FLIGHT_MIB,
    HANG_AFTER,
    COUNTERS,
    COUNTERS_FOR,
    COUNTERS_SKIP,
    COUNTERS_TAKE,
    REPEATS,
]
