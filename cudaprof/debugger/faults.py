"""Finds the line and the lane of a GPU exception. The GPU stops a little later, and often names only the warp."""

from dataclasses import dataclass, replace

from cudaprof.debugger.accesses import Access
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.moves import to_lane
from cudaprof.debugger.position import Frame, LaneState, Position, WarpKey

# A warp that stopped at most this many bytes past the faulting instruction is assumed not to have branched since.
_MOST_BYTES_LATE = 1024


@dataclass(frozen=True)
class Fault:
    """An exception on the GPU. `frame` is where it happened, and `lanes` are those that caused it, if that is known."""

    name: str
    frame: Frame
    warp: WarpKey | None
    lanes: tuple[int, ...]


def find_fault(debugger: Debugger, stop: Fields) -> Fault:
    """Returns the exception that gdb's record of a stop reports, and moves the focus to a lane at fault."""
    position = debugger.here
    name = stop.get("exception_name") or stop["signal-meaning"]
    address = int(stop.get("pc", "0"), 16)  # Of the faulting instruction, or 0. The warp is at `frame.address`.
    frame = position.frames[0]
    lanes = _reported_lanes(position)
    if address and position.focus:
        ran_straight = 0 <= frame.address - address <= _MOST_BYTES_LATE
        # The listing has the instruction at fault, and if the warp ran straight, all that it has run since.
        end = address + 1
        if ran_straight:
            end = max(end, frame.address)
        listing = debugger.disassemble(address, end)
        if listing and "line" in listing[0]:
            frame = replace(Frame.from_record(listing[0]), function=frame.function, address=address)
        if not lanes and ran_straight and "Address" in name:
            lanes = _lanes_at_fault(debugger, _instructions(listing), is_misaligned="Misaligned" in name)
    if lanes and debugger.focus.lane not in lanes:
        to_lane(debugger, lanes[0])
    return Fault(name, frame, debugger.here.warp_key, lanes)


def _reported_lanes(position: Position) -> tuple[int, ...]:
    """Returns the lanes for which the GPU reports an exception of their own, and not just of their warp."""
    numbers = []
    for number, lane in enumerate(position.lanes):
        if lane.exception and "Warp" not in lane.exception:
            numbers.append(number)
    return tuple(numbers)


def _instructions(listing: list[Fields]) -> list[str]:
    """Returns the instructions in gdb's listing, which groups them by source line if it knows the lines."""
    instructions = []
    for source_line in listing:
        for row in source_line.get("line_asm_insn", [source_line]):
            instructions.append(row.get("inst", ""))
    return instructions


def _lanes_at_fault(debugger: Debugger, code: list[str], is_misaligned: bool) -> tuple[int, ...]:
    """Returns the active lanes whose address is bad. `code` is what the warp has run, from the access on.

    No lane is returned if that code may have changed the registers that held the address.
    """
    access = Access.parse(code[0]) if code else None
    if not access or any(map(access.is_overwritten_by, code)):
        return ()
    numbers = []
    with debugger.looking_around() as position:
        for number, lane in enumerate(position.lanes):
            if lane.state is not LaneState.ACTIVE:
                continue
            debugger.visit_lane(debugger.focus.warp_key, number)
            if _has_bad_address(debugger, access, is_misaligned):
                numbers.append(number)
    return tuple(numbers)


def _has_bad_address(debugger: Debugger, access: Access, is_misaligned: bool) -> bool:
    """Returns whether the lane that is being visited would fail at the access."""
    address = debugger.number(access.base_expression) + access.offset_bytes
    if is_misaligned:
        return address % access.size_bytes != 0
    try:
        debugger.evaluate(f"*(@{access.space} unsigned char*){address}")
    except Refused:
        return True
    return False
