"""Kernel names: demangling, and the three styles in which they are shown."""

import ctypes
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from functools import cache


class NameStyle(StrEnum):
    FULL = "full"
    BASE = "base"
    SUFFIX = "suffix"


def demangle(symbol: str) -> str | None:
    """GCC's spelling where it can be had, since PyTorch's traces use it. It gives up on very long symbols."""
    import pycxxfilt

    try:
        return _demangle_as_gcc(symbol) or pycxxfilt.demangle(symbol)
    except ValueError:
        return None


@cache
def _gcc_runtime() -> ctypes.CDLL:
    library = ctypes.CDLL("libstdc++.so.6")
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library


def _demangle_as_gcc(symbol: str) -> str | None:
    if sys.platform != "linux":
        return None
    address = _gcc_runtime().__cxa_demangle(symbol.encode(), None, None, None)
    if not address:
        return None
    name = ctypes.string_at(address).decode(errors="replace")
    _gcc_runtime().free(ctypes.c_void_p(address))
    return name


def split_signature(name: str) -> tuple[str, str] | None:
    """The function's identifier and its template arguments, or None if `name` is no C++ signature."""
    closers: list[str] = []
    identifier = arguments = ""
    found = None
    operators = {at for match in re.finditer(r"\boperator(<<?)", name) for at in range(*match.span(1))}
    for at, character in enumerate(name):
        outside = not closers
        if character in "([{" or (character == "<" and ")" not in closers and at not in operators):
            # Return types and scopes hold brackets too; the function is the last name to take parameters.
            if outside and character == "(" and identifier:
                found = identifier, arguments
            closers.append(")]}>"["([{<".index(character)])
        elif closers and character == closers[-1]:
            closers.pop()
        if not outside or closers:
            arguments += character
        elif character in " :":
            identifier = arguments = ""
        else:
            identifier += character
    return found or ((identifier, arguments) if identifier and arguments.startswith("<") else None)


def base_name(name: str) -> str:
    signature = split_signature(name)
    return signature[0] if signature else name


def styled(names: Iterable[str], style: NameStyle) -> dict[str, str]:
    """Maps each full name to what it is called in `style`."""
    if style is NameStyle.FULL:
        return {name: name for name in names}
    bases = {name: base_name(name) for name in sorted(set(names))}
    if style is NameStyle.BASE:
        return bases
    sharing = defaultdict(list)
    for name, base in bases.items():
        sharing[base].append(name)
    for base, members in sharing.items():
        if len(members) > 1:
            free = (label for number in range(sys.maxsize) if (label := f"{base}_{number}") not in sharing)
            bases.update(zip(members, free, strict=False))
    return bases
