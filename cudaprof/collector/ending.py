"""How a program ended, and the words for it."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from cudaprof.trace.manifest import Problem

# If a signal ends a program, a shell reports this number plus the signal's as the exit code.
SHELL_SIGNAL_BASE = 128
_LAST_STANDARD_SIGNAL = 31
# The values of `Ending.stopped_by`, as they are stored.
BY_USER = "user"
BY_TIME_LIMIT = "time limit"

_CRASH_REMEDY = "Run it under gdb to see where."
_SIGNAL_REMEDIES = {
    "SIGSEGV": _CRASH_REMEDY,
    "SIGBUS": _CRASH_REMEDY,
    "SIGFPE": _CRASH_REMEDY,
    "SIGILL": _CRASH_REMEDY,
    "SIGABRT": "Its output may name the assertion or exception that failed.",
    "SIGKILL": "If nobody killed it, it may have run out of memory: see dmesg.",
    "SIGPIPE": "Whatever was reading its output stopped reading.",
}
_MISSING_LIBRARY = re.compile(r"([^\s:]+\.so[^\s:]*): cannot open shared object file")
_OLD_DRIVER = re.compile(r"driver version is insufficient|driver on your system is too old|cudaErrorInsufficientDriver")


@dataclass(frozen=True)
class Ending:
    """How a run ended. `status` is the exit code, or the negated signal. `stopped_by` is set if we ended it."""

    status: int
    wall_ns: int
    stopped_by: str | None = None

    def __str__(self) -> str:
        if self.stopped_by == BY_USER:
            return "stopped"
        if self.stopped_by:
            return "time limit reached"
        if self.status < 0:
            return f"ended by {_signal_name(-self.status)}"
        return f"exit code {self.status}"

    def problems(self, output: str, has_driver: bool) -> Iterator[Problem]:
        """Yields what the user should know of this ending, and of causes that the program's output names."""
        if self.stopped_by == BY_USER:
            yield Problem("stopped", "The program was stopped before it had finished.")
        elif self.stopped_by:
            message = "The program was stopped at its time limit. Raise the limit to record all of it."
            yield Problem("time_limit", message)
        elif self.status < 0:
            yield _signal_problem(-self.status)
        elif self.status:
            yield _exit_code_problem(self.status)
            if missing := _MISSING_LIBRARY.findall(output):
                message = f"The library {missing[-1]} is missing. Install it, or add its folder to LD_LIBRARY_PATH."
                yield Problem("missing_library", message)
        if has_driver and _OLD_DRIVER.search(output):
            message = "The driver is too old for the program's CUDA. Update the driver, or build with an older toolkit."
            yield Problem("driver_too_old", message)
        if "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED" in output:
            message = (
                "The program tried to attach another profiler, such as torch.profiler. CUPTI serves only one, "
                "so that profiler saw no GPU work. Use one at a time."
            )
            yield Problem("other_profiler", message)


def _signal_problem(number: int) -> Problem:
    name = _signal_name(number)
    remedy = _SIGNAL_REMEDIES.get(name, "It was sent from outside, or by the program itself.")
    return Problem("signal", f"The program was ended by signal {number} ({name}). {remedy}")


def _exit_code_problem(code: int) -> Problem:
    failure = f"The program failed with exit code {code}"
    signal_number = code - SHELL_SIGNAL_BASE
    if 0 < signal_number <= _LAST_STANDARD_SIGNAL:
        failure += f", as shells report {_signal_name(signal_number)}"
    return Problem("exit_code", f"{failure}. Its output may say why.")


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
