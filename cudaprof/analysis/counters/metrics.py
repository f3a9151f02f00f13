"""What a kernel's raw counters come to: throughputs, hit rates, coalescing, and what bounds it.

A *pipe* is a kind of arithmetic, such as FP32 or BF16 on the tensor cores. Its *share* is its rate against its peak.
Arrays have an entry for each row of a table, unless a comment says otherwise.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.counters.columns import Counters, nan_to_null
from cudaprof.analysis.counters.stand_ins import stand_in
from cudaprof.hardware import metrics as m
from cudaprof.hardware.occupancy import WARP_THREADS
from cudaprof.results import columns as c

Values = NDArray[np.float64]
# The metrics that mean something when they are averaged over a kernel's time.
AVERAGED = (
    c.SM,
    c.MEMORY,
    c.ACHIEVED,
    c.DRAM,
    c.L1_HITS,
    c.L2_HITS,
    c.COALESCING,
    c.SECTORS,
    c.CONFLICTS,
    c.DIVERGENCE,
)
COLUMNS = (c.BOUND, *AVERAGED, c.PIPE, c.FLOPS, c.INTENSITY)
# A kernel that keeps neither the memory nor the multiprocessors this busy is bound by latency.
BUSY_PERCENT = 60
_NS_IN_SECOND = 1e9
# Some GPUs run scalar FP16 on the tensor cores, whose share is then at most this many times FP16's share.
_TENSOR_SHARE_PER_FP16_SHARE = 4
# Nsight Compute's details page has labels in place of names.
_LABELS = {
    m.SM_THROUGHPUT: "Compute (SM) Throughput [%]",
    m.MEMORY_THROUGHPUT: "Memory Throughput [%]",
    m.OCCUPANCY: "Achieved Occupancy [%]",
    m.DRAM_RATE: "Memory Throughput [byte/s]",
    m.L1_HITS: "L1/TEX Hit Rate [%]",
    m.L2_HITS: "L2 Hit Rate [%]",
    m.ACTIVE_THREADS: "Avg. Active Threads Per Warp",
    m.L1_THROUGHPUT: "L1/TEX Cache Throughput [%]",
    m.L2_THROUGHPUT: "L2 Cache Throughput [%]",
    m.DRAM_THROUGHPUT: "DRAM Throughput [%]",
}


def bound(sm_percent: float | None, memory_percent: float | None) -> str | None:
    """Returns what limits a kernel with these throughputs, or None if either throughput is unknown."""
    if sm_percent is None or memory_percent is None:
        return None
    if max(sm_percent, memory_percent) < BUSY_PERCENT:
        return "latency"
    return "memory" if memory_percent >= sm_percent else "compute"


class RawMetrics:
    """Each metric's mean in each row, with NaN where there is none."""

    def __init__(self, counted: Counters, means: Mapping[str, pa.Array], rows: int) -> None:
        """`means` holds an array of `rows` values for each counter, by the key of its column."""
        self._means = means
        self._rows = rows
        self._keys = {name: column.key for name, column in zip(counted.names, counted.columns, strict=True)}

    def __getitem__(self, metric: str) -> Values:
        stated = self._stated(metric)
        worked_out = None if metric in self._keys else stand_in(metric, self._stated)
        return stated if worked_out is None else np.where(np.isnan(stated), worked_out, stated)

    def _stated(self, metric: str) -> Values:
        key = self._keys.get(metric) or _LABELS.get(metric)
        if key is None or key not in self._means:
            return np.full(self._rows, np.nan)
        return np.asarray(self._means[key].fill_null(np.nan))

    def total(self, metrics: Iterable[str]) -> Values:
        """Returns the sum of the metrics, which is NaN where any is lacking."""
        return np.asarray(sum(self[metric] for metric in metrics))

    def has_any(self, metrics: Iterable[str]) -> NDArray[np.bool_]:
        return np.asarray(np.any([~np.isnan(self[metric]) for metric in metrics], axis=0))

    def operations(self, pipe: m.Pipe) -> Values:
        """Returns the floating-point operations that the pipe did, or NaN where its required metrics are lacking."""
        operations = sum(np.nan_to_num(self[metric]) * count for metric, count in pipe.operations.items())
        is_known = self.has_any(pipe.operations) & ~np.isnan(self.total(pipe.required))
        return np.where(is_known, operations, np.nan)

    def peak(self, pipe: m.Pipe) -> Values:
        """Returns the pipe's highest possible rate, by the first of its peak metrics that each row has."""
        peak = np.full(self._rows, np.nan)
        for metric, count in pipe.peaks.items():
            peak = np.where(np.isnan(peak), self[metric] * count, peak)
        return peak


