"""How a program ended, and the words for it."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass

from cudaprof.trace.manifest import Problem

_CRASH = "Run it under gdb to see where."
_SIGNAL_REMEDIES = {
    "SIGSEGV": _CRASH,
    "SIGBUS": _CRASH,
    "SIGFPE": _CRASH,
    "SIGILL": _CRASH,
    "SIGABRT": "Its output may name the assertion or exception that failed.",
    "SIGKILL": "If nobody killed it, it may have run out of memory: see dmesg.",
    "SIGPIPE": "Whatever was reading its output stopped reading.",
}
_MISSING_LIBRARY = re.compile(r"([^\s:]+\.so[^\s:]*): cannot open shared object file")
_OLD_DRIVER = re.compile(r"driver version is insufficient|driver on your system is too old|cudaErrorInsufficientDriver")


@dataclass(frozen=True)
class Ending:
    """`status` is the exit code, or the negated signal. `stopped_by` is "user" or "time limit" if we ended it."""

    status: int
    wall_ns: int
    stopped_by: str | None = None

    def __str__(self) -> str:
        if self.stopped_by:
            return "stopped" if self.stopped_by == "user" else "time limit reached"
        return f"ended by {_signal_name(-self.status)}" if self.status < 0 else f"exit code {self.status}"

    def problems(self, output: str, has_driver: bool) -> Iterator[Problem]:
        if self.stopped_by == "user":
            yield Problem("stopped", "The program was stopped before it had finished.")
        elif self.stopped_by:
            yield Problem(
                "time_limit", "The program was stopped at its time limit. Raise the limit to record all of it."
            )
        elif self.status < 0:
            name = _signal_name(-self.status)
            remedy = _SIGNAL_REMEDIES.get(name, "It was sent from outside, or by the program itself.")
            yield Problem("signal", f"The program was ended by signal {-self.status} ({name}). {remedy}")
        elif self.status:
            meaning = f", as shells report {_signal_name(self.status - 128)}" if 128 < self.status < 160 else ""
            message = f"The program failed with exit code {self.status}{meaning}. Its output may say why."
            yield Problem("exit_code", message)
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


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
