"""The live view of a run on another host, which tells only how many kernels it has recorded."""

import numpy as np

from cudaprof.analysis.live.picture import Curve, Gauge, Phase, Picture
from cudaprof.analysis.live.rolling import BIN_NS, SECOND_NS, Level, bin_starts
from cudaprof.results.units import Unit

# Kernels are written in bursts, so a rate is taken over this many bins.
_RATE_BINS = 4
_EXPLANATION = "How many kernels were recorded in a second, as the mean of two seconds."
_REMARK = "The events stay on the host until the program has ended. Steps, GPU use, memory and kernels follow then."


class KernelRate:
    def __init__(self) -> None:
        self._count = Level()

    def picture(self, elapsed_s: float, kernels: int) -> Picture:
        """Takes the next count, and returns what is then to be shown."""
        now_ns = round(elapsed_s * SECOND_NS)
        self._count.add(np.array([now_ns]), np.array([kernels]))
        end_ns = now_ns - now_ns % BIN_NS
        counts = np.where(bin_starts(end_ns) >= 0, self._count.until(end_ns), np.nan)
        rates = np.full(len(counts), np.nan)
        rates[_RATE_BINS:] = (counts[_RATE_BINS:] - counts[:-_RATE_BINS]) * SECOND_NS / (_RATE_BINS * BIN_NS)
        reading = "" if np.isnan(rates[-1]) else f"{rates[-1]:,.0f}"
        gauge = Gauge("Kernels a second", _EXPLANATION, reading, "", Unit.COUNT, [Curve("Kernels", rates)])
        return Picture(
            Phase.RECORDING if kernels else Phase.WAITING, kernels, [gauge] if kernels else [], None, _REMARK
        )
