"""Reads the kernels in a cubin, an object file, a library or an executable, through cuobjdump."""

import math
import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.toolkit import run_tool
from cudaprof.compiler.vanishing import REGISTERS_OF_NOTHING, does_nothing
from cudaprof.errors import CudaprofError
from cudaprof.hardware.architectures import KIB
from cudaprof.system.progress import Progress

_MODULE = re.compile(r"bit ELF: type=(\w+),.*? sm=(\w+)", re.IGNORECASE)
_USAGE = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\d+|UNKNOWN) SHARED:(\d+)")
_INFO = re.compile(r"^\.nv\.info\.(\S+)\n((?:[ \t].*\n)+)", re.MULTILINE)
_BOUNDS = re.compile(r"EIATTR_(?:MAX_THREADS|REQNTID)\s+Format:\s+\w+\s+Value:\s+(\w+) (\w+) (\w+)")
_BARRIERS = re.compile(r"EIATTR_NUM_BARRIERS\s+Format:\s+\w+\s+Value:\s+(\w+)")
# Older modules have the count with their code instead.
_BARRIERS_OF_CODE = re.compile(r"^\.text\.(\S+)\s+bar = (\d+)", re.MULTILINE)


def read_binary(path: Path, progress: Progress) -> list[CompiledKernel]:
    """Each module is taken out and read by itself, since two may have kernels of one name."""
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        _dump(path, path, ["-xelf", "all"], progress, Path(scratch))
        modules = sorted(Path(scratch).glob("*.cubin"))
        kernels = [kernel for module in modules for kernel in _read_module(path, module, progress)]
    return sorted(set(kernels), key=lambda kernel: (len(kernel.arch), kernel.arch, kernel.symbol))


def _dump(shown: Path, path: Path, options: list[str], progress: Progress, folder: Path | None = None) -> str:
    succeeded, said = run_tool("cuobjdump", [*options, str(path.absolute())], progress, folder)
    if not succeeded:
        raise CudaprofError(f"{shown} has no GPU code that cuobjdump can read. It said: {' '.join(said.split()[-40:])}")
    return said


def _read_module(shown: Path, module: Path, progress: Progress) -> list[CompiledKernel]:
    said = _dump(shown, module, ["-elf", "-res-usage"], progress)
    if not (header := _MODULE.search(said)):
        raise CudaprofError(f"{shown} has GPU code of a kind that cudaprof does not know.")
    if header[1] == "ET_REL":
        raise CudaprofError(f"{shown} has relocatable code, whose needs are not final. Analyze the linked program.")
    arch, infos = f"sm_{header[2]}", dict(_INFO.findall(said))
    # From sm_90 on, a binary counts the driver's own shared memory, which ptxas and launches do not.
    reserved = KIB * (int(header[2].rstrip("af")) >= 90)
    barriers_of_code = dict(_BARRIERS_OF_CODE.findall(said))
    kernels = []
    for symbol, registers, stack, shared in _USAGE.findall(said):
        if "EIATTR_EXIT_INSTR_OFFSETS" not in (info := infos.get(symbol, "")) and "EIATTR_KPARAM_INFO" not in info:
            continue  # A device function.
        stack_bytes, bounds = int(stack) if stack.isdecimal() else None, _BOUNDS.search(info)
        spills = 0 if stack_bytes == 0 else None
        kernel = CompiledKernel(
            symbol, arch, int(registers), max(int(shared) - reserved, 0), stack_bytes, spills, spills
        )
        # Without the source, a kernel with parameters and no code is taken to have had some.
        may_be_empty = int(registers) <= REGISTERS_OF_NOTHING and "EIATTR_KPARAM_INFO" in info
        vanished = may_be_empty and does_nothing(module, symbol, progress)
        most_threads = math.prod(int(size, 16) for size in bounds.groups()) if bounds else None
        stated = _BARRIERS.search(info)
        barriers = int(stated[1], 16) if stated else int(barriers_of_code.get(symbol, 0))
        kernels.append(replace(kernel, most_threads=most_threads, barriers=barriers, optimised_away=vanished))
    return kernels
