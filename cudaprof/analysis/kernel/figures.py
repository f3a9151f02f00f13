"""The numbers on a kernel's page, by the part that shows them. Bytes are those of a mean launch."""

from dataclasses import dataclass

from cudaprof.results import columns as c
from cudaprof.results.columns import Column
from cudaprof.results.units import Unit

KERNEL_SHARE = Column("share_percent", "Share", Unit.PERCENT, "Its part of the time of all kernels.")
IN_GRAPHS = Column("graph_calls", "In graphs", Unit.COUNT, "The launches that were nodes of a CUDA graph.")
P5 = Column("p5_ns", "P5", Unit.DURATION, "One launch in twenty took no longer than this.")
P95 = Column("p95_ns", "P95", Unit.DURATION, "One launch in twenty took longer than this.")
COUNTED_SHARE = Column(
    "counted_percent", "Counted", Unit.PERCENT, "The part of its time in launch configurations that have counters."
)
WAVES = Column("waves", "Waves", Unit.NUMBER, "How many times the grid fills the GPU. Below 1, some of it stays empty.")
OF_ROOF = Column("roof_percent", "Of its roof", Unit.PERCENT, "Its rate against the highest at its intensity.")
LOCAL_TRAFFIC = Column(
    "local_traffic_bytes",
    "Local memory",
    Unit.BYTES,
    "Spilled registers and arrays on the stack. They pass through L1.",
)


@dataclass(frozen=True)
class Level:
    """A level of the memory system, with its traffic to the level above. A figure that it cannot have is None."""

    title: str
    explanation: str
    traffic: Column
    rate: Column
    read: Column | None = None
    written: Column | None = None
    busy: Column | None = None
    hits: Column | None = None

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.read, self.written, self.traffic, self.rate, self.hits, self.busy) if column]


def _level(title: str, explanation: str, *, hits: Column | None = None, rate: Column | None = None) -> Level:
    key = title.lower()
    return Level(
        title,
        explanation,
        traffic=Column(f"{key}_traffic_bytes", f"{title} traffic", Unit.BYTES, "The bytes read and written."),
        rate=rate or Column(f"{key}_bytes_per_s", f"{title} rate", Unit.BANDWIDTH, "That traffic in each second."),
        read=Column(f"{key}_read_bytes", f"Read from {title}", Unit.BYTES, "The bytes that it gives."),
        written=Column(f"{key}_written_bytes", f"Written to {title}", Unit.BYTES, "The bytes that it takes."),
        busy=Column(f"{key}_busy_percent", f"{title} busy", Unit.PERCENT, "Its busiest part, against its peak."),
        hits=hits,
    )


SHARED = Level(
    "Shared",
    "Shared memory. Its traffic is what the threads' instructions read and write.",
    traffic=Column("shared_traffic_bytes", "Shared traffic", Unit.BYTES, "The bytes read and written."),
    rate=Column("shared_bytes_per_s", "Shared rate", Unit.BANDWIDTH, "That traffic in each second."),
)
L1 = _level(
    "L1",
    "Each multiprocessor's cache. Its traffic is the sectors of global loads and stores, without bulk copies (TMA). "
    "It is also busy with shared memory.",
    hits=c.L1_HITS,
)
L2 = _level(
    "L2",
    "The cache of the whole GPU. Its traffic is that of all multiprocessors. It may be busier than the memory system, "
    "whose throughput NVIDIA defines without some of L2's parts.",
    hits=c.L2_HITS,
)
DRAM = _level(
    "DRAM",
    "The GPU's memory. L2 writes back late, so its writes may lack some of this kernel and hold some of earlier work.",
    rate=c.DRAM,
)
# The levels that a global access passes through.
GLOBAL_LEVELS = (L1, L2, DRAM)
LEVELS = (SHARED, *GLOBAL_LEVELS)

LAUNCHES = (c.CALLS, IN_GRAPHS, c.TOTAL, KERNEL_SHARE, c.MEAN, c.MIN, P5, c.MEDIAN, P95, c.MAX)
LIMITS = (c.BOUND, c.SM, c.MEMORY, c.DIVERGENCE, COUNTED_SHARE)
CONFIGURATION = (c.GRID, c.BLOCK, c.REGISTERS, c.SHARED)
OCCUPANCY = (c.ACHIEVED, c.OCCUPANCY, c.LIMITER, WAVES, *CONFIGURATION)
ACCESSES = (c.COALESCING, c.SECTORS, c.CONFLICTS, LOCAL_TRAFFIC)
TRAFFIC = (*(column for level in LEVELS for column in level.columns), *ACCESSES)
ARITHMETIC = (c.PIPE, c.FLOPS, c.INTENSITY, OF_ROOF)
ALL = (*LAUNCHES, *LIMITS, *OCCUPANCY, *TRAFFIC, *ARITHMETIC)

# A table's headers are short, and would be unclear here.
_LONGER_TITLES = {
    c.SM: "SMs busy",
    c.MEMORY: "Memory system busy",
    c.OCCUPANCY: "Theoretical",
    c.DRAM: "DRAM rate",
    c.SECTORS: "Sectors per request",
    c.INTENSITY: "FLOP per byte",
}


def title_of(column: Column) -> str:
    return _LONGER_TITLES.get(column, column.title)
