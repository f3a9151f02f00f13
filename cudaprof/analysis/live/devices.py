"""How busy and how full each GPU has been."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from cudaprof.analysis.live.picture import Curve, Gauge
from cudaprof.analysis.live.rolling import BIN_COUNT, BIN_NS, Level, Rolling, Values, bin_starts, edges_between
from cudaprof.results.units import Unit, duration, size
from cudaprof.trace.arrays import Mask, Times

# Work that overlaps may be written at different times. So it is summed up in fine bins, none of which counts as more
# than full.
_FINE_BIN_NS = 1_000_000
# A reading is of at least this many of the last bins, and of whole steps unless they are longer than the second.
_READ_BINS = 4
_MOST_READ_BINS = 60
# A kernel is taken to be still running for this many times the longest of late.
_RUNNING_FACTOR = 1.5
_USE_EXPLANATION = (
    "The share of the time in which a recorded kernel, copy or memset ran, over two seconds or a whole step. Work "
    "counts once it has ended, so a kernel that hangs looks like no work."
)
_MEMORY_EXPLANATION = (
    "What all processes use of the GPU's memory, as the driver tells it. The faint curve is the most that PyTorch's "
    "tensors took. It is known only if the view has followed the program from its start."
)


class DeviceHistory:
    """One GPU, whichever processes use it. `tensors` has the bytes of each process's tensors."""

    def __init__(self, number: int, name: str) -> None:
        self.number = number
        self.name = name
        self.used = Level()
        self.total_bytes: int | None = None
        self.tensors: dict[Hashable, Level] = defaultdict(Level)
        self.last_end_ns = 0
        self._busy_ns = Rolling(np.add, 0, _FINE_BIN_NS)
        self._longest_ns = Rolling(np.maximum, 0)

    def add_work(self, starts_ns: Times, ends_ns: Times) -> None:
        if not len(starts_ns):
            return
        self._longest_ns.add(ends_ns.max(keepdims=True), (ends_ns - starts_ns).max(keepdims=True))
        # Which start goes with which end changes nothing that is covered. Each interval is then cut to what it adds.
        starts_ns = np.sort(starts_ns, kind="stable")
        ends_ns = np.sort(ends_ns, kind="stable")
        np.maximum(starts_ns[1:], ends_ns[:-1], out=starts_ns[1:])
        covered_after_ns = np.cumsum(ends_ns - starts_ns)

        edges_ns = edges_between(int(starts_ns[0]), int(ends_ns[-1]), _FINE_BIN_NS)
        last_begun = np.maximum(np.searchsorted(starts_ns, edges_ns, "right") - 1, 0)
        still_to_run_ns = ends_ns[last_begun] - edges_ns.clip(starts_ns[last_begun], ends_ns[last_begun])
        self._busy_ns.add(edges_ns[:-1], np.diff(covered_after_ns[last_begun] - still_to_run_ns))
        self.last_end_ns = max(self.last_end_ns, int(ends_ns[-1]))

    def known_until(self, end_ns: int) -> int:
        """Returns this time, or the end of the last work if a long kernel may have been running since."""
        longest_ns = self._longest_ns.until(end_ns + BIN_NS).max()
        may_be_running = 0 < end_ns - self.last_end_ns <= _RUNNING_FACTOR * longest_ns
        return self.last_end_ns if may_be_running else end_ns

    def busy_percent(self, end_ns: int) -> Values:
        busy_ns = np.minimum(self._busy_ns.until(end_ns), _FINE_BIN_NS)
        return np.asarray(busy_ns.reshape(BIN_COUNT, -1).sum(axis=1) * 100 / BIN_NS)


def use_gauge(devices: Sequence[DeviceHistory], known_from_ns: int, end_ns: int, step_ns: float | None) -> Gauge:
    """Work that ran before `known_from_ns` may not have been read."""
    working = [device for device in devices if device.last_end_ns]
    starts_ns = bin_starts(end_ns)
    bins = _READ_BINS
    if step_ns:  # Or the curve would swing with the parts of each step.
        steps = math.ceil(_READ_BINS * BIN_NS / step_ns)
        bins = min(round(steps * step_ns / BIN_NS), _MOST_READ_BINS)
    curves = []
    for device in working:
        is_known = (starts_ns >= known_from_ns) & (starts_ns + BIN_NS <= device.known_until(end_ns))
        curves.append(_curve(device, _moving_means(device.busy_percent(end_ns), is_known, bins)))
    percents = [percent for curve in curves for percent in curve.values[~np.isnan(curve.values)][-1:]]
    reading = ""
    note = "No work has ended yet."
    if working:
        note = working[0].name
    if percents:
        reading = f"{np.mean(percents):.0f}%"
        quiet_ns = end_ns - max(device.last_end_ns for device in working)
        if quiet_ns >= _READ_BINS * BIN_NS:
            note = f"No recorded work has ended for {duration(quiet_ns)}."
        elif len(working) > 1:
            note = f"Mean of {len(working)} GPUs, from {min(percents):.0f}% to {max(percents):.0f}%"
    return Gauge("GPU use", _USE_EXPLANATION, reading, note, Unit.PERCENT, curves, top=100)


def memory_gauge(devices: Sequence[DeviceHistory], end_ns: int) -> Gauge:
    """The reading is that of the fullest GPU."""
    measured = [device for device in devices if device.total_bytes]
    if not measured:
        note = "The recording has no readings of memory."
        return Gauge("GPU memory", _MEMORY_EXPLANATION, "", note, Unit.BYTES)
    curves = [_curve(device, device.used.until(end_ns)) for device in measured]
    fullest = max(measured, key=lambda device: device.used.value)
    assert fullest.total_bytes
    note = f"All processes, of {size(fullest.total_bytes)}"
    reading = size(fullest.used.value)
    if len(measured) > 1:
        reading += f" on GPU {fullest.number}"
    if fullest.tensors:
        each_process = np.array([level.until(end_ns) for level in fullest.tensors.values()])
        tensors = np.where(np.isnan(each_process).all(axis=0), np.nan, np.nansum(each_process, axis=0))
        curves.append(Curve("Tensors", tensors, fullest.number, is_faint=True))
        if not np.isnan(tensors[-1]):
            note += f"; tensors up to {size(np.nanmax(tensors[-_READ_BINS:]))}"
    return Gauge("GPU memory", _MEMORY_EXPLANATION, reading, note, Unit.BYTES, curves)


def _moving_means(values: Values, is_known: Mask, bins: int) -> Values:
    """Returns for each known bin the mean of the known ones among the last so many."""
    sums, counts = (np.convolve(each, np.ones(bins))[: len(values)] for each in (values * is_known, is_known))
    return np.where(is_known, sums / np.maximum(counts, 1), np.nan)


def _curve(device: DeviceHistory, values: Values) -> Curve:
    return Curve(f"GPU {device.number}", values, device.number)
