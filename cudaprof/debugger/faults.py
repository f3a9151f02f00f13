"""Finds the line and the lane of a GPU exception. The GPU stops a little later, and often names only the warp."""

import re
from dataclasses import dataclass, replace

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.moves import to_lane
from cudaprof.debugger.position import Frame, LaneState, WarpKey

_ACCESS = re.compile(r"(LD|ST|ATOM|RED)([GSL]?)\b(\S*) .*\[R(\d+)(\.64)?(?:\+(-?0x[\da-f]+))?\](?!\[)")
_SPACES = {"": "generic", "G": "global", "S": "shared", "L": "local"}
_WRITTEN = re.compile(r"(?!ST|RED)\S+ (?:U?P\w,\s*)?R(\d+)")
_MOST_BYTES_LATE = 1024


@dataclass(frozen=True)
class Fault:
    """`lanes` are those that caused it, if that is known."""

    name: str
    frame: Frame
    warp: WarpKey | None
    lanes: tuple[int, ...]


def find_fault(debugger: Debugger, stop: Fields) -> Fault:
    """Turns the focus to the first lane at fault."""
    name, frame = stop.get("exception_name") or stop["signal-meaning"], debugger.here.frames[0]
    lanes = tuple(n for n, lane in enumerate(debugger.here.lanes) if lane.exception and "Warp" not in lane.exception)
    if (address := int(stop.get("pc", "0"), 16)) and debugger.here.focus:
        is_near = 0 <= frame.address - address <= _MOST_BYTES_LATE
        end = max(frame.address if is_near else 0, address + 1)
        listed = debugger.gdb.ask(f"-data-disassemble -s {address} -e {end} -- 4")["asm_insns"]
        if listed and "line" in listed[0]:
            frame = replace(Frame.of(listed[0]), function=frame.function, address=address)
        code = [each.get("inst", "") for row in listed for each in row.get("line_asm_insn", [row])]
        if not lanes and code and is_near and "Address" in name:
            lanes = _lanes_at_fault(debugger, code, misaligned="Misaligned" in name)
    if lanes and debugger.focus.lane not in lanes:
        to_lane(debugger, lanes[0])
    return Fault(name, frame, debugger.focus.warp_key if debugger.here.focus else None, lanes)


def _lanes_at_fault(debugger: Debugger, code: list[str], misaligned: bool) -> tuple[int, ...]:
    """Tries each lane's address, unless `code`, which ran from the access on, may have changed its registers."""
    if not (access := _ACCESS.match(code[0])):
        return ()
    _, space, modifiers, register, wide, offset = access.groups("")
    first, used = int(register), {int(register), int(register) + bool(wide)}
    for instruction in code:
        written = _WRITTEN.match(re.sub(r"^@\S+ ", "", instruction))
        count = 4 if ".128" in instruction else 2 if re.match(r"\S*(\.64|WIDE)|D", instruction) else 1
        if written and used & set(range(int(written[1]), int(written[1]) + count)):
            return ()
    bits = re.search(r"\.[USF]?(8|16|64|128)\b", modifiers)
    address = f"(unsigned int)$R{first}" + f" + ((unsigned long long)$R{first + 1} << 32)" * bool(wide)

    def is_at_fault(lane: int) -> bool:
        debugger.visit(debugger.focus.warp_key, lane)
        own = debugger.number(address) + int(offset or "0", 16)
        if misaligned:
            return bool(own % (int(bits[1]) // 8 if bits else 4))
        try:
            debugger.evaluate(f"*(@{_SPACES[space]} unsigned char*){own}")
        except Refused:
            return True
        return False

    with debugger.looking_around() as here:
        return tuple(n for n, lane in enumerate(here.lanes) if lane.state is LaneState.ACTIVE and is_at_fault(n))
