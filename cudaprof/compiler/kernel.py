"""A compiled kernel's resources, and what follows from them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from cudaprof.hardware.architectures import find_architecture
from cudaprof.hardware.tuning import MOST_THREADS, Needs, best_block, occupancy_advice
from cudaprof.trace.names import demangle

UNKNOWN_ARCH = "unknown"
_OPTIMISED_AWAY = (
    "It compiles to no code, since none of its results is ever stored. To keep its work, write a result to global "
    "memory, if need be under a condition that is never true but that the compiler cannot know."
)


def name_of(symbol: str) -> str:
    return (symbol.startswith("_Z") and demangle(symbol)) or symbol


@dataclass(frozen=True)
class CompiledKernel:
    """None is what its origin does not tell. `spill_bytes` are those stored, and `most_threads` its launch bounds.

    `doubt` says why a log tells only a part of it.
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
    doubt: str | None = None

    @property
    def name(self) -> str:
        return name_of(self.symbol)

    def record(self, block: int | None = None, dynamic_shared_bytes: int = 0) -> dict[str, Any]:
        """Without a `block` size, for the best that its launch bounds allow."""
        found = {"name": self.name} | asdict(self)
        found |= dict.fromkeys(("block", "occupancy_percent", "limiter"))
        advice = [_OPTIMISED_AWAY] if self.optimised_away else self._memory_advice()
        architecture = find_architecture(self.arch)
        if self.doubt:
            advice.append(self.doubt)
        elif architecture and self.registers is not None:
            most = min(self.most_threads or MOST_THREADS, MOST_THREADS)
            needs = Needs(most, self.registers, (self.shared_bytes or 0) + dynamic_shared_bytes, self.barriers or 0)
            needs = replace(needs, block=min(block, most) if block else best_block(architecture, needs, most))
            reached = needs.occupancy(architecture)
            found |= {"block": needs.block, "occupancy_percent": reached.occupancy_percent, "limiter": reached.limiter}
            advice += filter(None, [occupancy_advice(architecture, needs)])
        return found | {"advice": advice}

    @property
    def all_spill_bytes(self) -> int:
        return (self.spill_bytes or 0) + self.callee_spill_bytes

    def _memory_advice(self) -> list[str]:
        if self.all_spill_bytes:
            called = f", {self.callee_spill_bytes:,} of them in functions that it calls" * bool(self.callee_spill_bytes)
            return [
                f"It spills {self.all_spill_bytes:,} bytes of registers to local memory{called}. Allow it more, by "
                "looser __launch_bounds__ or -maxrregcount, or keep fewer values alive, as by unrolling less."
            ]
        if self.stack_bytes:
            return [
                f"It has {self.stack_bytes:,} bytes of local memory for each thread, for printf, for calls, or for "
                "arrays whose indices are not known when compiling. Unroll their loops, or move them to shared memory."
            ]
        return []
