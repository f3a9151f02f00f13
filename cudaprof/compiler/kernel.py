"""A compiled kernel's resources, and what follows from them."""

from dataclasses import dataclass, replace
from enum import Enum

from cudaprof.hardware.architectures import find_architecture
from cudaprof.hardware.tuning import MOST_THREADS, BlockNeeds, best_block, occupancy_advice
from cudaprof.trace.names import demangle

UNKNOWN_ARCH = "unknown"
_OPTIMISED_AWAY = (
    "It compiles to no code, since none of its results is ever stored. To keep its work, write a "
    "result to global memory, if need be under a condition that is never true but that the "
    "compiler cannot know."
)


def name_of(symbol: str) -> str:
    """Returns a symbol's readable name. The symbol of an `extern "C"` function is readable already."""
    if not symbol.startswith("_Z"):
        return symbol
    return demangle(symbol) or symbol


class Doubt(Enum):
    """Why a build's log tells only a part of a kernel's figures."""

    MIXED = (
        "The log mixes its lines with another kernel's, so their figures cannot be told apart. "
        "Build with one job, or with `make --output-sync`."
    )
    CUT = "The log is cut within its report, so it lacks some of its figures."
    NO_KERNEL = "The log shows these spills, but no kernel that they belong to."


@dataclass(frozen=True)
class Fit:
    """How blocks of `block` threads fill a multiprocessor, and the smallest change that helps."""

    block: int
    occupancy_percent: float
    limiter: str
    advice: str | None

    @property
    def is_limited(self) -> bool:
        return self.limiter != "none"


@dataclass(frozen=True)
class CompiledKernel:
    """A kernel as compiled for one architecture. A field is None if the build, binary or log does not give it.

    `spill_bytes` are the kernel's own spill stores, and `callee_spill_bytes` those of the functions
    that it calls. `most_threads` is the largest block that its launch bounds allow.
    """

    symbol: str
    arch: str
    registers: int | None
    shared_bytes: int | None
    stack_bytes: int | None = None
    spill_bytes: int | None = None
    spill_load_bytes: int | None = None
    file: str | None = None
    line: int | None = None
    most_threads: int | None = None
    optimised_away: bool | None = None
    callee_spill_bytes: int = 0
    barriers: int | None = None
    doubt: Doubt | None = None

    @property
    def name(self) -> str:
        return name_of(self.symbol)

    @property
    def all_spill_bytes(self) -> int:
        """The known spills, with those of the functions that it calls."""
        return (self.spill_bytes or 0) + self.callee_spill_bytes

    @property
    def has_several_barriers(self) -> bool:
        """Tells whether its barriers are worth naming. __syncthreads takes one barrier, which limits nothing."""
        return self.barriers is not None and self.barriers > 1

    def fit(self, block: int | None = None, dynamic_shared_bytes: int = 0) -> Fit | None:
        """Returns the kernel's occupancy, or None if its registers or its architecture are not known.

        Without a `block` size, uses the best size that the launch bounds allow.
        """
        architecture = find_architecture(self.arch)
        if not architecture or self.registers is None:
            return None
        most_threads = min(self.most_threads or MOST_THREADS, MOST_THREADS)
        shared_bytes = (self.shared_bytes or 0) + dynamic_shared_bytes
        needs = BlockNeeds(
            block=most_threads, registers=self.registers, shared=shared_bytes, barriers=self.barriers or 0
        )
        if block:
            needs = replace(needs, block=min(block, most_threads))
        else:
            needs = replace(needs, block=best_block(architecture, needs, most_threads))
        reached = needs.occupancy(architecture)
        advice = occupancy_advice(architecture, needs)
        return Fit(needs.block, reached.occupancy_percent, reached.limiter, advice)

    def code_advice(self) -> str | None:
        """Returns advice on the kernel's worst fault that no launch configuration can mend, or None."""
        if self.optimised_away:
            return _OPTIMISED_AWAY
        if self.all_spill_bytes:
            spills = f"It spills {self.all_spill_bytes:,} bytes of registers to local memory"
            if self.callee_spill_bytes:
                spills += f", {self.callee_spill_bytes:,} of them in functions that it calls"
            return (
                f"{spills}. Allow it more, by looser __launch_bounds__ or -maxrregcount, or keep "
                "fewer values alive, as by unrolling less."
            )
        if self.stack_bytes:
            return (
                f"It has {self.stack_bytes:,} bytes of local memory for each thread, for printf, "
                "for calls, or for arrays whose indices are not known when compiling. Unroll their "
                "loops, or move them to shared memory."
            )
        return None
