"""The kernels with the most time in the last seconds."""

from collections import Counter, defaultdict

import numpy as np

from cudaprof.analysis.live.kernels import Kernels
from cudaprof.analysis.live.picture import Leader
from cudaprof.analysis.live.rolling import BIN_NS, SECOND_NS
from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.trace.names import demangle

RECENT_S = 10
MOST_LEADERS = 10
_RECENT_BINS = RECENT_S * SECOND_NS // BIN_NS
# The bins that are summed up end before the latest kernel, so a few more are kept.
_KEPT_BINS = _RECENT_BINS + 4


class Leaders:
    """Sums kernels up by their symbols, for each bin of time in which they ended."""

    def __init__(self) -> None:
        self._calls: dict[int, Counter[str]] = defaultdict(Counter)
        self._times_ns: dict[int, Counter[str]] = defaultdict(Counter)
        # Only those of the last result, since demangling is slow and a program may make ever new kernels.
        self._names: dict[str, str] = {}

    def add(self, kernels: Kernels) -> None:
        if not len(kernels):
            return
        last_bin = int(kernels.ends_ns.max()) // BIN_NS
        first_bin = max(int(kernels.ends_ns.min()) // BIN_NS, last_bin - _KEPT_BINS)
        durations_ns = kernels.ends_ns - kernels.starts_ns
        for number in range(first_bin, last_bin + 1):
            is_inside = (kernels.ends_ns >= number * BIN_NS) & (kernels.ends_ns < (number + 1) * BIN_NS)
            shapes = kernels.shapes[is_inside]
            calls = np.bincount(shapes)
            times_ns = np.bincount(shapes, durations_ns[is_inside])
            for shape in np.flatnonzero(calls).tolist():
                self._calls[number][kernels.symbols[shape]] += int(calls[shape])
                self._times_ns[number][kernels.symbols[shape]] += int(times_ns[shape])
        for number in [number for number in self._calls if number < last_bin - _KEPT_BINS]:
            del self._calls[number], self._times_ns[number]

    def until(self, end_ns: int, style: NameStyle) -> list[Leader]:
        """Returns the leaders among the kernels that ended in the `RECENT_S` before this edge of a bin."""
        recent = [number for number in self._calls if 0 < end_ns // BIN_NS - number <= _RECENT_BINS]
        symbols = {symbol for number in recent for symbol in self._calls[number]}
        self._names = {symbol: self._names.get(symbol) or _full_name(symbol) for symbol in symbols}
        shown = styled(self._names.values(), style)
        calls: Counter[str] = Counter()
        times_ns: Counter[str] = Counter()
        for number in recent:
            for symbol, count in self._calls[number].items():
                name = shown[self._names[symbol]]
                calls[name] += count
                times_ns[name] += self._times_ns[number][symbol]
        whole_ns = max(times_ns.total(), 1)
        return [Leader(name, calls[name], ns, 100 * ns / whole_ns) for name, ns in times_ns.most_common(MOST_LEADERS)]


def _full_name(symbol: str) -> str:
    return (demangle(symbol) if symbol.startswith("_Z") else None) or symbol
