"""Each kernel's rate of arithmetic against its intensity, and the GPU's limits to both."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.counted_kernels import Row, counted_rows
from cudaprof.analysis.counters import counters
from cudaprof.analysis.kernel_metrics import RawMetrics
from cudaprof.hardware.metrics import DRAM_PEAK, PIPES
from cudaprof.progress import Progress
from cudaprof.trace import columns as c
from cudaprof.trace.names import NameStyle
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class Roofline:
    """`points` are rows of the kernel table. `peaks` has the kinds of arithmetic that they do."""

    points: list[Row]
    without_arithmetic: list[str]
    dram_bytes_per_s: float
    peaks: dict[str, float]

    def roof(self, arithmetic: str, flops_per_byte: float) -> float:
        return min(self.peaks[arithmetic], flops_per_byte * self.dram_bytes_per_s)


def roofline(trace: Trace, style: NameStyle, progress: Progress) -> Roofline | None:
    """The peaks follow the clocks at which each launch was counted, so their medians stand for them."""
    counted, rows = counters(trace, progress), counted_rows(trace, style, progress)

    if DRAM_PEAK not in counted.names or not rows:
        return None
    points, raw = (
        [row for row in rows if row.get(c.FLOPS.key)],
        RawMetrics(counted, counted.of(counted.sets), len(counted.sets)),
    )
    used = {row[c.PIPE.key] for row in points}
    peaks = {pipe.title: float(np.nanmedian(raw.peak(pipe))) for pipe in PIPES if pipe.title in used}
    others = dict.fromkeys(row["name"] for row in rows if not row.get(c.FLOPS.key))
    return Roofline(points, list(others), float(np.nanmedian(raw[DRAM_PEAK])), peaks)
