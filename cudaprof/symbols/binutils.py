"""Asks readelf, nm and addr2line about a binary. They come with the linker, so nvcc's machine has them."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cudaprof.symbols.shell import Shell
from cudaprof.system.remote.ssh import words

_TOOLS = ("readelf", "nm", "addr2line")
_STATE = re.compile(r"(?P<host>.*)\n(?P<seconds>\d{1,10})\.(?P<nanoseconds>\d{9})\d*\n")
_BUILD_ID = re.compile(r"Build ID: ([\da-f]+)")
# As `nm -S` prints a function: its address, its size, a letter for code, and its symbol.
_FUNCTION = re.compile(r"^([\da-f]{1,16}) ([\da-f]{1,16}) [TtWw] ([^@\n]+)", re.MULTILINE)
_ADDRESS_LINE = re.compile(r"^0x([\da-f]{1,16})\n", re.MULTILINE)
_LOCATION = re.compile(r"(?P<file>.+):(?P<line>[1-9]\d{0,8})( \(discriminator \d+\))?")
_UNKNOWN = "??"


@dataclass(frozen=True)
class Place:
    """A function, by its symbol or else by its plain name, and a line in it."""

    function: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class BinaryState:
    """What tells whether a file is still the binary that ran. `changed_ns` is also set by a copy or a move."""

    host: str
    changed_ns: int
    build_id: str


class _Function(NamedTuple):
    start: int
    size: int
    symbol: str


def has_binutils(shell: Shell) -> bool:
    script = " && ".join(f"command -v {tool} >/dev/null" for tool in _TOOLS)
    return bool(shell.output(f"{script} && echo yes"))


def binary_state(shell: Shell, path: str) -> BinaryState | None:
    """Returns None unless the path leads to a file that can be read."""
    quoted = words(path)
    date = rf"find -L {quoted} -maxdepth 0 -printf '%C@\n'"
    said = shell.output(f"[ -f {quoted} ] && [ -r {quoted} ] && uname -n && {date} && readelf -n {quoted}")
    state = _STATE.match(said)
    if not state:
        return None
    build_id = _BUILD_ID.search(said)
    return BinaryState(state["host"], int(state["seconds"] + state["nanoseconds"]), build_id[1] if build_id else "")


def places_in(shell: Shell, path: str, addresses: Collection[int]) -> dict[int, list[Place]]:
    """Returns for each address the function that holds it, and then those inlined there. Either may be unknown."""
    with_lines = _inlined_places(shell, path, addresses)
    # Without a line, addr2line names the nearest symbol, even if that function ends before the address.
    functions = _functions(shell, path)
    return {address: with_lines.get(address) or _function_at(address, functions) for address in addresses}


def _inlined_places(shell: Shell, path: str, addresses: Collection[int]) -> dict[int, list[Place]]:
    # The first time, addr2line gives an inlined static function its caller's name. So each address is asked twice.
    asked = " ".join(f"{address:#x} {address:#x}" for address in sorted(addresses))
    said = shell.output(rf"printf '%s\n' {asked} | " + words("addr2line", "-afi", "-e", path))
    _, *answers = _ADDRESS_LINE.split(said)
    places = {}
    for address, answer in zip(answers[::2], answers[1::2], strict=True):
        innermost_first = list(_parse_places(answer))
        if any(place.line for place in innermost_first):
            places[int(address, 16)] = innermost_first[::-1]
    return places


def _parse_places(answer: str) -> Iterator[Place]:
    """Reads pairs of lines: a function, and its FILE:LINE."""
    lines = answer.split("\n")
    for function, location in zip(lines[::2], lines[1::2], strict=False):
        known = _LOCATION.fullmatch(location)
        if known and known["file"] != _UNKNOWN:
            yield Place(function, posixpath.normpath(known["file"]), int(known["line"]))
        else:
            yield Place(function)


def _functions(shell: Shell, path: str) -> list[_Function]:
    """Lists the functions by their addresses. A stripped library still has the symbols that it exports."""
    listing = words("nm", "-S", "-p", "--defined-only", path)
    said = shell.output(f"{{ {listing}; {listing} -D; }} | grep ' [TtWw] '")
    return sorted(_Function(int(start, 16), int(size, 16), symbol) for start, size, symbol in _FUNCTION.findall(said))


def _function_at(address: int, functions: list[_Function]) -> list[Place]:
    begun = bisect_right(functions, address, key=lambda function: function.start)
    if not begun:
        return []
    function = functions[begun - 1]
    return [Place(function.symbol)] if address < function.start + function.size else []
