"""Reads single lines of what `ptxas -v` prints. There is a class for each kind of line."""

import re
from dataclasses import dataclass

from cudaprof.compiler.kernel import UNKNOWN_ARCH
from cudaprof.trace.names import UNNAMED

# A log may be cut within a line, which is why parts of these patterns are optional.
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
_USAGE = re.compile(r"Used (?P<registers>\d+) registers")
_ENDS_IN_WHOLE_FIGURE = re.compile(
    r"(?:registers|barriers|stack size|[a-z]mem(?:\[\d+\])?|textures|surfaces|samplers)\s*$"
)
_BARRIERS = re.compile(r"used (\d+) barriers")
# Old versions give the kernel's own bytes and those of its arguments, as 2048+16.
_SHARED = re.compile(r"(\d+)(?:\+(\d+))? bytes smem")


@dataclass(frozen=True)
class Entry:
    """`Compiling entry function 'k' for 'sm_90'` begins a kernel's report."""

    symbol: str
    arch: str


@dataclass(frozen=True)
class Properties:
    """`Function properties for f` names the kernel or device function whose `Frame` follows."""

    symbol: str


@dataclass(frozen=True)
class Frame:
    """`40 bytes stack frame, 24 bytes spill stores, 36 bytes spill loads` is a function's use of local memory."""

    stack_bytes: int | None = None
    spill_bytes: int | None = None
    spill_load_bytes: int | None = None


@dataclass(frozen=True)
class Usage:
    """`Used 128 registers, used 1 barriers, 512 bytes smem` ends a kernel's report."""

    registers: int
    shared_bytes: int
    barriers: int | None
    # The line gives a "cumulative stack size", which includes the stacks of the functions that the kernel calls.
    has_cumulative_stack: bool


@dataclass(frozen=True)
class SpillWarning:
    """`Registers are spilled to local memory in function 'f', 24 bytes spill stores` stands outside any report."""

    symbol: str
    spill_bytes: int


@dataclass(frozen=True)
class Failure:
    """`ptxas error   : ...` says that ptxas has given up."""


PtxasLine = Entry | Properties | Frame | Usage | SpillWarning | Failure


def read_ptxas_line(text: str) -> PtxasLine | None:
    """Returns what the line says, or None for any other line and for a `Usage` that is cut within a figure."""
    if match := _ENTRY.search(text):
        return Entry(match["symbol"] or UNNAMED, match["arch"] or UNKNOWN_ARCH)
    if match := _PROPERTIES.search(text):
        return Properties(match["symbol"])
    # A warning contains the words of a frame, so it is looked for first.
    if match := _SPILL_WARNING.search(text):
        return SpillWarning(match["symbol"], int(match["stores"]))
    if match := _FRAME.search(text):
        return Frame(_number(match["stack"]), int(match["stores"]), _number(match["loads"]))
    if match := _USAGE.search(text):
        return _usage(int(match["registers"]), text)
    if _FAILURE.search(text):
        return Failure()
    return None


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _usage(registers: int, text: str) -> Usage | None:
    is_whole = text.endswith("\n") or _ENDS_IN_WHOLE_FIGURE.search(text)
    if not is_whole:
        return None
    shared_bytes = 0
    for own_bytes, arguments_bytes in _SHARED.findall(text):
        shared_bytes += int(own_bytes) + int(arguments_bytes or 0)
    barriers = _BARRIERS.search(text)
    return Usage(
        registers=registers,
        shared_bytes=shared_bytes,
        barriers=int(barriers[1]) if barriers else None,
        has_cumulative_stack="cumulative stack" in text,
    )
