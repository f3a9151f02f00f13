"""What the analyses of stalls return.

A *sample* finds one warp at an instruction, and tells why it waits there. A warp that needs a loaded value waits at the
instruction that uses it. So each sample counts twice: where the warp *waits*, and where it is *charged*, at the cause.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from cudaprof.analysis.stalls.reasons import BARRIER, DRAIN, LONG_SCOREBOARD, NOT_SELECTED, SHORT_SCOREBOARD, reason_of
from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS

NO_LINES = "For the lines of your own kernels, give nvcc or NVRTC -lineinfo, or Numba lineinfo=True."
_NEGLIGIBLE_PERCENT = 1
# Needless accesses matter from this share of all their kernel's accesses on.
_WASTEFUL_SHARE = 0.1


class Counts(NamedTuple):
    """The accesses of one launch: sectors of global memory and wavefronts of shared memory, and the needless ones."""

    sectors: int = 0
    wasted_sectors: int = 0
    wavefronts: int = 0
    bank_conflicts: int = 0


@dataclass(frozen=True)
class Cost:
    """The cost of an instruction, a line or a kernel.

    `charged` and `waiting` give each stall reason's percentage of the kernel's samples. `waiting` is what
    Nsight Compute shows. `counts` is None unless a launch of the kernel was counted.
    """

    charged: Mapping[str, float] = field(default_factory=dict)
    waiting: Mapping[str, float] = field(default_factory=dict)
    counts: Counts | None = None

    @property
    def share_percent(self) -> float:
        return sum(self.charged.values())

    @property
    def waiting_percent(self) -> float:
        return sum(self.waiting.values())

    @property
    def dependent_percent(self) -> float:
        """The part of `waiting_percent` in which warps wait for a certain instruction."""
        return sum(self.waiting.get(reason, 0) for reason in (LONG_SCOREBOARD, SHORT_SCOREBOARD, BARRIER, DRAIN))

    @property
    def reason(self) -> str | None:
        """NVIDIA's name for the main reason of what is charged here. It is None without samples.

        Where next to nothing is charged, it is the reason for which warps wait here.
        """
        only_waits = self.share_percent < min(self.waiting_percent, _NEGLIGIBLE_PERCENT)
        shares = dict(self.waiting if only_waits else self.charged)
        # The turns that other lines wait for this one do not tell what holds it up.
        if NOT_SELECTED in shares:
            shares[NOT_SELECTED] = min(shares[NOT_SELECTED], self.waiting.get(NOT_SELECTED, 0))
        return max(sorted(shares), key=shares.__getitem__, default=None)

    @property
    def reason_words(self) -> str | None:
        """The main stall reason in plain words, such as "waits for memory"."""
        return reason_of(self.reason).words if self.reason else None

    def percent_of(self, reasons: Iterable[str]) -> float:
        """Returns the share that is charged here for any of these reasons."""
        return sum(self.charged.get(reason, 0) for reason in reasons)


def total_cost(costs: Iterable[Cost]) -> Cost:
    charged: dict[str, float] = defaultdict(float)
    waiting: dict[str, float] = defaultdict(float)
    all_counts = []
    for cost in costs:
        for reason, percent in cost.charged.items():
            charged[reason] += percent
        for reason, percent in cost.waiting.items():
            waiting[reason] += percent
        if cost.counts:
            all_counts.append(cost.counts)
    counts = Counts(*map(sum, zip(*all_counts, strict=True))) if all_counts else None
    return Cost(dict(charged), dict(waiting), counts)


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{PurePosixPath(self.file).name}:{self.line}"


@dataclass(frozen=True)
class InstructionStalls:
    """A SASS instruction of the function `symbol`. Its `text` is None if the code could not be disassembled.

    `label` is what branches call it, or the symbol of a called function that begins here.
    `place` is the user's line, and `inlined` the library's line that it came from. If `is_inferred`, the compiler did
    not state where that was inlined. `causes` has the addresses of the instructions that its waits are charged to.
    """

    symbol: str
    address: int
    text: str | None
    label: str | None
    place: SourceLine | None
    inlined: SourceLine | None
    is_inferred: bool
    cost: Cost
    causes: tuple[int, ...]


@dataclass(frozen=True)
class LineStalls:
    """A source line, and its `text` when it ran if that is known. Code without line information has no `place`."""

    place: SourceLine | None
    text: str | None
    cost: Cost
    instructions: tuple[InstructionStalls, ...]


class Code(NamedTuple):
    """Identifies a compiled variant of a kernel."""

    symbol: str
    cubin: int


class SampledLaunch(NamedTuple):
    """A launch of the stall pass, or all launches of graphs if `launch` is None.

    `time_share` is the part of the kernel's time in launches of this configuration, which together have `samples`.
    """

    launch: int | None
    time_share: float
    samples: int


@dataclass(frozen=True)
class SampledKernel:
    """A compiled variant of a kernel, of which `samples` were taken in the stall pass.

    `name` is its full name. `variant` tells it from others of that name, and is empty if there are none.
    `calls` and `total_ns` are of the timed run under the filter, and the `steady_` figures leave out start-up and
    autotuning. `files` are its source files. `launches` are those of the pass that it was measured in.
    """

    code: Code
    name: str
    variant: str
    registers: int | None
    files: tuple[str, ...]
    samples: int
    calls: int
    total_ns: int
    steady_calls: int
    steady_ns: int
    launches: tuple[SampledLaunch, ...]

    @property
    def mean_ns(self) -> float | None:
        """The mean time of a call, outside start-up if it ran there at all."""
        if self.steady_calls:
            return self.steady_ns / self.steady_calls
        return self.total_ns / self.calls if self.calls else None

    @property
    def launched_registers(self) -> int | None:
        """The registers that a launch is given, as a trace has them. `registers` are those that the code uses."""
        return max(self.registers, FEWEST_LAUNCHED_REGISTERS) if self.registers else None

    def title(self, shown_name: str) -> str:
        return f"{shown_name} [{self.variant}]" if self.variant else shown_name


@dataclass(frozen=True, eq=False)
class KernelStalls:
    """A kernel's instructions in their order, and its lines, those that are charged most first."""

    kernel: SampledKernel
    cost: Cost
    lines: tuple[LineStalls, ...]
    instructions: tuple[InstructionStalls, ...]

    @property
    def has_lines(self) -> bool:
        return bool(self.kernel.files)

    def is_wasteful(self, cost: Cost) -> bool:
        """Tells whether a line's needless accesses matter. A store's may, though no warp waits on its line."""
        if not cost.counts or not self.cost.counts:
            return False
        wastes_sectors = cost.counts.wasted_sectors > _WASTEFUL_SHARE * self.cost.counts.sectors
        return wastes_sectors or cost.counts.bank_conflicts > _WASTEFUL_SHARE * self.cost.counts.wavefronts
