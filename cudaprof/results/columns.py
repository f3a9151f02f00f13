"""Every column, defined once for the window, the terminal, exports and the manual."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from cudaprof.results.units import Unit


class Total(Enum):
    """How a column's values in several rows make one value."""

    SUM = auto()
    # The sum of values that hold those of other rows. Only a tree tells which rows those are.
    NESTED_SUM = auto()
    LEAST = auto()
    MOST = auto()
    # The rows' total time, divided by their calls that have a time.
    PER_CALL = auto()


@dataclass(frozen=True)
class Column:
    """A column of a result. Scripts know it by its `key`, and readers by its `title`."""

    key: str
    title: str
    unit: Unit
    explanation: str
    # Whether the window draws a bar behind each value.
    has_bar: bool = False
    # None if no value stands for several rows, as with a median.
    total: Total | None = None

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.key.lower(), self.title.lower())

    @property
    def fields(self) -> tuple[str, ...]:
        """The column's fields in the data and in exports. An extent is shown as one value and kept as three."""
        if self.unit is Unit.EXTENT:
            return tuple(f"{self.key}_{axis}" for axis in "xyz")
        return (self.key,)


def fields_of(columns: Iterable[Column]) -> tuple[str, ...]:
    return tuple(field for column in columns for field in column.fields)


# Calls and their times.

NAME = Column("name", "Name", Unit.NAME, "The kernel, copy, memset or API function.")
KIND = Column("kind", "Kind", Unit.TEXT, "kernel, memcopy, memset, or graph for one that was traced as a whole.")
CALLS = Column(
    "calls", "Calls", Unit.COUNT, "How often it ran. Each kernel inside a graph launch counts.", total=Total.SUM
)
UNTIMED = Column(
    "untimed_calls", "Untimed", Unit.COUNT, "Calls whose times were lost. They add no time.", total=Total.SUM
)
FAILED = Column("failed_calls", "Errors", Unit.COUNT, "Calls that returned anything but success.", total=Total.SUM)
TOTAL = Column("total_ns", "Total", Unit.DURATION, "The sum of all calls' durations.", has_bar=True, total=Total.SUM)
SHARE = Column(
    "share_percent", "Share", Unit.PERCENT, "Its part of the table's total time.", has_bar=True, total=Total.SUM
)
MEAN = Column("mean_ns", "Mean", Unit.DURATION, "The average duration of a call.", has_bar=True, total=Total.PER_CALL)
MEDIAN = Column("median_ns", "Median", Unit.DURATION, "Half of the calls took no longer than this.")
MIN = Column("min_ns", "Min", Unit.DURATION, "The shortest call.", total=Total.LEAST)
MAX = Column("max_ns", "Max", Unit.DURATION, "The longest call.", total=Total.MOST)
START = Column("start_ns", "Start", Unit.TIMESTAMP, "When it began on the GPU, since the recording began.")
GPU_TIME = Column("gpu_ns", "GPU time", Unit.DURATION, "How long it ran on the GPU.", has_bar=True, total=Total.SUM)
CPU_TIME = Column(
    "cpu_ns",
    "CPU time",
    Unit.DURATION,
    "The launch call's duration, plus the GPU time after that call returned.",
    total=Total.SUM,
)
CALL_TIME = Column(
    "call_ns",
    "Launch call",
    Unit.DURATION,
    "The launch call alone. A graph launch counts once, on its first kernel.",
    total=Total.SUM,
)

# Launch configurations.

GRID = Column("grid", "Grid", Unit.EXTENT, "Blocks in x, y and z.")
BLOCK = Column("block", "Block", Unit.EXTENT, "Threads per block in x, y and z.")
REGISTERS = Column("registers", "Registers", Unit.COUNT, "Registers per thread.")
STATIC_SHARED = Column("static_shared_bytes", "Static shared", Unit.BYTES, "Shared memory per block, from the code.")
DYNAMIC_SHARED = Column(
    "dynamic_shared_bytes", "Dynamic shared", Unit.BYTES, "Shared memory per block, from the launch."
)
SHARED = Column("shared_bytes", "Shared", Unit.BYTES, "Shared memory per block, where a file has only the sum.")
BARRIERS = Column("barriers", "Barriers", Unit.COUNT, "Barriers per block. `__syncthreads` takes one.")
OPERATOR = Column("operator", "Operator", Unit.TEXT, "The innermost PyTorch operator that launched it.")
OCCUPANCY = Column(
    "occupancy_percent",
    "Occupancy",
    Unit.PERCENT,
    "Theoretical: the share of a multiprocessor's warps that can be resident, with the most shared memory set aside.",
)
LIMITER = Column("limiter", "Limited by", Unit.TEXT, "What keeps more blocks off a multiprocessor.")

