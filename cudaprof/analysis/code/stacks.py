"""Looks up the frames and the site of a `stack_id`, and the text of a line.

The table `stacks` has a row for each stack, with its innermost frame and the id of the stack without that frame. A
stack's *site* is what it comes down to: the user's innermost line, the module and the operator.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

import pyarrow as pa

from cudaprof.results.shortening import short_paths
from cudaprof.system.progress import Progress
from cudaprof.trace.ownership import Owner
from cudaprof.trace.remembering import remembered
from cudaprof.trace.stacks import Frame, FrameKind, Site
from cudaprof.trace.trace import Trace

_FRAME_COLUMNS = ("kind", "name", "file", "line", "owner", "detail")
_SITE_COLUMNS = ("user_function", "user_file", "user_line", "module", "operator", "is_backward")


class Stacks:
    """The stacks of a session. It is meant for look-ups: to sum up, see `charges.py`."""

    def __init__(self, stacks: pa.Table, source_lines: pa.Table) -> None:
        self._columns = stacks.to_pydict()
        self._rows = {stack_id: row for row, stack_id in enumerate(self._columns["stack_id"])}
        self._innermost_frames: dict[int, Frame] = {}
        self._texts = {(row["file"], row["line"]): row["text"] for row in source_lines.to_pylist()}

    def site(self, stack_id: int | None) -> Site:
        """Returns what the stack comes down to. An unknown stack has a site of which nothing is known."""
        row = self._rows.get(stack_id)
        if row is None:
            return Site()
        return Site(*(self._columns[column][row] for column in _SITE_COLUMNS))

    def frames(self, stack_id: int | None) -> list[Frame]:
        """Returns the stack's frames, the outermost first."""
        return [self.last_frame(outer_id) for outer_id in self.path(stack_id)]

    def path(self, stack_id: int | None) -> list[int]:
        """Returns the ids of the stacks that end in each of the stack's frames, the outermost first."""
        path: list[int] = []
        # No stack is deeper than the table is long, unless the parents in a damaged file form a ring.
        while stack_id is not None and stack_id in self._rows and len(path) < len(self._rows):
            path.append(stack_id)
            stack_id = self._columns["parent_id"][self._rows[stack_id]]
        return path[::-1]

    def last_frame(self, stack_id: int) -> Frame:
        return self._innermost_frame(self._rows[stack_id])

    def children(self, stack_id: int) -> list[int]:
        """Returns the stacks that are this one with one more frame."""
        return self._children.get(stack_id, [])

    @cached_property
    def _children(self) -> dict[int | None, list[int]]:
        children = defaultdict(list)
        for stack_id, parent_id in zip(self._columns["stack_id"], self._columns["parent_id"], strict=True):
            children[parent_id].append(stack_id)
        return children

    def text(self, file: str | None, line: int | None) -> str | None:
        """Returns the line as it read when the program ran, if it was kept."""
        return self._texts.get((file, line))

    def stripped_text(self, file: str | None, line: int | None) -> str | None:
        """Returns `text` without its indentation."""
        text = self.text(file, line)
        return text and text.strip()

    def kept_lines(self, file: str) -> dict[int, str]:
        """Returns the text of all lines of this file that were kept, by their numbers."""
        return {line: text for (its_file, line), text in self._texts.items() if its_file == file and text is not None}

    def place(self, file: str | None, line: int | None, function: str | None = None) -> str | None:
        """Words a place in the code as "train.py:21", with as many folders as tell the session's files apart.

        Without a line it is "train.py, in step", and without a file just the function.
        """
        if file is None:
            return function
        return place_text(self._short_files.get(file, file), line, function)

    def site_text(self, site: Site) -> str | None:
        """Words the user's line of a site as `place` does, or returns None if it has none."""
        return self.place(site.user_file, site.user_line, site.user_function)

    @cached_property
    def _short_files(self) -> dict[str, str]:
        """The short form of each path. The user's need differ only from each other, and not from a library's."""
        owners = dict(zip(self._columns["file"], self._columns["owner"], strict=True))
        owners.pop(None, None)
        users_files = [file for file, owner in owners.items() if owner == Owner.USER]
        return short_paths(owners) | short_paths(users_files)

    def _innermost_frame(self, row: int) -> Frame:
        if row not in self._innermost_frames:
            kind, name, file, line, owner, detail = (self._columns[column][row] for column in _FRAME_COLUMNS)
            self._innermost_frames[row] = Frame(FrameKind(kind), name, file, line, Owner(owner), detail)
        return self._innermost_frames[row]


def line_key(site: Site) -> Hashable:
    """Returns what sites on one line have in common. Without line numbers, a whole function counts as one line."""
    if site.user_line is None:
        return function_key(site)
    return (site.user_file, site.user_line)


def function_key(site: Site) -> Hashable:
    """Returns what sites in one function have in common, or None for a site in no function of the user's."""
    if site.user_function is None:
        return None
    return (site.user_file, site.user_function)


def place_text(short_file: str, line: int | None, function: str | None) -> str:
    """Words a place in a file whose path is shortened already. PyTorch's traces tell only functions, and no lines."""
    if line is not None:
        return f"{short_file}:{line}"
    return f"{short_file}, in {function}" if function else short_file


def module_label(path: str, class_name: str | None) -> str:
    """Words a module as "layers.0 (Linear)", since a path may be only a number. A model's path is its class."""
    if not class_name or class_name == path:
        return path
    return f"{path} ({class_name})"


def stacks_of(trace: Trace, progress: Progress) -> Stacks:
    """Returns the stacks of the whole session, which no filter changes. A session without any has empty ones."""
    return _load(trace.whole, progress)


@remembered
def _load(trace: Trace, progress: Progress) -> Stacks:
    return Stacks(trace.query("FROM stacks", progress), trace.query("FROM source_lines", progress))
