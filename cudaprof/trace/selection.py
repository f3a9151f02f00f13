"""Which part of a run is kept."""

import math
from dataclasses import dataclass

from cudaprof.errors import CudaprofError

LONGEST_S = 1e9
_NS_IN_SECOND = 1e9


@dataclass(frozen=True)
class Selection:
    """Work is kept if it was launched while every condition held.

    `skip_kernels` and `take_kernels` count only the kernels that meet the other conditions, in each process by itself.
    """

    delay_s: float = 0
    duration_s: float | None = None
    nvtx_range: str | None = None
    profiler_api: bool = False
    skip_kernels: int = 0
    take_kernels: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.delay_s <= LONGEST_S:
            raise CudaprofError(f"The delay must be from 0 to {LONGEST_S:,.0f} seconds, not {self.delay_s:g}.")
        require_seconds("duration", self.duration_s)
        if self.skip_kernels < 0:
            raise CudaprofError(f"The number of kernels to skip must be 0 or more, not {self.skip_kernels}.")
        if self.take_kernels is not None and self.take_kernels < 1:
            raise CudaprofError(f"The number of kernels to take must be 1 or more, not {self.take_kernels}.")

    @property
    def is_everything(self) -> bool:
        limits = (self.delay_s, self.duration_s, self.skip_kernels, self.take_kernels)
        return not (any(limits) or self.nvtx_range or self.profiler_api)

    def span_ns(self, started_ns: int) -> tuple[int | None, int | None]:
        """Returns the clock times between which a program started at `started_ns` is recorded. None is no limit."""
        from_ns = started_ns + round(self.delay_s * _NS_IN_SECOND)
        until_ns = None
        if self.duration_s:
            until_ns = from_ns + round(self.duration_s * _NS_IN_SECOND)
        if not self.delay_s:
            return None, until_ns
        return from_ns, until_ns

    def __str__(self) -> str:
        conditions = []
        if self.delay_s:
            conditions.append(f"after a delay of {self.delay_s:g} s")
        if self.duration_s:
            conditions.append(f"for {self.duration_s:g} s")
        if self.nvtx_range:
            conditions.append(f'inside the NVTX range "{self.nvtx_range}"')
        if self.profiler_api:
            conditions.append("between cudaProfilerStart and cudaProfilerStop")
        if self.skip_kernels:
            conditions.append(f"after the first {self.skip_kernels:,} kernels")
        if self.take_kernels:
            conditions.append(f"for {self.take_kernels:,} kernels")
        return ", ".join(conditions)


def require_seconds(what: str, seconds: float | None) -> None:
    if seconds is not None and not (math.isfinite(seconds) and 0 < seconds <= LONGEST_S):
        raise CudaprofError(f"The {what} must be more than 0 seconds and at most {LONGEST_S:,.0f}, not {seconds:g}.")