# Hardware counters.

BOUND = Column(
    "bound",
    "Bound by",
    Unit.TEXT,
    "memory or compute, whichever is busier; latency if neither reaches 60% of its peak.",
)
SM = Column("sm_percent", "SM", Unit.PERCENT, "SM throughput: the multiprocessors' busiest part, against its peak.")
MEMORY = Column(
    "memory_percent", "Memory", Unit.PERCENT, "Memory throughput: the busiest of the caches and DRAM, against its peak."
)
ACHIEVED = Column(
    "achieved_occupancy_percent", "Achieved", Unit.PERCENT, "Achieved occupancy: the share of warps that were resident."
)
DRAM = Column("dram_bytes_per_s", "DRAM", Unit.BANDWIDTH, "Bytes read from and written to the GPU's memory.")
L1_HITS = Column("l1_hit_percent", "L1 hits", Unit.PERCENT, "Sectors found in the first-level cache.")
L2_HITS = Column("l2_hit_percent", "L2 hits", Unit.PERCENT, "Sectors found in the second-level cache.")
COALESCING = Column(
    "coalescing_percent", "Coalescing", Unit.PERCENT, "Of the bytes that global loads and stores move, those in use."
)
SECTORS = Column(
    "sectors_per_request",
    "Sectors",
    Unit.NUMBER,
    "32-byte sectors for each global access of a warp. 32 floats fit in 4.",
)
CONFLICTS = Column(
    "bank_conflict_percent",
    "Bank conflicts",
    Unit.PERCENT,
    "Of the accesses to shared memory, those that were repeats.",
)
DIVERGENCE = Column(
    "divergence_percent", "Divergence", Unit.PERCENT, "Lanes that were inactive in the average instruction."
)
PIPE = Column("arithmetic", "Arithmetic", Unit.TEXT, "The kind of floating-point work that came closest to its peak.")
FLOPS = Column("flops_per_s", "Rate", Unit.FLOPS, "Operations of that kind. A multiply-add is two.")
INTENSITY = Column("flops_per_byte", "Intensity", Unit.NUMBER, "Operations of that kind for each byte of DRAM traffic.")

# Copies and memsets.

DIRECTION = Column(
    "direction", "Direction", Unit.TEXT, "H is the host, D a device, A an array, P a peer. UM_ marks a migration."
)
SOURCE_MEMORY = Column("source_memory", "From", Unit.TEXT, "The kind of memory read. Pinned is faster than pageable.")
TARGET_MEMORY = Column("target_memory", "To", Unit.TEXT, "The kind of memory written.")
BYTES = Column("bytes", "Size", Unit.BYTES, "Bytes copied or set.", total=Total.SUM)
TOTAL_BYTES = Column(
    "total_bytes", "Total size", Unit.BYTES, "Bytes copied or set by all calls.", has_bar=True, total=Total.SUM
)
MEAN_BYTES = Column("mean_bytes", "Mean size", Unit.BYTES, "Bytes per call.")
BANDWIDTH = Column("bytes_per_s", "Bandwidth", Unit.BANDWIDTH, "Bytes divided by GPU time. A GB is 10⁹ bytes.")

# Where work ran.

DEVICE = Column("device", "Device", Unit.ID, "The GPU's number in this session.")
STREAM = Column("stream", "Stream", Unit.ID, "The stream's id within its process.")
PID = Column("pid", "Process", Unit.ID, "The id of the process that launched it.")
THREAD = Column("thread", "Thread", Unit.ID, "The id of the thread that launched it.")

# NVTX ranges.

