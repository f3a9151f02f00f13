"""The text by which a search or the filter picks names.

Characters such as `*`, `(` and `.` are common in kernels' names, so they stand for themselves unless the text begins
with `re:`. This module is free of heavy imports, since the command line's parser imports it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from cudaprof.errors import CudaprofError

if TYPE_CHECKING:
    import pyarrow as pa

PATTERN_HELP = 'Words that a name must hold, an "exact name", one|another, or re:EXPRESSION.'
# A second colon makes it the end of a C++ namespace, as in "core::".
_EXPRESSION = re.compile(r"re:(?!:)\s*(.*)", re.DOTALL)
_ALTERNATIVE = r'\s*(?:"[^"]*"\s*|[^|"\s][^|"]*)'
# A bar with nothing on one side, as in "operator|", stands for itself.
_ALTERNATIVES = re.compile(rf"{_ALTERNATIVE}(?:\|{_ALTERNATIVE})+")


@dataclass(frozen=True)
class Words:
    """Matches a name that holds all of these words, in any case."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class ExactName:
    name: str


@dataclass(frozen=True)
class Expression:
    """Matches a name in which this regular expression is found, in any case. Its syntax is that of RE2."""

    text: str


Pattern = Words | ExactName | Expression
# Tells for each of some texts whether it passes.
TextTest = Callable[["pa.Array"], "pa.BooleanArray"]


def parse_patterns(text: str) -> list[Pattern]:
    """Returns the patterns of which a name must match any one. Raises for a bad regular expression."""
    if expression := _EXPRESSION.fullmatch(text):
        return [_checked_expression(expression[1])]
    # The whole text always counts, since a name may itself have bars and quotes.
    patterns = [_words_or_exact_name(text)]
    if _ALTERNATIVES.fullmatch(text):
        patterns += [_words_or_exact_name(part.strip()) for part in re.findall(_ALTERNATIVE, text)]
    return patterns


def tests_of(pattern: Pattern) -> list[TextTest]:
    """Returns the tests that a name must all pass to match the pattern."""
    import pyarrow.compute as pc

    if isinstance(pattern, ExactName):
        return [partial(pc.equal, pattern.name)]
    if isinstance(pattern, Expression):
        return [partial(pc.match_substring_regex, pattern=pattern.text, ignore_case=True)]
    return [partial(pc.match_substring, pattern=word, ignore_case=True) for word in pattern.words]


def _words_or_exact_name(text: str) -> Pattern:
    if len(text) > 1 and text.startswith('"') and text.endswith('"'):
        return ExactName(text[1:-1])
    return Words(tuple(text.split()))


def _checked_expression(text: str) -> Expression:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        pc.match_substring_regex(pa.array([""]), text)
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ")
        raise CudaprofError(f'"{text}" is no regular expression ({reason}).') from error
    return Expression(text)
