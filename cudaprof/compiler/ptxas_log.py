"""Reads what `ptxas -v` prints, among whatever else a build says.

A kernel's report has these lines, and the properties of device functions stand beside it:

    ptxas info    : Compiling entry function 'k' for 'sm_90'
    ptxas info    : Function properties for k
        40 bytes stack frame, 24 bytes spill stores, 36 bytes spill loads
    ptxas info    : Used 128 registers, used 1 barriers, 512 bytes smem

The third line is a function's frame. In a parallel build, the lines of several reports may be mixed.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby

from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel, Doubt
from cudaprof.text.log_lines import log_lines
from cudaprof.trace.names import UNNAMED

_ENTRY = re.compile(r"Compiling entry function(?: '(?P<symbol>[^'\s]*)'?)?(?: for '(?P<arch>[^']+)')?")
_PROPERTIES = re.compile(r"Function properties for (?P<symbol>[^'\s]\S*)")
_FRAME = re.compile(
    r"(?:(?P<stack>\d+) bytes stack frame, )?"
    r"(?P<stores>\d+) bytes spill stores"
    r"(?:, (?P<loads>\d+) bytes spill loads)?"
)
_SPILL_WARNING = re.compile(
    r"spilled to local memory in function '(?P<symbol>[^']+)', "
    r"(?P<stores>\d+) bytes spill stores"
)
_FAILURE = re.compile(r"ptxas\b.* (?:error|fatal) +:")
_USED = re.compile(r"Used (?P<registers>\d+) registers")
_ENDS_IN_WHOLE_FIGURE = re.compile(
    r"(?:registers|barriers|stack size|[a-z]mem(?:\[\d+\])?|textures|surfaces|samplers)\s*$"
)
_BARRIERS = re.compile(r"used (\d+) barriers")
# Old versions give the kernel's own bytes and those of its arguments, as 2048+16.
_SHARED = re.compile(r"(\d+)(?:\+(\d+))? bytes smem")


@dataclass(frozen=True)
class _Frame:
    """A function's use of local memory."""

    stack_bytes: int | None = None
    spill_bytes: int | None = None
    spill_load_bytes: int | None = None


@dataclass
class _Function:
    """What has been read of a kernel or a device function."""

    symbol: str
    arch: str = UNKNOWN_ARCH
    frame: _Frame = _Frame()


def read_ptxas_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Returns the kernels in the whole output of one run of ptxas."""
    return [kernel for kernel in _Reports().read(lines) if not kernel.doubt]


def read_build_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Returns the kernels in a build's log.

    A kernel that a cut or mixed log reports only in part is kept with a `doubt`, so that no spill goes unseen.
    """
    kernels = []
    # A line's label is the prefix that names the job which printed it.
    for _, lines_of_job in groupby(log_lines(lines), lambda line: line.label):
        kernels += _Reports().read(line.text for line in lines_of_job)
    return list(dict.fromkeys(kernels))