RANGE = Column("name", "Range", Unit.TEXT, "The NVTX range. Ranges of one name under one parent are merged.")
RANGE_KIND = Column("kind", "Kind", Unit.TEXT, "annotation, operator or python, in a PyTorch trace.")
RANGE_TIME = Column(
    "range_ns", "CPU time", Unit.DURATION, "How long the range was open on the host.", has_bar=True, total=Total.SUM
)
KERNELS = Column(
    "kernels", "Kernels", Unit.COUNT, "Kernels launched inside the range or its children.", total=Total.SUM
)
KERNEL_TIME = Column(
    "kernel_ns", "Kernel time", Unit.DURATION, "Their GPU time, whenever they ran.", has_bar=True, total=Total.SUM
)
INFERRED = Column(
    "inferred_kernels",
    "Inferred",
    Unit.COUNT,
    "Those kernels that another thread launched, with no range of its own.",
    total=Total.SUM,
)
TRANSFERS = Column(
    "transfers",
    "Copies",
    Unit.COUNT,
    "Memcopies and memsets launched inside the range or its children.",
    total=Total.SUM,
)
TRANSFER_TIME = Column(
    "transfer_ns", "Copy time", Unit.DURATION, "Their GPU time, whenever they ran.", has_bar=True, total=Total.SUM
)
FIRST = Column("first_ns", "First", Unit.TIMESTAMP, "When the range was first opened, since the recording began.")
DEPTH = Column("depth", "Depth", Unit.ID, "How many ranges enclose it.")

# Code.

CODE_NAME = Column(
    "name", "Code", Unit.TEXT, "The line, function, module or operator. In brackets: work that has none."
)
CODE_KIND = Column(
    "kind", "Kind", Unit.TEXT, "python, native, module, operator, backward, or work for a kernel or copy."
)
SITE = Column("site", "Where", Unit.TEXT, "Your line. For a function, module or operator, that with most of its time.")
FILE = Column("file", "File", Unit.TEXT, "That line's file, as it was called where the program ran.")
LINE = Column("line", "Line", Unit.ID, "That line's number.")
FUNCTION = Column("function", "Function", Unit.TEXT, "The function that holds the line.")
SOURCE_TEXT = Column("text", "Source", Unit.TEXT, "The line as it read when the program ran.")
OWNER = Column("owner", "Owner", Unit.TEXT, "Whose code it is: user, package or platform.")
CODE_KERNELS = Column(
    "kernels", "Kernels", Unit.COUNT, "The kernels that it launched, forward and backward.", total=Total.SUM
)
CODE_SHARE = Column(
    "share_percent", "Share", Unit.PERCENT, "Its part of all kernel time.", has_bar=True, total=Total.SUM
)
BACKWARD_TIME = Column(
    "backward_ns", "Backward", Unit.DURATION, "The part of its kernel time in the backward pass.", total=Total.SUM
)
BACKWARD_SHARE = Column("backward_percent", "Backward share", Unit.PERCENT, "The same, in percent of its kernel time.")
INCLUSIVE_TIME = Column(
    "inclusive_ns",
    "With children",
    Unit.DURATION,
    "Its kernel time and that of all that it calls.",
    has_bar=True,
    total=Total.NESTED_SUM,
)
INCLUSIVE_SHARE = Column(
    "inclusive_percent",
    "Share with children",
    Unit.PERCENT,
    "That in percent of all kernel time.",
    total=Total.NESTED_SUM,
)
INCLUSIVE_BACKWARD_SHARE = Column(
    "inclusive_backward_percent",
    "Backward with children",
    Unit.PERCENT,
    "The backward pass's part of its time with children.",
)
OWN_TIME = Column(
    "kernel_ns",
    "Own time",
    Unit.DURATION,
    "The time of the kernels for which it is the innermost.",
    has_bar=True,
    total=Total.SUM,
)
OWN_SHARE = Column(
    "share_percent", "Own share", Unit.PERCENT, "Its own time in percent of all kernel time.", total=Total.SUM
)
OWN_KERNELS = Column(
    "kernels", "Own kernels", Unit.COUNT, "The kernels for which it is the innermost.", total=Total.SUM
)
OWN_BACKWARD_TIME = Column(
    "backward_ns", "Own backward", Unit.DURATION, "The part of its own time in the backward pass.", total=Total.SUM
)
OWN_BACKWARD_SHARE = Column(
    "backward_percent", "Own backward share", Unit.PERCENT, "The same, in percent of its own time."
)
CODE_TRANSFERS = Column(
    "transfers", "Copies", Unit.COUNT, "The memcopies and memsets that it launched.", total=Total.SUM
)
WAITS = Column(
    "waits",
    "Waits",
    Unit.COUNT,
    "Its calls that wait for the GPU: synchronisations and blocking copies.",
    total=Total.SUM,
)
WAIT_TIME = Column(
    "wait_ns",
    "Wait time",
    Unit.DURATION,
    "The host's time in those, and in copies with pageable memory.",
    has_bar=True,
    total=Total.SUM,
)
MODEL = Column("model", "Model", Unit.TEXT, "The outermost module, from which its path starts.")
MODULE_CLASS = Column("class", "Class", Unit.TEXT, "The module's class.")
MAIN_MODULE = Column("module", "Mostly in", Unit.TEXT, "The innermost module that holds more than half of its time.")
MAIN_WORK = Column(
    "mostly", "Mostly", Unit.NAME, "The operator, or else the kernel or copy, with most of its GPU time."
)
MAIN_SHARE = Column("mostly_percent", "Its share", Unit.PERCENT, "That one's part of the row's GPU time.")
CODE_RATE = Column(
    "flops_per_s",
    "Rate",
    Unit.FLOPS,
    "Of its and its children's products, attention and convolutions with known shapes.",
)
PEAK_SHARE = Column("peak_percent", "Of peak", Unit.PERCENT, "That rate against the GPU's peak for the operands' type.")
OPERANDS = Column("shapes", "Shapes", Unit.TEXT, "The sizes of the tensors that are multiplied.")
ARITHMETIC = Column("arithmetic", "Type", Unit.TEXT, "The operands' type. TF32 is float32 on tensor cores.")
KNOWN_CALLS = Column(
    "calls", "Known calls", Unit.COUNT, "The calls whose shapes were recorded. The row has only those.", total=Total.SUM
)
CALL_FLOPS = Column("flops", "Operations", Unit.NUMBER, "The operations of one call. A multiply-add is two.")
CODE_DEPTH = Column("depth", "Depth", Unit.ID, "How many rows stand above it in the tree.")

