"""A frame's events, as the helper lists them."""

from dataclasses import dataclass, field

from cudaprof.frames.helper.protocol import NO_INDEX


@dataclass(frozen=True)
class Event:
    """A piece of work (a draw, a dispatch, a copy or a clear), or a marker, which is a named group of events.

    Each of the three indices is `NO_INDEX` where there is none.
    """

    event: int  # RenderDoc's number for it.
    kind: str
    label: str
    parent: int  # The index of its marker among the events.
    call: int  # The index among the API calls of the one that made it.
    end_call: int = NO_INDEX  # And of the one that closed a marker.
    since: list[str] = field(default_factory=list)  # The functions that were called since the previous work.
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
