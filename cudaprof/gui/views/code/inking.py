"""Splits the lines of a Python or C++ file into coloured pieces. It makes no widget, so any thread may call it."""

# mypy: allow-untyped-calls

from collections.abc import Iterator, Sequence

from cudaprof.gui.editor import lexing, python_lexing
from cudaprof.gui.editor.inks import Ink

# A line as pieces of text, each with its ink. Plain text has none.
Pieces = list[tuple[str, Ink | None]]

# Lexing more than this would take over a second.
_MOST_LEXED_CHARACTERS = 400_000


def inked(lines: Sequence[str], is_python: bool) -> list[Pieces]:
    """Returns the pieces of each line. The lines follow one another, so a string or a comment may span several."""
    if sum(map(len, lines)) > _MOST_LEXED_CHARACTERS:
        return [[(line, None)] for line in lines]
    if is_python:
        return _python_lines(lines)
    return list(_cpp_lines(lines))


def _python_lines(lines: Sequence[str]) -> list[Pieces]:
    pieces_of_lines: list[Pieces] = [[]]
    for _, token_type, text in python_lexing.lexer().get_tokens_unprocessed("\n".join(lines) + "\n"):
        ink = lexing.ink_of(token_type)
        # A token such as a docstring goes on over further lines.
        first, *further = text.split("\n")
        pieces_of_lines[-1].append((first, ink))
        pieces_of_lines += [[(part, ink)] for part in further]
    return pieces_of_lines[: len(lines)]


def _cpp_lines(lines: Sequence[str]) -> Iterator[Pieces]:
    # An opening, such as `/*`, began a comment or a string that an earlier line left open.
    opening = ""
    for line in lines:
        pieces: Pieces = []
        # The lexer gets the opening before the line, and adds a line break after it. Neither belongs to the pieces.
        start = -len(opening)
        for text, ink in lexing.pieces(opening + line):
            end = start + len(text)
            pieces.append((line[max(start, 0) : max(end, 0)], ink))
            start = end
        yield pieces
        opening = lexing.opening_of(opening + line)
