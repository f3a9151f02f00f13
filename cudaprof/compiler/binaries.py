"""Reads the kernels in a cubin, an object file, a library or an executable, through cuobjdump."""

import math
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.toolkit import last_words, run_tool
from cudaprof.compiler.vanishing import MOST_REGISTERS_WITHOUT_WORK, does_nothing
from cudaprof.errors import CudaprofError
from cudaprof.hardware.architectures import KIB
from cudaprof.system.progress import Progress

_HEADER = re.compile(r"bit ELF: type=(?P<type>\w+),.*? sm=(?P<sm>\w+)", re.IGNORECASE)
_USAGE = re.compile(
    r"Function (?P<symbol>\S+):\s+"
    r"REG:(?P<registers>\d+) STACK:(?P<stack>\d+|UNKNOWN) SHARED:(?P<shared>\d+)"
)
# A function's symbol, and the indented lines with its attributes.
_ATTRIBUTES = re.compile(r"^\.nv\.info\.(\S+)\n((?:[ \t].*\n)+)", re.MULTILINE)
_LAUNCH_BOUNDS = re.compile(r"EIATTR_(?:MAX_THREADS|REQNTID)\s+Format:\s+\w+\s+Value:\s+(\w+) (\w+) (\w+)")
_BARRIERS = re.compile(r"EIATTR_NUM_BARRIERS\s+Format:\s+\w+\s+Value:\s+(\w+)")
# Older cubins state the number of barriers in the function's .text section instead.
_BARRIERS_OF_CODE = re.compile(r"^\.text\.(\S+)\s+bar = (\d+)", re.MULTILINE)
_HAS_PARAMETERS = "EIATTR_KPARAM_INFO"
_HAS_EXITS = "EIATTR_EXIT_INSTR_OFFSETS"
# From sm_90 on, a binary's figure includes the shared memory that the driver reserves.
# The figures of ptxas and of recorded launches leave it out.
_FIRST_SM_WITH_RESERVED_SHARED = 90
_RESERVED_SHARED_BYTES = KIB


def read_binary(path: Path, progress: Progress) -> list[CompiledKernel]:
    """Returns a binary's kernels, sorted by architecture and symbol."""
    kernels = set()
    # Each cubin is extracted and read by itself, since two may have kernels of the same name.
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        _cuobjdump(path, ["-xelf", "all", str(path.absolute())], progress, Path(scratch))
        for cubin in sorted(Path(scratch).glob("*.cubin")):
            kernels.update(_Module(path, cubin, progress).kernels())
    return sorted(kernels, key=_listing_order)


def _listing_order(kernel: CompiledKernel) -> tuple[int, str, str]:
    """Sorts by the architecture's length first, so that sm_100 follows sm_90."""
    return len(kernel.arch), kernel.arch, kernel.symbol


def _cuobjdump(binary: Path, arguments: list[str], progress: Progress, folder: Path | None = None) -> str:
    """Returns what cuobjdump prints. `binary` is the user's file, which a failure names."""
    succeeded, output = run_tool("cuobjdump", arguments, progress, folder)
    if not succeeded:
        raise CudaprofError(f"{binary} has no GPU code that cuobjdump can read. It said: {last_words(output)}")
    return output


class _Module:
    """A cubin that was taken out of the user's binary."""

    def __init__(self, binary: Path, cubin: Path, progress: Progress) -> None:
        self._cubin = cubin
        self._progress = progress
        self._dump = _cuobjdump(binary, ["-elf", "-res-usage", str(cubin.absolute())], progress)
        header = _HEADER.search(self._dump)
        if not header:
            raise CudaprofError(f"{binary} has GPU code of a kind that cudaprof does not know.")
        if header["type"] == "ET_REL":
            raise CudaprofError(
                f"{binary} has relocatable code, whose needs are not final. Analyze the linked program."
            )
        self._sm = header["sm"]
        self._attributes: dict[str, str] = dict(_ATTRIBUTES.findall(self._dump))
        self._barriers_of_code = dict(_BARRIERS_OF_CODE.findall(self._dump))

    def kernels(self) -> list[CompiledKernel]:
        usages = _USAGE.finditer(self._dump)
        return [self._kernel(usage) for usage in usages if self._is_kernel(usage["symbol"])]

    def _is_kernel(self, symbol: str) -> bool:
        """Tells a kernel from a device function."""
        attributes = self._attributes.get(symbol, "")
        return _HAS_EXITS in attributes or _HAS_PARAMETERS in attributes

    def _kernel(self, usage: re.Match[str]) -> CompiledKernel:
        symbol = usage["symbol"]
        registers = int(usage["registers"])
        stack_bytes = int(usage["stack"]) if usage["stack"].isdecimal() else None
        # A binary does not tell its spills, but without local memory there are none.
        spill_bytes = 0 if stack_bytes == 0 else None
        return CompiledKernel(
            symbol=symbol,
            arch=f"sm_{self._sm}",
            registers=registers,
            shared_bytes=self._without_reserved(int(usage["shared"])),
            stack_bytes=stack_bytes,
            spill_bytes=spill_bytes,
            spill_load_bytes=spill_bytes,
            most_threads=self._most_threads(symbol),
            optimised_away=self._seems_optimised_away(symbol, registers),
            barriers=self._barriers(symbol),
        )

    def _without_reserved(self, shared_bytes: int) -> int:
        sm_number = int(self._sm.rstrip("af"))  # A variant has a letter, as 90a.
        if sm_number < _FIRST_SM_WITH_RESERVED_SHARED:
            return shared_bytes
        return max(shared_bytes - _RESERVED_SHARED_BYTES, 0)

    def _most_threads(self, symbol: str) -> int | None:
        bounds = _LAUNCH_BOUNDS.search(self._attributes[symbol])
        if not bounds:
            return None
        return math.prod(int(size, 16) for size in bounds.groups())

    def _barriers(self, symbol: str) -> int:
        if stated := _BARRIERS.search(self._attributes[symbol]):
            return int(stated[1], 16)
        return int(self._barriers_of_code.get(symbol, 0))

    def _seems_optimised_away(self, symbol: str, registers: int) -> bool:
        """Guesses, for want of the source, that a kernel with parameters but no work was optimised away."""
        if registers > MOST_REGISTERS_WITHOUT_WORK or _HAS_PARAMETERS not in self._attributes[symbol]:
            return False
        return does_nothing(self._cubin, symbol, self._progress)
