"""Where a stopped program stands: the thread in focus, its stack, and its warp's lanes."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from cudaprof.debugger.mi import Fields
from cudaprof.debugger.radix import Coordinates, Radix

LANES = 32


def coordinates(text: str) -> Coordinates:
    """Parses coordinates as cuda-gdb writes them, such as `(37,0,0)`."""
    return tuple(map(int, text.strip("()").split(",")))


def set_bits(mask: str) -> list[int]:
    """Returns the lanes, warps or multiprocessors in one of cuda-gdb's hexadecimal masks, the lowest first."""
    bits = int(mask, 16)
    return [number for number in range(bits.bit_length()) if (bits >> number) & 1]


def table_rows(answer: Fields) -> list[Fields]:
    """Returns the rows in the answer to a `-cuda-info-` command, which holds at most one table."""
    table: Fields = next(iter(answer.values()), {})
    return list(table.get("body", ()))


@dataclass(frozen=True)
class SmKey:
    """Names a multiprocessor."""

    device: int
    sm: int


@dataclass(frozen=True)
class WarpKey:
    """Names a warp by its slot on a multiprocessor."""

    device: int
    sm: int
    warp: int

    @property
    def sm_key(self) -> SmKey:
        return SmKey(self.device, self.sm)

    def lane_words(self, lane: int) -> str:
        """Names one of this warp's lanes in cuda-gdb's syntax."""
        return f"device {self.device} sm {self.sm} warp {self.warp} lane {lane}"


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
    def from_record(cls, record: Fields) -> "Focus | None":
        """Returns the GPU's thread that a record of cuda-gdb names, if it names one."""
        fields = record.get("CudaFocus")
        if not fields:
            return None
        return cls(
            device=int(fields["device"]),
            sm=int(fields["sm"]),
            warp=int(fields["warp"]),
            lane=int(fields["lane"]),
            kernel=int(fields["kernel"]),
            block=coordinates(fields["blockIdx"]),
            thread=coordinates(fields["threadIdx"]),
        )

    @property
    def warp_key(self) -> WarpKey:
        return WarpKey(self.device, self.sm, self.warp)

    def text(self, radix: Radix) -> str:
        return f"block {radix.show(self.block)} thread {radix.show(self.thread)}"


@dataclass(frozen=True)
class Frame:
    """A call on the stack. Without debug information it has no file, and its line is 0."""

    function: str
    address: int
    file: str = ""
    line: int = 0

    @classmethod
    def from_record(cls, record: Fields) -> "Frame":
        return cls(
            function=record.get("func", "??"),
            address=int(record.get("addr", "0"), 16),
            file=record.get("fullname") or record.get("file", ""),
            line=int(record.get("line", 0)),
        )

    @property
    def file_and_line(self) -> str:
        """The place without its folder, such as `lanes.cu:6`."""
        return f"{Path(self.file).name}:{self.line}"


class LaneState(StrEnum):
    """A divergent lane waits elsewhere in the code. An inactive one has ended, or has no thread."""

    ACTIVE = "active"
    DIVERGENT = "divergent"
    INACTIVE = "inactive"


@dataclass(frozen=True)
class Lane:
    """One of a warp's lanes. An inactive one has no thread and no address."""

    state: LaneState = LaneState.INACTIVE
    thread: Coordinates | None = None
    address: int | None = None
    exception: str = ""

    @classmethod
    def from_row(cls, row: Fields) -> "Lane":
        if row["state"] not in (LaneState.ACTIVE, LaneState.DIVERGENT):
            return cls()
        return cls(
            state=LaneState(row["state"]),
            thread=coordinates(row["threadIdx"]),
            address=int(row["physical_pc"], 16),
            exception=row.get("exception", "").removeprefix("None"),  # cuda-gdb's word for no exception.
        )


@dataclass(frozen=True)
class Position:
    """What is in focus at one stop of the program. If `focus` is None, `host_thread` is in focus.

    `frames` has the innermost first, and `level` is the index of the chosen frame.
    `lanes` are all 32 of the warp in focus, and none on the host. `stop_number` counts the program's stops from 1.
    """

    stop_number: int
    focus: Focus | None
    host_thread: int
    frames: tuple[Frame, ...]
    level: int = 0
    lanes: tuple[Lane, ...] = ()

    @property
    def frame(self) -> Frame:
        """The chosen frame."""
        return self.frames[self.level]

    @property
    def warp_key(self) -> WarpKey | None:
        """The warp in focus, or None on the host."""
        return self.focus.warp_key if self.focus else None
