"""Finds the kernels that a Python file defines: decorated functions, and CUDA C++ within strings.

The text is matched and not parsed, since it may be half edited, be for a newer Python, or hold its kernels in strings.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from cudaprof.trace.names import base_name, without_abi_tags

PYTHON_SUFFIXES = (".py", ".pyi")
_FUNCTION = re.compile(r"(?P<indent>[ \t]*)def +(?P<name>\w+) *[(\[]")
# Triton's and Numba's `jit`, CuPy's `rawkernel`, and the `kernel` of Warp and CuTe.
_KERNEL_DECORATOR = re.compile(r"\s*@(?:(?:triton|tr|cuda|gluon)\.jit|[\w.]*\b(?:raw)?kernel)\b")
_CUDA_KERNEL = re.compile(
    r"__global__\s+(?:[\w:]+\s+|__\w+__\s*\([^;{}]*?\)\s*)+?(?P<name>(?!__\w+__)\w+)\s*\([^;{}]*\{"
)
_LONG_QUOTES = ('"""', "'''")
_CLOSING_BRACKETS = (")", "]", "}")


@dataclass(frozen=True)
class Definition:
    """A function that may be a kernel. `line` has its name, and `first_line` its first decorator.

    `is_kernel` is true if the text alone shows that it is one. `is_in_string` is true for CUDA C++ in a string.
    """

    name: str
    line: int
    first_line: int
    is_kernel: bool
    is_in_string: bool = False


def is_python(path: Path) -> bool:
    return path.suffix.lower() in PYTHON_SUFFIXES


def written_name(kernel: str) -> str:
    """Returns a kernel's name as its source has it, without the module, the tags and the types that Numba adds."""
    return base_name(without_abi_tags(kernel))


def definitions(text: str) -> list[Definition]:
    """Returns the decorated functions and the CUDA kernels of a Python text, from the top."""
    return sorted([*_decorated_functions(text), *_cuda_kernels(text)], key=lambda definition: definition.line)


def definition_of(kernel: str, text: str) -> Definition | None:
    """Returns the first definition that has a kernel's name."""
    name = written_name(kernel)
    return next((definition for definition in definitions(text) if definition.name == name), None)


def string_offset(kernel: str, text: str, first_line: int, lines: Collection[int]) -> int | None:
    """Returns what turns the compiler's line numbers for a kernel in a string into those of the Python text.

    The compiler has it declared on `first_line`, and code on `lines`. None is returned if the text lacks the kernel, or
    if the lines do not fit, as when the program has put several lines into the string.
    """
    definition = definition_of(kernel, text)
    if not definition or not definition.is_in_string:
        return None
    offset = definition.line - first_line
    first = min(lines) + offset
    last = max(lines) + offset
    text_lines = text.split("\n")
    if first < 1 or last > len(text_lines):
        return None
    leaves_string = any(quotes in line for line in text_lines[first : last - 1] for quotes in _LONG_QUOTES)
    # A kernel's last code is its exit, which stands on its closing brace.
    body = "\n".join(text_lines[definition.line - 1 : last])
    is_whole = "}" in text_lines[last - 1] and body.count("{") == body.count("}")
    return offset if is_whole and not leaves_string else None


def _decorated_functions(text: str) -> Iterator[Definition]:
    lines = text.split("\n")
    for index, line in enumerate(lines):
        function = _FUNCTION.match(line)
        if not function:
            continue
        first = _first_decorator(lines, index, function["indent"])
        if first < index:
            is_marked = any(map(_KERNEL_DECORATOR.match, lines[first:index]))
            # A kernel is launched as `name[grid](…)`, so a plain call shows a function that kernels call.
            is_called = is_marked and re.search(rf"(?<!def )\b{function['name']}\(", text)
            yield Definition(function["name"], index + 1, first + 1, is_kernel=is_marked and not is_called)


def _first_decorator(lines: list[str], function_index: int, indent: str) -> int:
    """Returns the index of the line on which a function's decorators begin, or its own if it has none."""
    first = function_index
    for index in reversed(range(function_index)):
        code = lines[index].removeprefix(indent)
        if code.startswith("@"):
            first = index
        elif not code.strip() or not code.startswith((" ", "\t", "#", *_CLOSING_BRACKETS)):
            break  # The line is neither a comment nor a part of a decorator's arguments.
    return first


def _cuda_kernels(text: str) -> Iterator[Definition]:
    for kernel in _CUDA_KERNEL.finditer(text):
        line = text.count("\n", 0, kernel.start("name")) + 1
        first_line = text.count("\n", 0, kernel.start()) + 1
        yield Definition(kernel["name"], line, first_line, is_kernel=True, is_in_string=True)
