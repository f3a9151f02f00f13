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
from cudaprof.debugger.values import variable

PAGE_BYTES = 4 * MOST_ELEMENTS
# The codes are struct's. A bfloat16 is the upper half of a float.
TYPES = {
    **{"int": "i", "unsigned": "I", "float": "f", "double": "d", "long long": "q", "unsigned long long": "Q"},
    **{"half": "e", "bfloat16": "H", "short": "h", "byte": "B"},
}


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    GENERIC = "generic"
    HOST = "host"


@dataclass(frozen=True)
class Page:
    space: Space
    address: int
    data: bytes

    def texts(self, type: str, radix: Radix) -> list[str]:
        """In hexadecimal, a whole number shows its bits. Floating-point numbers stay as they are."""
        code = TYPES[type]
        code = code.upper() if radix is Radix.HEXADECIMAL and code in "iqh" else code
        numbers = [
            n for (n,) in struct.iter_unpack(f"<{code}", self.data[: len(self.data) // width(type) * width(type)])
        ]
        if type == "bfloat16":
            return [f"{struct.unpack('<f', struct.pack('<I', bits << 16))[0]:.4g}" for bits in numbers]
        digits = {"e": 5, "f": 9, "d": 17}.get(code)
        return [f"{number:.{digits}g}" if digits else radix.show(number) for number in numbers]


def width(type: str) -> int:
    return struct.calcsize(f"<{TYPES[type]}")


def read_memory(debugger: Debugger, expression: str, space: Space | None, offset: int = 0) -> Page:
    """From where `expression` points, or where a structure lies. Without `space`, its type tells that, or else
    whichever can be read."""
    require_harmless(expression)
    if space:
        return _page(debugger, space, (debugger.number(expression) + offset) % 2**64)
    with variable(debugger, expression) as made:
        is_object = made["value"] == "{...}" or re.search(r"\b(float|double)$", made["type"])
    address = (debugger.number(f"&({expression})" if is_object else expression) + offset) % 2**64
    *others, last = _likely_spaces(debugger, made["type"])
    for other in others:
        with suppress(Refused):
            return _page(debugger, other, address)
    return _page(debugger, last, address)


def _likely_spaces(debugger: Debugger, type: str) -> list[Space]:
    if not debugger.here.focus:
        return [Space.GLOBAL, Space.HOST]
    named = re.match(r"[^*]*@(shared|local|global)", type)
    return [Space(named[1])] if named else [Space.GLOBAL, Space.GENERIC]


def _page(debugger: Debugger, space: Space, address: int) -> Page:
    """It ends where the memory does."""

    def read(words: int) -> bytes:
        pointer = f"({'' if space is Space.HOST else f'@{space} '}unsigned int*){address}"
        try:
            text = debugger.evaluate(f"*{pointer}@{words}")
        except Refused:
            return b""
        return b"".join(int(word, 0).to_bytes(4, "little") for word in text.strip("{}").split(", "))

    if space not in (Space.GLOBAL, Space.HOST) and not debugger.here.focus:
        raise Refused(f"{space.title()} memory is reached through a thread of the GPU, and the focus is on the host.")
    if space is Space.GLOBAL and not debugger.here.focus and not debugger.table("contexts"):
        raise Refused("There is no global memory before CUDA has started.")  # cuda-gdb would give zeros.
    with debugger.looking_around():
        if space is Space.HOST:
            debugger.visit(None)
        data = read(MOST_ELEMENTS)
        if not data and read(1):
            data = read(bisect_left(range(1, MOST_ELEMENTS), True, key=lambda words: not read(words)))
    if not data:
        raise Refused(f"There is no {space} memory at {address:#x}.")
    return Page(space, address, data)
