"""C++ names: demangling, and the parts of a signature."""

import ctypes
import re
import sys
from functools import cache

# Stands for a name that a file lacks.
UNNAMED = "(unnamed)"

_CLOSING_BRACKETS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_LESS_THAN_OPERATOR = re.compile(r"\boperator(<<?)")


def without_abi_tags(name: str) -> str:
    """Returns a name without tags such as [abi:v1], in which Numba encodes its options at length."""
    return re.sub(r"\[abi:[^\]]*\]", "", name)


def demangle(symbol: str) -> str | None:
    """Returns the C++ name of a symbol, or None if it is no mangled name.

    GCC's spelling comes first, since PyTorch's traces use it. But GCC gives up on very long symbols.
    """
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
    """Returns the function's identifier and its template arguments, or None if `name` is no C++ signature."""
    # What closes each bracket that is open, the innermost last.
    awaited_brackets: list[str] = []
    # The word that is being read outside all brackets, and the bracketed text that has followed it.
    identifier = ""
    arguments = ""
    # `identifier` and `arguments`, as they were when a list of parameters last began.
    function = None
    in_operators = _places_in_operators(name)
    for place, character in enumerate(name):
        was_in_brackets = bool(awaited_brackets)
        # Within parentheses, a < may be a comparison, so there it opens no bracket.
        is_less_than = character == "<" and (")" in awaited_brackets or place in in_operators)
        if character in _CLOSING_BRACKETS and not is_less_than:
            # Return types and scopes hold brackets too; the function is the last name to take parameters.
            if character == "(" and identifier and not was_in_brackets:
                function = (identifier, arguments)
            awaited_brackets.append(_CLOSING_BRACKETS[character])
        elif was_in_brackets and character == awaited_brackets[-1]:
            awaited_brackets.pop()

        if was_in_brackets or awaited_brackets:
            arguments += character
        elif character in " :":
            identifier = ""
            arguments = ""
        else:
            identifier += character

    is_template_without_parameters = function is None and identifier and arguments.startswith("<")
    if is_template_without_parameters:
        return identifier, arguments
    return function


def _places_in_operators(name: str) -> set[int]:
    """Returns where a < is part of operator< or operator<<, and so opens no bracket."""
    places: set[int] = set()
    for match in _LESS_THAN_OPERATOR.finditer(name):
        places.update(range(match.start(1), match.end(1)))
    return places


def base_name(name: str) -> str:
    """Returns a function's name without its scopes, template arguments and parameters."""
    signature = split_signature(name)
    return signature[0] if signature else name
