"""Why a sampled warp did not issue its next instruction: NVIDIA's names, and what they mean."""

from typing import NamedTuple

LONG_SCOREBOARD = "long_scoreboard"
SHORT_SCOREBOARD = "short_scoreboard"
LG_THROTTLE = "lg_throttle"
TEX_THROTTLE = "tex_throttle"
MIO_THROTTLE = "mio_throttle"
MATH_THROTTLE = "math_pipe_throttle"
DRAIN = "drain"
BARRIER = "barrier"
WAIT = "wait"
SELECTED = "selected"
NOT_SELECTED = "not_selected"


class Reason(NamedTuple):
    """`words` complete "The line ...", `brief` fits a margin, and `explanation` is a sentence for a tooltip."""

    words: str
    brief: str
    explanation: str


_TENSOR_CORES = Reason("waits for tensor cores", "tensor cores", "It waits for an asynchronous matrix product.")
REASONS = {
    LONG_SCOREBOARD: Reason("waits for memory", "memory", "It waits for global, local or texture memory."),
    SHORT_SCOREBOARD: Reason(
        "waits for shared memory or math",
        "shared/math",
        "It waits for shared memory, a shuffle, or a function such as exp.",
    ),
    LG_THROTTLE: Reason(
        "queues for memory", "memory queue", "The queue for accesses to global and local memory is full."
    ),
    TEX_THROTTLE: Reason("queues for textures", "texture queue", "The queue for texture accesses is full."),
    MIO_THROTTLE: Reason(
        "queues for shared memory or math",
        "shared queue",
        "The queue for shared memory, shuffles and functions such as exp is full.",
    ),
    MATH_THROTTLE: Reason("queues for arithmetic", "math queue", "The unit for this kind of arithmetic is busy."),
    DRAIN: Reason("waits for its stores", "stores", "The warp has ended, and waits until its stores are done."),
    BARRIER: Reason("waits at a barrier", "barrier", "It waits for the other warps of its block."),
    WAIT: Reason("waits for arithmetic", "arithmetic", "It waits for the fixed latency of an earlier instruction."),
    SELECTED: Reason("runs", "runs", "It issued an instruction."),
    NOT_SELECTED: Reason(
        "waits for its turn", "its turn", "It was ready, but another warp ran. The multiprocessor is busy."
    ),
    "membar": Reason("waits at a fence", "fence", "It waits until its earlier accesses to memory are visible."),
    "branch_resolving": Reason("waits for a branch", "branch", "It waits for the target of a branch."),
    "no_instructions": Reason("waits for instructions", "fetching", "Its next instruction has not been fetched yet."),
    "imc_miss": Reason("waits for constants", "constants", "It missed the cache for constants and kernel parameters."),
    "dispatch_stall": Reason("waits to be dispatched", "dispatch", "A conflict, as over registers, holds it back."),
    "sleeping": Reason("sleeps", "sleeps", "All its threads sleep or yield."),
    "gmma": _TENSOR_CORES,
    "warpgroup_arrive": _TENSOR_CORES,
    "misc": Reason("waits for the hardware", "hardware", "The GPU gives no particular reason."),
}


def reason_of(name: str) -> Reason:
    """Returns what a reason means. One that a newer GPU adds keeps NVIDIA's name."""
    return REASONS.get(name) or Reason(f"waits ({name})", name, f"NVIDIA calls this reason {name}.")
