"""Reads what `ptxas -v` prints, among whatever else a build says."""

import re
from collections.abc import Iterable
from dataclasses import replace

from cudaprof.source.kernel import CompiledKernel

_ENTRY = re.compile(r"Compiling entry function '([^']+)' for '([^']+)'")
_PROPERTIES = re.compile(r"Function properties for (\S+)")
_FRAME = re.compile(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads")
_USED = re.compile(r"Used (\d+) registers")
# Old versions give the kernel's own bytes and those of its arguments, as 2048+16.
_SHARED = re.compile(r"(\d+)(?:\+(\d+))? bytes smem")


def read_ptxas_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Device functions have properties too, after the kernel that calls them. Kernels of two files may share a name."""
    kernels: list[CompiledKernel] = []
    frames: dict[str, tuple[int, ...]] = {}
    entry, described, has_stack = None, "", False
    for line in lines:
        if match := _ENTRY.search(line):
            entry, has_stack = (match[1], match[2]), False
        elif match := _PROPERTIES.search(line):
            described = match[1]
        elif match := _FRAME.search(line):
            frames[described] = tuple(map(int, match.groups()))
            if has_stack:
                kernels[-1] = replace(kernels[-1], callee_spill_bytes=kernels[-1].callee_spill_bytes + int(match[2]))
        elif entry and (match := _USED.search(line)):
            shared = sum(int(part) for parts in _SHARED.findall(line) for part in parts if part)
            stack, stores, loads = frames.pop(entry[0], (None, None, None))
            kernels.append(CompiledKernel(*entry, int(match[1]), shared, stack, stores, loads))
            entry, has_stack = None, bool(stack) or "cumulative stack" in line
    return list(dict.fromkeys(kernels))
