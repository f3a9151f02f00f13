"""The code of the whole address space, the host's and the GPU's, a stretch of at most 2 KiB at a time."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from cudaprof.debugger.code import loaded_functions
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.plan import require_harmless
from cudaprof.debugger.position import SmKey, set_bits
from cudaprof.trace.names import base_name, demangle

GPU_INSTRUCTION_BYTES = 16
_LONGEST_HOST_INSTRUCTION_BYTES = 15
_LONGEST_GPU_FUNCTION_BYTES = 64 * 1024 * 1024
_GPU_STRETCH_BYTES = 2048
_HOST_STRETCH_BYTES = 512
# Disassembly that starts inside a host instruction is assumed to find the true boundaries within this many bytes.
_ALIGNED_AFTER_BYTES = 128
_IDENTIFIER = re.compile(r"[A-Za-z_][\w:]*")
# A line of `info files`. `maint info sections` would say which sections hold code,
# but it crashes cuda-gdb 13.0 once a module is loaded.
_CODE_SECTION = re.compile(r"0x([\da-f]+) - 0x([\da-f]+) is \.(?:init|plt\S*|text|fini)(?: in .*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Instruction:
    """One instruction. `offset` is in bytes from the start of its function."""

    address: int
    text: str
    function: str = ""
    offset: int = 0
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class _Region:
    """A section of the host's code, or one function of the GPU. gdb lists no end for a GPU function."""

    start: int
    end: int | None = None

    @property
    def on_gpu(self) -> bool:
        return self.end is None

    @property
    def stretch_bytes(self) -> int:
        return _GPU_STRETCH_BYTES if self.on_gpu else _HOST_STRETCH_BYTES

    @property
    def furthest_end(self) -> int:
        return self.start + _LONGEST_GPU_FUNCTION_BYTES if self.end is None else self.end


def around(debugger: Debugger, address: int) -> list[Instruction]:
    """Returns the stretch of code before an address, followed by the stretch that begins there."""
    region = _region_holding(debugger, address)
    if not region:  # Such as code that the program has generated.
        return _disassemble(debugger, address, address + _HOST_STRETCH_BYTES)
    if region.on_gpu:
        address -= (address - region.start) % GPU_INSTRUCTION_BYTES
    earlier = before(debugger, address) if address > region.start else []
    return earlier + after(debugger, address, inclusive=True)


def after(debugger: Debugger, address: int, inclusive: bool = False) -> list[Instruction]:
    """Returns the next stretch of code after an address, in a later region if need be, or [] if no code follows.

    Regions that gdb refuses to read are skipped, such as the GPU's while no kernel is on the GPU.
    """
    regions = _regions(debugger)
    first_index = max(_index_at(regions, address), 0)
    for region in regions[first_index:]:
        with suppress(Refused), _turned_to(debugger, region.on_gpu):
            start = max(address, region.start)
            end = min(start + region.stretch_bytes, _end_of(debugger, region))
            code = _disassemble(debugger, start, end)
            if not inclusive:
                code = [instruction for instruction in code if instruction.address > address]
            if code:
                return code
    return []


def before(debugger: Debugger, address: int) -> list[Instruction]:
    """Returns the last stretch of code before an address, in an earlier region if need be. Skips unreadable regions."""
    earlier_regions = [region for region in _regions(debugger) if region.start < address]
    for region in reversed(earlier_regions):
        with suppress(Refused), _turned_to(debugger, region.on_gpu):
            end = min(address, _end_of(debugger, region))
            start = max(end - region.stretch_bytes, region.start)
            if region.on_gpu or start == region.start:
                code = _disassemble(debugger, start, end)
            else:
                code = _disassemble_unaligned(debugger, start, end, end_is_instruction=end == address)
            if code:
                return code
    return []


def address_of(debugger: Debugger, typed: str) -> int:
    """Returns the address of a function or another symbol, or the value of an expression.

    A kernel is preferred to its launch stub on the host, which has the same name.
    """
    for function in loaded_functions(debugger):
        if typed in (function.symbol, function.name, base_name(function.name)):
            return function.address
    require_harmless(typed)
    try:
        address = debugger.number(typed)
        is_variable = _IDENTIFIER.fullmatch(typed) and not _may_be_code(debugger, address)
        if is_variable:
            return debugger.number(f"&{typed}")
        return address
    except Refused:
        with suppress(Refused):  # In quotes, gdb takes any text for a symbol's name.
            return debugger.number(f"&'{typed}'")
        raise


