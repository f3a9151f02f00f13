"""A kernel's hardware counters, as its throughputs, its traffic and its place on the roofline."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.counters.columns import counters
from cudaprof.analysis.counters.metrics import RawMetrics, Values, averaged, derived
from cudaprof.analysis.counters.roofline import MOST_INTENSITY, Roofline, roofline
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import Figures
from cudaprof.analysis.kernel.variants import Chosen
from cudaprof.hardware import metrics as m
from cudaprof.results import columns as c
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress

_NS_IN_SECOND = 1e9
# For each level: the metrics of what is read and written, the bytes in each of their counts, and how busy it is.
_METRICS_OF_LEVELS = {
    f.L1: (m.SECTORS, m.SECTOR_BYTES, m.L1_THROUGHPUT),
    f.L2: (m.L2_SECTORS, m.SECTOR_BYTES, m.L2_THROUGHPUT),
    f.DRAM: (m.DRAM_BYTES, 1, m.DRAM_THROUGHPUT),
}


class Counted:
    """Those `rows` of a variant that have counters, with their derived metrics. `raw` has an entry for each."""

    def __init__(self, chosen: Chosen, progress: Progress) -> None:
        self._chosen = chosen
        rows = chosen.rows.slice(0, 0)
        all_counters = counters(chosen.trace, progress)
        means: dict[str, pa.Array] = {}
        if all_counters.columns:
            rows = chosen.rows.filter(pc.greater(pc.list_value_length(chosen.rows["sets"]), 0))
            means = all_counters.means(rows["sets"].combine_chunks())
        self.names = all_counters.names
        self.raw = RawMetrics(all_counters, means, len(rows))
        for column, values in derived(self.raw).items():
            rows = rows.append_column(column.key, values)
        self.rows: list[Record] = rows.to_pylist()
        self._calls = np.array([row[c.CALLS.key] for row in self.rows], float)
        # Rows without a time weigh alike.
        self._times_ns = np.array([row[c.TOTAL.key] or 1 for row in self.rows], float)

    def over_time(self, values: Values) -> float | None:
        """Returns the mean of a rate or a percentage, or None if no row has it."""
        return _mean(values, self._times_ns)

    def figures(self) -> Figures:
        """Returns what the counters tell. The arithmetic is that of the row with the most time that has any."""
        if not self.rows:
            return {}
        means = averaged(self.rows)
        figures = {column: means.get(column.key) for column in f.ALL} | self._traffic()
        with_arithmetic = next((row for row in self.rows if row.get(c.PIPE.key)), {})
        figures |= {column: with_arithmetic.get(column.key) for column in f.ARITHMETIC}
        if total_ns := self._chosen.variant.total_ns:
            figures[f.COUNTED_SHARE] = 100 * sum(row[c.TOTAL.key] or 0 for row in self.rows) / total_ns
        return {column: value for column, value in figures.items() if value is not None}

    def roofline(self, progress: Progress) -> Roofline | None:
        """Returns a roofline with a point for each row, which may be none. Returns None without the counters for it."""
        return roofline(self._chosen.trace, self.rows, progress)

    def _traffic(self) -> dict[c.Column, float | None]:
        traffic = {f.SHARED: self.raw[m.SHARED_BYTES]}
        figures = {f.LOCAL_TRAFFIC: _mean(self.raw[m.LOCAL_BYTES], self._calls)}
        for level, (metrics, unit_bytes, busy_metric) in _METRICS_OF_LEVELS.items():
            assert level.read and level.written and level.busy  # noqa: PT018
            read, written = (unit_bytes * self.raw[metric] for metric in metrics)
            traffic[level] = read + written
            figures[level.read] = _mean(read, self._calls)
            figures[level.written] = _mean(written, self._calls)
            figures[level.busy] = self.over_time(self.raw[busy_metric])

        # A counted launch may run at other clocks than a timed one, so its own duration is preferred.
        timed_ns = np.array([row[c.MEAN.key] for row in self.rows], float)
        durations_ns = np.where(np.isnan(self.raw[m.DURATION]), timed_ns, self.raw[m.DURATION])
        for level, moved_bytes in traffic.items():
            figures[level.traffic] = _mean(moved_bytes, self._calls)
            rates = _NS_IN_SECOND * moved_bytes / np.where(durations_ns > 0, durations_ns, np.nan)
            if level is f.DRAM:  # The kernel table shows the GPU's own figure.
                rates = np.where(np.isnan(self.raw[m.DRAM_RATE]), rates, self.raw[m.DRAM_RATE])
            figures[level.rate] = self.over_time(rates)
        return figures


def percent_of_roof(model: Roofline | None) -> float | None:
    """Returns how close the point with the most time comes to the roof above it."""
    if not model or not model.points:
        return None
    row = model.points[0]
    roof_flops_per_s = model.roof(row[c.PIPE.key], row.get(c.INTENSITY.key) or MOST_INTENSITY)
    return float(100 * row[c.FLOPS.key] / roof_flops_per_s)


def _mean(values: Values, weights: Values) -> float | None:
    is_known = ~np.isnan(values)
    if not weights[is_known].sum():
        return None
    return float(np.average(values[is_known], weights=weights[is_known]))