# Steps.

STEP = Column("step", "Step", Unit.ID, "The step's number.")
PHASE = Column("phase", "Phase", Unit.TEXT, "warm-up, steady, prefill, or cut off by the recording's end.")
STEP_START = Column("start_ns", "Start", Unit.TIMESTAMP, "When the step began, since the recording began.")
STEP_TIME = Column("step_ns", "Step time", Unit.DURATION, "Until the step's last GPU work was done.", has_bar=True)
STEP_KERNELS = Column("kernel_ns", "In kernels", Unit.DURATION, "The time in which a kernel ran.", has_bar=True)
STEP_COPIES = Column(
    "copy_ns", "In copies", Unit.DURATION, "The time in which only a copy or memset ran.", has_bar=True
)
STEP_IDLE = Column("idle_ns", "Idle", Unit.DURATION, "The time in which nothing ran.", has_bar=True)
KERNEL_COUNT = Column("kernels", "Kernels", Unit.COUNT, "Kernels launched in the step.")

# Gaps.

GAP_START = Column("start_ns", "Start", Unit.TIMESTAMP, "When the GPU fell idle, since the recording began.")
GAP_TIME = Column("duration_ns", "Idle", Unit.DURATION, "How long the GPU ran nothing.", has_bar=True, total=Total.SUM)
GAP_PHASE = Column(
    "phase", "Phase", Unit.TEXT, "loop or other work; in start-up, set-up, compilation, autotuning or warm-up."
)
CAUSE = Column("cause", "Cause", Unit.TEXT, "The cause with the largest part of the gap, as in a step's budget.")
GAP_SITE = Column(
    "site", "Where", Unit.TEXT, "Your line that holds most of the gap. If inferred, the CUDA calls around it."
)
WITHIN = Column("within", "In", Unit.TEXT, "What that line was in, such as a DataLoader, or an operator of a module.")
NEXT_WORK = Column("next", "Next work", Unit.NAME, "The kernel, copy or memset that ended the gap.")
IS_INFERRED = Column(
    "inferred", "Inferred", Unit.ID, "Whether the host was not sampled, so that the line is only that of the next call."
)

# Memory.

