"""The whole frame: its events, its API calls, and what the GPU counts for each event.

An event is either work (a draw, a dispatch, a clear or a copy) or a marker, which is a named group of events.
RenderDoc calls both an action, and calls a stored API call a chunk.
"""

from typing import Any

import renderdoc as rd

from .capture import Capture
from .describing import text_of
from .protocol import NO_INDEX, Answer, StoredCall

_FLAGS_BY_KIND = {
    "draw": rd.ActionFlags.Drawcall,
    "dispatch": rd.ActionFlags.Dispatch,
    "clear": rd.ActionFlags.Clear,
    "copy": rd.ActionFlags.Copy | rd.ActionFlags.Resolve | rd.ActionFlags.GenMips,
}
# A function with one of these in its name opens a marker of the program's own.
_MARKER_WORDS = ("Label", "Marker", "DebugGroup")


def events(capture: Capture) -> Answer:
    """Returns the frame's `calls`, and its `events` with each marker before the events inside it.

    An event's `parent` is an index among the events. Its `call` and a marker's `end_call` are indices among the calls.
    `since` names the API functions that were called since the previous work.
    """
    calls = [_stored_call(chunk) for chunk in capture.chunks]
    event_list = _EventList(calls)
    event_list.add(capture.controller.GetRootActions(), parent=NO_INDEX, shared_call=NO_INDEX)
    return {"events": event_list.events, "calls": calls}


def _stored_call(chunk: Any) -> StoredCall:
    metadata = chunk.metadata
    return StoredCall(chunk.name, metadata.timestampMicro, metadata.durationMicro, metadata.threadID)


class _EventList:
    """Flattens RenderDoc's tree of actions. An action with children becomes a marker."""

    def __init__(self, calls: list[StoredCall]) -> None:
        self.events: list[Answer] = []
        self._calls = calls
        self._functions_since: set[str] = set()

    def add(self, actions: Any, parent: int, shared_call: int) -> None:
        """Adds actions and their descendants. `shared_call` is the multi-draw call that issued them, or `NO_INDEX`."""
        for action in actions:
            self._note_functions(action)
            call = self._own_call(action)
            event = {
                "event": action.eventId,
                "parent": parent,
                "label": self._function_name(action, call),
                "call": call if shared_call == NO_INDEX else shared_call,
            }
            if action.children:
                self._add_marker(action, event)
                is_multi_draw = action.flags & rd.ActionFlags.MultiAction
                self.add(action.children, parent=len(self.events) - 1, shared_call=call if is_multi_draw else NO_INDEX)
            elif kind := _kind(action):
                self._add_work(action, event, kind)

    def _add_marker(self, action: Any, event: Answer) -> None:
        event["kind"] = "marker"
        if any(word in event["label"] for word in _MARKER_WORDS):
            event["label"] = text_of(action, "customName").strip() or "(unnamed)"
        last_child = action.children[-1]
        is_closed = last_child.flags & rd.ActionFlags.PopMarker
        event["end_call"] = self._own_call(last_child) if is_closed else NO_INDEX
        self.events.append(event)

    def _add_work(self, action: Any, event: Answer, kind: str) -> None:
        event["kind"] = kind
        event["since"] = sorted(self._functions_since)
        if kind == "draw":
            event["vertices"] = action.numIndices
            event["instances"] = max(action.numInstances, 1)
        self.events.append(event)
        self._functions_since.clear()

    def _note_functions(self, action: Any) -> None:
        """Notes the API calls that lead up to an action. RenderDoc lists these calls as `action.events`."""
        for api_event in action.events:
            if api_event.chunkIndex < len(self._calls):
                self._functions_since.add(self._calls[api_event.chunkIndex].name)

    def _own_call(self, action: Any) -> int:
        """Returns the index of the API call that issued the action, which is the last in `action.events`."""
        if action.events and action.events[-1].chunkIndex < len(self._calls):
            return int(action.events[-1].chunkIndex)
        return NO_INDEX

    def _function_name(self, action: Any, call: int) -> str:
        if call == NO_INDEX:
            return text_of(action, "customName").partition("(")[0]
        return self._calls[call].name


def _kind(action: Any) -> str:
    """Returns an action's kind of work, or "" for an action that is no work, such as the end of a marker."""
    for kind, flags in _FLAGS_BY_KIND.items():
        if action.flags & flags:
            return kind
    return ""


def counters(capture: Capture, names: list[str]) -> Answer:
    """Replays the frame, and returns (event, value) pairs for each named counter that the driver offers."""
    controller = capture.controller
    offered = controller.EnumerateCounters()
    wanted = [getattr(rd.GPUCounter, name) for name in names]
    field_of = {counter: _value_field(controller.DescribeCounter(counter)) for counter in wanted if counter in offered}
    results: Answer = {counter.name: [] for counter in field_of}
    if field_of:
        for result in controller.FetchCounters(list(field_of)):
            value = getattr(result.value, field_of[result.counter])
            results[rd.GPUCounter(result.counter).name].append((result.eventId, value))
    capture.forget_position()
    return {"counters": results}


def _value_field(description: Any) -> str:
    """Returns the member of RenderDoc's union that holds a counter's value."""
    has_64_bits = description.resultByteWidth == 8
    if description.resultType == rd.CompType.Float:
        return "d" if has_64_bits else "f"
    return "u64" if has_64_bits else "u32"
