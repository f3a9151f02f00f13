"""Stores a RenderDoc capture as a run. Draws stand in for kernels, so tables, plots and comparisons serve them too.

An event is either work (a draw, a dispatch, a clear or a copy) or a marker, which is a named group of events.
"""

import shutil
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cudaprof.errors import CudaprofError
from cudaprof.frames.calls import Call, calls_of_frame, read_calls, write_api_calls, write_lanes, write_ranges
from cudaprof.frames.events import Event
from cudaprof.frames.helper.protocol import NO_INDEX
from cudaprof.frames.profiling import Timings, measure_times, read_statistics
from cudaprof.frames.replay import Replay
from cudaprof.frames.states import State, read_states
from cudaprof.readers.destination import Destination
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import CAPTURE_FILE, FRAME_TOOL, NOT_MEANINGFUL, Manifest
from cudaprof.trace.writer import Device, Process, ProcessWriter

_MAGIC = b"RDOC"


@dataclass(frozen=True)
class _Frame:
    """All that the replays have told of a frame. `statistics` and `states` are by event."""

    api: str
    device: str
    is_software: bool
    is_degraded: bool
    events: list[Event]
    calls: list[Call]
    timings: Timings
    statistics: dict[int, dict[str, int]]
    states: dict[int, State]


def is_capture(path: Path) -> bool:
    """Returns whether a file is named like a capture.

    Raises for a capture under another name. Opening a capture runs its shaders, and a user who takes the file
    for a trace does not mean to run anything.
    """
    if not path.is_file():
        return False
    if path.suffix.lower() == ".rdc":
        return True
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) == _MAGIC:
            raise CudaprofError(
                f"{path} is a RenderDoc capture, and opening one runs its shaders and graphics calls on this machine. "
                "If you trust it, give it a name that ends in .rdc."
            )
    return False


def read_capture(source: Path, folder: Path, progress: Progress, title: str | None = None) -> Manifest:
    """Replays a capture, and puts its tables and a copy of the file in `folder`. Messages call the file `title`."""
    progress.report("Replaying the frame")
    with Replay(lambda: source, title or str(source), progress) as replay:
        frame = _measure_frame(replay, progress)
    shutil.copyfile(source, folder / CAPTURE_FILE)

    destination = Destination(folder, progress)
    process = Process(host=None, pid=None, start_ns=0, origin_ns=0)
    device = Device(ordinal=0, number=0, identity=frame.device, name=frame.device)
    with destination.writer(process, [device]) as writer:
        api_calls = calls_of_frame(frame.calls)
        write_api_calls(writer, api_calls)
        write_lanes(writer, frame.calls, frame.api)
        write_ranges(writer, frame.events, frame.calls)
        last_call_end_ns = max((call.end_ns for call in api_calls), default=0)
        _write_events(writer, frame, start_ns=last_call_end_ns + 1)
    _warn(destination, frame)
    return destination.manifest(FRAME_TOOL)


def _measure_frame(replay: Replay, progress: Progress) -> _Frame:
    answer = replay.ask("events")
    events = [Event(**fields) for fields in answer["events"]]
    work = [event for event in events if not event.is_marker]
    return _Frame(
        api=replay.api,
        device=replay.device,
        is_software=replay.is_software,
        is_degraded=replay.is_degraded,
        events=events,
        calls=read_calls(answer["calls"]),
        timings=measure_times(replay, progress),
        statistics=read_statistics(replay),
        states=read_states(replay, work, progress),
    )


def _write_events(writer: ProcessWriter, frame: _Frame, start_ns: int) -> None:
    """Stores all events as `draws`, and the timed work also as `kernels`, end to end from `start_ns`.

    A name is like `scene / tiles / vkCmdDraw #2`. The number counts only events with the same path of markers and
    label, so the name survives changes elsewhere in the frame.
    """
    draws = []
    kernels = []
    counts = Counter[str]()
    for place, (event, path) in enumerate(zip(frame.events, _paths(frame.events), strict=True)):
        row = _fields_of_any_event(frame, event, place)
        if event.is_marker:
            draws.append(row)
            continue
        counts[path] += 1
        name_id = writer.name("kernel", f"{path} #{counts[path]}")
        row |= {"name_id": name_id, "label": f"{event.label} #{counts[path]}"}
        draws.append(row | _measured_fields(frame, event))
        if timing := frame.timings.by_event.get(event.event):
            end_ns = start_ns + timing.gpu_ns
            kernel = {
                "name_id": name_id,
                "correlation": None if event.call == NO_INDEX else frame.calls[event.call].correlation,
                "device": 0,
                "stream": 0,
                "start_ns": start_ns,
                "end_ns": end_ns,
            }
            kernels.append(kernel)
            start_ns = end_ns
    writer.add_rows("kernels", kernels)
    writer.add_rows("draws", draws)


def _paths(events: list[Event]) -> list[str]:
    """Returns each event's path: the labels of its markers and then its own, as in `scene / tiles / vkCmdDraw`."""
    paths: list[str] = []
    for event in events:
        if event.parent == NO_INDEX:
            paths.append(event.label)
        else:
            paths.append(f"{paths[event.parent]} / {event.label}")
    return paths


def _fields_of_any_event(frame: _Frame, event: Event, place: int) -> dict[str, Any]:
    return {
        "place": place,
        "event": event.event,
        "parent": event.parent,
        "kind": event.kind,
        "label": event.label,
        "vertices": event.vertices,
        "instances": event.instances,
        "replays": frame.timings.replays,
        "is_meaningful": not frame.is_software,
    }


def _measured_fields(frame: _Frame, event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = dict(frame.statistics.get(event.event, {}))
    if timing := frame.timings.by_event.get(event.event):
        fields |= asdict(timing)
    if state := frame.states.get(event.event):
        fields |= {"state": state.number, "state_text": state.summary}
    return fields


def _warn(destination: Destination, frame: _Frame) -> None:
    untimed_count = sum(event.runs_shaders and event.event not in frame.timings.by_event for event in frame.events)
    if frame.is_software:
        text = "The frame was replayed by a software driver, so its GPU times are not meaningful."
        destination.warn(NOT_MEANINGFUL, text)
    elif untimed_count:
        text = f"The driver gave no GPU time for {untimed_count:,} draws and dispatches."
        destination.warn("untimed_draws", text, incomplete=True)
    if frame.is_degraded:
        text = "RenderDoc replays this frame with reduced support, so it may not be faithful."
        destination.warn("degraded_replay", text)
    if all(event.is_marker for event in frame.events):
        destination.warn("no_draws", "The frame has no draw, dispatch or copy. Capture another one.")
