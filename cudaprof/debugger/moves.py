"""Moves the focus between lanes, warps and blocks. Each move goes round at the end."""

import re

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.position import LANES, LaneState, Position, WarpKey, coordinates
from cudaprof.debugger.radix import Coordinates, Radix

_TYPED = re.compile(r"\s*(device|sm|warp|lane|kernel|block|thread)?\s*=?\s*(\([^()]*\)|\w+(?:\s*,\s*\w+)*)\s*,?")
_HOW_TO_TYPE = 'Write coordinates as in "block 1,0,0 thread 5", "thread 37", "lane 5" or "sm 3 warp 2".'
_Block = tuple[int, Coordinates, int, int]


def next_lane(debugger: Debugger, step: int) -> Position:
    lanes, own = debugger.here.lanes, debugger.focus.lane
    order = ((own + step * n) % LANES for n in range(1, LANES))
    lane = next((lane for lane in order if lanes[lane].state is LaneState.ACTIVE), None)
    if lane is None:
        raise Refused("No other lane of this warp is active.")
    return to_lane(debugger, lane)


def to_lane(debugger: Debugger, lane: int) -> Position:
    return to_warp(debugger, debugger.focus.warp_key, lane, exactly=True)


def to_warp(debugger: Debugger, warp: WarpKey, lane: int = 0, exactly: bool = False) -> Position:
    """To its first active lane, if `lane` is not one."""
    if not exactly and (row := debugger.warps(*warp[:2]).get(warp[2])):
        active = int(row["active_lanes_mask"], 16)
        lane = lane if active >> lane & 1 or not active else (active & -active).bit_length() - 1
    return debugger.switch("device {} sm {} warp {} lane {}".format(*warp, lane))


def _blocks(debugger: Debugger) -> list[_Block]:
    """Those that are resident, in the order of their kernels and indices."""

    def listed() -> list[_Block]:
        rows = debugger.table("blocks")
        blocks = [(int(r["kernel"]), coordinates(r["blockIdx"]), int(r["device"]), int(r["sm"])) for r in rows]
        return sorted(blocks, key=lambda block: (block[0], block[1][::-1]))

    return debugger.remembered("blocks in order", listed)


def _warps(debugger: Debugger, block: _Block) -> list[WarpKey]:
    kernel, index, device, sm = block
    own = [
        (coordinates(row["threadIdx"])[::-1], warp)
        for warp, row in debugger.warps(device, sm).items()
        if int(row["active_lanes_mask"], 16) and (int(row["kernel"]), coordinates(row["blockIdx"])) == (kernel, index)
    ]
    return [(device, sm, warp) for _, warp in sorted(own)]


def _own_block(debugger: Debugger) -> _Block:
    focus = debugger.focus
    return focus.kernel, focus.block, focus.device, focus.sm


def _next_blocks_warps(debugger: Debugger, step: int) -> list[WarpKey]:
    blocks = _blocks(debugger)
    at = blocks.index(_own_block(debugger))
    others = (_warps(debugger, blocks[(at + step * n) % len(blocks)]) for n in range(1, len(blocks)))
    return next(filter(None, others), [])


def next_warp(debugger: Debugger, step: int) -> Position:
    """After a block's last comes the next block's first."""
    focus, own = debugger.focus, _warps(debugger, _own_block(debugger))
    if focus.warp_key in own and 0 <= (at := own.index(focus.warp_key) + step) < len(own):
        return to_warp(debugger, own[at], focus.lane)
    if (warp := (_next_blocks_warps(debugger, step) or own or [focus.warp_key])[min(step, 0)]) == focus.warp_key:
        raise Refused("No other warp is active.")
    return to_warp(debugger, warp, focus.lane)


def next_block(debugger: Debugger, step: int) -> Position:
    """To the same thread there, or the nearest that is active."""
    focus = debugger.focus
    if not (warps := _next_blocks_warps(debugger, step)):
        raise Refused("No other block is on the GPU now.")

    def first_thread(warp: WarpKey) -> Coordinates:
        return coordinates(debugger.warps(*warp[:2])[warp[2]]["threadIdx"])[::-1]

    last = max(lane.thread[::-1] for lane in debugger.here.lanes if lane.thread)
    return to_warp(debugger, ([warp for warp in warps if first_thread(warp) <= last] or warps[:1])[-1], focus.lane)


def to_block(debugger: Debugger, kernel: int, index: Coordinates | None = None) -> Position:
    blocks = (block for block in _blocks(debugger) if block[0] == kernel and index in (None, block[1]))
    if not (warps := next(filter(None, (_warps(debugger, block) for block in blocks)), None)):
        raise Refused("None of its threads is on the GPU now.")
    return to_warp(debugger, warps[0])


def to_typed(debugger: Debugger, text: str) -> Position:
    typed = parse_coordinates(text, debugger.radix)
    focus = debugger.here.focus
    if focus and "block" in typed and "thread" not in typed:
        typed["thread"] = focus.thread
    if focus and "thread" in typed:
        typed = {"kernel": (focus.kernel,), "block": focus.block} | typed
    return debugger.switch(" ".join(f"{name} {','.join(map(str, numbers))}" for name, numbers in typed.items()))


def parse_coordinates(text: str, radix: Radix) -> dict[str, Coordinates]:
    """Without names, one is a thread, and two are a block and a thread."""
    parts = _TYPED.findall(text.lower())
    unnamed = ["block", "thread"][-len(parts) :]
    typed = {}
    for at, (name, written) in enumerate(parts):
        name, numbers = name or "".join(unnamed[at : at + 1]), radix.read(written)
        most = 3 if name in ("block", "thread") else 1
        if not name or name in typed or not numbers or len(numbers) > most or max(numbers) >> 31:
            raise Refused(_HOW_TO_TYPE)
        typed[name] = (*numbers, 0, 0)[:most]
    if not typed or _TYPED.sub("", text.lower()).strip():
        raise Refused(_HOW_TO_TYPE)
    return typed


def host_threads(debugger: Debugger) -> dict[int, str]:
    """Their names, by gdb's numbers."""

    def listed() -> dict[int, str]:
        with debugger.looking_around():
            return {int(row["id"]): row.get("name", "") for row in debugger.gdb.ask("-thread-info")["threads"]}

    return debugger.remembered("host threads", listed)
