"""Single calls, arranged for the height, width and duration plots."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.calls.peaks import Peaks
from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.labels import labels
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.lanes import EventKind, Lane, split_work, stream_titles
from cudaprof.analysis.timeline.rows import stack
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Indices, Integers, Times, gather, pieces
from cudaprof.trace.names import NameStyle
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

MOST_GPU_ROWS = 8
MOST_CPU_ROWS = 3
MOST_BINS = 60
# Durations that differ by more than this factor are binned by their logarithm.
WIDE_SPREAD = 20
_SPLITS = {"none": (), "device": ("device",), "stream": ("device", "process", "pid", "stream")}


@remembered
def call_peaks(trace: Trace, key: str, progress: Progress) -> Peaks:
    return Peaks(load_work(trace, progress).timed(key))


def longest_call(trace: Trace, key: str, progress: Progress) -> int:
    return int(trace.query(f"SELECT coalesce(max({key}), 0) FROM work", progress)[0][0].as_py())


def width_lanes(trace: Trace, in_order: bool, split: str, with_cpu: bool, progress: Progress) -> list[list[Lane]]:
    """For each part of the split, its lane of GPU times and perhaps one of CPU times, whose bars start together."""
    work = load_work(trace, progress)
    gpu, cpu_ns = work.events, work.timed("cpu_ns")
    if in_order:
        starts = np.zeros(len(gpu), np.int64)
        for part in pieces(len(gpu) - 1):
            starts[1:][part] = np.maximum(gpu.durations[part], cpu_ns[part] if with_cpu else 0)
        gpu = Events(np.cumsum(starts, out=starts), gpu.durations, gpu.keys)
    cpu = Events(gpu.starts, cpu_ns, gpu.keys)
    stream_title = stream_titles(work)
    parts = []
    for values, members in split_work(work, *_SPLITS[split]):
        progress.check()
        names = [f"Device {values['device']}"] if values else ["GPU time"]
        title = ", ".join(names + ([stream_title(values)] if "stream" in values else []))
        parts.append([Lane(title, EventKind.WORK, gpu, stack(gpu, members, MOST_GPU_ROWS))])
        if with_cpu and len(known := members[gather(cpu_ns, members) > 0]):
            parts[-1].append(Lane("CPU time", EventKind.WORK, cpu, stack(cpu, known, MOST_CPU_ROWS)))
    return parts


@dataclass(frozen=True, eq=False)
class Durations:
    """The timed calls of one name. `calls` are their rows in the profiler output."""

    calls: Indices
    starts: Times
    values: Integers
    median_ns: float

    def histogram(self) -> tuple[Integers, Integers, bool]:
        """The edges, the calls from each edge up to the next, and whether the edges are logarithmic."""
        least, after = int(self.values.min()), int(self.values.max()) + 1
        wide = least > 0 and after > WIDE_SPREAD * least
        bins = int(np.clip(2 * np.sqrt(len(self.values)), 10, MOST_BINS))
        if wide:
            edges = np.unique(np.geomspace(least, after, bins + 1).round().astype(np.int64))
        else:  # A timer ticks in steps, and bins that hold unequal numbers of them would show a pattern of their own.
            tick = max(int(np.gcd.reduce(self.values[:4096] - least)), 1)
            width = -(-(after - least) // (bins * tick)) * tick
            edges = np.arange(least, after + width, width)
            if len(edges) == 2:  # All calls took equally long, which needs an axis around it too.
                edges = least + max(least // 50, 1) * np.arange(-min(least, 5), 7)
        return edges, np.histogram(self.values, edges)[0], wide


def durations(trace: Trace, style: NameStyle, name: str, progress: Progress) -> Durations | None:
    work, named = load_work(trace, progress), labels(trace, style)
    events, own = work.events, work.labels_of_shapes(named) == named.texts.index(name).as_py()
    calls = np.flatnonzero(gather(own, events.keys)).astype(np.int32)
    values = gather(events.durations, calls)
    return Durations(calls, gather(events.starts, calls), values, float(np.median(values))) if len(calls) else None
