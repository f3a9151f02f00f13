"""Moves the focus, which is the thread that the user looks at, between lanes, warps and blocks.

A `direction` is 1 for the next and -1 for the previous. After the last comes the first again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import LANES, LaneState, Position, SmKey, WarpKey, coordinates, set_bits
from cudaprof.debugger.radix import Coordinates
from cudaprof.debugger.typed_coordinates import parse_coordinates

T = TypeVar("T")


@dataclass(frozen=True)
class _Block:
    """A block that is on the GPU now."""

    kernel: int
    index: Coordinates
    sm: SmKey


def next_lane(debugger: Debugger, direction: int) -> Position:
    """Moves the focus to the nearest active lane in that direction."""
    lanes = debugger.here.lanes
    for number in _others_in_turn(range(LANES), debugger.focus.lane, direction):
        if lanes[number].state is LaneState.ACTIVE:
            return to_lane(debugger, number)
    raise Refused("No other lane of this warp is active.")


def next_warp(debugger: Debugger, direction: int) -> Position:
    """Moves the focus to the neighbouring warp. After a block's last warp comes the next block's first."""
    focus = debugger.focus
    warps = _active_warps(debugger, _block_in_focus(debugger))
    if focus.warp_key in warps:
        index = warps.index(focus.warp_key) + direction
        if 0 <= index < len(warps):
            return to_warp(debugger, warps[index], focus.lane)
    # The move leaves the block. If no other block is active, it wraps around within this block.
    if other_warps := _warps_of_next_block(debugger, direction):
        warps = other_warps
    if warps:
        warp = warps[0] if direction > 0 else warps[-1]
        if warp != focus.warp_key:
            return to_warp(debugger, warp, focus.lane)
    raise Refused("No other warp is active.")


def next_block(debugger: Debugger, direction: int) -> Position:
    """Moves the focus to the same thread of the neighbouring block, or to the nearest that is active."""
    focus = debugger.focus
    warps = _warps_of_next_block(debugger, direction)
    if not warps:
        raise Refused("No other block is on the GPU now.")
    # The matching warp is the last whose first active thread is no later than the last thread of the warp in focus.
    last_thread = max(_launch_order(lane.thread) for lane in debugger.here.lanes if lane.thread)
    chosen = warps[0]
    for warp in warps:
        row = debugger.warps(warp.sm_key)[warp]
        if _first_thread(row) <= last_thread:
            chosen = warp
    return to_warp(debugger, chosen, focus.lane)


def to_lane(debugger: Debugger, lane: int) -> Position:
    """Moves the focus to a lane of the same warp, which may be a divergent one."""
    return to_exact_lane(debugger, debugger.focus.warp_key, lane)


def to_exact_lane(debugger: Debugger, warp: WarpKey, lane: int) -> Position:
    """Moves the focus to a lane of any warp, even if that lane is not active."""
    return debugger.switch(warp.lane_words(lane))


def to_warp(debugger: Debugger, warp: WarpKey, lane: int = 0) -> Position:
    """Moves the focus to a warp: to `lane` if that is active, or else to its first active lane."""
    if row := debugger.warp_row(warp):
        active_lanes = set_bits(row["active_lanes_mask"])
        if active_lanes and lane not in active_lanes:
            lane = active_lanes[0]
    return to_exact_lane(debugger, warp, lane)


def to_block(debugger: Debugger, kernel: int, index: Coordinates | None = None) -> Position:
    """Moves the focus to the first active warp of a block, or without an `index`, of the whole kernel."""
    blocks = [block for block in _blocks(debugger) if block.kernel == kernel]
    if index is not None:
        blocks = [block for block in blocks if block.index == index]
    warps = _warps_of_first_active(debugger, blocks)
    if not warps:
        raise Refused("None of its threads is on the GPU now.")
    return to_warp(debugger, warps[0])


def to_typed(debugger: Debugger, text: str) -> Position:
    """Moves the focus to coordinates that the user has typed. Coordinates that are left out keep their values."""
    wanted = parse_coordinates(text, debugger.radix)
    focus = debugger.here.focus
    if focus and ("block" in wanted or "thread" in wanted):
        wanted = {"kernel": (focus.kernel,), "block": focus.block} | wanted
        wanted.setdefault("thread", focus.thread)
    parts = [f"{name} {','.join(map(str, numbers))}" for name, numbers in wanted.items()]
    return debugger.switch(" ".join(parts))


def host_threads(debugger: Debugger) -> dict[int, str]:
    """Returns the names of the host's threads, by gdb's numbers for them."""

    def read() -> dict[int, str]:
        with debugger.looking_around():
            rows = debugger.gdb.ask("-thread-info")["threads"]
        return {int(row["id"]): row.get("name", "") for row in rows}

    return debugger.remembered("host threads", read)


def _others_in_turn(items: Sequence[T], start: int, direction: int) -> Iterator[T]:
    """Yields all items but the one at `start`, beginning with its neighbour and going round at the end."""
    for distance in range(1, len(items)):
        yield items[(start + direction * distance) % len(items)]


def _launch_order(index: Coordinates) -> Coordinates:
    """Returns a key that sorts blocks or threads as CUDA numbers them, with x changing fastest."""
    return index[::-1]


def _first_thread(warp_row: Fields) -> Coordinates:
    """Returns the sort key of a warp's first active thread."""
    return _launch_order(coordinates(warp_row["threadIdx"]))


def _blocks(debugger: Debugger) -> list[_Block]:
    """Returns the blocks that are on the GPU, in the order of their kernels and indices."""

    def read() -> list[_Block]:
        blocks = []
        for row in debugger.table("blocks"):
            sm = SmKey(int(row["device"]), int(row["sm"]))
            blocks.append(_Block(int(row["kernel"]), coordinates(row["blockIdx"]), sm))
        return sorted(blocks, key=lambda block: (block.kernel, _launch_order(block.index)))

    return debugger.remembered("blocks in order", read)


def _block_in_focus(debugger: Debugger) -> _Block:
    focus = debugger.focus
    return _Block(focus.kernel, focus.block, SmKey(focus.device, focus.sm))


def _active_warps(debugger: Debugger, block: _Block) -> list[WarpKey]:
    """Returns a block's warps that have an active lane, in the order of their threads."""
    first_threads = {}
    for warp, row in debugger.warps(block.sm).items():
        if not set_bits(row["active_lanes_mask"]):
            continue
        if int(row["kernel"]) == block.kernel and coordinates(row["blockIdx"]) == block.index:
            first_threads[warp] = _first_thread(row)
    return sorted(first_threads, key=lambda warp: first_threads[warp])


def _warps_of_first_active(debugger: Debugger, blocks: Iterable[_Block]) -> list[WarpKey]:
    """Returns the active warps of the first block that has any."""
    for block in blocks:
        if warps := _active_warps(debugger, block):
            return warps
    return []


def _warps_of_next_block(debugger: Debugger, direction: int) -> list[WarpKey]:
    """Returns the active warps of the nearest other block that has any."""
    blocks = _blocks(debugger)
    start = blocks.index(_block_in_focus(debugger))
    return _warps_of_first_active(debugger, _others_in_turn(blocks, start, direction))
