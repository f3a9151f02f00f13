"""Why a program stopped."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.faults import Fault, find_fault
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import Position


class Cause(Enum):
    STEP = auto()
    PAUSE = auto()
    BREAKPOINT = auto()
    KERNEL_LAUNCH = auto()
    SIGNAL = auto()
    GPU_EXCEPTION = auto()
    EXIT = auto()


@dataclass(frozen=True)
class Stop:
    """How a run or a step came to an end. Only a program that has exited has no `position`.

    `why` words the cause for the user, and is empty after a step. `unheld_warps` counts the warps that moved
    although the user had frozen them. `is_alarming` says that the program has failed or crashed.
    """

    cause: Cause
    why: str
    position: Position | None = None
    fault: Fault | None = None
    is_alarming: bool = False
    unheld_warps: int = 0
    warning: str = ""


def explain_stop(debugger: Debugger, record: Fields) -> Stop:
    """Brings the debugger to the stop that gdb has just reported in `record`, and says why it happened."""
    reason = record.get("reason", "")
    signal = record.get("signal-name", "")
    if "exited" in reason:
        return _explain_exit(record)
    condition_warning = _condition_warning(debugger)  # Read first, since the next command clears gdb's warnings.
    position = debugger.arrive(record)
    if signal.startswith("CUDA_EXCEPTION"):
        fault = find_fault(debugger, record)  # This may move the focus.
        return Stop(Cause.GPU_EXCEPTION, fault.name, debugger.here, fault=fault, is_alarming=True)
    if signal:
        meaning = record.get("signal-meaning", "")
        return Stop(Cause.SIGNAL, f"{signal} ({meaning})", position, is_alarming=signal != "SIGINT")
    if reason != "breakpoint-hit":
        return Stop(Cause.STEP, "", position)
    if "bkptno" in record:  # A stop at a launch is reported as a breakpoint without a number.
        return Stop(Cause.BREAKPOINT, "Breakpoint", position, warning=condition_warning)
    return Stop(Cause.KERNEL_LAUNCH, "Kernel launch", position, warning=condition_warning)


def _explain_exit(record: Fields) -> Stop:
    if signal := record.get("signal-name"):
        return Stop(Cause.EXIT, f"The program was ended by {signal}", is_alarming=True)
    exit_code = int(record.get("exit-code", "0"), 8)  # gdb writes it in octal.
    return Stop(Cause.EXIT, f"The program ended with exit code {exit_code}", is_alarming=exit_code != 0)


def _condition_warning(debugger: Debugger) -> str:
    """Returns a warning if gdb stopped because it failed to evaluate a breakpoint's condition, or else ""."""
    for warning, reason in pairwise(debugger.gdb.warnings):
        if warning.startswith("Error in testing") and reason:
            return f"It stopped because the breakpoint's condition cannot be evaluated. {reason}"
    return ""
