"""Groups a frame's draws and dispatches by their state: their shaders, fixed stages and targets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudaprof.frames.events import Event
from cudaprof.frames.helper.protocol import Role
from cudaprof.frames.nodes import Node, flat
from cudaprof.frames.replay import Replay
from cudaprof.system.progress import Progress

# Matches the API functions that leave the state as it is: those that only draw, mark, synchronise or supply data.
_KEEPS_STATE = re.compile(
    r"Draw(?!Buffer)|Uniform|PushConstants|Bind(Vertex|Index|Descriptor|Buffer|Texture|Sampler)|Label|Marker|DebugGroup"
    r"|Attrib|(Buffer|Tex\w*)Sub|ActiveTexture|Barrier|Internal::"
)
_DATA_ROLES = (Role.DATA, Role.CONSTANTS)
_WORDS_IN_SUMMARY = {Role.CULLING: "cull", Role.DEPTH_TEST: "depth", Role.BLENDING: "blend"}


@dataclass(frozen=True)
class State:
    """One of a frame's states. They are numbered from 1, in the order of their first use."""

    number: int
    summary: str


def read_states(replay: Replay, work: list[Event], progress: Progress) -> dict[int, State]:
    """Returns the state of each draw and dispatch, by its event's number.

    Asking for a state is slow, since it replays the frame up to that event. So a draw shares the state of the draw
    just before it, if all the API functions called in between (`event.since`) keep the state.
    """
    states_by_event = {}
    states_by_settings: dict[object, State] = {}
    previous_draw_state = None
    for done, event in enumerate(work):
        if event.is_draw and previous_draw_state and all(map(_KEEPS_STATE.search, event.since)):
            states_by_event[event.event] = previous_draw_state
            continue
        previous_draw_state = None
        if not event.runs_shaders:
            continue
        progress.report("Reading the draws' states", done / len(work))
        stages = _without_data(replay.state(event.event))
        settings = tuple((path, node.text()) for path, node in flat(stages))
        if settings not in states_by_settings:
            states_by_settings[settings] = State(len(states_by_settings) + 1, _summary(stages))
        states_by_event[event.event] = states_by_settings[settings]
        if event.is_draw:
            previous_draw_state = states_by_settings[settings]
    return states_by_event


def _without_data(nodes: Sequence[Node]) -> tuple[Node, ...]:
    """Leaves out what is only fed to the pipeline, such as constants and textures. That is no part of a state."""
    return tuple(replace(node, members=_without_data(node.members)) for node in nodes if node.role not in _DATA_ROLES)


def _summary(stages: Sequence[Node]) -> str:
    """Returns a state as in `place + shade; cull none; depth less; blend off; into canvas`."""

    def texts(role: Role) -> list[str]:
        return [node.text() for _, node in flat(stages) if node.role is role]

    parts = [" + ".join(name for name in texts(Role.SHADER) if name)]
    for role, word in _WORDS_IN_SUMMARY.items():
        if settings := texts(role):
            parts.append(f"{word} {settings[0]}")
    # A target's text has its size and format after its name.
    if target_names := [text.partition(", ")[0] for text in texts(Role.COLOUR_TARGET)]:
        parts.append(f"into {', '.join(target_names)}")
    return "; ".join(parts)
