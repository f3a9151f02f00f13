"""The code of the whole address space, the host's and the GPU's, a stretch at a time."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from cudaprof.debugger.code import modules
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.plan import require_harmless
from cudaprof.trace.names import base_name, demangle

_GPU_INSTRUCTION_BYTES = 16
_LONGEST_HOST_INSTRUCTION = 15
_STRETCH_BYTES = {True: 2048, False: 512}
_LONGEST_FUNCTION = 1 << 26
# Of `info files`. `maint info sections` would say which hold code, but crashes cuda-gdb 13.0 once a module is loaded.
_SECTION = re.compile(r"0x([\da-f]+) - 0x([\da-f]+) is \.(?:init|plt\S*|text|fini)(?: in .*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str
    function: str = ""
    offset: int = 0
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class _Region:
    """A section of the host's code, or one function of the GPU, whose end is not listed."""

    start: int
    end: int | None = None


def _regions(debugger: Debugger) -> list[_Region]:
    def listed() -> list[_Region]:
        sections = _SECTION.findall(debugger.gdb.console("info files"))
        host = {_Region(int(start, 16), int(end, 16)) for start, end in sections}
        gpu = {_Region(f.address) for module in modules(debugger) for f in module.functions if f.address >> 32}
        return sorted([*host, *gpu], key=lambda region: region.start)

    return debugger.remembered("regions", listed)


@contextmanager
def _turned_to(debugger: Debugger, on_gpu: bool) -> Iterator[None]:
    """cuda-gdb reads only the code of the side that has the focus."""
    if on_gpu == bool(debugger.here.focus):
        yield
        return
    with debugger.looking_around():
        if not on_gpu:
            debugger.visit(None)
        elif blocks := debugger.table("blocks"):
            device, sm = int(blocks[0]["device"]), int(blocks[0]["sm"])
            warp, row = next(iter(debugger.warps(device, sm).items()))
            debugger.visit((device, sm, warp), max(int(row["active_lanes_mask"], 16).bit_length() - 1, 0))
        else:
            raise Refused("cuda-gdb shows the GPU's code only while a kernel is on the GPU.")
        yield


def _listed(debugger: Debugger, start: int, end: int) -> list[Instruction]:
    """As far as it is code."""
    found: list[Instruction] = []
    for source in debugger.gdb.ask(f"-data-disassemble -s {start} -e {end} -- 4")["asm_insns"]:
        for row in source.get("line_asm_insn", [source]):
            if "inst" not in row:
                return found
            found.append(_instruction(row, source))
    return found


def _instruction(row: Fields, source: Fields) -> Instruction:
    function, file = row.get("func-name", ""), source.get("fullname", "")
    address, offset = int(row["address"], 16), int(row.get("offset", 0))
    return Instruction(address, row["inst"], demangle(function) or function, offset, file, int(source.get("line", 0)))


def _end(debugger: Debugger, at: int) -> int:
    """With the focus on that region's side."""
    regions = _regions(debugger)
    if end := regions[at].end:
        return end

    def is_beyond(place: int) -> bool:
        with suppress(Refused):
            return not _listed(debugger, place, place + 1)
        return True

    def search() -> int:
        start = regions[at].start
        limit = min([start + _LONGEST_FUNCTION, *(region.start for region in regions[at + 1 : at + 2])])
        places = range(start, limit, _GPU_INSTRUCTION_BYTES)
        count = bisect_right(places, False, key=is_beyond)
        return start + count * _GPU_INSTRUCTION_BYTES

    return debugger.remembered(("end", at), search)


def after(debugger: Debugger, address: int, including: bool = False) -> list[Instruction]:
    """The next stretch of code, however far on it is. There is none after the last."""
    regions = _regions(debugger)
    for at in range(max(bisect_right(regions, address, key=lambda region: region.start) - 1, 0), len(regions)):
        on_gpu, start = regions[at].end is None, max(address, regions[at].start)
        with suppress(Refused), _turned_to(debugger, on_gpu):
            end = min(start + _STRETCH_BYTES[on_gpu], _end(debugger, at))
            listed = _listed(debugger, start, end) if start < end else []
            if found := [each for each in listed if including or each.address > address]:
                return found
    return []


def before(debugger: Debugger, address: int) -> list[Instruction]:
    regions = _regions(debugger)
    for at in reversed(range(bisect_right(regions, address - 1, key=lambda region: region.start))):
        on_gpu = regions[at].end is None
        with suppress(Refused), _turned_to(debugger, on_gpu):
            end = min(address, _end(debugger, at))
            start = max(end - _STRETCH_BYTES[on_gpu], regions[at].start)
            if found := _up_to(
                debugger, start, end, is_aligned=on_gpu or start == regions[at].start, meets=end == address
            ):
                return found
    return []


def _up_to(debugger: Debugger, start: int, end: int, is_aligned: bool, meets: bool) -> list[Instruction]:
    """The host's instructions differ in length, so a reading from just anywhere is wrong until it falls into step."""
    if is_aligned:
        return _listed(debugger, start, end) if start < end else []
    for late in range(_LONGEST_HOST_INSTRUCTION):
        listed = _listed(debugger, start + late, end + meets)
        if listed and (not meets or listed[-1].address == end):
            return [each for each in listed if start + 128 <= each.address < end]
    return []


def around(debugger: Debugger, address: int) -> list[Instruction]:
    regions = _regions(debugger)
    at = bisect_right(regions, address, key=lambda region: region.start) - 1
    on_gpu = at >= 0 and regions[at].end is None
    with _turned_to(debugger, on_gpu):
        is_listed = at >= 0 and address < _end(debugger, at)
    if not is_listed:  # Such as code that the program has generated.
        return _listed(debugger, address, address + _STRETCH_BYTES[False])
    address -= (address - regions[at].start) % _GPU_INSTRUCTION_BYTES * on_gpu
    earlier = before(debugger, address) if address > regions[at].start else []
    return earlier + after(debugger, address, including=True)


def _is_code(debugger: Debugger, address: int) -> bool:
    return any(
        0 <= address - each.start < (each.end or each.start + _LONGEST_FUNCTION) - each.start
        for each in _regions(debugger)
    )


def address_of(debugger: Debugger, typed: str) -> int:
    """A function or another symbol, or an expression for an address. A kernel goes before its launch stub."""
    for function in (function for module in modules(debugger) for function in module.functions):
        if function.address >> 32 and typed in (function.symbol, function.name, base_name(function.name)):
            return function.address
    require_harmless(typed)
    try:
        address = debugger.number(typed)
        is_data = re.fullmatch(r"[A-Za-z_][\w:]*", typed) and not _is_code(debugger, address)
        return debugger.number(f"&{typed}") if is_data else address
    except Refused:
        with suppress(Refused):
            return debugger.number(f"&'{typed}'")
        raise
