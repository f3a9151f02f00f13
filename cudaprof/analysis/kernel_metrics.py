"""What a kernel's raw counters come to: throughputs, hit rates, coalescing, and what bounds it."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.counters import Counters
from cudaprof.hardware import metrics as m
from cudaprof.hardware.occupancy import WARP_THREADS
from cudaprof.trace import columns as c

Values = NDArray[np.float64]
# Those that mean something when they are averaged over a kernel's time.
AVERAGED = (
    *(c.SM, c.MEMORY, c.ACHIEVED, c.DRAM, c.L1_HITS, c.L2_HITS, c.COALESCING, c.SECTORS, c.CONFLICTS, c.DIVERGENCE),
)
COLUMNS = (c.BOUND, *AVERAGED, c.PIPE, c.FLOPS, c.INTENSITY)
BUSY_PERCENT = 60
# Nsight Compute's details page has labels in place of names.
_LABELS = {
    m.SM_THROUGHPUT: "Compute (SM) Throughput [%]",
    m.MEMORY_THROUGHPUT: "Memory Throughput [%]",
    m.OCCUPANCY: "Achieved Occupancy [%]",
    m.DRAM_RATE: "Memory Throughput [byte/s]",
    m.L1_HITS: "L1/TEX Hit Rate [%]",
    m.L2_HITS: "L2 Hit Rate [%]",
    m.ACTIVE_THREADS: "Avg. Active Threads Per Warp",
}


def bound(sm_percent: float | None, memory_percent: float | None) -> str | None:
    if sm_percent is None or memory_percent is None:
        return None
    if max(sm_percent, memory_percent) < BUSY_PERCENT:
        return "latency"
    return "memory" if memory_percent >= sm_percent else "compute"


class RawMetrics:
    """Each metric's mean in each row, with NaN where there is none."""

    def __init__(self, counted: Counters, means: Mapping[str, pa.Array], rows: int) -> None:
        self._means, self._rows = means, rows
        self._keys = dict(zip(counted.names, (column.key for column in counted.columns), strict=True))

    def __getitem__(self, metric: str) -> Values:
        found = self._means.get(self._keys.get(metric) or _LABELS.get(metric, ""))
        return np.full(self._rows, np.nan) if found is None else np.asarray(found.fill_null(np.nan))

    def total(self, metrics: Iterable[str]) -> Values:
        return np.asarray(sum(self[metric] for metric in metrics))

    def peak(self, pipe: m.Pipe) -> Values:
        peaks = (self[metric] * each for metric, each in pipe.peaks.items())
        return reduce(lambda first, other: np.where(np.isnan(first), other, first), peaks)


def _ratio(top: Values, bottom: Values) -> Values:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def derived(raw: RawMetrics) -> dict[c.Column, pa.Array]:
    """Only the columns that have a value somewhere."""
    pipe, flops_per_s = _arithmetic(raw)
    # Bulk copies by the tensor memory accelerator are no requests, and their bytes are not counted.
    moved = np.where(raw.total(m.REQUESTS) == 0, np.nan, m.SECTOR_BYTES * raw[m.MOVED_SECTORS])
    numbers = {
        c.SM: raw[m.SM_THROUGHPUT],
        c.MEMORY: raw[m.MEMORY_THROUGHPUT],
        c.ACHIEVED: raw[m.OCCUPANCY],
        c.DRAM: raw[m.DRAM_RATE],
        c.L1_HITS: raw[m.L1_HITS].clip(0, 100),
        c.L2_HITS: raw[m.L2_HITS].clip(0, 100),  # Hits and accesses are counted in different replays.
        c.COALESCING: (100 * _ratio(raw[m.USED_BYTES], moved)).clip(0, 100),
        c.SECTORS: _ratio(raw.total(m.SECTORS), raw.total(m.REQUESTS)),
        c.CONFLICTS: (100 * _ratio(raw[m.BANK_CONFLICTS], raw[m.SHARED_WAVEFRONTS])).clip(0, 100),
        c.DIVERGENCE: (100 - 100 * raw[m.ACTIVE_THREADS] / WARP_THREADS).clip(0, 100),
        c.FLOPS: flops_per_s,
        c.INTENSITY: _ratio(flops_per_s, raw[m.DRAM_RATE]),
    }
    arrays = {column: pa.array(values, mask=np.isnan(values)) for column, values in numbers.items()}
    arrays[c.BOUND] = pa.array(map(bound, arrays[c.SM].to_pylist(), arrays[c.MEMORY].to_pylist()), pa.string())
    arrays[c.PIPE] = pipe
    return {column: arrays[column] for column in COLUMNS if arrays[column].null_count < len(pipe)}


def _arithmetic(raw: RawMetrics) -> tuple[pa.Array, Values]:
    done = [sum(np.nan_to_num(raw[metric]) * each for metric, each in pipe.operations.items()) for pipe in m.PIPES]
    rates = np.array([1e9 * _ratio(np.asarray(operations), raw[m.DURATION]) for operations in done])
    shares = np.nan_to_num(_ratio(rates, np.array([raw.peak(pipe) for pipe in m.PIPES])))
    shares[shares < [[pipe.least_share] for pipe in m.PIPES]] = 0
    best, has_none = shares.argmax(axis=0), shares.max(axis=0) <= 0
    titles = pa.array([pipe.title for pipe in m.PIPES]).take(pa.array(best, mask=has_none))
    return titles, np.where(has_none, np.nan, rates[best, np.arange(len(best))])


def averaged(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Of rows of the kernel table, by their time. Empty if none has counters."""
    rows, found = list(rows), {}
    for key in (column.key for column in AVERAGED):
        if known := [(row[key], row["total_ns"] or 1) for row in rows if row.get(key) is not None]:
            found[key] = sum(value * ns for value, ns in known) / sum(ns for _, ns in known)
    return found and {c.BOUND.key: bound(found.get(c.SM.key), found.get(c.MEMORY.key))} | found
