"""What a kernel's raw counters come to: throughputs, hit rates, coalescing, and what bounds it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.analysis.counters.columns import Counters
from cudaprof.hardware import metrics as m
from cudaprof.hardware.occupancy import WARP_THREADS
from cudaprof.results import columns as c

Values = NDArray[np.float64]
# Those that mean something when they are averaged over a kernel's time.
AVERAGED = (
    *(c.SM, c.MEMORY, c.ACHIEVED, c.DRAM, c.L1_HITS, c.L2_HITS, c.COALESCING, c.SECTORS, c.CONFLICTS, c.DIVERGENCE),
)
COLUMNS = (c.BOUND, *AVERAGED, c.PIPE, c.FLOPS, c.INTENSITY)
BUSY_PERCENT = 60
# Some GPUs run scalar FP16 on the tensor cores, for up to this many times its share of its own peak.
_TENSOR_CYCLES_OF_HALF = 4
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

    def has_any(self, metrics: Iterable[str]) -> NDArray[np.bool_]:
        return np.asarray(np.any([~np.isnan(self[metric]) for metric in metrics], axis=0))

    def operations(self, pipe: m.Pipe) -> Values:
        done = sum(np.nan_to_num(self[metric]) * count for metric, count in pipe.operations.items())
        return np.where(self.has_any(pipe.operations) & ~np.isnan(self.total(pipe.required)), done, np.nan)

    def peak(self, pipe: m.Pipe) -> Values:
        peak = np.full(self._rows, np.nan)
        for metric, count in pipe.peaks.items():
            peak = np.where(np.isnan(peak), self[metric] * count, peak)
        return peak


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
    """The kind of arithmetic that came closest to its peak, and its rate.

    Both are absent where the kernel's main work may be of a kind that the counters cannot rate.
    """
    rates = np.array([1e9 * _ratio(raw.operations(pipe), raw[m.DURATION]) for pipe in m.PIPES])
    peaks = np.array([raw.peak(pipe) for pipe in m.PIPES])
    shares = np.nan_to_num(_ratio(rates, peaks))
    half_share = shares[m.PIPES.index(m.SCALAR_FP16)].copy()
    shares[shares < [[pipe.least_share] for pipe in m.PIPES]] = 0
    best = shares.argmax(axis=0)
    best_share = shares.max(axis=0)
    best_rate = rates[best, np.arange(len(best))]

    is_outweighed = (np.isnan(peaks) & (rates > best_rate)).any(axis=0)
    is_tensor = np.array([pipe.is_tensor for pipe in m.PIPES])
    saw_tensor_work = (rates[is_tensor] > 0).any(axis=0)
    is_absent = (best_share <= 0) | is_outweighed
    is_absent |= ~saw_tensor_work & _may_hide_tensor_work(raw, best_share, half_share)
    titles = pa.array([pipe.title for pipe in m.PIPES]).take(pa.array(best, mask=is_absent))
    return titles, np.where(is_absent, np.nan, best_rate)


def _may_hide_tensor_work(raw: RawMetrics, best_share: Values, half_share: Values) -> NDArray[np.bool_]:
    """Whether the tensor cores may have outdone the best scalar arithmetic, with operations that were not counted."""
    active_share = raw[m.TENSOR_ACTIVE] / 100
    was_busy = active_share > np.maximum(best_share, _TENSOR_CYCLES_OF_HALF * half_share)
    lacks_kinds = ~raw.has_any(m.FP16_INTO_FP32) | (raw.has_any(m.BLACKWELL_SIGNS) & ~raw.has_any([m.FP4_OPERATIONS]))
    return np.where(np.isnan(active_share), lacks_kinds, was_busy)


def averaged(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Of rows of the kernel table, by their time. Empty if none has counters."""
    rows, found = list(rows), {}
    for key in (column.key for column in AVERAGED):
        if known := [(row[key], row["total_ns"] or 1) for row in rows if row.get(key) is not None]:
            found[key] = sum(value * ns for value, ns in known) / sum(ns for _, ns in known)
    return found and {c.BOUND.key: bound(found.get(c.SM.key), found.get(c.MEMORY.key))} | found
