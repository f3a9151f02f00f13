"""Lexes Python with Pygments, one line at a time. An opening is the three quotes of a string that goes on."""

# mypy: allow-untyped-calls

import re
from collections.abc import Iterator
from functools import cache

from pygments.lexers.python import PythonLexer

from cudaprof.gui.editor.inks import Ink
from cudaprof.gui.editor.lexing import ink_of

_LONG_QUOTES = ('"""', "'''")
_COMMENT_OR_STRING = re.compile(
    r"#.*"
    r"""|(?P<long>\"{3}|'{3})(?:\\.?|[^\\])*?(?:(?P<end>(?P=long))|$)"""
    r"""|(?P<short>["'])(?:\\.?|[^\\])*?(?:(?P=short)|$)"""
)


@cache
def lexer() -> PythonLexer:
    return PythonLexer()


def pieces(code: str) -> Iterator[tuple[str, Ink | None]]:
    """Splits a line into pieces, and yields each with its ink, which gives its colour. Plain text has none."""
    for _, token_type, text in lexer().get_tokens_unprocessed(code + "\n"):
        yield text, ink_of(token_type)


def opening_of(code: str) -> str:
    """Returns the quotes of the string that a line leaves open, or else ""."""
    if not any(quotes in code for quotes in _LONG_QUOTES):
        return ""
    for token in _COMMENT_OR_STRING.finditer(code):
        if token["long"] and not token["end"]:
            return token["long"]
    return ""
