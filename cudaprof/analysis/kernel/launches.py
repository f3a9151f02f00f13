"""How often a kernel was launched, and how its durations are spread."""

import math
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import Bin, Figures
from cudaprof.analysis.kernel.variants import Chosen, all_rows
from cudaprof.results import columns as c
from cudaprof.system.progress import Progress

_BINS = 32


def launch_figures(chosen: Chosen, progress: Progress) -> Figures:
    """Returns the figures of `figures.LAUNCHES`. A source with only totals has no median and no percentiles."""
    total_ns = chosen.variant.total_ns
    timed_calls = chosen.variant.calls - pc.sum(chosen.rows[c.UNTIMED.key]).as_py()
    all_kernels_ns = pc.sum(all_rows(chosen.trace, chosen.style, progress)[c.TOTAL.key]).as_py()
    # Many files do not mark the nodes of graphs, so a count of none would be a guess.
    sql = """SELECT quantile_cont(gpu_ns, [0.05, 0.5, 0.95]) AS quantiles,
                    nullif(count(*) FILTER (graph != 0), 0) AS in_graphs FROM launches"""
    (summed,) = chosen.query(sql, progress)
    figures = {
        c.CALLS: chosen.variant.calls,
        f.IN_GRAPHS: summed["in_graphs"],
        c.TOTAL: total_ns,
        c.MIN: pc.min(chosen.rows[c.MIN.key]).as_py(),
        c.MAX: pc.max(chosen.rows[c.MAX.key]).as_py(),
    }
    if total_ns is not None:
        figures[c.MEAN] = total_ns / timed_calls
        figures[f.KERNEL_SHARE] = 100 * total_ns / all_kernels_ns if all_kernels_ns else None
    return figures | dict(zip((f.P5, c.MEDIAN, f.P95), summed["quantiles"] or (), strict=False))


def histogram(chosen: Chosen, figures: Figures, progress: Progress) -> list[Bin]:
    """Counts the launches in bins of equal ratio, since durations may differ by orders of magnitude."""
    if figures.get(c.MEDIAN) is None:
        return []
    shortest_ns = max(figures[c.MIN], 1)
    longest_ns = max(figures[c.MAX], 1)
    if shortest_ns == longest_ns:
        (summed,) = chosen.query("SELECT count(gpu_ns) AS calls FROM launches", progress)
        return [Bin(figures[c.MIN], figures[c.MAX], summed["calls"])]
    step = math.log(longest_ns / shortest_ns) / _BINS
    sql = f"""SELECT least(floor(ln(greatest(gpu_ns, 1) / {shortest_ns}) / {step!r}), {_BINS - 1})::INTEGER AS bin,
                     count(*) AS calls FROM launches WHERE gpu_ns IS NOT NULL GROUP BY bin"""
    calls = {row["bin"]: row["calls"] for row in chosen.query(sql, progress)}
    edges_ns = np.geomspace(shortest_ns, longest_ns, _BINS + 1).tolist()
    return [Bin(*ends, calls.get(index, 0)) for index, ends in enumerate(pairwise(edges_ns))]
