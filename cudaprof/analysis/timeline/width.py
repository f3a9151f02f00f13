"""The lanes of the width plot, which has a bar for each call, as wide as the call's duration."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.events.arrays import Events
from cudaprof.analysis.events.rows import stack
from cudaprof.analysis.events.work import load_work
from cudaprof.analysis.timeline.lanes import GroupKey, Lane, Section, Strip, lanes_in_memory
from cudaprof.analysis.timeline.streams import BY_DEVICE, BY_STREAM, StreamTitles, WorkPart, split_work
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, gather, pieces
from cudaprof.trace.trace import Trace

MOST_GPU_ROWS = 8
MOST_CPU_ROWS = 3
_FIELDS_OF_SPLIT = {"none": (), "device": BY_DEVICE, "stream": BY_STREAM}


@dataclass(frozen=True)
class WidthLanes:
    """A lane of GPU times, and perhaps one of CPU times. A call's two bars start together."""

    gpu: Lane
    cpu: Lane | None


def width_lanes(trace: Trace, in_order: bool, split: str, with_cpu: bool, progress: Progress) -> list[WidthLanes]:
    """Returns the lanes of each device or stream, as `split` says. `in_order` places calls end to end."""
    work = load_work(trace, progress)
    cpu_ns = work.timed("cpu_ns")
    gpu_events = work.events
    if in_order:
        gpu_events = _end_to_end(gpu_events, cpu_ns if with_cpu else None)
    cpu_events = Events(gpu_events.starts, cpu_ns, gpu_events.keys)
    stream_titles = StreamTitles(work.shapes)

    lanes = []
    for part in split_work(work, _FIELDS_OF_SPLIT[split]):
        progress.check()
        group = GroupKey(Section.DEVICE, part.device)
        gpu_rows = stack(gpu_events, part.members, MOST_GPU_ROWS)
        (gpu_lane,) = lanes_in_memory([Strip(_title(part, split, stream_titles), group, gpu_events, gpu_rows)])
        cpu_lane = None
        if with_cpu:
            has_cpu_time = gather(cpu_ns > 0, part.members)
            with_cpu_time = part.members if has_cpu_time.all() else part.members[has_cpu_time]
            if len(with_cpu_time):
                cpu_rows = stack(cpu_events, with_cpu_time, MOST_CPU_ROWS)
                (cpu_lane,) = lanes_in_memory([Strip("CPU time", group, cpu_events, cpu_rows)])
        lanes.append(WidthLanes(gpu_lane, cpu_lane))
    return lanes


def _end_to_end(events: Events, cpu_ns: Integers | None) -> Events:
    """Moves each call to where the one before it ends. With `cpu_ns`, a call is as long as the longer of its times."""
    # Each entry first holds the room that the call before it takes. Their running total gives the starts.
    starts = np.zeros(len(events), np.int64)
    for part in pieces(len(events) - 1):
        room_ns = events.durations[part]
        if cpu_ns is not None:
            room_ns = np.maximum(room_ns, cpu_ns[part])
        starts[1:][part] = np.maximum(room_ns, 0)
    np.cumsum(starts, out=starts)
    return Events(starts, events.durations, events.keys)


def _title(part: WorkPart, split: str, stream_titles: StreamTitles) -> str:
    if split == "none":
        return "GPU time"
    device = "Unknown device" if part.device is None else f"Device {part.device}"
    if split == "device":
        return device
    return f"{device}, {stream_titles.title(part.stream, part.pid)}"
