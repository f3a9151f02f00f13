"""The keys of the views that the window turns to by itself: on opening, after a double click, or on a command."""

from collections.abc import Mapping

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.session.declaration import View
from cudaprof.project.model import Session

OVERVIEW = "overview"
TIMELINE = "timeline"
LINES = "lines"
KERNEL = "kernel"
FRAME = "frame"
DRAWS = "draws"
COMPARISON = "comparison"
MEMORY = "memory-plot"
LIVE_MEMORY = "live-memory"
OUT_OF_MEMORY = "out-of-memory-plot"


def first_view(views: Mapping[str, View], session: Session, left_on: str) -> str:
    """Returns the key of the view that a session opens on.

    That is the view that it was `left_on`, if it still has that. Otherwise it is a frame's draws, the memory
    of a source that has nothing else, or the overview.
    """
    if left_on in views and not views[left_on].why_absent(session):
        return left_on
    if views[DRAWS].has_tab_in(session):
        return DRAWS
    if session.has_only_memory:
        return MEMORY
    return OVERVIEW


def table_listing(target: Target) -> str:
    """Returns the key of the table that has a row for the target, which is the event or events chosen."""
    if target.kind is EventKind.MEMORY:
        return LIVE_MEMORY
    if target.kind is EventKind.CALL:
        return "api"
    if target.kind is EventKind.RANGE:
        return "ranges"
    if target.index is None:  # The target is GPU work by name, and not one call of it.
        return "summary"
    return "calls"
