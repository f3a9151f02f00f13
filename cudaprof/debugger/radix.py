"""Whole numbers in decimal or hexadecimal, as shown and as typed."""

import re
from enum import IntEnum

Coordinates = tuple[int, ...]

# Each allows as many digits as 64 bits need.
_DECIMAL_DIGITS = re.compile(r"[0-9]{1,20}")
_HEXADECIMAL_DIGITS = re.compile(r"[0-9a-f]{1,16}")


class Radix(IntEnum):
    DECIMAL = 10
    HEXADECIMAL = 16

    def show(self, value: int | Coordinates) -> str:
        """Returns a number as `37` or `0x25`, and coordinates as `(37,0,0)` or `(0x25,0x0,0x0)`."""
        if isinstance(value, tuple):
            return f"({','.join(map(self.show, value))})"
        if self is Radix.HEXADECIMAL:
            return hex(value)
        return str(value)

    def read(self, text: str) -> Coordinates | None:
        """Parses numbers with commas between them, perhaps in brackets. Returns None for any other text.

        A number that begins with 0x is hexadecimal in either radix.
        """
        bare = text.strip().removeprefix("(").removesuffix(")")
        numbers = []
        for part in bare.lower().split(","):
            number = self._read_number(part.strip())
            if number is None:
                return None
            numbers.append(number)
        return tuple(numbers)

    def _read_number(self, text: str) -> int | None:
        if self is Radix.HEXADECIMAL or text.startswith("0x"):
            digits = text.removeprefix("0x")
            return int(digits, 16) if _HEXADECIMAL_DIGITS.fullmatch(digits) else None
        return int(text) if _DECIMAL_DIGITS.fullmatch(text) else None
