"""Stores a graphics frame's API calls. Its markers, named groups of draws and other work, are stored as ranges."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cudaprof.frames.events import Event
from cudaprof.frames.helper.protocol import NO_INDEX, StoredCall
from cudaprof.trace.writer import ProcessWriter

_NS_PER_US = 1000
# A thread's calls start at least this far apart, which leaves 1 ns for a call and 1 ns for the gap after it.
_LEAST_DISTANCE_NS = 2
# RenderDoc stores some things of its own among the calls.
_INTERNAL = "Internal::"
_BEGINNING_OF_FRAME = "Internal::Beginning of Capture"
_MAPPED_WRITE = "Internal::Coherent Mapped Memory Write"
_SHOWN_NAMES = {_MAPPED_WRITE: "Write to mapped memory"}
# The calls that also get a lane of their own on the timeline.
_CALLS_BY_LANE = {
    "shader compiles": re.compile(
        r"vkCreate(ShaderModule|\w+Pipelines)|gl(Compile|Specialize)Shader|glLinkProgram|glCreateShaderProgram"
    ),
    "transfers": re.compile(
        rf"vk(Cmd(Copy|Blit|UpdateBuffer|FillBuffer)|FlushMapped|UnmapMemory)|{_MAPPED_WRITE}"
        r"|gl(\w*Buffer(Sub)?Data|\w*Tex\w*Image\d|Unmap|FlushMapped|Copy|Blit|ReadPixels)"
    ),
}


@dataclass(slots=True)
class Call:
    """An API call. Times count from the capture's first call, and threads are numbered from 1.

    `correlation` is the id that links the call to its work on the GPU.
    """

    name: str
    thread: int
    start_ns: int
    end_ns: int
    correlation: int

    def row(self, name_id: int) -> dict[str, Any]:
        return {"name_id": name_id, "thread": self.thread, "start_ns": self.start_ns, "end_ns": self.end_ns}


@dataclass(frozen=True)
class _Span:
    thread: int
    start_ns: int
    end_ns: int

    def holds(self, call: Call) -> bool:
        return call.thread == self.thread and self.start_ns <= call.start_ns <= self.end_ns


def read_calls(sent_calls: Iterable[Any]) -> list[Call]:
    """Returns the calls that the RenderDoc helper process sent, in the same order. No two of a thread overlap."""
    stored_calls = [StoredCall(*fields) for fields in sent_calls]
    first_us = min((stored.start_us for stored in stored_calls), default=0)
    thread_numbers: dict[int, int] = {}
    calls = []
    for index, stored in enumerate(stored_calls):
        thread = thread_numbers.setdefault(stored.thread, len(thread_numbers) + 1)
        start_ns = (stored.start_us - first_us) * _NS_PER_US
        end_ns = start_ns + max(stored.duration_us, 0) * _NS_PER_US
        calls.append(Call(stored.name, thread, start_ns, end_ns, correlation=index + 1))
    _set_apart(calls)
    return calls


def _set_apart(calls: list[Call]) -> None:
    """Delays calls that start in the same microsecond by a few nanoseconds each, so that their order is kept."""
    latest_by_thread: dict[int, Call] = {}
    for call in sorted(calls, key=lambda call: call.start_ns):
        if previous := latest_by_thread.get(call.thread):
            delay_ns = max(previous.start_ns + _LEAST_DISTANCE_NS - call.start_ns, 0)
            call.start_ns += delay_ns
            call.end_ns += delay_ns
            previous.end_ns = min(previous.end_ns, call.start_ns - 1)
        latest_by_thread[call.thread] = call


def calls_of_frame(calls: list[Call]) -> list[Call]:
    """Returns the program's calls within the frame. A capture begins with earlier calls, which made resources."""
    first = next((index for index, call in enumerate(calls) if call.name == _BEGINNING_OF_FRAME), 0)
    return [call for call in calls[first:] if not call.name.startswith(_INTERNAL)]


def write_api_calls(writer: ProcessWriter, calls: list[Call]) -> None:
    rows = [call.row(writer.api_name(call.name)) | {"correlation": call.correlation} for call in calls]
    writer.add_rows("api_calls", rows)


def write_lanes(writer: ProcessWriter, calls: list[Call], api: str) -> None:
    """Stores the transfers and shader compiles as activities."""
    rows = []
    for lane, pattern in _CALLS_BY_LANE.items():
        for call in calls:
            if pattern.match(call.name):
                name_id = writer.name("activity", _SHOWN_NAMES.get(call.name, call.name))
                rows.append(call.row(name_id) | {"api": f"{api} {lane}", "role": "call"})
    writer.add_rows("activities", rows)


def write_ranges(writer: ProcessWriter, events: list[Event], calls: list[Call]) -> None:
    """Stores each marker that has a span in time. Of several markers with the same span, the innermost is stored."""
    name_ids = {span: writer.range_name(events[index].label) for index, span in _marker_spans(events, calls).items()}
    rows = [
        {
            "name_id": name_id,
            "thread": span.thread,
            "start_ns": span.start_ns,
            "end_ns": span.end_ns,
            "style": "push/pop",
        }
        for span, name_id in name_ids.items()
    ]
    writer.add_rows("ranges", rows)


def _marker_spans(events: list[Event], calls: list[Call]) -> dict[int, _Span]:
    """Returns the spans by event index. A marker has one if it opens and closes on one thread, around all its work."""
    spans = {}
    for index, marker in enumerate(events):
        if marker.is_marker and NO_INDEX not in (marker.call, marker.end_call):
            opening = calls[marker.call]
            closing = calls[marker.end_call]
            if opening.thread == closing.thread and opening.start_ns < closing.start_ns:
                spans[index] = _Span(opening.thread, opening.start_ns, closing.end_ns)
    # Work that was called outside a marker's span, or on another thread, disqualifies that marker.
    for event in events:
        if event.is_marker or event.call == NO_INDEX:
            continue
        ancestor = event.parent
        while ancestor != NO_INDEX:
            if ancestor in spans and not spans[ancestor].holds(calls[event.call]):
                del spans[ancestor]
            ancestor = events[ancestor].parent
    return spans
