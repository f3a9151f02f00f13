"""Reads memory of any space, and shows it as numbers of any type."""

import re
import struct
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from cudaprof.debugger.debugger import MOST_ELEMENTS, Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.plan import require_harmless
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import variable_object

_WORD_BYTES = 4
_PAGE_WORDS = MOST_ELEMENTS  # gdb prints at most this many elements of an array.
PAGE_BYTES = _PAGE_WORDS * _WORD_BYTES
_ADDRESS_SPACE_BYTES = 2**64
_FLOATING_POINT_TYPE = re.compile(r"\b(float|double)$")
_SPACE_IN_TYPE = re.compile(r"[^*]*@(?P<space>shared|local|global)")


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    GENERIC = "generic"
    HOST = "host"


@dataclass(frozen=True)
class NumberType:
    """A way to read memory as numbers. `code` is that of the `struct` module.

    Only a floating-point type has `digits`, the significant digits to show. `size_bytes` is less than the size of
    `code` for bfloat16, which `struct` lacks and which is read as the upper bytes of a float.
    """

    name: str
    size_bytes: int
    code: str
    digits: int | None = None

    def show(self, data: bytes, radix: Radix) -> str:
        """Returns one number as text. In hexadecimal, an integer shows its bits. Floats are always decimal."""
        layout = struct.Struct(f"<{self.code}")
        (number,) = layout.unpack(data.rjust(layout.size, b"\0"))  # Zeros stand in for missing lower bytes.
        if self.digits:
            return f"{number:.{self.digits}g}"
        if radix is Radix.HEXADECIMAL:
            number = int.from_bytes(data, "little")
        return radix.show(number)


_NUMBER_TYPES = (
    NumberType("int", 4, "i"),
    NumberType("unsigned", 4, "I"),
    NumberType("float", 4, "f", digits=9),
    NumberType("double", 8, "d", digits=17),
    NumberType("long long", 8, "q"),
    NumberType("unsigned long long", 8, "Q"),
    NumberType("half", 2, "e", digits=5),
    NumberType("bfloat16", 2, "f", digits=4),
    NumberType("short", 2, "h"),
    NumberType("byte", 1, "B"),
)
NUMBER_TYPES = {number_type.name: number_type for number_type in _NUMBER_TYPES}


@dataclass(frozen=True)
class Page:
    """Up to `PAGE_BYTES` of memory."""

    space: Space
    address: int
    data: bytes

    def texts(self, number_type: NumberType, radix: Radix) -> list[str]:
        """Returns the page as numbers of one type. Bytes that are left over at the end are not shown."""
        size = number_type.size_bytes
        starts = range(0, len(self.data) - size + 1, size)
        return [number_type.show(self.data[start : start + size], radix) for start in starts]


def read_memory(debugger: Debugger, expression: str, space: Space | None, offset_bytes: int = 0) -> Page:
    """Returns a page from where `expression` points.

    Without a `space`, the expression may also be a structure or a floating-point variable, which is read at
    its own address. The space is then the one that the type names, or else the first that can be read.
    """
    require_harmless(expression)
    if space:
        return _read_page(debugger, space, _address(debugger, expression, offset_bytes))
    with variable_object(debugger, expression) as variable:
        type_name = variable["type"]
        is_structure = variable["value"] == "{...}"
    if is_structure or _FLOATING_POINT_TYPE.search(type_name):
        expression = f"&({expression})"
    address = _address(debugger, expression, offset_bytes)
    *first_spaces, last_space = _likely_spaces(debugger, type_name)
    for likely_space in first_spaces:
        with suppress(Refused):  # The user is told only why the last space failed.
            return _read_page(debugger, likely_space, address)
    return _read_page(debugger, last_space, address)


def _address(debugger: Debugger, expression: str, offset_bytes: int) -> int:
    return (debugger.number(expression) + offset_bytes) % _ADDRESS_SPACE_BYTES


def _likely_spaces(debugger: Debugger, type_name: str) -> list[Space]:
    """Returns the spaces to try for an expression of a type, the likeliest first."""
    if not debugger.here.focus:
        return [Space.GLOBAL, Space.HOST]
    if named := _SPACE_IN_TYPE.match(type_name):
        return [Space(named["space"])]
    return [Space.GLOBAL, Space.GENERIC]


def _read_page(debugger: Debugger, space: Space, address: int) -> Page:
    """Returns the page at an address. It is shorter if the memory ends within it."""
    _require_reachable(debugger, space)

    def read(word_count: int) -> bytes:
        return _read_words(debugger, space, address, word_count)

    with debugger.looking_around():
        if space is Space.HOST:
            debugger.visit_host()
        data = read(_PAGE_WORDS)
        if not data and read(1):  # The memory ends within the page. Bisect for how many words can be read.
            counts = range(1, _PAGE_WORDS)
            first_unreadable = counts.start + bisect_left(counts, True, key=lambda count: not read(count))
            data = read(first_unreadable - 1)
    if not data:
        raise Refused(f"There is no {space} memory at {address:#x}.")
    return Page(space, address, data)


def _require_reachable(debugger: Debugger, space: Space) -> None:
    if debugger.here.focus or space is Space.HOST:
        return
    if space is not Space.GLOBAL:
        raise Refused(f"{space.title()} memory is reached through a thread of the GPU, and the focus is on the host.")
    if not debugger.table("contexts"):
        raise Refused("There is no global memory before CUDA has started.")  # cuda-gdb would give zeros.


def _read_words(debugger: Debugger, space: Space, address: int, word_count: int) -> bytes:
    """Returns `word_count` words, or no bytes if any of them cannot be read."""
    word_type = "unsigned int" if space is Space.HOST else f"@{space} unsigned int"
    try:
        # In gdb, `X@N` is the array of N elements that begins with X.
        text = debugger.evaluate(f"*({word_type}*){address}@{word_count}")
    except Refused:
        return b""
    words = text.strip("{}").split(", ")
    return b"".join(int(word, 0).to_bytes(_WORD_BYTES, "little") for word in words)