HOLDER = Column("name", "Held by", Unit.TEXT, "The line, module, operator or category. In brackets: blocks with none.")
LIVE_BYTES = Column(
    "bytes", "Live", Unit.BYTES, "The size of its blocks that are live at that moment.", has_bar=True, total=Total.SUM
)
LIVE_SHARE = Column(
    "share_percent", "Share", Unit.PERCENT, "Its part of all that is allocated then.", has_bar=True, total=Total.SUM
)
LIVE_BLOCKS = Column("blocks", "Blocks", Unit.COUNT, "How many allocations, or tensors, those are.", total=Total.SUM)
GROWTH = Column(
    "growth_bytes_per_step",
    "Growth",
    Unit.BYTES,
    "What each step adds to it, and the loop never frees.",
    total=Total.SUM,
)
CATEGORY = Column("category", "Mostly (inferred)", Unit.TEXT, "What most of its tensors seem to be for.")
HOLDER_SITE = Column("site", "Where", Unit.TEXT, "Your line that allocated most of it.")
BASE_BYTES = Column(
    "base_bytes", "Base", Unit.BYTES, "What the line holds at the base session's peak.", total=Total.SUM
)
NEW_BYTES = Column("new_bytes", "New", Unit.BYTES, "What the line holds at the new session's peak.", total=Total.SUM)
BYTES_DIFFERENCE = Column("change_bytes", "Difference", Unit.BYTES, "New less base.", has_bar=True, total=Total.SUM)

# Comparisons.

VERDICT = Column(
    "verdict", "Verdict", Unit.TEXT, "faster, slower, same or inconclusive, allowing for the number of rows."
)
BASE_TIME = Column(
    "base_ns", "Base", Unit.DURATION, "GPU time in the base session: in a run, or in a steady step.", total=Total.SUM
)
NEW_TIME = Column("new_ns", "New", Unit.DURATION, "GPU time in the new session, likewise.", total=Total.SUM)
DIFFERENCE = Column(
    "change_ns", "Difference", Unit.DIFFERENCE, "New less base. Sorted by its size.", has_bar=True, total=Total.SUM
)
CHANGE = Column("change_percent", "Change", Unit.CHANGE, "The difference, in percent of the base.")
LOW = Column("low_percent", "At least", Unit.CHANGE, "The lower end of the change's 99% interval.")
HIGH = Column("high_percent", "At most", Unit.CHANGE, "The upper end of the change's 99% interval.")
CONTRIBUTION = Column(
    "contribution_percent",
    "Of the change",
    Unit.PERCENT,
    "Its part of the change in kernel time; negative if against it. Absent if that change is within its noise.",
    total=Total.SUM,
)
BASE_CALLS = Column(
    "base_calls", "Base calls", Unit.COUNT, "Calls in the base session: in a run, or in a steady step.", total=Total.SUM
)
NEW_CALLS = Column("new_calls", "New calls", Unit.COUNT, "Calls in the new session, likewise.", total=Total.SUM)
FAMILY = Column("family", "Family", Unit.TEXT, "What kind of work the name suggests, such as GEMM or elementwise.")
REPLACES = Column("replaces", "Replaces", Unit.NAME, "The kernel whose calls this one took over.")
MEMBERS = Column("members", "Kernels", Unit.COUNT, "More than one makes the row a group, whose times are their sum.")
GROUP = Column("group", "Group", Unit.NAME, "The row that sums this kernel with others.")
WHY = Column(
    "why", "Why", Unit.TEXT, "What differs: calls, time per call, grid, block, registers, shared memory, bytes."
)
# What stands between the ranges of a path.
PATH_SEPARATOR = " › "
RANGE_PATH = Column(
    "name", "Range", Unit.TEXT, "The NVTX range, after those that enclose it. Its kernels are compared."
)
BASE_IDLE = Column(
    "base_idle_ns",
    "Base idle",
    Unit.DURATION,
    "How long the line left the GPU idle in the base session.",
    total=Total.SUM,
)
NEW_IDLE = Column("new_idle_ns", "New idle", Unit.DURATION, "How long it did so in the new session.", total=Total.SUM)
IDLE_DIFFERENCE = Column(
    "idle_change_ns",
    "Idle difference",
    Unit.DIFFERENCE,
    "New idle less base idle. Sorted by its size.",
    has_bar=True,
    total=Total.SUM,
)
NOTABLE_CHANGE = Column(
    "notable_ns",
    "Changed by",
    Unit.DURATION,
    "The sizes of its two differences, added. One that is too small to tell counts as 0.",
)
BASE_SITE = Column("base_site", "Was at", Unit.TEXT, "Where the line stood in the base session, unless it is new.")
BASE_TEXT = Column("base_text", "Was", Unit.TEXT, "How the line read in the base session.")

