"""Numbers in text, with a decimal point or comma. Which it is holds for a whole file."""

import math
import re
from collections.abc import Iterable

from cudaprof.readers.input.limits import LONGEST_NS
from cudaprof.readers.input.text_file import Line, TextFile

ABSENT = {"", "-", "nan", "-nan", "n/a", "na", "#n/a", "null", "inf", "<overflow>", "<invalid>"}
NS_IN = {"ns": 1, "us": 10**3, "µs": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": 10**9}
_OTHER = {".": ",", ",": "."}
_GROUPING = " '\u2019\u202f"
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, other in _OTHER.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in _OTHER.items()}
_LARGEST = 1 << 31


class Numbers:
    """`samples` are the file's numbers, of which the first that can be read in only one way decides.

    Where none does, a tool that `groups` digits means thousands by a comma, and the others a fraction by either mark.
    """

    def __init__(self, file: TextFile, samples: Iterable[str], groups: bool, delimiter: str) -> None:
        self._file = file
        self._mark = next((mark for text in samples if (mark := _decided(text, groups))), None)
        self._presumed = {".": "."} | ({} if delimiter == "," else {",": ","})
        if groups:
            self._presumed = {",": "."} if delimiter == "," else {}

    @staticmethod
    def is_number(text: str) -> bool:
        return any(form.fullmatch(text) for form in _FORMS.values())

    def value(self, text: str | None, line: Line) -> float | None:
        if text is None or text.lower() in ABSENT:
            return None
        if len(text) < 16 and text.isdecimal() and text.isascii():  # As most are.
            return float(text)
        seen = next((mark for mark in _OTHER if mark in text), None)
        mark = self._mark or (self._presumed.get(seen) if seen else ".")
        if mark and _FORMS[mark].fullmatch(text) and math.isfinite(value := float(text.translate(_PLAIN[mark]))):
            return value
        if not mark and self.is_number(text):
            cause = "is ambiguous, and no other number tells whether it has a fraction. Save it without digit grouping"
        elif self._mark and _FORMS[_OTHER[self._mark]].fullmatch(text):
            cause = f'does not fit the decimal mark "{self._mark}" of the numbers before it. Use the same in all'
        else:
            cause = "is not a number"
        raise self._file.error(line, f'"{text[:40]}" {cause}')

    def whole(self, text: str | None, line: Line, scale: float = 1, below: int = _LARGEST) -> int | None:
        """An amount, so not negative."""
        if (value := self.value(text, line)) is not None and not 0 <= value * scale < below:
            raise self._file.error(line, f'"{text}" is negative or too large')
        return None if value is None else round(value * scale)

    def large(self, text: str | None, line: Line, scale: float = 1) -> int | None:
        """Nanoseconds or bytes."""
        return self.whole(text, line, scale, LONGEST_NS)


def _decided(text: str, groups: bool) -> str | None:
    """A spreadsheet that takes 3070.592 for a whole number saves 3.070.592, which must not pass for one."""
    fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
    return fitting[0] if len(fitting) == 1 and (groups or fitting == ["."] or "," in text) else None
