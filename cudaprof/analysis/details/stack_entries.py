"""Words a stack for a sheet: its line, its frames and the ranges around it, each with where it leads."""

from collections.abc import Sequence

from cudaprof.analysis.code.charges import Origin, is_function
from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.code.stacks import Stacks, module_label
from cudaprof.analysis.details.lookup import HostRow
from cudaprof.analysis.details.sheet import Cell, CodeLink, Entry, Place
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.results.units import duration
from cudaprof.trace.stacks import Frame, FrameKind

_HOW_TO_RECORD = "`cudaprof record -- COMMAND` records the line of every launch."
_NO_FUNCTIONS = f"No line is known here. {_HOW_TO_RECORD} torch.profiler names functions, with `with_stack=True`."
_ONLY_FUNCTIONS = f"This file names functions, but not the lines in them. {_HOW_TO_RECORD}"
_NO_DEBUG_INFORMATION = "No line is known here. A compiled program has lines if it is built with -g."
_ONLY_LIBRARIES = "No frame of this stack is in your own code."
_TITLES_OF_RANGES = {"operator": "Operator", "python": "Python"}


def line_link(name: str, stack_id: int | None, file: str | None, line: int | None) -> CodeLink:
    """Returns the link to a line or, where only that is known, to a function."""
    target = Target(EventKind.CODE, {"name": name}, stack_ids=frozenset({stack_id}), file=file, line=line)
    return CodeLink(CodeGrouping.FUNCTION if line is None else CodeGrouping.LINE, target)


def place_of(stacks: Stacks, stack_id: int | None) -> Place | None:
    """Returns the user's innermost line of a stack with its text, or None if the stack has none."""
    site = stacks.site(stack_id)
    where = stacks.site_text(site)
    if not where:
        return None
    text = " ".join((stacks.text(site.user_file, site.user_line) or "").split())
    link = line_link(site.user_function or where, stack_id, site.user_file, site.user_line)
    return Place(f"{where}  {text}".strip(), link)


def why_no_line(origin: Origin) -> str:
    """Says why a stack has no line of the user's and how to get one, or returns "" if it has."""
    if origin.site.user_line is not None:
        return ""
    functions = [frame for frame in origin.frames if is_function(frame)]
    if not functions:
        return _NO_FUNCTIONS
    if all(frame.kind is FrameKind.NATIVE for frame in functions):
        return _NO_DEBUG_INFORMATION
    if all(frame.line is None for frame in functions):
        return _ONLY_FUNCTIONS
    return _ONLY_LIBRARIES


def stack_entries(stacks: Stacks, origin: Origin, ranges: Sequence[HostRow]) -> list[Entry]:
    """Lists the frames, the innermost first, and then the ranges that are not among them.

    An imported trace has its operators and Python frames both as ranges and in its stacks.
    """
    # A stack with nothing but libraries' functions would otherwise look empty.
    has_own_function = any(map(is_function, origin.own_frames))
    entries = []
    for frame in reversed(origin.frames):
        cells, link = _described(stacks, frame, origin.stack_id)
        more = "\n".join(filter(None, [frame.file, stacks.stripped_text(frame.file, frame.line)]))
        entries.append(Entry(cells, link, more, is_in_library=has_own_function and frame not in origin.own_frames))
    return entries + [range_entry(row) for row in ranges if row.is_annotation or not origin.frames]


def range_entry(row: HostRow, title: str = "") -> Entry:
    title = title or _TITLES_OF_RANGES.get(row.style or "", "Range")
    return Entry((Cell(title), Cell(row.event.name)), row.event, duration(row.event.span.duration_ns))


def _described(stacks: Stacks, frame: Frame, stack_id: int | None) -> tuple[list[Cell], CodeLink]:
    if is_function(frame):
        link = line_link(frame.name, stack_id, frame.file, frame.line)
        if frame.line is None:
            # The function comes first, since a long text is cut off at its end.
            text = f"{frame.name} ({stacks.place(frame.file, None)})" if frame.file else frame.name
            return [Cell("Function"), Cell(text)], link
        return [Cell("Line"), Cell(f"{stacks.place(frame.file, frame.line)} in {frame.name}")], link
    target = Target(EventKind.CODE, {"name": frame.name}, stack_ids=frozenset({stack_id}))
    if frame.kind is FrameKind.MODULE:
        return [Cell("Module"), Cell(module_label(frame.name, frame.detail))], CodeLink(CodeGrouping.MODULE, target)
    title = "Backward" if frame.kind is FrameKind.BACKWARD else "Operator"
    return [Cell(title), Cell(frame.name)], CodeLink(CodeGrouping.OPERATOR, target)
