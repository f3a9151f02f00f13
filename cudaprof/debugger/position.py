"""Where a stopped program stands: the thread in focus, its stack, and its warp's lanes."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from cudaprof.debugger.mi import Fields
from cudaprof.debugger.radix import Coordinates, Radix

LANES = 32
WarpKey = tuple[int, int, int]


def coordinates(text: str) -> Coordinates:
    return tuple(map(int, text.strip("()").split(",")))


def rows_of(answer: Fields) -> list[Fields]:
    """Of one of cuda-gdb's tables."""
    table: Any = next(iter(answer.values()), {})
    return list(table.get("body", ()))


@dataclass(frozen=True)
class Focus:
    """A thread on the GPU."""

    device: int
    sm: int
    warp: int
    lane: int
    kernel: int
    block: Coordinates
    thread: Coordinates

    @classmethod
    def of(cls, record: Fields) -> "Focus | None":
        if not (fields := record.get("CudaFocus")):
            return None
        device, sm, warp, lane, kernel = (int(fields[key]) for key in ("device", "sm", "warp", "lane", "kernel"))
        return cls(device, sm, warp, lane, kernel, coordinates(fields["blockIdx"]), coordinates(fields["threadIdx"]))

    @property
    def warp_key(self) -> WarpKey:
        return self.device, self.sm, self.warp

    def text(self, radix: Radix) -> str:
        return f"block {radix.show(self.block)} thread {radix.show(self.thread)}"


@dataclass(frozen=True)
class Frame:
    function: str
    address: int
    file: str = ""
    line: int = 0

    @classmethod
    def of(cls, fields: Fields) -> "Frame":
        file = fields.get("fullname") or fields.get("file", "")
        return cls(fields.get("func", "??"), int(fields.get("addr", "0"), 16), file, int(fields.get("line", 0)))


class LaneState(StrEnum):
    """A divergent lane waits elsewhere in the code. An inactive one has ended, or has no thread."""

    ACTIVE = "active"
    DIVERGENT = "divergent"
    INACTIVE = "inactive"


@dataclass(frozen=True)
class Lane:
    state: LaneState = LaneState.INACTIVE
    thread: Coordinates | None = None
    address: int | None = None
    exception: str = ""

    @classmethod
    def of(cls, row: Fields) -> "Lane":
        if row["state"] not in (LaneState.ACTIVE, LaneState.DIVERGENT):
            return cls()
        exception = row.get("exception", "").removeprefix("None")
        return cls(LaneState(row["state"]), coordinates(row["threadIdx"]), int(row["physical_pc"], 16), exception)


@dataclass(frozen=True)
class Position:
    """`stop` counts the stops. Without `focus` it is on a thread of the host. `level` is the chosen frame's."""

    stop: int
    focus: Focus | None
    host_thread: int
    frames: tuple[Frame, ...]
    level: int = 0
    lanes: tuple[Lane, ...] = ()

    @property
    def frame(self) -> Frame:
        return self.frames[self.level]
