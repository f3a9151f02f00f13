"""The GPU's modules that are loaded, and their functions. A module is the code of one cubin in one context."""

import re
from dataclasses import dataclass

from cudaprof.debugger.debugger import Debugger
from cudaprof.trace.names import demangle

# cuda-gdb has no table of modules, but keeps each as a file named after the context's and the module's handles.
_MODULE_FILE = re.compile(r"/elf\.(?P<context>[\da-f]+)\.(?P<module>[\da-f]+)\.o\.\w+")
# A line of `maint print msymbols` whose type is T or t, for text.
_CODE_SYMBOL = re.compile(r"^\[ *\d+\] [Tt] 0x(?P<address>[\da-f]+) (?P<symbol>\S+)", re.MULTILINE)
_LOWEST_GPU_ADDRESS = 2**32


@dataclass(frozen=True)
class Function:
    """A kernel or a device function. `symbol` is its mangled name."""

    symbol: str
    name: str
    address: int

    @property
    def is_loaded(self) -> bool:
        """Whether it is on the GPU. CUDA loads a function at its first use, and until then it has no real address."""
        return self.address >= _LOWEST_GPU_ADDRESS


@dataclass(frozen=True)
class Module:
    handle: int
    context: int
    has_debug_info: bool
    functions: tuple[Function, ...]


def modules(debugger: Debugger) -> list[Module]:
    """Returns the modules that are loaded, those with debug information first."""
    return debugger.remembered("modules", lambda: _read_modules(debugger))


def loaded_functions(debugger: Debugger) -> list[Function]:
    """Returns those functions of all modules that CUDA has loaded onto the GPU."""
    loaded: list[Function] = []
    for module in modules(debugger):
        loaded.extend(function for function in module.functions if function.is_loaded)
    return loaded


def _read_modules(debugger: Debugger) -> list[Module]:
    # The pattern ^$ matches no source, so only the object files are listed.
    files = debugger.gdb.ask("-file-list-exec-source-files --group-by-objfile -- ^$")["files"]
    loaded = []
    for file in files:
        handles = _MODULE_FILE.search(file["filename"])
        if not handles:
            continue
        module = Module(
            handle=int(handles["module"], 16),
            context=int(handles["context"], 16),
            has_debug_info=file["debug-info"] != "none",
            functions=_read_functions(debugger, file["filename"]),
        )
        loaded.append(module)
    return sorted(loaded, key=lambda module: (not module.has_debug_info, module.handle))


def _read_functions(debugger: Debugger, module_file: str) -> tuple[Function, ...]:
    symbol_table = debugger.gdb.console(f'maint print msymbols -objfile "{module_file}"')
    functions = []
    for match in _CODE_SYMBOL.finditer(symbol_table):
        symbol = match["symbol"]
        is_label = symbol.startswith((".", "$"))
        if not is_label:
            functions.append(Function(symbol, demangle(symbol) or symbol, int(match["address"], 16)))
    return tuple(functions)
