"""The GPU's modules that are loaded, and their functions."""

import re
from dataclasses import dataclass

from cudaprof.debugger.debugger import Debugger
from cudaprof.trace.names import demangle

_MODULE_FILE = re.compile(r"/elf\.([\da-f]+)\.([\da-f]+)\.o\.\w+")
_SYMBOL = re.compile(r"^\[ *\d+\] [Tt] 0x([\da-f]+) (\S+)", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    symbol: str
    name: str
    address: int


@dataclass(frozen=True)
class Module:
    handle: int
    context: int
    has_debug_info: bool
    functions: tuple[Function, ...]


def modules(debugger: Debugger) -> list[Module]:
    """cuda-gdb has no table of them, but keeps each as a file that is named by its handles."""

    def listed() -> list[Module]:
        files = debugger.gdb.ask("-file-list-exec-source-files --group-by-objfile -- ^$")["files"]
        found = [
            Module(
                int(match[2], 16), int(match[1], 16), file["debug-info"] != "none", _functions(debugger, match.string)
            )
            for file in files
            if (match := _MODULE_FILE.search(file["filename"]))
        ]
        return sorted(found, key=lambda module: (not module.has_debug_info, module.handle))

    return debugger.remembered("modules", listed)


def _functions(debugger: Debugger, file: str) -> tuple[Function, ...]:
    """One that has not been needed yet is not on the GPU, and has the address 0."""
    symbols = _SYMBOL.findall(debugger.gdb.console(f'maint print msymbols -objfile "{file}"'))
    return tuple(
        Function(symbol, demangle(symbol) or symbol, int(address, 16))
        for address, symbol in symbols
        if not symbol.startswith((".", "$"))
    )