class _Reports:
    """Reads one job's reports. They are not keyed by name, since kernels of two files may share a name."""

    def __init__(self) -> None:
        self._kernels: list[CompiledKernel] = []
        # The kernels whose reports have begun. A report's last line does not name its kernel, so
        # if several are open at once, all that can be done is to count their last lines in `_mixed_ends`.
        self._open: list[_Function] = []
        self._mixed_ends = 0
        # The symbols whose "Function properties" have come, and whose frames have not.
        self._awaiting_frame: list[str] = []
        # Device functions reported before their caller's last line. The next kernel that may call one claims them.
        self._unclaimed_callees: list[_Function] = []
        # A device function reported after that line belongs to `_kernels[_caller_index]`, until the next report.
        self._caller_index: int | None = None
        # The spills that ptxas has warned of, by symbol, in case no report shows them.
        self._warned_spill_bytes: dict[str, int] = {}

    def read(self, lines: Iterable[str]) -> list[CompiledKernel]:
        for line in lines:
            self._read_line(line)
        self._close_as_partial()
        self._add_unreported_spills()
        return list(dict.fromkeys(self._kernels))

    def _read_line(self, line: str) -> None:
        if match := _ENTRY.search(line):
            self._begin(_Function(match["symbol"] or UNNAMED, match["arch"] or UNKNOWN_ARCH))
        elif match := _PROPERTIES.search(line):
            self._awaiting_frame.append(match["symbol"])
        elif match := _SPILL_WARNING.search(line):
            self._warned_spill_bytes[match["symbol"]] = int(match["stores"])
        elif match := _FRAME.search(line):
            frame = _Frame(_number(match["stack"]), int(match["stores"]), _number(match["loads"]))
            self._add_frame(frame)
        elif match := _USED.search(line):
            if _is_whole(line):
                self._end(int(match["registers"]), line)
        elif _FAILURE.search(line) and len(self._open) == 1:
            self._close_as_partial()  # ptxas has failed, so the open report will get no last line.

    def _begin(self, kernel: _Function) -> None:
        if not self._open:
            self._close_as_partial()  # What is left over is not this kernel's.
        self._open.append(kernel)
        self._caller_index = None

    def _add_frame(self, frame: _Frame) -> None:
        """Gives a frame to its own kernel, or else counts it as that of a device function."""
        symbol = self._pop_awaiting_symbol()
        owners = [kernel for kernel in self._open if kernel.symbol == symbol]
        if len(owners) == 1:
            owners[0].frame = frame
        elif self._caller_index is not None and symbol != UNNAMED:
            caller = self._kernels[self._caller_index]
            spill_bytes = caller.callee_spill_bytes + (frame.spill_bytes or 0)
            self._kernels[self._caller_index] = replace(caller, callee_spill_bytes=spill_bytes)
            self._warned_spill_bytes.pop(symbol, None)
        else:
            self._unclaimed_callees.append(_Function(symbol, frame=frame))

    def _pop_awaiting_symbol(self) -> str:
        """Returns the symbol that a frame belongs to, or UNNAMED if no symbol or several await a frame."""
        if len(self._awaiting_frame) > 1:
            self._awaiting_frame = [UNNAMED] * len(self._awaiting_frame)
        return self._awaiting_frame.pop() if self._awaiting_frame else UNNAMED

    def _end(self, registers: int, line: str) -> None:
        """Takes in a report's last line."""
        if len(self._open) > 1 or self._mixed_ends:
            self._mixed_ends += 1
            if self._mixed_ends == len(self._open):
                self._close_as_partial()
        elif self._open:
            self._add_whole(self._open.pop(), registers, line)
        elif self._unclaimed_callees:
            # The log begins within this report, so the last frame was the kernel's own.
            self._add_partial(self._unclaimed_callees.pop(), Doubt.CUT)
        else:
            self._add_partial(_Function(UNNAMED), Doubt.CUT)

    def _add_whole(self, function: _Function, registers: int, last_line: str) -> None:
        callee_spill_bytes = 0
        may_call = function.frame.stack_bytes or "cumulative stack" in last_line
        if may_call:
            callee_spill_bytes = sum(callee.frame.spill_bytes or 0 for callee in self._unclaimed_callees)
            self._unclaimed_callees.clear()
            self._caller_index = len(self._kernels)
        barriers = _BARRIERS.search(last_line)
        kernel = CompiledKernel(
            symbol=function.symbol,
            arch=function.arch,
            registers=registers,
            shared_bytes=_shared_bytes(last_line),
            stack_bytes=function.frame.stack_bytes,
            spill_bytes=function.frame.spill_bytes,
            spill_load_bytes=function.frame.spill_load_bytes,
            callee_spill_bytes=callee_spill_bytes,
            barriers=int(barriers[1]) if barriers else None,
        )
        self._kernels.append(kernel)

    def _close_as_partial(self) -> None:
        """Keeps what is known of the open reports, and of spills that no kernel has claimed."""
        doubt = Doubt.MIXED if self._mixed_ends else Doubt.CUT
        for kernel in self._open:
            self._add_partial(kernel, doubt)
        for callee in self._unclaimed_callees:
            if callee.frame.spill_bytes:
                self._add_partial(callee, Doubt.NO_KERNEL)
        self._open.clear()
        self._unclaimed_callees.clear()
        self._awaiting_frame.clear()
        self._mixed_ends = 0

    def _add_unreported_spills(self) -> None:
        """Keeps the spills of which the log has only a warning."""
        reported = {kernel.symbol for kernel in self._kernels if kernel.all_spill_bytes}
        for symbol, spill_bytes in self._warned_spill_bytes.items():
            if symbol not in reported:
                function = _Function(symbol, frame=_Frame(spill_bytes=spill_bytes))
                self._add_partial(function, Doubt.NO_KERNEL)

    def _add_partial(self, function: _Function, doubt: Doubt) -> None:
        frame = function.frame
        if not frame.spill_bytes:
            # Its spills are then unknown rather than 0, since those of the functions that it calls may be missing.
            frame = _Frame(frame.stack_bytes)
        kernel = CompiledKernel(
            symbol=function.symbol,
            arch=function.arch,
            registers=None,
            shared_bytes=None,
            stack_bytes=frame.stack_bytes,
            spill_bytes=frame.spill_bytes,
            spill_load_bytes=frame.spill_load_bytes,
            doubt=doubt,
        )
        self._kernels.append(kernel)


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _is_whole(last_line: str) -> bool:
    """Returns whether a report's last line is not cut within one of its figures."""
    return last_line.endswith("\n") or bool(_ENDS_IN_WHOLE_FIGURE.search(last_line))


def _shared_bytes(last_line: str) -> int:
    total = 0
    for kernels_bytes, arguments_bytes in _SHARED.findall(last_line):
        total += int(kernels_bytes) + int(arguments_bytes or 0)
    return total