def _regions(debugger: Debugger) -> list[_Region]:
    """Returns all regions of code, in the order of their addresses."""

    def read() -> list[_Region]:
        sections = _CODE_SECTION.findall(debugger.gdb.console("info files"))
        on_host = {_Region(int(start, 16), int(end, 16)) for start, end in sections}
        on_gpu = {_Region(function.address) for function in loaded_functions(debugger)}
        return sorted([*on_host, *on_gpu], key=lambda region: region.start)

    return debugger.remembered("regions", read)


def _index_at(regions: list[_Region], address: int) -> int:
    """Returns the index of the last region that starts at or before an address, or -1."""
    return bisect_right(regions, address, key=lambda region: region.start) - 1


def _region_holding(debugger: Debugger, address: int) -> _Region | None:
    regions = _regions(debugger)
    index = _index_at(regions, address)
    region = regions[index] if index >= 0 else None
    with _turned_to(debugger, on_gpu=region is not None and region.on_gpu):
        if region and address < _end_of(debugger, region):
            return region
    return None


def _may_be_code(debugger: Debugger, address: int) -> bool:
    return any(region.start <= address < region.furthest_end for region in _regions(debugger))


def _end_of(debugger: Debugger, region: _Region) -> int:
    """Returns where a region ends. For one on the GPU, call it within `_turned_to`."""
    if region.end is not None:
        return region.end
    return debugger.remembered(("end", region), lambda: _search_end(debugger, region))


def _search_end(debugger: Debugger, region: _Region) -> int:
    """Finds the end of a function of the GPU, by bisecting for the first address that has no instruction."""

    def is_beyond(address: int) -> bool:
        try:
            return not _disassemble(debugger, address, address + 1)
        except Refused:
            return True

    regions = _regions(debugger)
    next_index = _index_at(regions, region.start) + 1
    limit = region.furthest_end
    if next_index < len(regions):
        limit = min(limit, regions[next_index].start)
    addresses = range(region.start, limit, GPU_INSTRUCTION_BYTES)
    instruction_count = bisect_left(addresses, True, key=is_beyond)
    return region.start + instruction_count * GPU_INSTRUCTION_BYTES


@contextmanager
def _turned_to(debugger: Debugger, on_gpu: bool) -> Iterator[None]:
    """Turns gdb to the GPU or the host for a while, since it reads only the code of the side that has the focus."""
    if on_gpu == bool(debugger.here.focus):
        yield
        return
    with debugger.looking_around():
        if on_gpu:
            _visit_any_lane(debugger)
        else:
            debugger.visit_host()
        yield


def _visit_any_lane(debugger: Debugger) -> None:
    blocks = debugger.table("blocks")
    if not blocks:
        raise Refused("cuda-gdb shows the GPU's code only while a kernel is on the GPU.")
    sm = SmKey(int(blocks[0]["device"]), int(blocks[0]["sm"]))
    warp, row = next(iter(debugger.warps(sm).items()))
    active_lanes = set_bits(row["active_lanes_mask"])
    debugger.visit_lane(warp, max(active_lanes, default=0))


def _disassemble(debugger: Debugger, start: int, end: int) -> list[Instruction]:
    """Returns the instructions that begin from `start` to just before `end`, as far as there is code."""
    if start >= end:
        return []
    code: list[Instruction] = []
    for source_line in debugger.disassemble(start, end):
        for row in source_line.get("line_asm_insn", [source_line]):
            if "inst" not in row:
                return code
            code.append(_instruction(row, source_line))
    return code


def _disassemble_unaligned(debugger: Debugger, start: int, end: int, end_is_instruction: bool) -> list[Instruction]:
    """Returns the host's instructions before `end`, where `start` may lie inside an instruction.

    Instructions differ in length, so the first few may be misread, and are dropped. If an instruction is known to begin
    at `end`, each possible first byte is tried until the disassembly has one there too.
    """
    for first_byte in range(start, start + _LONGEST_HOST_INSTRUCTION_BYTES):
        if end_is_instruction:
            code = _disassemble(debugger, first_byte, end + 1)
            is_usable = bool(code) and code[-1].address == end
        else:
            code = _disassemble(debugger, first_byte, end)
            is_usable = bool(code)
        if is_usable:
            aligned = range(start + _ALIGNED_AFTER_BYTES, end)
            return [instruction for instruction in code if instruction.address in aligned]
    return []


def _instruction(row: Fields, source_line: Fields) -> Instruction:
    symbol = row.get("func-name", "")
    return Instruction(
        address=int(row["address"], 16),
        text=row["inst"],
        function=demangle(symbol) or symbol,
        offset=int(row.get("offset", 0)),
        file=source_line.get("fullname", ""),
        line=int(source_line.get("line", 0)),
    )
