"""Reads what `ptxas -v` prints, among whatever else a build says."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel
from cudaprof.text.log_lines import log_lines

MIXED = (
    "The log mixes its lines with another kernel's, so their figures cannot be told apart. "
    "Build with one job, or with `make --output-sync`."
)
_CUT = "The log is cut within its report, so it lacks some of its figures."
_NO_KERNEL = "The log shows these spills, but no kernel that they belong to."
_UNNAMED = "(unnamed)"

_ENTRY = re.compile(r"Compiling entry function(?: '([^'\s]*)'?)?(?: for '([^']+)')?")
_PROPERTIES = re.compile(r"Function properties for ([^'\s]\S*)")
_FRAME = re.compile(r"(?:(\d+) bytes stack frame, )?(\d+) bytes spill stores(?:, (\d+) bytes spill loads)?")
_WARNING = re.compile(r"spilled to local memory in function '([^']+)', (\d+) bytes spill stores")
_FAILURE = re.compile(r"ptxas\b.* (?:error|fatal) +:")
_USED = re.compile(r"Used (\d+) registers")
_WHOLE_ITEM = re.compile(r"(?:registers|barriers|stack size|[a-z]mem(?:\[\d+\])?|textures|surfaces|samplers)\s*$")
_BARRIERS = re.compile(r"used (\d+) barriers")
# Old versions give the kernel's own bytes and those of its arguments, as 2048+16.
_SHARED = re.compile(r"(\d+)(?:\+(\d+))? bytes smem")


class _Frame(NamedTuple):
    stack_bytes: int | None = None
    spill_bytes: int | None = None
    spill_load_bytes: int | None = None


@dataclass
class _Entry:
    """A kernel whose report has begun. Its last line, with the registers, does not name it."""

    symbol: str
    arch: str
    frame: _Frame | None = None


def read_ptxas_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Returns the kernels in the whole output of one run of ptxas."""
    return [kernel for kernel in _Reports().read(lines) if not kernel.doubt]


def read_build_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Also returns what a cut or mixed log tells only in part, so that no spill in it goes unseen."""
    kernels = []
    for _, of_job in groupby(log_lines(lines), lambda line: line.label):
        kernels += _Reports().read(line.text for line in of_job)
    return list(dict.fromkeys(kernels))


class _Reports:
    """Device functions have properties too, beside their caller. Kernels of two files may share a name."""

    def __init__(self) -> None:
        self._kernels: list[CompiledKernel] = []
        self._open: list[_Entry] = []
        self._mixed_ends = 0
        self._described: list[str] = []
        self._callees: list[tuple[str, _Frame]] = []
        self._caller: int | None = None
        self._warned: dict[str, int] = {}

    def read(self, lines: Iterable[str]) -> list[CompiledKernel]:
        for line in lines:
            if match := _ENTRY.search(line):
                self._begin(match[1] or _UNNAMED, match[2] or UNKNOWN_ARCH)
            elif match := _PROPERTIES.search(line):
                self._described.append(match[1])
            elif match := _WARNING.search(line):
                self._warned[match[1]] = int(match[2])
            elif match := _FRAME.search(line):
                self._add_frame(_Frame(*(int(text) if text else None for text in match.groups())))
            elif (match := _USED.search(line)) and (line.endswith("\n") or _WHOLE_ITEM.search(line)):
                self._end(int(match[1]), line)
            elif _FAILURE.search(line) and len(self._open) == 1:
                self._give_up(_CUT)
        self._give_up(_CUT)
        reported = {kernel.symbol for kernel in self._kernels if kernel.all_spill_bytes}
        for symbol, spill_bytes in self._warned.items():
            if symbol not in reported:
                self._add_partial(symbol, UNKNOWN_ARCH, _Frame(spill_bytes=spill_bytes), _NO_KERNEL)
        return list(dict.fromkeys(self._kernels))

    def _begin(self, symbol: str, arch: str) -> None:
        if not self._open:
            self._give_up(_CUT)
        self._open.append(_Entry(symbol, arch))
        self._caller = None

    def _add_frame(self, frame: _Frame) -> None:
        """A frame follows the line with its function's name, unless another job's came between."""
        symbol = self._described[0] if len(self._described) == 1 else _UNNAMED
        if len(self._described) > 1:
            self._described[1:] = [_UNNAMED] * (len(self._described) - 1)
        del self._described[:1]
        entries = [entry for entry in self._open if entry.symbol == symbol]
        if len(entries) == 1:
            entries[0].frame = frame
        elif self._caller is not None and symbol != _UNNAMED:
            caller = self._kernels[self._caller]
            spill_bytes = caller.callee_spill_bytes + (frame.spill_bytes or 0)
            self._kernels[self._caller] = replace(caller, callee_spill_bytes=spill_bytes)
            self._warned.pop(symbol, None)
        else:
            self._callees.append((symbol, frame))

    def _end(self, registers: int, line: str) -> None:
        if len(self._open) > 1 or self._mixed_ends:
            self._mixed_ends += 1
            if self._mixed_ends == len(self._open):
                self._give_up(MIXED)
            return
        if not self._open:  # The log begins within this report.
            symbol, frame = self._callees.pop() if self._callees else (_UNNAMED, _Frame())
            self._add_partial(symbol, UNKNOWN_ARCH, frame, _CUT)
            return
        entry = self._open.pop()
        frame = entry.frame or _Frame()
        shared_bytes = sum(int(part) for parts in _SHARED.findall(line) for part in parts if part)
        barriers = _BARRIERS.search(line)
        kernel = CompiledKernel(
            entry.symbol, entry.arch, registers, shared_bytes, *frame, barriers=int(barriers[1]) if barriers else None
        )
        if frame.stack_bytes or "cumulative stack" in line:
            kernel = replace(kernel, callee_spill_bytes=sum(callee.spill_bytes or 0 for _, callee in self._callees))
            self._callees.clear()
            self._caller = len(self._kernels)
        self._kernels.append(kernel)

    def _give_up(self, doubt: str) -> None:
        """Keeps what is known of the kernels whose reports have begun, and of spills that no kernel has claimed."""
        for entry in self._open:
            self._add_partial(entry.symbol, entry.arch, entry.frame or _Frame(), MIXED if self._mixed_ends else doubt)
        for symbol, frame in self._callees:
            if frame.spill_bytes:
                self._add_partial(symbol, UNKNOWN_ARCH, frame, _NO_KERNEL)
        self._open.clear()
        self._callees.clear()
        self._described.clear()
        self._mixed_ends = 0

    def _add_partial(self, symbol: str, arch: str, frame: _Frame, doubt: str) -> None:
        """A frame without spills proves nothing here, since those of the functions that it calls may be missing."""
        known = frame if frame.spill_bytes else _Frame(frame.stack_bytes)
        self._kernels.append(CompiledKernel(symbol, arch, None, None, *known, doubt=doubt))
