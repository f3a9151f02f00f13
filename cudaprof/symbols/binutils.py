"""Asks readelf, nm and addr2line about a binary. They come with the linker, so nvcc's machine has them."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cudaprof.symbols.shell import Shell
from cudaprof.system.remote.ssh import shell_words

_TOOLS = ("readelf", "nm", "addr2line")
# The first two lines that `binary_state` gets: the machine's name, and when the file was last changed.
_HOST_AND_DATE = re.compile(r"(?P<host>.*)\n(?P<seconds>\d{1,10})\.(?P<nanoseconds>\d{9})\d*\n")
_BUILD_ID = re.compile(r"Build ID: ([\da-f]+)")
# As `nm -S` prints a function: its address, its size, a letter for code, and its symbol.
_FUNCTION = re.compile(r"^([\da-f]{1,16}) ([\da-f]{1,16}) [TtWw] ([^@\n]+)", re.MULTILINE)
# addr2line repeats each address on a line of its own. Then it prints a function and a location for each place.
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
    quoted = shell_words(path)
    is_readable = f"[ -f {quoted} ] && [ -r {quoted} ]"
    print_date = rf"find -L {quoted} -maxdepth 0 -printf '%C@\n'"
    output = shell.output(f"{is_readable} && uname -n && {print_date} && readelf -n {quoted}")
    match = _HOST_AND_DATE.match(output)
    if not match:
        return None
    changed_ns = int(match["seconds"]) * 10**9 + int(match["nanoseconds"])
    build_id = _BUILD_ID.search(output)
    return BinaryState(match["host"], changed_ns, build_id[1] if build_id else "")


def places_in(shell: Shell, path: str, addresses: Collection[int]) -> dict[int, list[Place]]:
    """Returns for each address the function that holds it, and then those inlined there. Either may be unknown."""
    with_lines = _inlined_places(shell, path, addresses)
    # Without a line, addr2line names the nearest symbol, even if that function ends before the address.
    functions = _functions(shell, path)
    return {address: with_lines.get(address) or _function_at(address, functions) for address in addresses}


def _inlined_places(shell: Shell, path: str, addresses: Collection[int]) -> dict[int, list[Place]]:
    """Returns the places, the outermost first, of those addresses for which the binary has a line."""
    # The first time, addr2line gives an inlined static function its caller's name. So each address is asked twice.
    asked = " ".join(f"{address:#x} {address:#x}" for address in sorted(addresses))
    output = shell.output(rf"printf '%s\n' {asked} | " + shell_words("addr2line", "-afi", "-e", path))
    _, *addresses_and_answers = _ADDRESS_LINE.split(output)
    places = {}
    for address, answer in zip(addresses_and_answers[::2], addresses_and_answers[1::2], strict=True):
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
    listing = shell_words("nm", "-S", "-p", "--defined-only", path)
    output = shell.output(f"{{ {listing}; {listing} -D; }} | grep ' [TtWw] '")  # -D lists the exported ones.
    return sorted(_Function(int(start, 16), int(size, 16), symbol) for start, size, symbol in _FUNCTION.findall(output))


def _function_at(address: int, functions: list[_Function]) -> list[Place]:
    """Returns the function that holds the address as a list of one place, or an empty list."""
    earlier_count = bisect_right(functions, address, key=lambda function: function.start)
    if earlier_count == 0:
        return []
    function = functions[earlier_count - 1]
    return [Place(function.symbol)] if address < function.start + function.size else []