def _ratio(top: Values, bottom: Values) -> Values:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def derived(raw: RawMetrics) -> dict[c.Column, pa.Array]:
    """Works out the metrics' columns. Those that have no value in any row are left out."""
    pipe_names, flops_per_s = _arithmetic(raw)
    # Bulk copies by the tensor memory accelerator do not count as requests, and their bytes are not counted.
    moved_bytes = np.where(raw.total(m.REQUESTS) == 0, np.nan, m.SECTOR_BYTES * raw[m.MOVED_SECTORS])
    numbers = {
        c.SM: raw[m.SM_THROUGHPUT],
        c.MEMORY: raw[m.MEMORY_THROUGHPUT],
        c.ACHIEVED: raw[m.OCCUPANCY],
        c.DRAM: raw[m.DRAM_RATE],
        c.L1_HITS: raw[m.L1_HITS].clip(0, 100),
        c.L2_HITS: raw[m.L2_HITS].clip(0, 100),  # Hits and accesses are counted in different replays.
        c.COALESCING: (100 * _ratio(raw[m.USED_BYTES], moved_bytes)).clip(0, 100),
        c.SECTORS: _ratio(raw.total(m.SECTORS), raw.total(m.REQUESTS)),
        c.CONFLICTS: (100 * _ratio(raw[m.BANK_CONFLICTS], raw[m.SHARED_WAVEFRONTS])).clip(0, 100),
        c.DIVERGENCE: (100 - 100 * raw[m.ACTIVE_THREADS] / WARP_THREADS).clip(0, 100),
        c.FLOPS: flops_per_s,
        c.INTENSITY: _ratio(flops_per_s, raw[m.DRAM_RATE]),
    }
    arrays = {column: nan_to_null(values) for column, values in numbers.items()}
    arrays[c.BOUND] = pa.array(map(bound, arrays[c.SM].to_pylist(), arrays[c.MEMORY].to_pylist()), pa.string())
    arrays[c.PIPE] = pipe_names
    return {column: arrays[column] for column in COLUMNS if arrays[column].null_count < len(pipe_names)}


def _arithmetic(raw: RawMetrics) -> tuple[pa.Array, Values]:
    """Returns the kind of arithmetic that came closest to its peak, and its rate.

    Both are absent where the kernel's main work may be of a kind that the counters cannot rate.
    """
    # These are indexed by pipe and then by row.
    rates = np.array([_NS_IN_SECOND * _ratio(raw.operations(pipe), raw[m.DURATION]) for pipe in m.PIPES])
    peaks = np.array([raw.peak(pipe) for pipe in m.PIPES])
    shares = np.nan_to_num(_ratio(rates, peaks))
    fp16_share = shares[m.PIPES.index(m.SCALAR_FP16)].copy()
    for pipe, pipe_shares in zip(m.PIPES, shares, strict=True):
        pipe_shares[pipe_shares < pipe.least_share] = 0
    # For each row, the index of the pipe with the highest share.
    best = shares.argmax(axis=0)
    best_share = shares.max(axis=0)
    best_rate = rates[best, np.arange(len(best))]

    # A pipe whose peak is unknown has no share, and yet its rate may exceed the best pipe's.
    is_outweighed = (np.isnan(peaks) & (rates > best_rate)).any(axis=0)
    is_tensor = np.array([pipe.is_tensor for pipe in m.PIPES])
    saw_tensor_work = (rates[is_tensor] > 0).any(axis=0)
    is_absent = (best_share <= 0) | is_outweighed
    is_absent |= ~saw_tensor_work & _may_hide_tensor_work(raw, best_share, fp16_share)
    names = pa.array([pipe.name for pipe in m.PIPES]).take(pa.array(best, mask=is_absent))
    return names, np.where(is_absent, np.nan, best_rate)


def _may_hide_tensor_work(raw: RawMetrics, best_share: Values, fp16_share: Values) -> NDArray[np.bool_]:
    """Tells where the tensor cores may have outdone the best scalar arithmetic, with uncounted operations."""
    active_share = raw[m.TENSOR_ACTIVE] / 100
    was_busy = active_share > np.maximum(best_share, _TENSOR_SHARE_PER_FP16_SHARE * fp16_share)
    lacks_fp4 = raw.has_any(m.BLACKWELL_SIGNS) & ~raw.has_any([m.FP4_OPERATIONS])
    lacks_kinds = ~raw.has_any(m.FP16_INTO_FP32) | lacks_fp4
    # Where the tensor cores' activity is unknown, any kind of tensor work without a counter may be hidden.
    return np.where(np.isnan(active_share), lacks_kinds, was_busy)


def averaged(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Averages the metrics of rows of the kernel table, weighted by their time. Returns {} if no row has any."""
    rows = list(rows)
    means = {}
    for column in AVERAGED:
        measured = [row for row in rows if row.get(column.key) is not None]
        if measured:
            weights = [row["total_ns"] or 1 for row in measured]  # Rows without a time weigh alike.
            weighted = [row[column.key] * weight for row, weight in zip(measured, weights, strict=True)]
            means[column.key] = sum(weighted) / sum(weights)
    if not means:
        return {}
    return {c.BOUND.key: bound(means.get(c.SM.key), means.get(c.MEMORY.key)), **means}
