"""The whole frame: its events, its API calls, and what the GPU counts for each event."""

from typing import Any

import renderdoc as rd

from .capture import Answer, Capture, text_of

_FLAGS = rd.ActionFlags
_KINDS = {
    "draw": _FLAGS.Drawcall,
    "dispatch": _FLAGS.Dispatch,
    "clear": _FLAGS.Clear,
    "copy": _FLAGS.Copy | _FLAGS.Resolve | _FLAGS.GenMips,
}
_MARKING = ("Label", "Marker", "DebugGroup")


def events(capture: Capture) -> Answer:
    """`call` and `end_call` are places among the `calls`, and `parent` one among the `events`."""
    calls = [(c.name, c.metadata.timestampMicro, c.metadata.durationMicro, c.metadata.threadID) for c in capture.chunks]
    found: list[Answer] = []
    passed: set[str] = set()

    def own_call(action: Any) -> int:
        return int(action.events[-1].chunkIndex) if action.events and action.events[-1].chunkIndex < len(calls) else -1

    def add(actions: Any, parent: int, above: int) -> None:
        for action in actions:
            passed.update(calls[e.chunkIndex][0] for e in action.events if e.chunkIndex < len(calls))
            at = own_call(action)
            function = calls[at][0] if at >= 0 else text_of(action, "customName").partition("(")[0]
            row = {"event": action.eventId, "parent": parent, "label": function, "call": above if above >= 0 else at}
            if action.children:
                is_users = any(word in function for word in _MARKING)
                last = action.children[-1]
                row |= {"kind": "marker", "end_call": own_call(last) if last.flags & _FLAGS.PopMarker else -1}
                found.append(
                    row | {"label": (text_of(action, "customName").strip() or "(unnamed)") if is_users else function}
                )
                add(action.children, len(found) - 1, at if action.flags & _FLAGS.MultiAction else -1)
            elif kind := next((kind for kind, flags in _KINDS.items() if action.flags & flags), None):
                if kind == "draw":
                    row |= {"vertices": action.numIndices, "instances": max(action.numInstances, 1)}
                found.append(row | {"kind": kind, "since": sorted(passed)})
                passed.clear()

    add(capture.controller.GetRootActions(), -1, -1)
    return {"events": found, "calls": calls}


def counters(capture: Capture, names: list[str]) -> Answer:
    """Replays the frame. Those that the driver lacks are left out."""
    controller = capture.controller
    offered = [
        each for each in (getattr(rd.GPUCounter, name) for name in names) if each in controller.EnumerateCounters()
    ]
    fields = {}
    for counter in offered:
        about = controller.DescribeCounter(counter)
        is_float, is_wide = about.resultType == rd.CompType.Float, about.resultByteWidth == 8
        fields[counter] = ("f", "d")[is_wide] if is_float else ("u32", "u64")[is_wide]
    found: Answer = {counter.name: [] for counter in offered}
    for result in controller.FetchCounters(offered) if offered else ():
        found[rd.GPUCounter(result.counter).name].append(
            (result.eventId, getattr(result.value, fields[result.counter]))
        )
    capture.spoil()
    return {"counters": found}
