"""Numbers in text, with a decimal point or comma. One decimal mark holds for a whole file."""

import math
import re
from collections.abc import Iterable

from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.text_file import Line, TextFile

# What tools and spreadsheets write in place of a number.
ABSENT = {"", "-", "nan", "-nan", "n/a", "na", "#n/a", "null", "inf", "<overflow>", "<invalid>"}
NS_IN = {"ns": 1, "us": 10**3, "µs": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
INT32_LIMIT = 1 << 31

_OTHER_MARK = {".": ",", ",": "."}
# Digits may be grouped by these characters, or by whichever of point and comma is not the decimal mark.
_GROUP_SEPARATORS = " '\u2019\u202f"
_MOST_EXACT_DIGITS = 15
_MOST_QUOTED_CHARACTERS = 40


def _form(mark: str) -> re.Pattern[str]:
    """Returns the pattern of a number with this decimal mark."""
    separator = f"[{_OTHER_MARK[mark]}{_GROUP_SEPARATORS}]"
    whole_part = rf"(?:[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|\d+)"
    digits = rf"(?:{whole_part}(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[+-]?{digits}(?:e[+-]?\d+)?", re.ASCII | re.IGNORECASE)


_FORMS = {mark: _form(mark) for mark in _OTHER_MARK}
# These turn a number of each form into one that `float` takes.
_TO_PLAIN = {mark: str.maketrans(mark, ".", _OTHER_MARK[mark] + _GROUP_SEPARATORS) for mark in _OTHER_MARK}


def is_number(text: str) -> bool:
    """Says whether the text is a number with either decimal mark."""
    return any(form.fullmatch(text) for form in _FORMS.values())


class Numbers:
    """Reads the numbers of one file.

    The first of the `samples` that can be read in only one way decides the decimal mark. If none does,
    `_presumed_marks` decides. `groups_digits` says that the file's tool writes thousands as 1,000.
    `delimiter` separates the file's cells, and is empty for aligned text.
    """

    def __init__(self, file: TextFile, samples: Iterable[str], groups_digits: bool, delimiter: str) -> None:
        self._file = file
        self._mark = _proven_mark(samples, groups_digits)
        self._presumed_marks = _presumed_marks(groups_digits, delimiter)

    def value(self, text: str | None, line: Line) -> float | None:
        """Returns the number in a cell, or None for an absent one. Other text is an error."""
        if text is None or text.lower() in ABSENT:
            return None
        if len(text) <= _MOST_EXACT_DIGITS and text.isdecimal() and text.isascii():  # A shortcut for most cells.
            return float(text)
        mark = self._mark or self._presumed_mark(text)
        if mark and _FORMS[mark].fullmatch(text):
            value = float(text.translate(_TO_PLAIN[mark]))
            if math.isfinite(value):
                return value
        raise self._file.error(line, f'"{text[:_MOST_QUOTED_CHARACTERS]}" {self._fault(text, mark)}')

    def integer(self, text: str | None, line: Line, scale: float = 1, below: int = INT32_LIMIT) -> int | None:
        """Returns the number, multiplied by `scale` and rounded. One that is negative or too large is an error."""
        value = self.value(text, line)
        if value is None:
            return None
        if not 0 <= value * scale < below:
            raise self._file.error(line, f'"{text}" is negative or too large')
        return round(value * scale)

    def large_integer(self, text: str | None, line: Line, scale: float = 1) -> int | None:
        """Returns an amount of nanoseconds or bytes, which may need more than 32 bits."""
        return self.integer(text, line, scale, LONGEST_NS)

    def _presumed_mark(self, text: str) -> str | None:
        if "." in text:
            return self._presumed_marks.get(".")
        if "," in text:
            return self._presumed_marks.get(",")
        return "."

    def _fault(self, text: str, mark: str | None) -> str:
        """Words why a text could not be read with this decimal mark."""
        if not mark and is_number(text):
            return "is ambiguous, and no other number tells whether it has a fraction. Save it without digit grouping"
        if self._mark and _FORMS[_OTHER_MARK[self._mark]].fullmatch(text):
            return f'does not fit the decimal mark "{self._mark}" of the numbers before it. Use the same in all'
        return "is not a number"


def _proven_mark(samples: Iterable[str], groups_digits: bool) -> str | None:
    """Returns the decimal mark of the first sample that fits only one."""
    for text in samples:
        fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
        if len(fitting) != 1:
            continue
        # A spreadsheet that takes 3070.592 for a whole number saves 3.070.592, which proves nothing.
        is_grouped_by_points = fitting == [","] and "," not in text
        if groups_digits or not is_grouped_by_points:
            return fitting[0]
    return None


def _presumed_marks(groups_digits: bool, delimiter: str) -> dict[str, str]:
    """Maps the mark that a number contains to the decimal mark to read it with. A mark left out is ambiguous."""
    if groups_digits:
        return {",": "."} if delimiter == "," else {}
    if delimiter == ",":
        return {".": "."}
    return {".": ".", ",": ","}
