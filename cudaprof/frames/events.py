"""A graphics frame's events, as the helper process that runs RenderDoc lists them."""

from dataclasses import dataclass, field

from cudaprof.frames.helper.protocol import NO_INDEX


@dataclass(frozen=True)
class Event:
    """A piece of work (a draw, a dispatch, a copy or a clear), or a marker, which is a named group of events.

    `parent`, `call` and `end_call` are `NO_INDEX` where there is no such marker or call.
    """

    event: int  # RenderDoc's event id.
    kind: str
    label: str
    parent: int  # The enclosing marker, as an index into the events.
    call: int  # The API call that made the event, as an index into the calls.
    end_call: int = NO_INDEX  # For a marker, the index of the call that closed it.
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
