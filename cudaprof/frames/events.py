"""A frame's events, as the helper lists them."""

from dataclasses import dataclass, field

from cudaprof.frames.helper.protocol import NO_INDEX


@dataclass(frozen=True)
class Event:
    """A marker, or a piece of work: a draw, a dispatch, a copy or a clear. `event` is RenderDoc's number for it.

    `parent` is its marker's index among the events. `call`, and a marker's `end_call`, are indices among the API
    calls. Any of them may be `NO_INDEX`. `since` names the functions that were called since the previous work.
    """

    event: int
    kind: str
    label: str
    parent: int
    call: int
    end_call: int = NO_INDEX
    since: list[str] = field(default_factory=list)
    vertices: int | None = None
    instances: int | None = None

    @property
    def is_marker(self) -> bool:
        return self.kind == "marker"

    @property
    def is_draw(self) -> bool:
        return self.kind == "draw"

    @property
    def runs_shaders(self) -> bool:
        return self.kind in ("draw", "dispatch")
