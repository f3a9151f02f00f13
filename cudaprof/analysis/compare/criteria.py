"""How two sessions are to be compared. Free of heavy imports, since the command line is built from it."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

from cudaprof.errors import CudaprofError
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.filter import Filter

TOLERANCE_PERCENT = 2.0
# By default, two commands that are recorded in turns each run at most this many times.
MOST_TURNS = 20


class Metric(StrEnum):
    ELAPSED = "elapsed"
    KERNELS = "kernels"
    STEP = "step"


class Grouping(StrEnum):
    KERNELS = "kernels"
    FAMILIES = "families"
    RANGES = "ranges"
    LINES = "lines"


@dataclass(frozen=True)
class Criteria:
    """The options of a comparison.

    `tolerance` is in percent. `step_range` names the NVTX range of a step. With None, the steps are detected.
    """

    metric: Metric = Metric.ELAPSED
    tolerance: float = TOLERANCE_PERCENT
    style: NameStyle = NameStyle.FULL
    filter: Filter = field(default_factory=Filter)
    step_range: str | None = None

    def __post_init__(self) -> None:
        if not 0 < self.tolerance < 100:
            raise CudaprofError(f"The tolerance must be above 0% and below 100%, not {self.tolerance:g}%.")


def parse_percent(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value < 0:
        raise CudaprofError(f'"{text}" is no percentage. Write it as 3% or 2.5.')
    return value
