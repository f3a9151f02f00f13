"""Works out metrics that Nsight Compute's sets lack, from others that they have."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cudaprof.hardware import metrics as m

Values = NDArray[np.float64]

_NS_IN_SECOND = 1e9
_CLOCK = "__cycles_elapsed.avg.per_second"
_INSTRUCTION = r"smsp(?P<name>__sass_thread_inst_executed_op_\w+\.sum)"


def stand_in(metric: str, stated: Callable[[str], Values]) -> Values | None:
    """Returns the metric's values, given those that are `stated` for any other. Returns None if no rule gives it."""
    if metric == m.L1_THROUGHPUT:
        # This is a share of the cycles in which L1 was active, and so a little higher.
        return stated("l1tex__throughput.avg.pct_of_peak_sustained_active")
    if metric == m.DURATION:
        return _NS_IN_SECOND * _seconds(stated)
    if metric == m.DRAM_PEAK:
        return stated("dram__bytes.sum.peak_sustained") * stated(f"dram{_CLOCK}")
    if metric == m.MOVED_SECTORS:
        return stated("memory_l2_theoretical_sectors_global")
    if metric == m.USED_BYTES:
        # These are whole sectors, so a warp that reads a single address counts as coalesced.
        return m.SECTOR_BYTES * stated("memory_l2_theoretical_sectors_global_ideal")
    if re.fullmatch(_INSTRUCTION, metric):
        return stated(f"{metric}.per_cycle_elapsed") * stated(f"smsp{_CLOCK}") * _seconds(stated)
    if peak := re.fullmatch(_INSTRUCTION + re.escape(m.PEAK_RATE), metric):
        return stated(f"sm{peak['name']}.peak_sustained") * stated(f"sm{_CLOCK}")
    return None


def _seconds(stated: Callable[[str], Values]) -> Values:
    """Returns a launch's duration by its cycles. The file's own is stored as the kernel's time, and not as a metric."""
    clock_hz = stated(f"gpc{_CLOCK}")
    return stated("gpc__cycles_elapsed.max") / np.where(clock_hz > 0, clock_hz, np.nan)
