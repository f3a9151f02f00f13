"""Reads from the indentation of a program's lines how deep in loops and branches a call stands.

A *block* is the body of a loop, a branch or a `with`. A session keeps only the lines that its stacks name, and so not
the lines that open the blocks. It shows how many blocks stand around a call, but not of which kind they are.
"""

import re
from collections.abc import Iterable

from cudaprof.analysis.code.stacks import Stacks
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

_WIDE_INDENT = 4
_NARROW_INDENT = 2
# A file with a line at one of these columns is indented narrowly. Further right, lines may be aligned with brackets.
_NARROW_COLUMNS = frozenset((2, 6))
_COMMENT = re.compile(r"\s(#|//).*")
_BRANCH = re.compile(r"\s*(\}\s*)?(if|elif|else|case|default)\b")
_LOOP = re.compile(r"\b(for|while)\b")
_SELF = re.compile(r"\bself\b")
# Two branches that take turns need these blocks around them: their loop's and their own.
_BLOCKS_OF_A_BRANCH = 2


class Blocks:
    """Counts the blocks around the calls of a session."""

    def __init__(self, stacks: Stacks) -> None:
        self._stacks = stacks
        self._indents: dict[str, int] = {}

    def around(self, frames: Iterable[Frame]) -> int | None:
        """Counts the blocks in all of the user's functions in a stack. Returns None unless their lines are known.

        A package's blocks do not count, since most of them only check its arguments.
        """
        counts = [self._within_function(frame) for frame in frames if frame.owner is Owner.USER]
        known = [count for count in counts if count is not None]
        return sum(known) if counts and len(known) == len(counts) else None

    def may_be_branches(self, callers: list[Frame], first: Frame, second: Frame) -> bool:
        """Tells whether two lines of one function may be an `if` and its `else`, and not simply follow each other."""
        if first.owner is Owner.PLATFORM or first.file != second.file or not (first.line and second.line):
            return False
        if any(_BRANCH.match(self._stacks.text(frame.file, frame.line) or "") for frame in (first, second)):
            return True
        upper, lower = sorted([first.line, second.line])
        between = [self._stacks.text(first.file, line) for line in range(upper + 1, lower)]
        if not any(text is None or _BRANCH.match(text) for text in between):
            return False
        if first.owner is Owner.PACKAGE:
            return True
        counts = [self.around([*callers, frame]) for frame in (first, second)]
        return all(count is None or count >= _BLOCKS_OF_A_BRANCH for count in counts)

    def _within_function(self, frame: Frame) -> int | None:
        text = self._stacks.text(frame.file, frame.line)
        if text is None or frame.file is None:
            return None
        blocks = max(_column(text) // self._indent(frame.file) - _indents_of_body(frame, text), 0)
        statement = _COMMENT.sub("", text).rstrip()
        holds_its_block = not statement.endswith((":", "{"))
        if holds_its_block and (_BRANCH.match(statement) or _LOOP.search(statement)):
            blocks += 1
        return blocks

    def _indent(self, file: str) -> int:
        """Returns by how many columns a file indents each block."""
        if file not in self._indents:
            columns = {_column(text) for text in self._stacks.kept_lines(file).values()}
            self._indents[file] = _NARROW_INDENT if columns & _NARROW_COLUMNS else _WIDE_INDENT
        return self._indents[file]


def _column(text: str) -> int:
    spaced = text.expandtabs(_WIDE_INDENT)
    return len(spaced) - len(spaced.lstrip())


def _indents_of_body(frame: Frame, text: str) -> int:
    """Returns how often a function's body is indented. A Python function's name lists what it is defined in."""
    if frame.kind is not FrameKind.PYTHON:
        return 1
    scopes = [scope for scope in frame.name.split(".") if not scope.startswith("<")]
    if len(scopes) == 1 and _SELF.search(text):
        return 2  # Before Python 3.11, a method's name lacks its class.
    return len(scopes)
