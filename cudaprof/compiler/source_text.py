"""What the text of a CUDA source tells without compiling it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from cudaprof.compiler.ptx import Place
from cudaprof.trace.names import base_name

# A string is matched too, since what looks like a comment within it is not a comment.
_STRING_OR_COMMENT = re.compile(r'(?P<string>"(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_BETWEEN_DECLARATIONS = re.compile(
    r"^\s*(#|$)"  # A directive, or a blank line.
    r"|([;{}\\]|\*/)\s*$"  # The end of a statement, a block or a comment, or a macro's line.
    r"|^\s*(?!__)[A-Z_]+\(.*\)\s*$"  # The use of a macro.
)


class SourceTexts:
    """The lines of the user's own files. A library's file has none."""

    def __init__(self, files: Mapping[Path, list[str]]) -> None:
        self._files = files
        self._without_comments: dict[Path, list[str]] = {}

    def has(self, file: Path) -> bool:
        return file in self._files

    def line(self, place: Place) -> str:
        """Returns the text at a place, which is empty if there is no such line."""
        return _line_or_empty(self._files.get(place.file, []), place.line)

    def code(self, place: Place) -> str:
        """Returns the text at a place without its comments."""
        if place.file not in self._without_comments:
            text = "\n".join(self._files.get(place.file, []))
            self._without_comments[place.file] = without_comments(text).split("\n")
        return _line_or_empty(self._without_comments[place.file], place.line)


def _line_or_empty(lines: Sequence[str], line: int) -> str:
    return lines[line - 1] if 1 <= line <= len(lines) else ""


def source_lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").split("\n")


def without_comments(text: str) -> str:
    """Removes a text's comments but keeps their line breaks, so that lines keep their numbers."""

    def replacement(match: re.Match[str]) -> str:
        if match["string"]:
            return match["string"]
        return "\n" * match[0].count("\n")

    return _STRING_OR_COMMENT.sub(replacement, text)


def definition_pattern(kernel: str) -> str:
    """Returns a pattern for a kernel's definition, from `__global__` to its opening brace."""
    return rf"__global__[^;{{}}]*?\b{re.escape(base_name(kernel))}\s*\([^;{{}}]*\{{"


def line_of(kernel: str, text: str) -> int | None:
    """Returns the line of the first kernel of that name. Only compiling tells overloads apart."""
    code = without_comments(text)
    definition = re.search(definition_pattern(kernel), code)
    if not definition:
        return None
    return code.count("\n", 0, definition.start()) + 1


def first_line_of(lines: Sequence[str], line: int) -> int:
    """Returns the line on which a declaration begins, given the line with its name."""
    while 1 < line <= len(lines):
        line_above = without_comments(_line_or_empty(lines, line - 1))
        if _BETWEEN_DECLARATIONS.search(line_above):
            break
        line -= 1
    return line
