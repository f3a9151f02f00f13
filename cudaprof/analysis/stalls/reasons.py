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
    """`words` complete "The line ...", and `explanation` is a sentence for a tooltip."""

    words: str
    explanation: str


_TENSOR_CORES = Reason("waits for tensor cores", "It waits for an asynchronous matrix product.")
REASONS = {
    LONG_SCOREBOARD: Reason("waits for memory", "It waits for global, local or texture memory."),
    SHORT_SCOREBOARD: Reason(
        "waits for shared memory or math", "It waits for shared memory, a shuffle, or a function such as exp."
    ),
    LG_THROTTLE: Reason("queues for memory", "The queue for accesses to global and local memory is full."),
    TEX_THROTTLE: Reason("queues for textures", "The queue for texture accesses is full."),
    MIO_THROTTLE: Reason(
        "queues for shared memory or math", "The queue for shared memory, shuffles and functions such as exp is full."
    ),
    MATH_THROTTLE: Reason("queues for arithmetic", "The unit for this kind of arithmetic is busy."),
    DRAIN: Reason("waits for its stores", "The warp has ended, and waits until its stores are done."),
    BARRIER: Reason("waits at a barrier", "It waits for the other warps of its block."),
    WAIT: Reason("waits for arithmetic", "It waits for the fixed latency of an earlier instruction."),
    SELECTED: Reason("runs", "It issued an instruction."),
    NOT_SELECTED: Reason("waits for its turn", "It was ready, but another warp ran. The multiprocessor is busy."),
    "membar": Reason("waits at a fence", "It waits until its earlier accesses to memory are visible."),
    "branch_resolving": Reason("waits for a branch", "It waits for the target of a branch."),
    "no_instructions": Reason("waits for instructions", "Its next instruction has not been fetched yet."),
    "imc_miss": Reason("waits for constants", "It missed the cache for constants and kernel parameters."),
    "dispatch_stall": Reason("waits to be dispatched", "A conflict, as over registers, holds it back."),
    "sleeping": Reason("sleeps", "All its threads sleep or yield."),
    "gmma": _TENSOR_CORES,
    "warpgroup_arrive": _TENSOR_CORES,
    "misc": Reason("waits for the hardware", "The GPU gives no particular reason."),
}


def reason_of(name: str) -> Reason:
    """Returns what a reason means. One that a newer GPU adds keeps NVIDIA's name."""
    return REASONS.get(name) or Reason(f"waits ({name})", f"NVIDIA calls this reason {name}.")