# Trends.

SESSION = Column("session", "Session", Unit.TEXT, "The session's name.")
PLACE = Column("number", "Number", Unit.ID, "Its place in the project, oldest first.")
RUNS = Column("runs", "Runs", Unit.COUNT, "Its repeats.")
TIME = Column("time_ns", "Time", Unit.DURATION, "The median over its runs.", has_bar=True)
FASTEST = Column("least_ns", "Least", Unit.DURATION, "In its fastest run.")
SLOWEST = Column("most_ns", "Most", Unit.DURATION, "In its slowest run.")
SINCE = Column("change_percent", "From previous", Unit.CHANGE, "Against the session before. This is no verdict.")

# Ranks.

RANK = Column("rank", "Rank", Unit.ID, "As the launcher numbered it.")
HOST = Column("host", "Host", Unit.TEXT, "The machine or the container that it ran in.")
COMPUTE = Column("compute_ns", "Compute", Unit.DURATION, "The time in which a kernel ran that is no collective.")
COMMUNICATION = Column(
    "communication_ns", "Communication", Unit.DURATION, "The time in which a collective ran, or waited for other ranks."
)
EXPOSED = Column("exposed_communication_ns", "Exposed", Unit.DURATION, "The communication that no compute overlapped.")
RANK_COPIES = Column("copy_ns", "Copies", Unit.DURATION, "The time in which a copy or a memset ran, and no kernel.")
RANK_IDLE = Column("idle_ns", "Idle", Unit.DURATION, "The rest of the time from any rank's first GPU work to the last.")

# NCCL's collectives, sends and receives.

COLLECTIVE_KIND = Column(
    "kind", "Kind", Unit.TEXT, "Such as all-reduce or send. It is mixed if one kernel ran operations of several kinds."
)
MESSAGE_BYTES = Column(
    "bytes", "Size", Unit.BYTES, "The message of one call. Where each rank has a part of its own, that of one part."
)
OPERATIONS = Column("operations", "Grouped", Unit.COUNT, "How many operations NCCL ran in the one kernel.")
COMMUNICATOR_RANKS = Column(
    "members", "Ranks", Unit.TEXT, "The recorded ranks of its communicator. #2 marks a second one of the same ranks."
)
COMMUNICATOR = Column("communicator", "Communicator", Unit.ID, "The communicator's id, as in SQL.")
COMMUNICATOR_SIZE = Column("communicator_size", "Communicator size", Unit.COUNT, "How many ranks the communicator has.")
COLLECTIVE_CALLS = Column("calls", "Calls", Unit.COUNT, "How often it ran, summed over the ranks.", total=Total.SUM)
CALLER = Column("caller", "On", Unit.TEXT, "The rank that made the call.")
WAITING = Column(
    "waiting_ns",
    "Waiting",
    Unit.DURATION,
    "The part of the time before the last rank had begun it.",
    has_bar=True,
    total=Total.SUM,
)
WAITED_FOR = Column("waited_for", "Waited for", Unit.TEXT, "The rank that came last, in most of the waiting.")
TRANSFER = Column(
    "transfer_ns", "Transfer", Unit.DURATION, "From when the last rank began it until it ended. Of several, the median."
)
ALGORITHM_BANDWIDTH = Column(
    "algorithm_bytes_per_s",
    "Algorithm",
    Unit.BANDWIDTH,
    "The whole buffer over the transfer's time: nccl-tests' algbw.",
)
BUS_BANDWIDTH = Column(
    "bus_bytes_per_s",
    "Bus",
    Unit.BANDWIDTH,
    "What each rank's link carried, to hold against its peak: nccl-tests' busbw.",
)
COLLECTIVE_SITE = Column("site", "Where", Unit.TEXT, "Your line that called it, or that captured it into a graph.")

# Stalls.

