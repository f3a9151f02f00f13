"""Lexes CUDA C++ with Pygments, one line at a time.

A comment or a string may go on past the end of a line. The token that began it, such as `/*`, is called an
opening here. With the opening as a prefix, the next line can be lexed by itself.
"""

# mypy: allow-untyped-calls

from collections.abc import Iterator
from functools import cache

from pygments.lexer import bygroups, include, inherit
from pygments.lexers.c_like import CudaLexer
from pygments.token import Comment, Keyword, Name, Number, Punctuation, String, _TokenType

from cudaprof.gui.editor.inks import Ink

_OPENINGS = (Comment.Opening, String.Opening)
# An ink is a colour. A token type that is not listed has the ink of its parent type.
_INKS = {
    Comment: Ink.COMMENT,
    Comment.Preproc: Ink.DIRECTIVE,
    String: Ink.STRING,
    Number: Ink.NUMBER,
    Keyword: Ink.KEYWORD,
    Keyword.Cuda: Ink.CUDA,
    Name.Builtin: Ink.KEYWORD,
}


class _LineLexer(CudaLexer):
    """Pygments' rules for CUDA, with more for what a single line leaves open."""

    tokens = {  # noqa: RUF012
        # Pygments' own root looks for function definitions, which is slow and changes no colour.
        "root": [include("whitespace"), include("statements"), (r"[{};]", Punctuation)],
        "whitespace": [
            # Only the directive's name is taken, so that a macro's body is coloured as code.
            (r"^\s*#\s*\w*", Comment.Preproc),
            # A block comment without its end, and a line comment that ends with a backslash.
            (r"(/\*)(?!.*?\*/)(.*)", bygroups(Comment.Opening, Comment)),
            (r"(//)(.*\\)$", bygroups(Comment.Opening, Comment)),
            inherit,
        ],
        "statements": [
            # A raw string without its end, and a plain string that ends with a backslash.
            (r'((?:[LuU]|u8)?R"([^\\()\s]{,16})\()(?!.*?\)\2")(.*)', bygroups(String.Opening, None, String)),
            (r'((?:[LuU]|u8)?")((?:\\.|[^"\\\n])*\\)$', bygroups(String.Opening, String)),
            (rf"<<<|>>>|__\w+|(?:{'|'.join(CudaLexer.variables)})\b", Keyword.Cuda),
            # Pygments takes 32LL for the floating-point number 32L and a name.
            (r"-?\d[\d']*[lL][lLuU]+\b", Number),
            # These are keywords only in other dialects, and common names in CUDA programs.
            (r"(?:thread|module|pre|post)\b", Name),
            inherit,
        ],
    }


@cache
def _lexer() -> _LineLexer:
    """Making a lexer compiles its rules, which would stall the window if it were done on import."""
    return _LineLexer()


def pieces(code: str) -> Iterator[tuple[str, Ink | None]]:
    """Splits a line into pieces, and yields each with its ink, which gives its colour. Plain text has none."""
    for token_type, text in _tokens(code):
        yield text, ink_of(token_type)


def ink_of(token_type: _TokenType) -> Ink | None:
    while token_type.parent is not None and token_type not in _INKS:
        token_type = token_type.parent
    return _INKS.get(token_type)


def opening_of(code: str) -> str:
    """Returns the opening of the comment or the string that a line leaves open, or else ""."""
    if not _may_stay_open(code):
        return ""
    return next((text for token_type, text in _tokens(code) if token_type in _OPENINGS), "")


def _may_stay_open(code: str) -> bool:
    """Rules most lines out without lexing them, since `opening_of` is called for every line of a file."""
    _, comment_start, after_it = code.rpartition("/*")
    if comment_start and "*/" not in after_it:
        return True
    if code.endswith("\\") and ('"' in code or "//" in code):
        return True
    return 'R"' in code


def _tokens(code: str) -> Iterator[tuple[_TokenType, str]]:
    for _, token_type, text in _lexer().get_tokens_unprocessed(code + "\n"):
        yield token_type, text
