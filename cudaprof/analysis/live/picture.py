"""What the live view shows at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from cudaprof.analysis.live.rolling import Values
from cudaprof.results.units import Unit


class Phase(Enum):
    """What the recorded processes are doing."""

    # None has used CUDA yet.
    WAITING = auto()
    RECORDING = auto()
    # They run, and their collectors are asleep.
    STANDING_BY = auto()
    ENDED = auto()


@dataclass(frozen=True, eq=False)
class Curve:
    """A value for each bin of the history, the latest last. It is NaN where nothing is known.

    `place` numbers the device that it is of. A *faint* curve accompanies the other one with that place.
    """

    label: str
    values: Values
    place: int = 0
    is_faint: bool = False


@dataclass(frozen=True)
class Gauge:
    """One quantity: its present `reading`, a `note` on that, and its history. `top` is the most that it can be."""

    title: str
    explanation: str
    reading: str
    note: str
    unit: Unit
    curves: Sequence[Curve] = ()
    top: float | None = None


@dataclass(frozen=True)
class Leader:
    """A kernel's part in the last seconds. `share_percent` is of all kernels' time."""

    name: str
    calls: int
    total_ns: int
    share_percent: float


@dataclass(frozen=True)
class Picture:
    """`kernels` counts all that were recorded. `leaders` are None if they cannot be known, as `remark` then says."""

    phase: Phase
    kernels: int = 0
    gauges: Sequence[Gauge] = ()
    leaders: Sequence[Leader] | None = None
    remark: str = ""
