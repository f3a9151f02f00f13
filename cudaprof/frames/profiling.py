"""Replays a frame again and again, for each event's time, statistics and state."""

import re
import time
from collections import defaultdict
from statistics import median
from typing import Any

from cudaprof.frames.nodes import Node, flat
from cudaprof.frames.replay import Replay
from cudaprof.system.progress import Progress
from cudaprof.trace.schema import STATISTICS

Event = dict[str, Any]
# An idle GPU first has to raise its clocks.
WARM_UP_S = 0.3
LEAST_REPLAYS, MOST_REPLAYS, REPLAYING_S = 5, 25, 2
_DURATION = "EventGPUDuration"
_SOFTWARE = re.compile(r"llvmpipe|lavapipe|softpipe|swrast|SwiftShader|Basic Render", re.IGNORECASE)
# Calls that leave the shaders, the fixed stages and the targets as they are.
_ONLY_DATA = re.compile(
    r"Draw(?!Buffer)|Uniform|PushConstants|Bind(Vertex|Index|Descriptor|Buffer|Texture|Sampler)|Label|Marker|DebugGroup"
    r"|Attrib|(Buffer|Tex\w*)Sub|ActiveTexture|Barrier|Internal::"
)
_DATA = re.compile(r"(Constants|Texture|Sampler|Buffer|Attribute|Factor|Index buffer|Entry point|Viewport|Scissor)\b")


def is_software(replay: Replay) -> bool:
    about = replay.about
    return about["vendor"] == "Software" or (about["vendor"] == "Unknown" and bool(_SOFTWARE.search(about["device"])))


def add_times(replay: Replay, work: list[Event], progress: Progress) -> int:
    """Gives the number of replays."""
    samples: dict[int, list[int]] = defaultdict(list)
    warm_at = time.monotonic() + WARM_UP_S * (not is_software(replay))
    while time.monotonic() < warm_at:
        replay.ask("counters", [_DURATION])
    began, count = time.monotonic(), 0
    while count < LEAST_REPLAYS or (
        count < MOST_REPLAYS and time.monotonic() - began < REPLAYING_S and not is_software(replay)
    ):
        progress.report("Timing the draws", count / MOST_REPLAYS)
        for event, seconds in replay.ask("counters", [_DURATION])["counters"].get(_DURATION, ()):
            samples[event] += [round(seconds * 1e9)] * (0 <= seconds < 3600)  # A failed query gives -1.
        count += 1
    for each in work:
        if times := sorted(samples[each["event"]]):
            spread_ns = (times[-1 - len(times) // 4] - times[len(times) // 4]) // 2
            each |= {"gpu_ns": round(median(times)), "least_ns": times[0], "most_ns": times[-1], "spread_ns": spread_ns}
    return count


def add_statistics(replay: Replay, work: list[Event]) -> None:
    found = replay.ask("counters", list(STATISTICS.values()))["counters"]
    for key, counter in STATISTICS.items():
        values = dict(found.get(counter, ()))
        for each in work:
            each[key] = value if 0 <= (value := values.get(each["event"], -1)) < 1 << 63 else None


def add_states(replay: Replay, work: list[Event], progress: Progress) -> None:
    """Asking replays the frame up to the draw, so a draw after calls that only bring data takes the last one's."""
    numbers: dict[object, int] = {}
    known: Event = {}
    for done, each in enumerate(work):
        if each["kind"] != "draw" or not known or not all(map(_ONLY_DATA.search, each["since"])):
            known = {}
            if each["kind"] in ("draw", "dispatch"):
                progress.report("Reading the draws' states", done / len(work))
                facts = _fixed_facts(replay.state(each["event"]))
                number = numbers.setdefault(tuple(facts.items()), len(numbers) + 1)
                each |= (own := {"state": number, "state_text": _in_brief(facts)})
                known = own if each["kind"] == "draw" else {}
        each |= known


def _fixed_facts(stages: tuple[Node, ...]) -> dict[tuple[str, ...], str]:
    own = [stage for stage in stages if stage.name not in ("Vertex input", "Dispatch")]
    return {path: node.text() for path, node in flat(own) if not any(map(_DATA.match, path[1:2]))}


def _in_brief(facts: dict[tuple[str, ...], str]) -> str:
    parts = [" + ".join(text for path, text in facts.items() if len(path) == 1 and text)]
    for word, name in (("cull", "Cull"), ("depth", "Depth test"), ("blend", "Blend")):
        parts += [f"{word} {text}" for path, text in facts.items() if path[-1] == name][:1]
    targets = [text.partition(", ")[0] for path, text in facts.items() if len(path) == 2 and path[0] == "Blending"]
    return "; ".join(parts + [f"into {', '.join(targets)}"] * bool(targets))
