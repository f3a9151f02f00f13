"""Stores a capture as a run. Its draws stand in for kernels, so that tables, plots and comparisons serve them too."""

import re
import shutil
from collections import Counter
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.frames import profiling
from cudaprof.frames.profiling import Event
from cudaprof.frames.replay import Replay
from cudaprof.readers.destination import Destination
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import CAPTURE_FILE, FRAME_TOOL, NOT_MEANINGFUL, Manifest
from cudaprof.trace.writer import Device, Process, ProcessWriter

_MAPPED_WRITE = "Internal::Coherent Mapped Memory Write"
_LANES = {
    "shader compiles": re.compile(
        r"vkCreate(ShaderModule|\w+Pipelines)|gl(Compile|Specialize)Shader|glLinkProgram|glCreateShaderProgram"
    ),
    "transfers": re.compile(
        r"vk(Cmd(Copy|Blit|UpdateBuffer|FillBuffer)|FlushMapped|UnmapMemory)|Write to mapped"
        r"|gl(\w*Buffer(Sub)?Data|\w*Tex\w*Image\d|Unmap|FlushMapped|Copy|Blit|ReadPixels)"
    ),
}


def is_capture(path: Path) -> bool:
    """Raises for a capture under another name, since whoever opens a trace or a pack does not mean to run anything."""
    if not path.is_file():
        return False
    if path.suffix.lower() == ".rdc":
        return True
    with path.open("rb") as file:
        if file.read(4) == b"RDOC":
            raise CudaprofError(
                f"{path} is a RenderDoc capture, and opening one runs its shaders and graphics calls on this machine. "
                "If you trust it, give it a name that ends in .rdc."
            )
    return False


def read_capture(source: Path, folder: Path, progress: Progress, title: str | None = None) -> Manifest:
    progress.report("Replaying the frame")
    with Replay(lambda: source, title or str(source), progress) as replay:
        found, about, is_software = replay.ask("events"), replay.about, profiling.is_software(replay)
        work = [each for each in found["events"] if each["kind"] != "marker"]
        replays = profiling.add_times(replay, work, progress)
        profiling.add_statistics(replay, work)
        profiling.add_states(replay, work, progress)
    shutil.copyfile(source, folder / CAPTURE_FILE)
    to, device = Destination(folder, progress), about["device"] or f"{about['vendor']} GPU"
    if is_software and not about["device"].lower().count("pipe"):
        device = "a software driver"
    with to.writer(Process(None, None, 0, 0), [Device(0, 0, device, device)]) as writer:
        calls = _in_order(found["calls"])
        end_ns = _write_calls(writer, calls, about["api"].replace("GLES", "GL ES"))
        _write_markers(writer, found["events"], calls)
        _write_draws(writer, found["events"], end_ns, {"replays": replays, "is_meaningful": not is_software})
    if is_software:
        to.warn(NOT_MEANINGFUL, "The frame was replayed by a software driver, so its GPU times are not meaningful.")
    elif untimed := sum("gpu_ns" not in each for each in work if each["kind"] in ("draw", "dispatch")):
        to.warn("untimed_draws", f"The driver gave no GPU time for {untimed:,} draws and dispatches.", incomplete=True)
    if about["is_degraded"]:
        to.warn("degraded_replay", "RenderDoc replays this frame with reduced support, so it may not be faithful.")
    if not work:
        to.warn("no_draws", "The frame has no draw, dispatch or copy. Capture another one.")
    return to.manifest(FRAME_TOOL)


def _in_order(stored: list[tuple[str, int, int, int]]) -> list[Event]:
    """RenderDoc counts microseconds. Calls that share one are set nanoseconds apart, which keeps their order."""
    threads: dict[int, int] = {}
    first_us = min((start for _, start, _, _ in stored), default=0)
    calls: list[Event] = [
        {"name": name, "start_ns": 1000 * (start - first_us), "thread": threads.setdefault(thread, len(threads) + 1)}
        for name, start, _, thread in stored
    ]
    latest: dict[int, Event] = {}
    for at in sorted(range(len(calls)), key=lambda at: calls[at]["start_ns"]):
        call, before = calls[at], latest.get(calls[at]["thread"])
        if before:
            call["start_ns"] = max(call["start_ns"], before["start_ns"] + 2)
            before["end_ns"] = min(before["end_ns"], call["start_ns"] - 1)
        call |= {"end_ns": call["start_ns"] + 1000 * max(stored[at][2], 0), "correlation": at + 1}
        latest[call["thread"]] = call
    return calls


def _write_calls(writer: ProcessWriter, calls: list[Event], api: str) -> int:
    """Before the frame, a capture holds what made its resources. Gives the end of the frame's last call."""
    first = next((at for at, call in enumerate(calls) if call["name"] == "Internal::Beginning of Capture"), 0)
    own = [call for call in calls[first:] if not call["name"].startswith("Internal::")]
    writer.add_rows("api_calls", [call | {"name_id": writer.api_name(call["name"])} for call in own])
    named = [(call["name"].replace(_MAPPED_WRITE, "Write to mapped memory"), call) for call in calls]
    lanes = [
        call | {"name_id": writer.name("activity", name), "api": f"{api} {lane}", "role": "call"}
        for lane, sign in _LANES.items()
        for name, call in named
        if sign.match(name)
    ]
    writer.add_rows("activities", lanes)
    return int(max((call["end_ns"] for call in own), default=0)) + 1


def _write_markers(writer: ProcessWriter, events: list[Event], calls: list[Event]) -> None:
    """Only one that opens and closes on one thread, around the calls of all its work, is also a range in time."""
    spans = {}
    for at, each in enumerate(events):
        if each["kind"] == "marker" and min(each["call"], each["end_call"]) >= 0:
            opening, closing = calls[each["call"]], calls[each["end_call"]]
            if opening["thread"] == closing["thread"] and opening["start_ns"] < closing["start_ns"]:
                spans[at] = opening["thread"], opening["start_ns"], closing["end_ns"]
    for each in (each for each in events if each["kind"] != "marker" and each["call"] >= 0):
        call, above = calls[each["call"]], each["parent"]
        while above >= 0:
            thread, start_ns, end_ns = spans.get(above, (None, 0, 0))
            if thread != call["thread"] or not start_ns <= call["start_ns"] <= end_ns:
                spans.pop(above, None)
            above = events[above]["parent"]
    ranges = {span: writer.range_name(events[at]["label"]) for at, span in spans.items()}
    keys = "thread", "start_ns", "end_ns"
    rows = [dict(zip(keys, span, strict=True)) | {"name_id": key, "style": "push/pop"} for span, key in ranges.items()]
    writer.add_rows("ranges", rows)


def _write_draws(writer: ProcessWriter, events: list[Event], now_ns: int, shared: Event) -> None:
    """A name holds the markers and a count within them, so it outlasts changes elsewhere in the frame."""
    paths, counts, timed = list[str](), Counter[str](), []
    for each in events:
        paths.append(path := (f"{paths[each['parent']]} / " if each["parent"] >= 0 else "") + each["label"])
        if each["kind"] != "marker":
            counts[path] += 1
            each["label"] += f" #{counts[path]}"
            each["name_id"] = writer.name("kernel", f"{path} #{counts[path]}")
        if "gpu_ns" in each:
            link = {"correlation": each["call"] + 1 or None, "name_id": each["name_id"], "device": 0, "stream": 0}
            timed.append(link | {"start_ns": now_ns, "end_ns": (now_ns := now_ns + each["gpu_ns"])})
    writer.add_rows("kernels", timed)
    writer.add_rows("draws", [each | shared | {"place": at} for at, each in enumerate(events)])
