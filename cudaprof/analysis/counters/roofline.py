"""Each kernel's rate of arithmetic against its intensity (operations per byte), and the GPU's limits to both."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.counters.metrics import RawMetrics
from cudaprof.hardware.metrics import DRAM_PEAK, DRAM_RATE, PIPES
from cudaprof.results import columns as c
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

# A kernel whose data stays in the caches has an infinite intensity, and is drawn at this intensity instead.
MOST_INTENSITY = 1e5


@dataclass(frozen=True)
class Roofline:
    """All that a roofline plot shows."""

    # The rows of the kernel table that have a rate and an intensity.
    points: list[Record]
    # The names of the counted kernels that lack either.
    without_arithmetic: list[str]
    dram_bytes_per_s: float
    # The peak rate of each kind of arithmetic (*pipe*) that the points use, by its name.
    peaks: dict[str, float]

    def roof(self, arithmetic: str, flops_per_byte: float) -> float:
        """Returns the highest rate that this kind of arithmetic can reach at this intensity."""
        return min(self.peaks[arithmetic], flops_per_byte * self.dram_bytes_per_s)


def roofline(trace: Trace, rows: list[Record], progress: Progress) -> Roofline | None:
    """Returns the roofline of these rows of the kernel table, or None if the trace lacks the counters for it.

    A peak varies with the GPU's clock rate from launch to launch, so the median over the launches is taken.
    """
    raw = _of_each_launch(trace, progress)
    if not rows or not raw.has_any([DRAM_PEAK]).any():
        return None
    points = [row for row in rows if _is_plottable(row)]
    unplottable_names = dict.fromkeys(row["name"] for row in rows if not _is_plottable(row))
    used_names = {row[c.PIPE.key] for row in points}
    peaks = {pipe.name: float(np.nanmedian(raw.peak(pipe))) for pipe in PIPES if pipe.name in used_names}
    return Roofline(points, list(unplottable_names), float(np.nanmedian(raw[DRAM_PEAK])), peaks)


def _of_each_launch(trace: Trace, progress: Progress) -> RawMetrics:
    counted = counters(trace, progress)
    return RawMetrics(counted, counted.of(counted.sets), len(counted.sets))


def _is_plottable(row: Record) -> bool:
    """Tells whether a row has a rate and an intensity. With no DRAM traffic at all, its intensity is infinite."""
    return bool(row.get(c.FLOPS.key)) and row.get(c.DRAM.key) is not None


def why_no_roofline(trace: Trace, progress: Progress) -> str:
    """Tells the user why `roofline` gave None for a trace that has counters."""
    names = counters(trace, progress).names
    if _of_each_launch(trace, progress).has_any([DRAM_PEAK]).any():
        return "None of these kernels has counters."
    if DRAM_RATE not in names and any(metric in names for pipe in PIPES for metric in pipe.peaks):
        return "A roofline needs the bytes of DRAM traffic, which this GPU does not count."
    return "A roofline needs the counters of arithmetic. Record with the set `full`."