STALLED_KERNEL = Column("kernel", "Kernel", Unit.NAME, "The kernel that the line was compiled into.")
VARIANT = Column("variant", "Variant", Unit.TEXT, "What tells compiled variants of one name apart.")
STALL_SITE = Column(
    "site", "Where", Unit.TEXT, "The line in the kernel. Inlined library code counts where it is called."
)
SCALED_SAMPLES = Column(
    "samples", "Scaled samples", Unit.COUNT, "Its samples, scaled to one for each 10 ns of the timed run.", has_bar=True
)
RAW_SAMPLES = Column("raw_samples", "Raw samples", Unit.COUNT, "Its share of the samples that were really taken.")
STALL_SHARE = Column(
    "share_percent", "Share", Unit.PERCENT, "Its part of the kernel's samples, with each wait charged to its cause."
)
WAITING_SHARE = Column(
    "waiting_percent", "Waiting", Unit.PERCENT, "The kernel's samples that were taken here, as in Nsight Compute."
)
STALL_REASON = Column("reason", "Stall", Unit.TEXT, "NVIDIA's name for its main stall reason, such as long_scoreboard.")
STALL_WORDS = Column("reason_words", "Reason", Unit.TEXT, "Its main stall reason, in plain words.")
WASTED_SECTORS = Column(
    "wasted_sectors", "Wasted sectors", Unit.COUNT, "In one launch, the sectors of 32 bytes that it moved needlessly."
)
LINE_CONFLICTS = Column(
    "bank_conflicts", "Conflicts", Unit.COUNT, "In one launch, its accesses to shared memory that were repeats."
)

# Graphics frames.

EVENT_NAME = Column("name", "Name", Unit.TEXT, "The marker, or the call with its number among its like in that marker.")
EVENT = Column("event", "Event", Unit.ID, "Its number in the frame, as RenderDoc counts.")
FIRST_EVENT = Column("event", "First event", Unit.ID, "The first draw with this state.")
EVENT_KIND = Column("kind", "Kind", Unit.TEXT, "marker, draw, dispatch, copy or clear.")
DRAW_TIME = Column(
    "gpu_ns",
    "GPU time",
    Unit.DURATION,
    "The median of the replays. Markers and states sum theirs.",
    has_bar=True,
    total=Total.SUM,
)
FRAME_SHARE = Column("share_percent", "Share", Unit.PERCENT, "Its part of the frame's GPU time.", total=Total.SUM)
FASTEST_REPLAY = Column("least_ns", "Least", Unit.DURATION, "In its fastest replay.")
SLOWEST_REPLAY = Column("most_ns", "Most", Unit.DURATION, "In its slowest replay.")
VERTICES = Column("vertices", "Vertices", Unit.COUNT, "The vertices or indices of one instance.")
INSTANCES = Column("instances", "Instances", Unit.COUNT, "How often the draw repeats its vertices.")
STATE = Column("state", "State", Unit.ID, "Draws share one if their shaders, fixed stages and targets are the same.")
STATE_NAME = Column("name", "Pipeline", Unit.TEXT, "The state's shaders, culling, depth test, blending and targets.")
DRAWS = Column("draws", "Draws", Unit.COUNT, "The draws or dispatches with this state.", total=Total.SUM)
PRIMITIVES = Column("primitives", "Primitives", Unit.COUNT, "Assembled from the vertices.")
RASTERISED = Column("rasterised_primitives", "Rasterised", Unit.COUNT, "The primitives that clipping left.")
SAMPLES = Column("samples_passed", "Samples", Unit.COUNT, "Those that passed the depth and stencil tests.")
VERTEX_RUNS = Column("vertex_invocations", "Vertex runs", Unit.COUNT, "Invocations of the vertex shader.")
TESSELLATION_RUNS = Column("tessellation_invocations", "Tessellation runs", Unit.COUNT, "Of the evaluation shader.")
GEOMETRY_RUNS = Column("geometry_invocations", "Geometry runs", Unit.COUNT, "Invocations of the geometry shader.")
FRAGMENT_RUNS = Column("fragment_invocations", "Fragment runs", Unit.COUNT, "Invocations of the fragment shader.")
COMPUTE_RUNS = Column("compute_invocations", "Compute runs", Unit.COUNT, "Invocations of the compute shader.")
PIPELINE_STATISTICS = (
    PRIMITIVES,
    RASTERISED,
    SAMPLES,
    VERTEX_RUNS,
    TESSELLATION_RUNS,
    GEOMETRY_RUNS,
    FRAGMENT_RUNS,
    COMPUTE_RUNS,
)
